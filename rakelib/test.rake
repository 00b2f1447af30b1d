# frozen_string_literal: true

require "rake/testtask"
require_relative "checkout"

Rake::TestTask.new(test: %i[compile sig reference]) do |task|
  task.description = "Run the Ruby tests (TEST=test/some_test.rb picks a file)"
  task.libs = %w[lib test]
  task.pattern = "test/**/*_test.rb"
end

namespace :test do
  desc "Run the Rust tests"
  task :rust do
    sh(*Checkout.cargo("test", "--release", "--workspace", "--exclude", "cumo"))
  end
end
