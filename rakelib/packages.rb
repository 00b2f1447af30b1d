# frozen_string_literal: true

require "rubygems/package"
require_relative "checkout"

# The two gems: one that builds the extension as it installs, and one that brings it built.
module Packages
  class << self
    def source = Gem::Specification.load(File.join(Cumo::CargoBuild::ROOT, "cumo-rs.gemspec")).dup

    def native
      libraries = Dir["lib/cumo/[0-9]*/cumo.#{RbConfig::CONFIG["DLEXT"]}"].select { |path| current?(path) }
      series = libraries.map { |path| Gem::Version.new(File.basename(File.dirname(path))) }
      source.tap do |spec|
        spec.platform = Gem::Platform.local
        spec.extensions = spec.requirements = []
        spec.files = spec.files.grep_v(%r{\A(ext/|Cargo\.)}) + libraries
        spec.required_ruby_version = [">= #{series.min}", "< #{series.max.to_s.succ}.dev"]
      end
    end

    def path_of(spec) = File.join(Cumo::CargoBuild::ROOT, "pkg", spec.file_name)

    def build(spec)
      FileUtils.mkdir_p(File.dirname(path_of(spec)))
      Gem::Package.build(spec, false, false, path_of(spec))
    end

    private

    # This Ruby has just compiled. Another's library must not be older than the sources.
    def current?(library)
      return true if library.end_with?(Cumo::CargoBuild::LIBRARY)
      return true if FileUtils.uptodate?(library, source.files.grep(%r{\A(ext/|Cargo\.)}))

      warn "#{library} is older than the sources, and is left out. Run `rake compile` with its Ruby."
      false
    end
  end
end
