# frozen_string_literal: true

require "test_helper"
require_relative "stress/vocabulary"

# Each case under stress/ runs in a process of its own, which must then still compute and exit cleanly.
class StressTest < CumoTest
  parallelize_me!

  # A sanitizer's time and shadow memory count against the process.
  LIMITS = SANITIZER ? { seconds: 600, megabytes: 8192 } : { seconds: 20, megabytes: 1024 }
  # racecheck can hang when threads launch on one stream at once, as it does on a plain CUDA program that does so.
  HANGS_RACECHECK = "ractor: four compute at once"

  Stress::CASES.each_key do |name|
    define_method("test_#{name.gsub(/\W+/, "_")}") do
      skip "racecheck cannot follow it" if SANITIZER == "racecheck" && name == HANGS_RACECHECK
      skip "qemu aborts when a forked child starts a thread" if SANITIZER == "qemu" && name.start_with?("fork: ")
      script = File.join(__dir__, "stress/vocabulary.rb")

      assert_nil Watched.new(**LIMITS).failure("-I", File.join(ROOT, "lib"), script, name)
    end
  end
end
