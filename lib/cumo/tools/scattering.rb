# frozen_string_literal: true

module Cumo
  # Reading and writing at lists of positions, which may repeat.
  class NArray
    # With fewer positions than one for this many on the axis, only what they name is read and written.
    SPARSE_SCATTER = 64
    private_constant :SPARSE_SCATTER

    # A copy of the slices at some positions of an axis, which gives way to the axes of +indices+. Without an axis, the
    # array is flattened.
    def take(indices, positional_axis = nil, axis: positional_axis)
      return in_shape([size]).take(indices, axis: 0) unless axis

      axis = check_axis(axis)
      indices = index_operand(indices, "take")
      raise IndexError, "take: axis #{axis} of shape #{shape} has no positions" if shape[axis] == 0 && !indices.empty?

      along(axis, indices.in_shape([indices.size])).reshape(shape_at(indices, axis)).extract
    end

    # Adds each value to the slice at its position, however often that is named. Values broadcast to what `take` gives.
    def add_at(indices, values, axis: 0) = merge_at(:sum, "add_at", indices, values, axis)

    # Like `add_at`, but keeps the greater. NaN wins.
    def max_at(indices, values, axis: 0) = merge_at(:max, "max_at", indices, values, axis)

    def min_at(indices, values, axis: 0) = merge_at(:min, "min_at", indices, values, axis)

    # Writes the elements that `take_along_axis` would read. The last of repeated indices wins.
    def put_along_axis(indices, values, positional_axis = -1, axis: positional_axis)
      indices = index_operand(indices, "put_along_axis")
      type = Operands.index_type(size)
      places = axis ? on_own_device { type.new(shape).seq }.take_along_axis(indices, axis: axis) : indices
      values = array_operand(values).broadcast_to(places.shape)
      return self if places.empty?

      target, positions = flatten.send(:named_part, places.reshape(nil), 0)
      base, values = [target, Operands.dtype(self.class).cast(values)].map do |array|
        (array.is_a?(Bit) ? UInt8.cast(array) : array.widened).reshape(nil)
      end
      target.store(base.send(:scattered, :replace, positions, values, 0))
      self
    end

    private

    def shape_at(indices, axis) = shape.dup.tap { |extents| extents[axis, 1] = indices.shape }

    def merge_at(merge, name, indices, values, axis)
      raise TypeError, "#{name} needs an array of numbers, not #{self.class}" if is_a?(Bit) || is_a?(RubyStorage)

      orderable(name) unless merge == :sum
      axis = check_axis(axis)
      indices = mask_positions(indices, axis) if indices.is_a?(Bit)
      indices = index_operand(indices, name)
      values = merged_operand(values, merge, name).broadcast_to(shape_at(indices, axis))
      values = values.reshape(Shapes.with(shape, axis, indices.size))
      target, positions = named_part(indices.in_shape([indices.size]), axis)
      merged = target.widened.send(:scattered, merge, positions, values.widened, axis)
      target.store(merged) unless values.empty?
      self
    end

    def mask_positions(mask, axis)
      return mask.where if mask.shape == [shape[axis]]

      raise IndexError, "a mask of shape #{mask.shape} does not fit axis #{axis} of shape #{shape}"
    end

    # What to merge into, and the positions in that: a view of the slices that are named, if they are few.
    def named_part(positions, axis)
      return [self, positions] if positions.empty? || empty? || positions.size * SPARSE_SCATTER >= shape[axis]

      distinct, among = on_own_device { Int64.new(shape[axis]).seq }[positions].unique(return_inverse: true)
      [along(axis, distinct), among]
    end

    # As for an `inplace` receiver, the values may be wider, but not of another kind. Only a sum may wrap.
    def merged_operand(given, merge, name)
      values = promoted_operand(given)
      type = Operands.dtype(self.class)
      common = Operands.upcast(type, values.class)
      if %i[bincount imag].any? { |mark| common.method_defined?(mark) != respond_to?(mark) }
        raise CastError, "#{name} can't write #{values.class} into #{type}"
      end

      # A cast of Ruby's Integers checks their range.
      may_overflow = merge != :sum && common != type && respond_to?(:bincount) && !values.empty?
      type.cast(values.minmax.map(&:to_i)) if may_overflow
      type.cast(values)
    end
  end
end
