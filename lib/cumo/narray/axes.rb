# frozen_string_literal: true

module Cumo
  # Turning arrays, and stepping along an axis.
  class NArray
    def flipud = reverse(0)

    def fliplr = reverse(1)

    # A view turned by quarter turns, from the first of two axes toward the second.
    def rot90(turns = 1, axes = [0, 1])
      raise TypeError, "rot90 needs a whole number of turns, not #{turns.inspect}" unless turns.is_a?(Integer)
      raise ArgumentError, "rot90 needs two axes, not #{axes.inspect}" unless axes in [_, _]

      case turns % 4
      when 0 then view
      when 1 then swapaxes(*axes).reverse(axes[0])
      when 2 then reverse(*axes)
      else swapaxes(*axes).reverse(axes[1])
      end
    end

    # Yields what `[]` gives for each position of an axis.
    def each_over_axis(axis = 0)
      axis = Shapes.axis(axis, [ndim, 1].max)
      extent = shape.fetch(axis, 1)
      return to_enum(:each_over_axis, axis) { extent } unless block_given?

      extent.times { |position| yield cross_section(axis, position) }
      self
    end

    # Differences between neighbours, taken +order+ times. For Bit, whether they differ.
    def diff(order = 1, axis: -1)
      axis = check_axis(axis)
      raise TypeError, "diff needs a whole order, not #{order.inspect}" unless order.is_a?(Integer)
      unless order.between?(0, shape[axis] - 1)
        raise ShapeError, "diff of order #{order} does not fit axis #{axis} of shape #{shape}"
      end
      return dup if order == 0

      order.times.inject(self) do |array, _|
        extent = array.shape[axis]
        array.along(axis, 1...extent).public_send(is_a?(Bit) ? :^ : :-, array.along(axis, 0...extent - 1))
      end
    end

    private

    def cross_section(axis, position)
      return self if ndim == 0
      return blank(Shapes.reduce(shape, [axis], false)) if empty?

      self[*Shapes.with([true] * ndim, axis, position)]
    end
  end
end
