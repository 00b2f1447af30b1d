# frozen_string_literal: true

require "test_helper"
require_relative "stress/vocabulary"

# Each case of stress/cases.rb runs in a process of its own, which must then still compute and exit cleanly.
class StressTest < CumoTest
  parallelize_me!

  Stress::CASES.each_key do |name|
    define_method("test_#{name.gsub(/\W+/, "_")}") do
      script = File.join(__dir__, "stress/vocabulary.rb")

      assert_nil Watched.new(seconds: 20, megabytes: 1024).failure("-I", File.join(ROOT, "lib"), script, name)
    end
  end
end
