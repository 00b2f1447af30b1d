# frozen_string_literal: true

module Cumo
  module Files
    module Csv
      # Works out whether a point or a comma is the decimal mark, once a number has one.
      class DecimalMark
        MARKS = { "p" => ".", "c" => "," }.freeze
        MAY_BE_GROUPED = /\A[-+]?[1-9]\d{0,2}[.,]\d{3}\z/

        def initialize(window, layout, columns)
          @window = window
          @layout = layout
          @columns = columns
        end

        # The mark of the cell, or nil if it has none. +:ambiguous+ if the records around it leave that open.
        def at(record, column)
          records = @window.survey(@layout.dialect, record)
          kind = records.first.kinds[column]
          return unless MARKS.key?(kind)
          return :ambiguous if kind == "c" && @layout.separator == Separator::NONE

          is_open = doubtful?(records + @window.survey(@layout.dialect), kind) && may_group?(records, kind)
          is_open ? :ambiguous : MARKS[kind]
        end

        private

        def may_group?(records, kind)
          records.all? do |record|
            cells = @window.cells(@layout.dialect, record)
            @columns.all? { |column| record.kinds[column] != kind || cells[column].match?(MAY_BE_GROUPED) }
          end
        end

        # Semicolons go with decimal commas. A column like 987, 1.234 looks grouped, and one like 0.987, 1.234 does not.
        def doubtful?(records, kind)
          return true if kind == "c" && @layout.separator != ";"
          return false unless [";", "\t"].include?(@layout.separator)

          @columns.any? { |column| (["n", kind] - records.map { |record| record.kinds[column] }).empty? }
        end
      end
    end
  end
end
