# frozen_string_literal: true

module Cumo
  module Files
    module Csv
      # Works out which character parts the cells, by trying each on the first records.
      module Separator
        # The rarer a character is inside cells, the earlier it stands. nil means that there is one column.
        CANDIDATES = ["\t", ";", "|", ",", " ", nil].freeze
        # With a decimal comma, `1,5` is one cell.
        BESIDE_DECIMAL_COMMA = ["\t", ";", "|", " ", nil, ","].freeze
        # Excel reads the separator from such a first line.
        DECLARATION = /\A"?sep=([\t;|, ])"?[\r\n]/i
        # It stands in for nil, and no text has it.
        NONE = "\0"

        module_function

        def find(window, comment, decimal)
          declared = window.text[DECLARATION, 1] and return declared.encode(Encoding::UTF_8)

          candidates = decimal == "," ? BESIDE_DECIMAL_COMMA : CANDIDATES
          surveys = candidates.select { |candidate| window.text.include?(candidate.to_s) }.to_h do |candidate|
            records = window.survey({ separator: (candidate || NONE).ord, comment: comment })
            [candidate || NONE, candidate ? records.select { |record| record.width > 1 } : records]
          end
          by_numbers(surveys, decimal) || surveys.find { |_, records| records.any? }&.first || ","
        end

        # Among those that find numbers in many records, the first that leaves no text in the data, or else the first.
        def by_numbers(surveys, decimal)
          rows = surveys.transform_values { |records| records.select(&:numbers?) }
          rows[NONE].reject! { |record| record.kinds.match?(/[cg]/) } unless decimal
          most = rows.values.map(&:size).max
          likely = rows.select { |_, records| 2 * records.size > most }
          clean = likely.find { |_, records| records.drop(records.size / 2).none? { |row| row.kinds.include?("t") } }
          (clean || likely.first)&.first
        end
      end
    end
  end
end
