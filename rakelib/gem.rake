# frozen_string_literal: true

require "tmpdir"
require_relative "../lib/cumo/version"

source_gem = File.expand_path("../pkg/cumo-rs-#{Cumo::VERSION}.gem", __dir__)

desc "Build the source gem into pkg/"
task gem: :sig do
  mkdir_p "pkg"
  ruby "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "build", "cumo-rs.gemspec", "--output", source_gem
end

namespace :gem do
  desc "Install the gem in an empty directory outside the checkout, and run the demo from there"
  task check: :gem do
    Dir.mktmpdir("cumo-rs") do |directory|
      home = File.join(directory, "gems")
      isolated = { "GEM_HOME" => home, "RUBYLIB" => nil, "RUBYOPT" => nil, "CARGO_TARGET_DIR" => nil }
      sh isolated, RbConfig.ruby, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)",
         "install", "--local", "--no-document", source_gem, chdir: directory
      leftovers = Dir.glob("**/{target*/,*.rlib}", base: home)
      abort "the installed gem holds a build tree: #{leftovers.first}" if leftovers.any?

      cp_r "examples", directory
      sh isolated, RbConfig.ruby, "examples/demo.rb", chdir: directory
    end
  end
end
