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

        # The first records, as one candidate cuts them.
        class Trial
          # +rows+ are the records that it cuts into cells, of which some are numbers.
          attr_reader :separator, :rows

          def initialize(separator, records, decimal)
            @separator = separator
            @records = records
            @rows = records.select do |record|
              record.numbers? && (separator == NONE ? decimal || !record.kinds.match?(/[cg]/) : record.width > 1)
            end
          end

          def splits? = separator == NONE || @records.any? { |record| record.width > 1 }

          def clean? = rows.drop(rows.size / 2).none? { |row| row.kinds.include?("t") }

          def better_than?(other) = count("npcg") > other.count("npcg") && count("t") <= other.count("t")

          # How many cells of some kinds the later half of the records have.
          def count(kinds) = @records.drop(@records.size / 2).sum { |record| record.kinds.count(kinds) }
        end

        module_function

        def find(window, comment, decimal)
          declared = window.text[DECLARATION, 1] and return declared.encode(Encoding::UTF_8)

          candidates = decimal == "," ? BESIDE_DECIMAL_COMMA : CANDIDATES
          trials = candidates.select { |candidate| window.text.include?(candidate.to_s) }.map do |candidate|
            separator = candidate || NONE
            Trial.new(separator, window.survey({ separator: separator.ord, comment: comment }), decimal)
          end
          (by_numbers(trials) || trials.find(&:splits?))&.separator || ","
        end

        # Among those that find numbers in many records: the first that leaves no text in the data, or else the first.
        # Only beside spaces may a comma turn out to be the decimal mark.
        def by_numbers(trials)
          most = trials.map { |trial| trial.rows.size }.max
          likely = trials.select { |trial| trial.rows.any? && 2 * trial.rows.size >= most }
          first, second = likely
          likely.find(&:clean?) || (first&.separator == "," && second&.better_than?(first) ? second : first)
        end
      end
    end
  end
end
