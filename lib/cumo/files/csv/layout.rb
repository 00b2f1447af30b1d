# frozen_string_literal: true

require_relative "separator"

module Cumo
  module Files
    module Csv
      # Where a file's table starts, how wide it is and what its columns are called, judged by its first records.
      #
      # Titles are passed over only above a header or where they cannot be data. Every row under the header is data.
      class Layout
        YEARS = (1800..2200)

        attr_reader :separator, :dialect, :records

        # Where the first column is text, `#7` may be a label, so only `# ` starts a comment.
        def self.of(window, options)
          return new(window, options, options.comment || "#") if options.comment || !window.text.include?("#")

          cautious = new(window, options, "# ")
          cautious.text_columns.include?(0) ? cautious : new(window, options, "#")
        end

        def initialize(window, options, comment)
          @window = window
          @options = options
          @separator = options.separator || Separator.find(window, comment, options.decimal)
          @dialect = { separator: separator.ord, comment: comment }
          @records = window.survey(dialect)
          @records.shift if window.text.match?(Separator::DECLARATION) && @records.first&.offset == 0
          rows = records.any?(&:numbers?) ? records.select(&:numbers?) : records
          @usual_width = usual_width(rows.drop([rows.size - 1, 0].max / 2))
          @rows = rows.select { |record| record.width == @usual_width }
        end

        # Those with more text than numbers.
        def text_columns
          @text_columns ||= @rows.select(&:numbers?).map { |record| record.kinds.chars }.transpose
                                 .map(&:join).each_with_index
                                 .filter_map { |kinds, column| column if kinds.count("t") > kinds.count("npcg") }
        end

        # A separator at the end of every row adds no column.
        def width = @width ||= [1, *[*@rows, header].compact.map(&:filled_width)].max

        # The first record of data, if there is one.
        def start
          return records[records.index(header) + 1] if header
          return records.first if @options.header == false

          @start ||= records.find { |record| !title?(record) }
        end

        # Call it before the window moves on. It is nil without a header.
        def names = if defined?(@names)
                      @names
                    else
                      @names = header ? header_names : commented_names
                    end

        # Raises where a file can be read in two ways.
        def check
          if @options.header
            check_width(text_above(header)) if header&.numbers?
          elsif start.nil?
            check_empty_table
          elsif @options.header.nil? && header.nil?
            check_start
          end
        end

        private

        def cells(record) = @window.cells(dialect, record)

        # The commonest width. In a tie the likely header decides, and then the greater.
        def usual_width(rows)
          named = records.take_while { |record| record != rows.first }.reject(&:numbers?).last&.width
          rows.map(&:width).tally.max_by { |width, count| [count, width == named ? 1 : 0, width] }&.first
        end

        def number_columns = @number_columns ||= (0...@usual_width).to_a - text_columns

        # The kinds of a record's cells in the columns of numbers.
        def judged(record)
          kinds = (lacks_corner?(record) ? "e#{record.kinds}" : record.kinds).chars
          number_columns.take_while { |column| column < kinds.size }.map { |column| kinds[column] }.join
        end

        # R leaves out the name of its column of row names.
        def lacks_corner?(record) = record.width == @usual_width - 1 && text_columns.first == 0 && !record.numbers?

        def fits?(record)
          record.width == @usual_width || lacks_corner?(record) ||
            record.filled_width.between?(@filled_width ||= @rows.map(&:filled_width).max, @usual_width)
        end

        def names?(record)
          kinds = judged(record)
          fits?(record) && kinds.count("npcg") == 0 && 2 * kinds.count("t") > kinds.count("mt") &&
            2 * kinds.count("t") >= used_number_columns
        end

        def used_number_columns = @used_number_columns ||= @rows.first(10).map { |row| judged(row).count("^e") }.max

        def textless?(record)
          record.width == @usual_width && (record.kinds == "e" || judged(record).match?(/\Ae*+[^t]+\z/))
        end

        def data?(record) = textless?(record) && 2 * judged(record).count("^e") > used_number_columns

        def title?(record)
          return false if textless?(record)

          judged(record).count("npcg") == 0 ||
            (record.kinds.start_with?("t") && text_columns.first != 0 && (separator == " " || !fits?(record)) &&
              2 * record.kinds.count("npcg") <= record.width)
        end

        def header
          return @header if defined?(@header)

          @header = (named_row unless @options.header == false)
          @header ||= records.find { |record| fits?(record) } if @options.header
          @header
        end

        # Of the last run of rows that look like names, the first with the most different ones. So a row of groups
        # above is a title, and a row of units below is reported.
        def named_row
          above_data = records.take_while { |record| !data?(record) }.drop_while { |record| !names?(record) }
          candidates = above_data.take_while { |record| !textless?(record) }.select { |record| names?(record) }
          run = candidates.chunk_while { |upper, lower| lower.line == upper.line + 1 }.to_a.last
          run&.max_by { |record| [(cells(record) - [""]).uniq.size, -record.line] }
        end

        def header_names
          names = cells(header).map { |name| name.delete_prefix(TEXT_MARK) }
          names.unshift("") if lacks_corner?(header)
          Array.new(width) { |column| names.fetch(column, "") }
        end

        # numpy.savetxt writes its header as a comment.
        def commented_names
          return unless start && !dialect[:comment].empty?

          line = @window.text.byteslice(0, start.offset).chomp.rpartition(/[\r\n]/).last
          return unless line.delete_prefix!(dialect[:comment].b)

          names = CsvText.cells(@window.piece(dialect).merge(text: line, last: true, skipped_lines: []))
          names if names.size == width
        end

        # pandas numbers its columns from 0, and tables of years are common.
        def numeric_header?(record)
          return false unless record.kinds.match?(/\A[et]+nn+e*\z/)

          numbers = cells(record).values_at(record.kinds.index("n")..record.kinds.rindex("n")).map(&:to_i)
          numbers.each_cons(2).all? { |left, right| right == left + 1 } &&
            (YEARS.cover?(numbers.first) || record.kinds.start_with?("en") && numbers.first == 0)
        end

        def text_above(lower) = records.find { |record| record.line == lower.line - 1 && !record.numbers? }

        def check_start
          ambiguous(start, "may be a header or data", "pass header: true or header: false") if numeric_header?(start)
          return unless separator != " " && (above = text_above(start))

          check_width(above)
          return unless @options.separator.nil? && separator == "," && @rows.all? { |record| record.kinds == "nn" }

          ambiguous(start, "may be two numbers, or one with a decimal comma", %(pass separator: "," or decimal: ","))
        end

        def check_width(title)
          return unless title && title.filled_width > 1

          ambiguous(title, "has #{title.width} cells, and the rows under it have #{@usual_width}",
                    "if it is a title, pass skip_lines: [#{title.line}]; else check separator: and decimal:")
        end

        # Any prose would pass for titles and a header.
        def check_empty_table
          return if header && separator != " " && (width > 1 || records.one?)

          ambiguous(records.last, "has no numbers under it", "if it is the header of an empty table, pass header: true")
        end

        def ambiguous(record, what, advice)
          raise FormatError, "line #{record.line}: #{Names.quote(cells(record).join(separator))} #{what}; #{advice}"
        end
      end
    end
  end
end
