# frozen_string_literal: true

module Cumo
  module Neural
    # A window that slides over the spatial axes of a padded input.
    class Window
      attr_reader :extents, :stride, :pad

      # Each setting is an Integer, or an Array with one for each spatial axis of +shape+.
      def initialize(shape, extents, stride, pad)
        @axes = shape.size - 2
        raise NArray::ShapeError, "shape #{shape} needs a batch, channels and at least two more axes" if @axes < 2
        raise NArray::ShapeError, "shape #{shape} has no elements" if shape.include?(0)

        @extents = per_axis("the window", extents, 1)
        @stride = per_axis("stride", stride, 1)
        @pad = per_axis("pad", pad || 0, 0)
      end

      def per_axis(name, setting, least)
        list = setting.is_a?(Array) ? setting : [setting] * @axes
        raise NArray::ShapeError, "#{name} needs #{@axes} numbers, not #{setting}" unless list.size == @axes
        raise TypeError, "#{name} needs Integers, not #{setting.inspect}" unless list.all?(Integer)
        raise ArgumentError, "#{name} can't be below #{least}, as #{setting} is" if list.min < least

        list
      end

      def size = extents.inject(:*)

      # The spatial extents of the output for those of an input.
      def output(input)
        input.zip(extents, stride, pad).map do |length, extent, step, margin|
          if length + (2 * margin) < extent
            raise "the window #{extents} is larger than the input #{input} padded by #{pad}"
          end

          ((length + (2 * margin) - extent) / step) + 1
        end
      end

      # The least input that has this output.
      def input(output)
        output.zip(extents, stride, pad).map { |n, extent, step, margin| (step * (n - 1)) + extent - (2 * margin) }
      end

      # What the window sees, as <tt>[batch, channels, place in the window, place in the output]</tt>.
      def patches(x, padding)
        canvas = padded(x, x.shape).fill(padding)
        canvas[true, true, *inside(x.shape)] = x
        batch, channels, *input = x.shape
        seen = Cumo.with_device(x.device) { x.class.new(batch, channels, size, *output(input)) }
        each_place(input) { |place, ranges| seen[true, true, place, false] = canvas[true, true, *ranges] }
        seen.reshape!(batch, channels, size, nil)
      end

      # The transpose of #patches: adds each element to where, in an input of +shape+, it would have come from.
      def overlay(patches, shape)
        canvas = padded(patches, shape).fill(0)
        patches = patches.reshape(*shape.first(2), size, *output(shape.drop(2)))
        each_place(shape.drop(2)) do |place, ranges|
          canvas[true, true, *ranges].inplace + patches[true, true, place, false]
        end
        canvas[true, true, *inside(shape)].dup
      end

      private

      def padded(model, shape)
        extents = shape.drop(2).zip(pad).map { |length, margin| length + (2 * margin) }
        Cumo.with_device(model.device) { model.class.new(*shape.first(2), *extents) }
      end

      def inside(shape) = shape.drop(2).zip(pad).map { |length, margin| margin...(margin + length) }

      # Yields each place in the window, with the positions of the padded input that it passes over.
      def each_place(input)
        first, *rest = extents.zip(stride, output(input)).map do |extent, step, count|
          Array.new(extent) { |start| (start..(start + (step * (count - 1)))).step(step) }
        end
        first.product(*rest).each_with_index { |ranges, place| yield place, ranges }
      end
    end
  end
end
