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
    # Integers give DFloat, except for the last element itself.
    def percentile(q, axis: nil)
      q = Operands.scalar(q)
      raise ArgumentError, "percentile needs a number in 0..100, not #{q.inspect}" unless (0..100).cover?(q)

      axes = reduction_axes(axis: axis)
      reduction_result(sorted_runs(axes).interpolated(q / 100.0), axes, false)
    end

    module Median
      # The middle element, or the mean of the two. Integers round toward zero.
      # NaN is left out; with <tt>nan: true</tt> it is the result.
      def median(*axes, axis: nil, keepdims: false, nan: false)
        axes = reduction_axes(*axes, axis: axis)
        runs = sorted_runs(axes)
        reduction_result(respond_to?(:isnan) ? float_median(runs, nan) : integer_median(runs), axes, keepdims)
      end

      private

      # NaN sorts last, so each run has its own middle. Halving before adding cannot overflow.
      def float_median(runs, propagate_nan)
        length = runs.shape[1]
        count = length - Int64.cast(runs.isnan.count_true(axis: 1, keepdims: true))
        low, high = [(count - 1) / 2, count / 2].map { |middle| runs.take_along_axis(middle, axis: 1) }
        mean = Cumo.where(low.eq(high), low, (low * 0.5) + (high * 0.5))
        propagate_nan ? Cumo.where(count < length, Float::NAN, mean) : mean
      end

      # The shared bits plus half the differing ones: the mean, rounded down, without overflow.
      def integer_median(runs)
        length = runs.shape[1]
        low = runs[true, (length - 1) / 2]
        high = runs[true, length / 2]
        mean = (low & high) + ((low ^ high) >> 1)
        return mean if self.class::MIN == 0

        mean + ((low ^ high) & (mean >> (self.class::ELEMENT_BIT_SIZE - 1)) & 1)
      end
    end
    private_constant :Median

    subclasses.each { |type| type.include(Median) if type.method_defined?(:sort) }

    protected

    # For each sorted row, the value at a fraction of its length.
    def interpolated(fraction)
      last = shape[1] - 1
      position, weight = (fraction * last).divmod(1)
      return self[true, last] if position == last

      type = Operands.inexact?(self.class) ? self.class : DFloat
      low, high = [position, position + 1].map { |column| type.cast(self[true, column]) }
      return low if weight == 0

      gap = high - low
      between = Cumo.where(gap.isfinite, low + (gap * weight), (low * (1 - weight)) + (high * weight))
      Cumo.where(low.eq(high), low, between)
    end

    private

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
