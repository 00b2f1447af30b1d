# frozen_string_literal: true

module Cumo
  # The largest or smallest few elements, without sorting them all.
  class NArray
    # Rows are cut into groups of at least this many elements, or else sorted whole.
    LEAST_GROUP = 4
    private_constant :LEAST_GROUP

    # The +k+ largest elements along an axis, largest first, and their positions on it. NaN counts as largest, and the
    # earlier of equal elements wins. With a nil axis, the array is flattened.
    def topk(k, axis: -1, largest: true)
      return in_shape([size]).topk(k, largest: largest) if axis.nil? || ndim == 0

      axis = check_axis(axis)
      unless k.is_a?(Integer) && k.between?(0, shape[axis])
        raise ArgumentError, "topk needs a k in 0..#{shape[axis]} for axis #{axis} of shape #{shape}, not #{k.inspect}"
      end

      keys = orderable("topk")
      if empty? || k == 0
        return on_own_device { [self.class, Int32].map { |type| type.new(Shapes.with(shape, axis, k)) } }
      end

      positions = on_own_device { keys.top_positions(k, axis, largest) }
      [take_along_axis(positions, axis: axis), positions]
    end

    protected

    def top_positions(k, axis, largest)
      rows = swapaxes(axis, -1)
      positions = rows.in_shape([size / shape[axis], shape[axis]]).best_in_rows(k, largest)
      type = Operands.index_type(shape[axis])
      type.cast(positions).reshape(Shapes.with(rows.shape, -1, k)).swapaxes(axis, -1).dup
    end

    # The best k elements lie in the k groups whose own best are best, or in the rest that fills no group.
    def best_in_rows(k, largest)
      rows, length = shape
      group = Integer.sqrt(length / k)
      return ranked(k, largest) if group < LEAST_GROUP

      whole = length - (length % group)
      groups = slice(true, 0...whole).in_shape([rows, whole / group, group])
      best = largest ? groups.max(axis: 2, nan: true) : groups.min(axis: 2)
      starts = Int64.cast(best.best_in_rows(k, largest).sort(axis: 1)) * group
      candidates = (starts.expand_dims(2) + Int64.new(group).seq).reshape(rows, k * group)
      rest = Int64.new(length - whole).seq(whole).broadcast_to(rows, length - whole)
      candidates = candidates.concatenate(rest, axis: 1) unless rest.empty?
      candidates.take_along_axis(take_along_axis(candidates).best_in_rows(k, largest))
    end

    private

    # A stable sort of the reversed row, read backward, keeps equal elements in their order.
    def ranked(k, largest)
      keys = without_negative_zero
      return keys.argsort.slice(true, 0...k).dup unless largest

      -keys.reverse(1).argsort.reverse(1).slice(true, 0...k) + (shape[1] - 1)
    end
  end
end
