# frozen_string_literal: true

module Cumo
  module Sparse
    # A matrix as its :csr format has it.
    Rows = ::Struct.new(:starts, :columns, :values, :shape) # rubocop:disable Lint/StructNewOverride
    private_constant :Rows

    # Sums and products of sparse matrices. A result has the format of the left one.
    module Algebra
      # A number on the left of a matrix.
      Factor = ::Struct.new(:number) do
        def *(other) = other * number

        def +(_other) = raise(TypeError, "a number can only multiply a sparse matrix")
        alias_method :-, :+
        alias_method :/, :+
      end
      private_constant :Factor

      def +(other) = sum_with(other, :+, &:itself)

      def -(other) = sum_with(other, :-, &:-@)

      def *(other) = with_values { |values| values * checked_number(other, :*) }

      def /(other) = with_values { |values| values / checked_number(other, :/) }

      def -@ = with_values(&:-@)

      def coerce(number) = [Factor.new(number), self]

      # The elements of a diagonal, +k+ above the main one, as a dense vector.
      def diagonal(positional_k = 0, k: positional_k)
        raise TypeError, "diagonal needs a whole offset, not #{k.inspect}" unless k.is_a?(Integer)

        top = [-k, 0].max
        count = [shape[0] - top, shape[1] - top - k].min.clamp(0..)
        Cumo.with_device(device) do
          next dtype.zeros(count) if count == 0 || nnz == 0
          next looked_up(rows, top, k, count) if traced?

          starts, columns, values = rows.to_a
          dtype.cast(starts.send(:sparse_diagonal, columns, DFloat.upcast(dtype).cast(values), top, top + k, count))
        end
      end

      protected

      def rows = format == :csr ? Rows.new(*@parts, shape) : to_format(:csr).rows

      private

      def from_rows(rows) = Matrix.allocate.tap { |matrix| matrix.send(:initialize, rows, :csr) }

      def with_values = from_rows(rows.tap { |own| own.values = yield(own.values) }).to_format(format)

      def checked_number(given, operator)
        return Gradients.number(given) if given.is_a?(Numeric) || (given.is_a?(NArray) && given.ndim == 0)

        raise TypeError, "#{operator} of a sparse matrix takes a number, not #{given.class}; dot is the matrix product"
      end

      def looked_up(own, top, k, count)
        wanted = Int32.new(count).seq(top + k)
        first, ends = [top, top + 1].map { |row| Int64.cast(own.starts.slice(row...row + count)) }
        at = last_not_beyond(own.columns, first, ends, wanted)
        Cumo.where((first < ends) & own.columns[at].eq(wanted), own.values[at], 0)
      end

      # A binary search in each row, all in step.
      def last_not_beyond(columns, first, ends, wanted)
        ((ends - first).max.to_i - 1).bit_length.pred.downto(0).inject(first.clip(nil, nnz - 1)) do |low, bit|
          probe = (low + (1 << bit)).clip(nil, nnz - 1)
          Cumo.where((probe < ends) & (columns[probe] <= wanted), probe, low)
        end
      end

      def check_partner(other, operator)
        raise TypeError, "#{operator} takes two sparse matrices, not #{other.class}" unless other.is_a?(Matrix)
        raise ArgumentError, "the matrices are on #{device} and on #{other.device}" if device != other.device
        raise NArray::ShapeError, "the shapes #{shape} and #{other.shape} do not fit #{operator}" unless yield
      end

      # The block makes what is added of the other's values.
      def sum_with(other, operator)
        check_partner(other, operator) { shape == other.shape }
        combined(rows, other.rows.tap { |own| own.values = yield(own.values) }) do |*pair|
          row_by_row(*pair, nil) || by_listing(pair)
        end
      end

      def by_listing(pair)
        count = pair.sum { |own| own.values.size }
        raise RangeError, "#{count} entries are too many" if count > Int32::MAX

        from_entries(*pair.map { |own| entries(own) }.transpose.map { NArray.hstack(_1) })
      end

      def product(other)
        check_partner(other, :dot) { shape[1] == other.shape[0] }
        combined(rows, other.rows) { |*pair| row_by_row(*pair, other.shape[1]) || by_sorting(*pair) }
      end

      # Yields both in one class. Entries that cancel are left out.
      def combined(*pair)
        type = pair.map { |own| own.values.class }.inject(:upcast)
        result = Cumo.with_device(device) { yield(*pair.each { |own| own.values = type.cast(own.values) }) }
        return result.to_format(format) if Triplets.needed(result.rows.values).all?

        lists = result.to_triplets
        Sparse.from_triplets(*lists.map { |list| list[lists.last.ne(0)] }, shape: result.shape, format: format)
      end

      # The product, which has +width+ columns, or else the sum. Nil where the routine does not apply.
      def row_by_row(left, right, width)
        return if left.values.empty? || right.values.empty?
        return if Gradients.traced?(left.values, right.values)

        type = left.values.class
        starts, *rest = [left, right].flat_map { |own| [own.starts, own.columns, DFloat.upcast(type).cast(own.values)] }
        starts, columns, values = starts.send(:sparse_combination, *rest, width)
        from_rows(Rows.new(starts, columns, type.cast(values), [shape[0], right.shape[1]])) if starts
      end

      def entries(own) = [Formats.expanded(own.starts, Int32.new(shape[0]).seq).first, own.columns, own.values]

      def from_entries(*lists) = Sparse.from_triplets(*lists, shape: shape)

      # Every product of two entries at once. Those at one place are then added up.
      def by_sorting(left, right)
        shape = [left.shape[0], right.shape[1]]
        count = left.values.empty? ? 0 : right.starts.diff[left.columns].sum.to_i
        raise RangeError, "#{count} products of entries are too many" if count > Int32::MAX
        return Sparse.from_triplets([], [], left.values.class.zeros(0), shape: shape) if count == 0

        own_rows, = entries(left)
        from, at = Formats.expanded(right.starts, left.columns)
        Sparse.from_triplets(own_rows[from], right.columns[at], left.values[from] * right.values[at], shape: shape)
      end
    end
  end
end
