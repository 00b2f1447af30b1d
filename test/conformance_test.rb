# frozen_string_literal: true

require "test_helper"
require "support/corpus"

class ConformanceTest < CumoTest
  FAILURES_SHOWN = 10

  Corpus.topics.each do |topic|
    define_method("test_#{topic}") do
      cases = Corpus.cases(topic)
      failures = in_compatible_mode { cases.filter_map { |entry| Corpus.failure(entry) } }

      refute_empty cases
      assert failures.empty?, "#{failures.size} of #{cases.size} failed\n#{failures.first(FAILURES_SHOWN).join("\n")}"
    end
  end
end
