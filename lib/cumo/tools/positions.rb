# frozen_string_literal: true

module Cumo
  # Where elements lie, and in which order.
  class NArray
    # For each axis, the positions on it of the elements that are not 0.
    def nonzero
      raise ShapeError, "nonzero needs an array with an axis" if ndim == 0

      flat_nonzero.coordinates(shape)
    end

    # The same as a matrix, with a row for each element.
    def argwhere
      flat = flat_nonzero
      ndim == 0 ? on_own_device { flat.class.new(flat.size, 0) } : NArray.stack(flat.coordinates(shape), axis: 1)
    end

    # For each axis of +extents+, the positions on it of these flat positions.
    def unravel_index(extents, order: "C")
      extents = Array(extents)
      raise ArgumentError, "unravel_index needs a shape, not #{extents}" unless extents.all?(Integer)
      raise ArgumentError, %(order: must be "C" or "F", not #{order.inspect}) unless order.to_s in "C" | "F"
      return unravel_index(extents.reverse).reverse if order.to_s == "F"

      flat = index_operand(self, "unravel_index")
      count = Bit.new(extents).size
      outside = flat.minmax.map(&:to_i).find { |index| index < 0 || index >= count } unless empty?
      raise IndexError, "unravel_index: #{outside} is outside shape #{extents}" if outside

      Operands.index_type(count).cast(flat).coordinates(extents).map(&:extract)
    end

    # A copy in which each position +kth+ of an axis has the element that a sort would put there, with no greater one
    # before it and no lesser one after. With a nil axis, the array is flattened.
    def partition(kth, positional_axis = -1, axis: positional_axis)
      return in_shape([size]).partition(kth) if axis.nil?

      axis = check_axis(axis)
      extent = shape[axis]
      places = kth.is_a?(NArray) ? kth.to_a.flatten : Array(kth)
      unless places.all? { |place| place.is_a?(Integer) && place.between?(-extent, extent - 1) }
        raise ArgumentError, "partition: kth #{kth.inspect} is outside axis #{axis} of shape #{shape}"
      end
      return dup if places.empty?

      first, last = places.map { |place| place % extent }.minmax
      Operands.dtype(self.class).cast(orderable("partition").send(:partitioned, first, last + 1, axis))
    end

    # The order that sorts by the last slice of the first axis, with ties decided by the one before it, and so on.
    def lexsort(axis: -1)
      raise ShapeError, "lexsort needs keys that have an axis, not shape #{shape}" if ndim < 2

      Cumo.lexsort(each_over_axis.to_a, axis: axis)
    end

    protected

    def coordinates(extents)
      return extents.map { dup } if empty? || extents.size == 1

      extents.each_index.map do |axis|
        span = Shapes.count(extents.drop(axis + 1))
        quotient = span == 1 ? self : self / span
        axis == 0 ? quotient.dup : quotient % extents[axis]
      end
    end

    private

    def flat_nonzero = (is_a?(Bit) ? self : ne(0)).where

    # The order after one more key, which outranks the earlier ones.
    def reordered(order, axis)
      keys = orderable("lexsort").without_negative_zero
      return keys.argsort(axis: axis) if order.nil? || empty?

      order.take_along_axis(keys.take_along_axis(order, axis: axis).argsort(axis: axis), axis: axis)
    end
  end
end
