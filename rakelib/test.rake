# frozen_string_literal: true

require "rake/testtask"
require_relative "checkout"

Rake::TestTask.new(test: %i[compile sig reference]) do |task|
  task.description = "Run the Ruby tests (TEST=test/some_test.rb picks a file)"
  task.libs = %w[lib test]
  task.pattern = "test/**/*_test.rb"
end

RUST_TESTS = %w[test --release --workspace --exclude cumo].freeze

namespace :test do
  desc "Run the Rust tests"
  task(:rust) { sh(*Checkout.cargo(*RUST_TESTS)) }

  desc "Only compile the generated CUDA, with the NVRTC that is at hand"
  task(:cuda) { sh(*Checkout.cargo(*RUST_TESTS, "--test", "compilation")) }
end
