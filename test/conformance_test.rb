# frozen_string_literal: true

require "test_helper"
require "support/corpus"

class ConformanceTest < CumoTest
  FAILURES_SHOWN = 10

  Corpus::FILES.each do |file|
    define_method("test_#{file.delete_suffix(".jsonl").tr("/", "_")}") do
      cases = Corpus.cases(file)
      failures = in_compatible_mode { cases.filter_map { |entry| Corpus.failure(entry) } }

      refute_empty cases
      assert failures.empty?, "#{failures.size} of #{cases.size} failed\n#{failures.first(FAILURES_SHOWN).join("\n")}"
    end
  end
end
