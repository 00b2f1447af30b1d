# frozen_string_literal: true

# The tests of the boundary with Ruby, with a collection at every allocation, and every object moved between tests.
#
#   ruby -Itest test/long/collector.rb

require "test_helper"

%w[corrections cumo_conventions cumo_edge_cases exchange fft fusion zero_dimensional].each do |name|
  require "#{name}_test"
end

class CumoTest
  # Minor collections, which are quick and also find a missing write barrier.
  STRESS_WITHOUT_MAJOR = 1

  def after_setup
    super
    GC.verify_compaction_references(toward: :empty)
    GC.stress = STRESS_WITHOUT_MAJOR
  end

  def before_teardown
    GC.stress = false
    super
  end
end
