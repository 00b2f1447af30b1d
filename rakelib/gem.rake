# frozen_string_literal: true

require_relative "installation"
require_relative "packages"

desc "Build the source gem into pkg/"
task(gem: %i[sig reference]) { Packages.build(Packages.source) }

namespace :gem do
  desc "Build a gem that needs neither Rust nor libclang into pkg/, for each Ruby that has compiled this checkout"
  task(native: %i[compile sig reference]) { Packages.build(Packages.native) }

  desc "Install in each way, in an empty directory outside the checkout, and run the demo from there"
  task check: %w[check:source check:git check:native]

  namespace :check do
    task source: :gem do
      Installation.try { |place| place.install_gem(Packages.path_of(Packages.source)) }
    end

    # It installs the last commit. The crates from other sources are built already, and need not be again.
    task :git do
      Installation.try { |place| place.install_from_git(Checkout.seed_target(File.join(place.directory, "build"))) }
    end

    task native: "gem:native" do
      Installation.try { |place| place.install_gem(Packages.path_of(Packages.native), with_tools: false) }
    end
  end
end
