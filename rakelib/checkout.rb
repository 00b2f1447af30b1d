# frozen_string_literal: true

require_relative "../ext/cumo/cargo_build"

# Where each Ruby builds in a checkout. The first one found on PATH keeps target/, which a bare `cargo` uses too.
# Any other gets a directory of its own, or the two would keep rebuilding each other's bindings.
module Checkout
  TARGET = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", "target"), Cumo::CargoBuild::ROOT)
  CLAIM = File.join(TARGET, "first-ruby")

  class << self
    def build
      @build ||= Cumo::CargoBuild.new(first_ruby? ? TARGET : seed_target(File.join(TARGET, "ruby-#{RUBY_VERSION}")))
    end

    def cargo(*arguments) = [build.environment, Cumo::CargoBuild.cargo, *arguments]

    # Starts a target directory as a copy of the first Ruby's build, so that only what differs is compiled again.
    def seed_target(directory)
      seed = File.join(TARGET, "release")
      if File.directory?(seed) && !File.directory?(directory)
        FileUtils.mkdir_p(directory)
        FileUtils.cp_r(seed, directory, preserve: true)
      end
      directory
    end

    private

    def first_ruby?
      return File.read(CLAIM) == RbConfig.ruby if File.exist?(CLAIM)
      return false unless Cumo::CargoBuild.ruby_on_path?

      FileUtils.mkdir_p(TARGET)
      File.write(CLAIM, RbConfig.ruby)
      true
    end
  end
end
