# frozen_string_literal: true

# RubyGems runs this file and then `make install`. The Makefile calls back here, with the directory to install into.

require "shellwords"
require "tmpdir"
require_relative "cargo_build"

def write_makefile
  Cumo::CargoBuild.check_tools
  command = [RbConfig.ruby, File.expand_path(__FILE__), "--install"].shelljoin.gsub("$", "$$")
  File.write("Makefile", <<~MAKEFILE)
    sitearchdir = #{RbConfig::CONFIG["sitearchdir"]}
    .PHONY: all clean install
    all clean:
    install:
    \t#{command} "$(DESTDIR)$(sitearchdir)"
  MAKEFILE
end

# The build tree is hundreds of megabytes, so it goes, unless CARGO_TARGET_DIR names one to keep.
# It is made here because build scripts cannot run from a temporary directory mounted noexec.
def install(directory)
  Dir.mktmpdir("target", Dir.pwd) do |scratch|
    target = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", scratch))
    Cumo::CargoBuild.new(target).install(File.expand_path(directory), "--locked")
  end
end

begin
  ARGV.first == "--install" ? install(ARGV.fetch(1)) : write_makefile
rescue Cumo::CargoBuild::Error => e
  abort "\ncumo-rs cannot be built: #{e.message}"
end
