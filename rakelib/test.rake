# frozen_string_literal: true

require "open3"
require "rake/testtask"
require_relative "checkout"

Rake::TestTask.new(test: %i[compile sig reference]) do |task|
  task.description = "Run the Ruby tests (TEST=test/some_test.rb picks a file)"
  task.libs = %w[lib test]
  task.pattern = "test/**/*_test.rb"
end

# Leaving out the extension, which has no Rust tests, would change the features of other crates and build them again.
RUST_TESTS = %w[test --release --workspace].freeze

namespace :test do
  desc "Run the Rust tests"
  task(:rust) { sh(*Checkout.cargo(*RUST_TESTS)) }

  desc "Only compile the generated CUDA, with the NVRTC that is at hand"
  task :cuda do
    command = Checkout.cargo(*RUST_TESTS, "--quiet", "--test", "compilation", "--")
    list, status = Open3.capture2(*command, "--list")
    names = list.scan(/^(\S+): test$/).flatten
    abort "the compilation tests could not be listed" unless status.success? && names.any?

    # NVRTC 12.0 uses one core for all the threads of a process.
    names.map { |name| Thread.new { sh(*command, "--exact", name) } }.each(&:join)
  end
end
