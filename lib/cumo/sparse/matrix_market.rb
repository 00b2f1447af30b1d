# frozen_string_literal: true

module Cumo
  module Sparse
    # Reads NIST's Matrix Market exchange format. No array is made until the file has proved as long as it claims.
    class MatrixMarket
      BANNER = /\A%%MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|integer|complex|pattern)\s+
                (general|symmetric|skew-symmetric|hermitian)\s*\z/ix
      NUMBERS_IN_VALUE = { "real" => 1, "integer" => 1, "complex" => 2, "pattern" => 0 }.freeze
      WORDS = { "inf" => Float::INFINITY, "-inf" => -Float::INFINITY, "nan" => Float::NAN }.freeze
      MAX_LINE_BYTES = 1 << 16

      def initialize(io)
        raise TypeError, "expected an IO that can read lines, not #{io.class}" unless io.respond_to?(:gets)

        @io = io
        @line = 0
        banner = BANNER.match(next_line.to_s) or refuse "this is not the banner of a Matrix Market matrix"
        @layout, @field, @symmetry = banner.captures.map(&:downcase)
      end

      def triplets
        *shape, count = sizes
        entries = []
        while (words = next_words)
          refuse "there are more than the #{count} entries that were announced" if entries.size == count
          entries << entry(words, shape)
        end
        refuse "the file ends after #{entries.size} of #{count} entries" if entries.size < count
        entries = placed(entries, shape) if @layout == "array"
        rows, columns, values = (entries + mirrored(entries)).transpose
        Triplets.checked(rows || [], columns || [], (@field == "complex" ? DComplex : DFloat).cast(values || []), shape)
      end

      private

      def refuse(reason) = raise(FormatError, "Matrix Market, line #{@line}: #{reason}")

      def next_line
        line = @io.gets("\n", MAX_LINE_BYTES)&.b or return
        @line += 1
        line.bytesize < MAX_LINE_BYTES ? line : refuse("the line is too long")
      end

      def next_words
        while (line = next_line)
          return line.split unless line.match?(/\A\s*(%|\z)/)
        end
      end

      def whole(word) = word.match?(/\A\+?\d+\z/) ? word.to_i : refuse("#{word.inspect} is not a whole number")

      # Fortran writes "1.", "1.e5" and "1.0D5".
      def number(word)
        WORDS.fetch(word.downcase) do
          Float(word.tr("dD", "ee").sub(/(?<=\d)\.(?!\d)/, ".0"),
                exception: false) or refuse "#{word.inspect} is not a number"
        end
      end

      def sizes
        numbers = (next_words || []).map { |word| whole(word) }
        refuse "expected the sizes of the matrix" if numbers.size != (@layout == "array" ? 2 : 3)
        height, width, count = numbers
        refuse "a side of #{[height, width].max} is beyond the limit" if [height, width].max >= Int32::MAX
        refuse "a #{@symmetry} matrix must be square" if @symmetry != "general" && height != width
        [height, width,
         count || (@symmetry == "general" ? height * width : height * (height + 1 - (2 * first_below)) / 2)]
      end

      # How far below the diagonal the stored triangle starts.
      def first_below = @symmetry == "skew-symmetric" ? 1 : 0

      def entry(words, shape)
        indices = @layout == "array" ? [] : words.shift(2).map { |word| whole(word) - 1 }
        refuse "expected one #{@field} entry" if words.size != NUMBERS_IN_VALUE[@field] || indices.size == 1
        if indices.zip(shape).any? { |index, extent| !index.between?(0, extent - 1) }
          refuse "the entry is outside shape #{shape}"
        end
        numbers = words.map { |word| number(word) }
        [*indices, numbers.size == 2 ? Complex(*numbers) : numbers.fetch(0, 1)]
      end

      # An array is listed by columns.
      def placed(entries, (height, _))
        row = @symmetry == "general" ? 0 : first_below
        column = 0
        entries.filter_map do |(value)|
          entry = [row, column, value]
          row = (column += 1).then { @symmetry == "general" ? 0 : column + first_below } if (row += 1) == height
          entry unless value == 0
        end
      end

      def mirrored(entries)
        change = { "symmetric" => :itself, "skew-symmetric" => :-@, "hermitian" => :conj }[@symmetry] or return []
        entries.filter_map { |row, column, value| [column, row, value.public_send(change)] if row != column }
      end
    end
  end
end
