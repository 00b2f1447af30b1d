# frozen_string_literal: true

require_relative "../npy"
require_relative "../table"
require_relative "../zip"
require_relative "complaints"
require_relative "decimal_mark"
require_relative "layout"
require_relative "options"
require_relative "window"

module Cumo
  module Files
    module Csv
      # Reads a file a piece at a time.
      class Reader
        OTHER_FORMATS = { Npy::MAGIC => "Cumo.load reads .npy", Zip::LOCAL_HEADER => "Cumo.load reads .npz",
                          "\x1F\x8B".b => "for gzip, pass a Zlib::GzipReader" }.freeze

        def initialize(io, options)
          @options = options
          @window = Window.new(io, options)
          @decimal = options.decimal
          @matrices = []
          @texts = []
        end

        def read
          find_layout
          names = @layout.names
          numbers, texts = choose_columns(names)
          read_rows(selection(@layout.width, numbers, texts)) if @layout.start
          matrix = @options.type.concatenate([@options.type.new(0, numbers.size), *@matrices])
          @options.table ? table(matrix, names, numbers, texts) : matrix
        end

        private

        def selection(width, numbers, texts)
          { width: width, numbers: numbers, texts: texts, model: @options.type.new(0), lenient: @options.lenient }
        end

        def find_layout
          check_text(@window.text.byteslice(0, 1024))
          @window.grow until survey_is_enough?
          check_rest unless @layout.start
          @layout.check
        end

        def check_text(start)
          _, advice = OTHER_FORMATS.find { |signature, _| start.start_with?(signature) }
          if 8 * start.count("\0") > start.size
            advice ||= %(for UTF-16 without a byte order mark, pass encoding: "UTF-16LE")
          end
          raise FormatError, "this is not text; #{advice}" if advice
        end

        # A survey ends at a fault as it does at the end of the file.
        def check_rest
          last = @layout.records.last
          nothing = selection(last.width, [], [])
          fault, offset, line, column = CsvText.read(@window.piece(@layout.dialect, last), nothing)
          settle(fault, Record.new(offset, line), column, nothing) unless fault == :Rows
          # A full window refuses to grow, and says that a quote may be open.
          @window.grow if @window.full? && !@window.last?
        end

        def survey_is_enough?
          @layout = Layout.of(@window, @options)
          return @window.full? || @layout.records.size >= Window::SURVEYED_RECORDS if @layout.records.any?

          # This passes over comments and skipped lines, or finds what hid the records.
          read_piece(selection(1, [], []))
          @matrices.clear
          @window.last? && raise(FormatError, "there is no table: the file is empty, or has only comments")
        end

        def choose_columns(names)
          chosen = @options.columns&.flat_map { |column| positions(column, names) } || (0...@layout.width).to_a
          texts = @options.table ? chosen & @layout.text_columns : []
          [chosen - texts, texts]
        end

        def positions(column, names)
          case column
          when String, Symbol then named_position(column.to_s, names)
          when Integer, Range
            all = (0...@layout.width).to_a
            is_inside = column.is_a?(Integer) ? all[column] : all[column.begin || 0] && all[last_of(column)]
            is_inside ? all[column] : raise(IndexError, "columns: #{column} is outside a table of #{all.size} columns")
          else raise TypeError, "columns: takes names, positions and ranges, not #{column.inspect}"
          end
        end

        def last_of(range) = if range.end
                               range.end - (range.exclude_end? ? 1 : 0)
                             else
                               -1
                             end

        # Case counts only where it must.
        def named_position(name, names)
          raise KeyError, "there is no header, so no column is named #{name.inspect}; use positions" unless names

          found = names.each_index.select { |column| names[column] == name }
          found = names.each_index.select { |column| names[column].casecmp?(name.strip) } if found.empty?
          return found if found.size == 1

          raise KeyError, "#{found.empty? ? "no" : "more than one"} column is named #{name.inspect}; " \
                          "the columns are #{Names.list(names)}"
        end

        def read_rows(selection)
          @window.advance(@layout.start.offset, @layout.start.line)
          loop do
            read_piece(selection)
            break if @window.last?

            @window.grow
          end
        end

        def read_piece(selection)
          piece = @window.piece({ **@layout.dialect, decimal: @decimal&.ord })
          outcome, offset, line, result, texts = CsvText.read(piece, selection)
          return settle(outcome, Record.new(offset, line), result, selection) unless outcome == :Rows

          @matrices << result
          @texts.concat(texts)
          @window.advance(offset, line)
        end

        # The first number with a mark stops the parser, which goes on once the mark is known.
        def settle(fault, record, column, selection)
          if fault == :NoNumber && @decimal.nil?
            @decimal = DecimalMark.new(@window, @layout, selection[:numbers]).at(record, column)
            return read_piece(selection) if @decimal.is_a?(String)

            fault = @decimal || fault
          end
          raise Complaints.new(@window, @layout, @options).about(fault, record, column)
        end

        def table(matrix, names, numbers, texts)
          label = ->(column) { names.nil? || names[column].empty? ? "column #{column + 1}" : names[column] }
          cells = @texts.each_slice([texts.size, 1].max).to_a.transpose
          text = texts.zip(cells).each_with_object({}) do |(column, strings), named|
            named[named.key?(label[column]) ? "#{label[column]} (column #{column + 1})" : label[column]] = strings || []
          end
          Table.new(matrix, numbers.map(&label), text)
        end
      end
    end
  end
end
