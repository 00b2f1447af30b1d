# frozen_string_literal: true

module Cumo
  # What is read off a sorted array.
  class NArray
    # The positions along an axis that would sort it, stably. With a nil axis, those of the flattened array.
    def argsort(positional_axis = (keyword = true), axis: -1)
      raise NotImplementedError, "#{self.class} has no order to sort by" unless respond_to?(:sort_index)

      axis = positional_axis unless keyword
      return in_shape([size]).argsort if axis.nil? || ndim == 0

      axis = check_axis(axis)
      return on_own_device { Int32.new(shape) } if empty?

      indices = unflagged_view.sort_index(axis: axis)
      ndim == 1 ? indices : indices / Shapes.count(shape.drop(axis + 1)) % shape[axis]
    end

    # The value below which +q+ percent of the elements lie, interpolated linearly between two neighbours.
    # Integers give DFloat, except for the last element itself. NaN counts as it does in `median`. The axes of a list
    # of ranks come first in the result.
    def percentile(q, axis: nil, keepdims: false, nan: false)
      q = Operands.scalar(q)
      axes = reduction_axes(axis: axis)
      return percentiles(q, axes, keepdims, nan) if q.is_a?(Array) || q.is_a?(NArray)

      fraction = percent_fraction(q)
      runs = sorted_runs(axes)
      is_last = (q == 100 || runs.shape[1] == 1) && !respond_to?(:isnan)
      reduction_result(is_last ? runs[true, -1] : runs.interpolated([fraction], nan), axes, keepdims)
    end

    module Median
      # The middle element, or the mean of the two. Integers give DFloat.
      # NaN is left out; with <tt>nan: true</tt> it is the result.
      def median(*axes, axis: nil, keepdims: false, nan: false)
        axes = reduction_axes(*axes, axis: axis)
        # Halving before adding cannot overflow.
        middles = sorted_runs(axes).between_neighbours([1/2r], nan) { |low, high| (low * 0.5) + (high * 0.5) }
        reduction_result(middles, axes, keepdims)
      end
    end
    private_constant :Median

    subclasses.each { |type| type.include(Median) if type.method_defined?(:sort) }

    protected

    def interpolated(fractions, propagate_nan)
      between_neighbours(fractions, propagate_nan) do |low, high, weight|
        gap = high - low
        Cumo.where(gap.isfinite, low + (gap * weight), (low * (1 - weight)) + (high * weight))
      end
    end

    # For each sorted row, the values at Rational fractions of its length. The block makes one from two neighbours that
    # differ, and the weight of the higher one.
    def between_neighbours(fractions, propagate_nan)
      holed = (slice(true, -1).isnan if respond_to?(:isnan))
      low, high, weight = holed&.any? ? neighbours_before_nan(fractions) : neighbours(fractions)
      values = Cumo.where(low.eq(high), low, yield(low, high, weight))
      propagate_nan && holed ? Cumo.where(holed, Float::NAN, values) : values
    end

    private

    def percent_fraction(q)
      raise ArgumentError, "percentile needs a number in 0..100, not #{q.inspect}" unless q in 0..100

      (q.is_a?(Float) ? q.rationalize : q.to_r) / 100
    end

    def percentiles(ranks, axes, keepdims, nan)
      extents = (ranks.is_a?(NArray) ? ranks.shape : NArray.array_shape(ranks)) + Shapes.reduce(shape, axes, keepdims)
      fractions = ranks.to_a.flatten.map { |q| percent_fraction(q) }
      runs = sorted_runs(axes)
      return runs.as_inexact.send(:blank, extents) if fractions.empty?

      runs.interpolated(fractions, nan).transpose.reshape(extents)
    end

    # A single one stays a number, which needs no lookup.
    def per_fraction(type, numbers) = numbers.size == 1 ? numbers[0] : on_own_device { type.cast(numbers) }

    def neighbours(fractions)
      positions = fractions.map { |fraction| fraction * (shape[1] - 1) }
      pair = %i[floor ceil].map { |side| slice(true, positions.map(&side).then { _1.one? ? _1[0] : _1 }).as_inexact }
      [*pair, per_fraction(pair[0].class, positions.map { |position| (position % 1).to_f })]
    end

    # NaN sorts last, so each row has a length of its own. Multiplying first makes a whole position exact.
    def neighbours_before_nan(fractions)
      last = (shape[1] - 1 - isnan.count_true(axis: 1, keepdims: true)).clip(0, nil)
      over, under = %i[numerator denominator].map { |part| per_fraction(DFloat, fractions.map(&part).map(&:to_f)) }
      position = last * over / under
      pair = [position.floor, position.ceil].map { |columns| take_along_axis(Int64.cast(columns), axis: 1) }
      [*pair, self.class.cast(position - position.floor)]
    end

    # A matrix with one sorted row for each result of a reduction.
    def sorted_runs(axes)
      raise ShapeError, "can't reduce an empty array of shape #{shape}" if empty?

      length = Shapes.count(shape.values_at(*axes))
      with_last(axes).in_shape([size / length, length]).sort(axis: 1)
    end

    # A copy, so that a small result does not keep a large intermediate alive.
    def reduction_result(values, axes, keepdims) = values.in_shape(Shapes.reduce(shape, axes, keepdims)).dup.extract
  end
end
