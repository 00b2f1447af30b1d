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
          return given if [".", ","].include?(given)

          raise ArgumentError, %(decimal: must be "." or ",", not #{given.inspect})
        end

        def initialize(columns: nil, type: DFloat, separator: nil, decimal: nil, thousands: nil, header: nil,
                       skip_lines: nil, comment: nil, missing: nil, encoding: nil, lenient: false, table: false)
          unless header in nil | true | false
            raise ArgumentError, "header: must be true or false, not #{header.inspect}"
          end

          @columns = columns.is_a?(Array) ? columns : [columns] unless columns.nil?
          @type = real_type(type)
          @separator = separator && Options.separator(separator)
          @decimal, @thousands = marks(decimal, text(:thousands, thousands || ""))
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
          raise TypeError, "#{name}: needs a String, not #{given.inspect}" unless given.is_a?(String)

          given.encode(Encoding::UTF_8)
        end

        def marks(decimal, thousands)
          decimal = decimal ? Options.decimal(decimal) : { "," => ".", "." => "," }[thousands]
          return [decimal, thousands] unless thousands == decimal || thousands.match?(/\d/)

          raise ArgumentError, "thousands: can't be a digit or the decimal mark, as #{thousands.inspect} is"
        end

        def real_type(type)
          return type if type.is_a?(Class) && type < NArray && type.method_defined?(:sort)

          raise TypeError, "type: must be a class of integers or floats, such as Cumo::SFloat, not #{type.inspect}"
        end

        def line_ranges(given)
          (given.is_a?(Integer) ? [1..given] : [given].flatten.compact).map do |lines|
            lines = lines..lines unless lines.is_a?(Range)
            ends = [lines.begin || 1, lines.end || LAST_LINE]
            unless ends.all?(Integer) && ends.min >= 0
              raise ArgumentError, "skip_lines: needs a count, or a list of lines from 1 on, not #{given.inspect}"
            end

            ends[1] -= 1 if lines.exclude_end?
            ends.map { |line| line.clamp(0, LAST_LINE) }
          end
        end
      end
    end
  end
end
