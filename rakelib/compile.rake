# frozen_string_literal: true

require_relative "checkout"

desc "Build the extension for this Ruby, into lib/#{File.dirname(Cumo::CargoBuild::LIBRARY)}"
task :compile do
  Checkout.build.install(File.join(Cumo::CargoBuild::ROOT, "lib"))
rescue Cumo::CargoBuild::Error => e
  abort "cumo-rs cannot be built: #{e.message}"
end

desc "Remove everything that was built"
task :clobber do
  rm_rf ["target", "pkg", "sig/generated", *Dir["lib/cumo/[0-9]*"]]
end
