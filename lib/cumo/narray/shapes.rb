# frozen_string_literal: true

module Cumo
  class NArray
    # Arithmetic on shapes, which are Arrays of Integers.
    module Shapes
      module_function

      def count(shape) = shape.inject(1, :*)

      # The shape with leading 1s, up to +ndim+ axes.
      def pad(shape, ndim) = Array.new([ndim - shape.size, 0].max, 1) + shape

      def with(shape, axis, extent) = [*shape].tap { |copy| copy[axis] = extent }

      # The shape that both broadcast to, or nil.
      def broadcast(left, right)
        pad(left, right.size).zip(pad(right, left.size)).map do |m, n|
          return nil unless m == n || m == 1 || n == 1

          m == 1 ? n : m
        end
      end

      # The shape that a reduction leaves.
      def reduce(shape, axes, keepdims)
        shape.each_with_index.filter_map { |extent, axis| axes.include?(axis) ? (1 if keepdims) : extent }
      end

      # The axis, made non-negative.
      def axis(axis, ndim)
        raise ArgumentError, "axis must be an Integer, not #{axis.inspect}" unless axis.is_a?(Integer)
        raise ArgumentError, "axis #{axis} is out of range for #{ndim} axes" if axis < -ndim || axis >= ndim

        axis % ndim
      end

      # One axis or a list of different ones, as a list.
      def axes(given, ndim)
        list = Array(given).map { |each| axis(each, ndim) }
        list.uniq == list ? list : raise(ArgumentError, "an axis is named twice in #{given}")
      end

      # Groups a row-major list into nested Arrays, as `to_a` does.
      def nest(list, shape)
        return [] if list.empty?

        shape.drop(1).reverse.inject(list) { |items, extent| items.each_slice(extent).to_a }
      end
    end
    private_constant :Shapes

    protected

    # The same elements in another shape: a view if they are contiguous, else a copy. Never `inplace`.
    def in_shape(new_shape)
      return unflagged_view if new_shape == shape
      return subscript_view(0) if new_shape.empty?

      (contiguous? ? view : dup).out_of_place!.reshape!(*new_shape)
    end

    # A view that an operation will not overwrite.
    def unflagged_view = view.out_of_place!

    # A view with leading axes of extent 1, up to +count+ axes.
    def with_ndim(count) = (count - ndim).times.inject(unflagged_view) { |array, _| array.expand_dims(0) }

    # A view of the positions along one axis that a Range or an index array names.
    def along(axis, positions)
      return blank(Shapes.with(shape, axis, positions.size)) if empty?

      subscripts = Array.new(ndim, true)
      subscripts[axis] = positions.size == 0 ? [] : positions
      subscript_view(*subscripts)
    end

    # A view with the given axes moved to the end.
    def with_last(axes) = ndim < 2 ? unflagged_view : transpose(*(0...ndim).to_a - axes, *axes).out_of_place!

    # The elements as a flat Ruby Array.
    def flat_elements = empty? ? [] : to_a.flatten([ndim - 1, 0].max)

    private

    def check_axis(axis) = Shapes.axis(axis, ndim)

    def on_own_device(&) = Cumo.with_device(device, &)

    # An unallocated array of the receiver's class, on its device.
    def blank(shape) = on_own_device { self.class.new(shape) }
  end
end
