# frozen_string_literal: true

module Cumo
  # Repeating whole arrays and single elements.
  class NArray
    # Repeats the whole array, so many times along each of the last axes.
    def tile(*counts)
      counts = counts.map { |count| repeat_count(count) }
      extents = Shapes.pad(shape, counts.size)
      pairs = Shapes.pad(counts, ndim).zip(extents)
      stretch(pairs.flat_map { |count, extent| [[1, count], [extent, extent]] }, pairs.map { |m, n| m * n })
    end

    # Repeats each position of an axis: equally often, or as often as a list says. Without one, the array is flattened.
    def repeat(counts, axis: nil)
      return in_shape([size]).repeat(counts, axis: 0) unless axis

      axis = check_axis(axis)
      counts = Operands.scalar(counts)
      return along(axis, on_own_device { repeated_positions(counts, shape[axis]) }).dup if counts.respond_to?(:to_a)

      count = repeat_count(counts)
      stretch(shape.zip(shape).insert(axis + 1, [1, count]), Shapes.with(shape, axis, shape[axis] * count))
    end

    private

    def repeat_count(value)
      count = Operands.scalar(value)
      return count if count.is_a?(Integer) && count > 0

      raise ArgumentError, "a number of repeats must be a positive Integer, not #{value.inspect}"
    end

    # Broadcasts each [from, to] pair of extents, and gives the copy its final shape.
    def stretch(pairs, final_shape)
      return blank(final_shape) if empty?

      from, to = pairs.reject { |_, extent| extent == 1 }.transpose
      return in_shape(final_shape).dup unless from

      blank(to).store(in_shape(from)).reshape!(*final_shape)
    end

    # A slot of the result reads the position whose number is how many runs have ended by then.
    def repeated_positions(list, extent)
      counts = NArray.cast(list.is_a?(NArray) ? list : list.to_a)
      raise ArgumentError, "repeat needs #{extent} counts, not shape #{counts.shape}" unless counts.shape == [extent]
      return [] if counts.empty?
      if !counts.respond_to?(:bincount) || (counts < 0).any?
        raise ArgumentError, "repeat needs counts that are Integers, and not negative"
      end

      ends = Int64.cast(counts).unflagged_view.cumsum
      total = ends.aref_cpu(-1)
      total == 0 ? [] : Int64.cast(ends.bincount[0...total]).cumsum
    end
  end
end
