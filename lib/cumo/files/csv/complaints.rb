# frozen_string_literal: true

require_relative "../names"

module Cumo
  module Files
    module Csv
      # Words the faults that the parser finds, each with its line, its column and the option that settles it.
      class Complaints
        GROUPED = /\A[-+]?\d{1,3}([[:space:]'’])\d{3}(?:\1\d{3})*(?:[.,]\d+)?\z/

        def initialize(window, layout, options)
          @window = window
          @layout = layout
          @options = options
        end

        def about(fault, record, column)
          FormatError.new("line #{record.line}#{describe(fault, record, column)}")
        end

        private

        def describe(fault, record, column)
          case fault
          when :OpenQuote then ", column #{column + 1}: a quote is never closed; #{skipping(record)}"
          when :TooManyCells then ": the row has over #{column} cells"
          when :WrongWidth then ": #{wrong_width(record, column)}"
          else
            cell = @window.cells(@layout.dialect, record).fetch(column, "")
            ", #{label(column)}: #{fault == :ambiguous ? ambiguous(cell) : no_number(record, column, cell)}"
          end
        end

        def label(column)
          name = @layout.names&.[](column)
          "column #{column + 1}#{" (#{Names.quote(name)})" unless name.to_s.empty?}"
        end

        def skipping(record) = "skip_lines: [#{record.line}] leaves the row out"

        def wrong_width(record, count)
          filling = "lenient: true fills short rows with NaN, and " if count < @layout.width
          "the row has #{count} #{count == 1 ? "cell" : "cells"}, and the table has #{@layout.width} columns. " \
            "Check separator: and decimal:. #{filling}#{skipping(record)}"
        end

        def ambiguous(cell)
          mark = cell[/[.,]/].inspect
          other = @layout.separator == Separator::NONE ? "separator" : "thousands"
          "#{Names.quote(cell)} can be read in two ways; pass decimal: #{mark} or #{other}: #{mark}"
        end

        def no_number(record, column, cell)
          quoted = Names.quote(cell)
          case @window.survey(@layout.dialect, record).first.kinds[column]
          when "t" then "#{quoted} is not a number. #{text_advice(record, column, cell)}"
          when "e", "m", nil then "the value is missing, and #{@options.type} has no NaN; pass type: Cumo::DFloat"
          when "g" then "#{quoted} has groups of digits; pass thousands: #{cell[/[.,]/].inspect}"
          else number_advice(quoted, cell)
          end
        end

        def number_advice(quoted, cell)
          unless @options.type.method_defined?(:isnan)
            return "#{quoted} does not fit #{@options.type}; pass another type:"
          end

          "#{quoted} does not have the decimal mark of the other numbers; pass decimal:, and thousands: " \
            "if #{cell[/[.,]/].inspect} or the other mark groups digits"
        end

        def text_advice(record, column, cell)
          if cell =~ GROUPED
            "If #{Regexp.last_match(1).dump} groups its digits, pass that as thousands:"
          elsif @layout.text_columns.include?(column)
            "The column holds text: choose others with columns:, or pass table: true"
          else
            may_be_header = @layout.names.nil? && record.line == @layout.start.line
            "missing: [#{Names.quote(cell)}] or lenient: true reads it as NaN, and #{skipping(record)}" \
              "#{". If the row names the columns, pass header: true" if may_be_header}"
          end
        end
      end
    end
  end
end
