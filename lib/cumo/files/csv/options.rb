# frozen_string_literal: true

module Cumo
  module Files
    module Csv
      MISSING = %w[NA N/A #N/A null None].each(&:freeze).freeze
      # Before a name, it tells a spreadsheet that the cell is text.
      TEXT_MARK = "'"

      # The checked keywords of load_csv. Those that are nil are worked out from the file.
      class Options
        LAST_LINE = 2**62

        attr_reader :columns, :type, :separator, :decimal, :thousands, :header, :skipped_lines, :comment, :missing,
                    :encoding, :lenient, :table

        def self.separator(given)
          return given if given.is_a?(String) && given.match?(/\A[\t\x20-\x7e]\z/) && !given.match?(/["\w.+-]/)

          raise ArgumentError, "separator: must be one character that no number has, not #{given.inspect}"
        end

        def self.decimal(given)
          [".", ","].include?(given) ? given : raise(ArgumentError, %(decimal: must be "." or ",", not #{given.inspect}))
        end

        def initialize(columns: nil, type: DFloat, separator: nil, decimal: nil, thousands: nil, header: nil,
                       skip_lines: nil, comment: nil, missing: nil, encoding: nil, lenient: false, table: false)
          raise ArgumentError, "header: must be true or false, not #{header.inspect}" unless header in nil | true | false

          @columns = columns.is_a?(Array) ? columns : [columns] unless columns.nil?
          @type = real_type(type)
          @separator = separator && Options.separator(separator)
          @thousands = text(:thousands, thousands || "")
          @decimal = decimal ? Options.decimal(decimal) : { "," => ".", "." => "," }[@thousands]
          raise ArgumentError, "thousands: can't be #{thousands.inspect}" if @thousands == @decimal || thousands&.[](/\d/)

          @header = header
          @skipped_lines = line_ranges(skip_lines)
          @comment = text(:comment, comment || "") unless comment.nil?
          @missing = MISSING + Array(missing).map { |word| text(:missing, word.is_a?(Numeric) ? word.to_s : word) }
          @encoding = Encoding.find(encoding || "UTF-8")
          @lenient = lenient
          @table = table
        end

        private

        def text(name, given)
          given.is_a?(String) ? given.encode("UTF-8") : raise(TypeError, "#{name}: needs a String, not #{given.inspect}")
        end

        def real_type(type)
          return type if type.is_a?(Class) && type < NArray && type.method_defined?(:sort)

          raise TypeError, "type: must be a class of integers or floats, such as Cumo::SFloat, not #{type.inspect}"
        end

        def line_ranges(given)
          (given.is_a?(Integer) ? [1..given] : [given].flatten.compact).map do |lines|
            lines = lines..lines if lines.is_a?(Integer)
            unless lines.is_a?(Range) && [lines.begin, lines.end].compact.all? { |n| n.is_a?(Integer) && n >= 0 }
              raise ArgumentError, "skip_lines: needs a count, or a list of lines from 1 on, not #{given.inspect}"
            end

            last = lines.end ? lines.end - (lines.exclude_end? ? 1 : 0) : LAST_LINE
            [lines.begin || 1, last].map { |line| line.clamp(0, LAST_LINE) }
          end
        end
      end
    end
  end
end
