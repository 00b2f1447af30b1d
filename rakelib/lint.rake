# frozen_string_literal: true

require_relative "checkout"

desc "Run rustfmt, clippy, RuboCop and rbs"
task lint: %w[lint:rustfmt lint:clippy lint:rubocop lint:rbs]

namespace :lint do
  task(:rustfmt) { sh(*Checkout.cargo("fmt", "--all", "--check")) }

  task(:clippy) { sh(*Checkout.cargo("clippy", "--release", "--workspace", "--all-targets", "--", "-D", "warnings")) }

  task(:rubocop) { sh "rubocop" }

  # Debian puts the Ruby version in the program's name.
  task rbs: :sig do
    program = ["rbs#{Cumo::CargoBuild::SERIES}", "rbs"].find { |name| Cumo::CargoBuild.which(name) }
    sh program || "rbs", "-I", "sig", "validate", "--silent"
  end
end
