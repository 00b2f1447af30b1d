# frozen_string_literal: true

module Cumo
  # Joining arrays into a new one. The class methods give the class they are called on; on NArray, the common one.
  class NArray
    class << self
      # Joins arrays along an axis. One with fewer axes than the others gains leading axes of extent 1.
      def concatenate(arrays, axis: 0)
        joining(arrays) { |parts| [parts, Shapes.axis(axis, [1, parts.map(&:ndim).max].max)] }
      end

      # Joins arrays of one shape along a new axis.
      def stack(arrays, positional_axis = 0, axis: positional_axis)
        joining(arrays) do |parts|
          shapes = parts.map(&:shape).uniq
          raise ShapeError, "can't stack arrays of different shapes: #{shapes}" if shapes.size > 1

          place = Shapes.axis(axis, shapes[0].size + 1)
          [parts.map { |part| part.expand_dims(place) }, place]
        end
      end

      # Joins along the first axis; a vector is a row.
      def vstack(arrays)
        # The others gain their axes as they are joined.
        joining(arrays) { |parts| [[parts.first.send(:with_ndim, 2)] + parts.drop(1), 0] }
      end

      # Joins along the second axis; vectors are joined end to end.
      def hstack(arrays)
        joining(arrays) { |parts| [parts, parts.any? { |part| part.ndim > 1 } ? 1 : 0] }
      end

      # Joins along the third axis; a vector is a row, and a matrix a layer.
      def dstack(arrays)
        joining(arrays) do |parts|
          [parts.map { |part| part.ndim < 3 ? part.send(:with_ndim, 2).expand_dims(2) : part }, 2]
        end
      end

      # Joins along the second axis; a vector is a column.
      def column_stack(arrays)
        joining(arrays) do |parts|
          [parts.map { |part| part.ndim < 2 ? part.send(:with_ndim, 1).expand_dims(1) : part }, 1]
        end
      end

      private

      # The block gets the operands as arrays, and returns what to join and along which axis.
      def joining(arrays)
        values = arrays.is_a?(NArray) ? arrays.each_over_axis.to_a : Array.try_convert(arrays)
        raise TypeError, "expected a list of arrays to join, not #{arrays.class}" unless values
        raise ArgumentError, "there are no arrays to join" if values.empty?

        type = equal?(NArray) ? Operands.common_type(values) : self
        Operands.on_device_of(values) do
          parts, axis = yield values.map { |value| value.is_a?(NArray) ? value : type.cast(value) }
          shape = parts.first.send(:joined_shape, parts, axis) or
            raise ShapeError, "can't join the shapes #{parts.map(&:shape).uniq} along axis #{axis}: " \
                              "the other axes differ"
          type.new(shape).send(:store_parts, parts, axis)
        end
      end
    end

    # Joins arrays to the receiver. The result has its class, unless that would change values by more than rounding.
    def concatenate(*arrays, axis: 0)
      axis = Shapes.axis(axis, [ndim, 1].max)
      parts = arrays.map { |value| joined_operand(value) }
      deeper = parts.find { |part| part.ndim > [ndim, 1].max }
      raise ShapeError, "can't join shape #{deeper.shape} to shape #{shape}: it has more axes" if deeper

      class_holding(parts).concatenate([self, *parts], axis: axis)
    end

    # Adds values at the end of an axis. Without one, both sides are flattened.
    def append(values, axis: nil)
      values = joined_operand(values)
      return in_shape([size]).concatenate(values.in_shape([values.size])) unless axis
      raise DimensionError, "can't append shape #{values.shape} to shape #{shape}" unless values.ndim == ndim

      concatenate(values, axis: axis)
    end

    # Inserts values before the given positions of an axis, as NumPy does. Without an axis, the receiver is flattened.
    def insert(positions, values, axis: nil)
      values = joined_operand(values)
      type = class_holding([values])
      return type.cast(self).insert(positions, values, axis: axis) unless instance_of?(type)
      return in_shape([size]).insert(positions, values.in_shape([values.size]), axis: 0) unless axis

      axis = check_axis(axis)
      positions = Operands.scalar(positions)
      values = values.with_ndim(ndim)
      values = values.transpose(*(1...values.ndim).to_a.insert(axis, 0)) if positions.is_a?(Numeric)
      on_own_device { insert_at(insertion_slots(positions, shape[axis], values.shape[axis]), values, axis) }
    end

    private

    def joined_operand(value) = value.is_a?(NArray) || is_a?(Struct) ? array_operand(value) : promoted_operand(value)

    def class_holding(parts)
      return self.class if is_a?(Struct) || parts.any?(Struct)

      type = Operands.common_type([self, *parts.reject(&:empty?)])
      are_inexact = Operands.inexact?(self.class) && Operands.inexact?(type)
      is_a?(type) || (are_inexact && respond_to?(:imag) == type.method_defined?(:imag)) ? self.class : type
    end

    def store_parts(parts, axis)
      return allocate if empty?
      return store_numeric_parts(parts, axis) unless is_a?(RubyStorage) || parts.any?(RubyStorage)

      allocate
      parts.inject(0) do |start, part|
        finish = start + Shapes.pad(part.shape, ndim)[axis]
        along(axis, start...finish).store(part) if finish > start
        finish
      end
      self
    end

    # Where the new elements lie in the result. Each pushes the later ones back by one.
    def insertion_slots(positions, extent, count)
      positions = Int64.cast(Int64.asarray(positions)).then { |list| list.in_shape([list.size]) }
      return positions if positions.empty?
      if ((positions < -extent) | (positions > extent)).any?
        raise IndexError, "insert: a position is outside #{-extent}..#{extent}"
      end

      positions = Cumo.where(positions < 0, positions + extent, positions)
      positions + (positions.size == 1 ? Int64.new(count).seq : positions.sort_index.sort_index)
    end

    def insert_at(slots, values, axis)
      return dup if slots.empty?

      result = blank(Shapes.with(shape, axis, shape[axis] + slots.size)).allocate
      return result if result.empty?

      old = Bit.ones(result.shape[axis])
      old[slots] = 0
      result.along(axis, slots).store(values)
      result.along(axis, old.where).store(self) unless empty?
      result
    end
  end
end
