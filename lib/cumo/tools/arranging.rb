# frozen_string_literal: true

module Cumo
  # Adding, dropping and moving axes, and rotating elements along them.
  class NArray
    # A view without the given axes of extent 1, or without all of them.
    def squeeze(positional_axis = nil, axis: positional_axis)
      axes = axis ? Array(axis).map { |each| check_axis(each) } : (0...ndim).select { |each| shape[each] == 1 }
      long = axes.find { |each| shape[each] != 1 }
      raise ShapeError, "can't squeeze axis #{long} of shape #{shape}: its extent is not 1" if long
      return unflagged_view if axes.empty?
      return blank(Shapes.reduce(shape, axes, false)) if empty?

      subscript_view(*Array.new(ndim) { |each| axes.include?(each) ? 0 : true })
    end

    # A copy whose elements have moved +shift+ places up an axis, those that fall off the end coming in at the start.
    # Both may be lists. Without an axis, it rolls the flattened elements.
    def roll(shift, axis: nil)
      return in_shape([size]).roll(shift, axis: 0).reshape!(shape) unless axis

      shifts = shifts_by_axis(shift, axis)
      return dup if empty? || ndim == 0

      firsts = shape.zip(shifts).map { |extent, places| -places % extent }
      return rolled(*firsts) unless is_a?(RObject) || is_a?(Struct)

      slice(*shape.zip(firsts).map { |extent, first| [*first...extent, *0...first] }).dup
    end

    # A view with some axes moved to other places. The rest keep their order.
    def moveaxis(source, destination)
      from, to = [source, destination].map { |axes| Shapes.axes(axes, ndim) }
      raise ArgumentError, "moveaxis has #{from.size} sources for #{to.size} destinations" if from.size != to.size

      order = to.zip(from).sort.inject((0...ndim).to_a - from) { |axes, (place, axis)| axes.insert(place, axis) }
      transpose(*order)
    end

    # Views of this array and the others in the shape that they broadcast to.
    def broadcast_arrays(*others)
      arrays = [self, *others.map { |other| array_operand(other, NArray) }]
      common = arrays.map(&:shape).inject do |left, right|
        Shapes.broadcast(left, right) or raise ShapeError, "the shapes #{arrays.map(&:shape)} do not broadcast"
      end
      arrays.map { |array| array.broadcast_to(common) }
    end

    # A view of each window of the given extents, on some axes or on all, which can't be written. A window's own axes
    # come last.
    def sliding_window_view(window, positional_axis = nil, axis: positional_axis)
      widths = Array(window)
      axes = axis ? Array(axis).map { |each| check_axis(each) } : (0...ndim).to_a
      unless widths.size == axes.size && widths.all? { |width| width.is_a?(Integer) && width >= 0 }
        raise ArgumentError, "sliding_window_view needs an extent for each of the axes #{axes}, not #{window.inspect}"
      end

      axes.zip(widths).inject(unflagged_view) { |view, (each, width)| view.send(:windows, each, width) }
    end

    private

    def shifts_by_axis(shift, axis)
      return Shapes.with([0] * ndim, check_axis(axis), shift) if shift.is_a?(Integer) && axis.is_a?(Integer)

      shifts, axes = [shift, axis].map { |given| Array(Operands.scalar(given)) }
      raise TypeError, "roll needs whole shifts, not #{shift.inspect}" unless shifts.all?(Integer)

      count, = Shapes.broadcast([shifts.size], [axes.size])
      raise ArgumentError, "roll has #{shifts.size} shifts for #{axes.size} axes" unless count

      count.times.with_object([0] * ndim) { |i, sums| sums[check_axis(axes[i % axes.size])] += shifts[i % shifts.size] }
    end
  end
end
