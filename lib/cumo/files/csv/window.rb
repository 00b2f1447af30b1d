# frozen_string_literal: true

require "stringio"

module Cumo
  module Files
    module Csv
      # A record's place, and a letter for each cell: empty, missing, text, or a number (plain, with a point, with a
      # comma, or grouped).
      Record = ::Struct.new(:offset, :line, :kinds) do
        def width = kinds.size

        # Without the empty cells at its end.
        def filled_width = (kinds.rindex(/[^e]/) || -1) + 1

        def numbers? = kinds.match?(/[npcg]/)
      end

      # The part of a file that has been read and not yet parsed, as UTF-8.
      class Window
        PIECE_BYTES = 1 << 20
        MAX_BYTES = 64 << 20
        # A survey goes on until it has seen this many of both.
        SURVEYED_RECORDS = 50
        SURVEYED_BYTES = 16 << 10

        attr_reader :text

        def initialize(io, options)
          @io = io
          @options = options
          @text = String.new
          @line = 1
          start = StringIO.new((io.read(4) || "").b).binmode
          encoding = start.set_encoding_by_bom || options.encoding
          unless [Encoding::UTF_8, Encoding::BINARY].include?(encoding)
            @converter = Encoding::Converter.new(encoding, Encoding::UTF_8, invalid: :replace, undef: :replace)
          end
          append(start.read)
          grow
        end

        def last? = @last

        def full? = last? || text.bytesize >= MAX_BYTES

        def grow
          raise FormatError, "line #{@line}: the row is over #{MAX_BYTES >> 20} MiB long, or a quote is open" if full?

          bytes = @io.read([text.bytesize, PIECE_BYTES].max)
          @last = bytes.nil? || bytes.empty?
          last? ? @text << @converter&.finish.to_s.b : append(bytes)
        end

        # Forgets the text before a place.
        def advance(offset, line)
          @text = text.byteslice(offset..)
          @line = line
        end

        # What CsvText takes. +dialect+ has the separator and the comment, and perhaps the decimal mark.
        def piece(dialect, from = nil)
          { text: text, offset: from&.offset || 0, line: from&.line || @line, last: last?, decimal: nil,
            skipped_lines: @options.skipped_lines, thousands: @options.thousands, missing: @options.missing, **dialect }
        end

        def survey(dialect, from = nil)
          CsvText.survey(piece(dialect, from), SURVEYED_RECORDS, SURVEYED_BYTES).map { |fields| Record.new(*fields) }
        end

        def cells(dialect, record) = CsvText.cells(piece(dialect, record))

        private

        def append(bytes) = @text << (@converter ? @converter.convert(bytes) : bytes).b
      end
    end
  end
end
