# frozen_string_literal: true

module Cumo
  # What sorting and searching a sorted array give.
  class NArray
    # For each value, the position in this sorted vector at which it would keep the order: before equal elements, or
    # with <tt>side: "right"</tt> after them.
    def searchsorted(values, side: "left")
      raise ShapeError, "searchsorted needs a sorted vector, not shape #{shape}" unless ndim == 1
      raise ArgumentError, %(side: must be "left" or "right", not #{side.inspect}) unless side.to_s in "left" | "right"

      sorted = orderable("searchsorted")
      values = array_operand(values, NArray).orderable("searchsorted")
      type = sorted.exact_type_with(values)
      type.cast(sorted).send(:count_before, type.cast(values), side.to_s == "right").extract
    end

    # The different elements in order, with one NaN at most. The options make it a list, which goes on with where each
    # first occurs, the positions that rebuild the array from them, and how often each occurs.
    def unique(return_index: false, return_inverse: false, return_counts: false)
      flat = in_shape([size]).orderable("unique")
      order = flat.without_negative_zero.argsort if return_index || return_inverse
      sorted = order ? flat.along(0, order).dup : flat.sort
      is_first = sorted.run_starts
      starts = is_first.where
      extras = [(order.along(0, starts).dup if return_index), (run_numbers(is_first, order) if return_inverse),
                (starts.run_lengths(size) if return_counts)].compact
      values = Operands.dtype(self.class).cast(sorted.along(0, starts)).dup
      extras.empty? ? values : [values, *extras]
    end

    # The straight lines through the points (xp, fp), at each element. +xp+ must ascend.
    def interp(xp, fp, left: nil, right: nil)
      xp, fp = interpolation_points(xp, fp)
      x = DFloat.cast(orderable("interp")).in_shape([size])
      return fp.send(:blank, shape) if empty?

      inside = xp.size == 1 ? Cumo.where(x.isnan, Float::NAN, fp) : x.along_segments(xp, fp)
      outside = Cumo.where(x < xp.slice(0), left || fp.slice(0), right || fp.slice(-1))
      Cumo.where((x < xp.slice(0)) | (x > xp.slice(-1)), outside, inside).reshape!(shape).extract
    end

    protected

    # The array as integers or floats, and never `inplace`.
    def orderable(purpose)
      return UInt8.cast(self) if is_a?(Bit)
      return unflagged_view if respond_to?(:count_before, true)

      raise TypeError, "#{purpose} needs integers or floats, not #{self.class}"
    end

    # A class that holds the elements of both. Numo's upcasts would wrap or round some.
    def exact_type_with(other)
      types = [self, other].map { |array| Operands.dtype(array.class) }.uniq
      return types.first if types.size == 1
      return DFloat if types.any? { |type| Operands.inexact?(type) }
      return Int64 unless types.include?(UInt64)

      signed = [self, other].find { |array| array.class::MIN < 0 }
      signed && (signed < 0).any? ? DFloat : UInt64
    end

    # A sort puts -0.0 before 0.0, though the two are equal.
    def without_negative_zero = respond_to?(:isnan) ? self + 0.0 : self

    # Which elements of a sorted vector differ from the one before.
    def run_starts
      starts = on_own_device { Bit.ones(size) }
      return starts if size < 2

      earlier = slice(0...-1)
      differs = slice(1..).ne(earlier)
      starts.slice(1..).store(respond_to?(:isnan) ? differs & ~earlier.isnan : differs)
      starts
    end

    # The lengths of the runs that start at these positions, in a vector of +total+ elements.
    def run_lengths(total) = empty? ? Int64.cast(self) : Int64.cast(self).append([total]).diff

    def along_segments(xp, fp)
      segment = xp.send(:count_before, self, true).clip(1, xp.size - 1) - 1
      slopes = fp.diff / xp.diff
      line = (slopes[segment] * (self - xp[segment])) + fp[segment]
      line = mended(line, slopes[segment], segment, xp, fp) unless (slopes.isfinite & xp.diff.isfinite).all?
      Cumo.where(eq(xp.slice(-1)), fp.slice(-1), line)
    end

    private

    # An infinite end of a segment makes NaN where the line has a value.
    def mended(line, slope, segment, xp, fp)
      x0, x1, f0, f1 = [xp, fp].flat_map { |points| [points[segment], points.slice(1..)[segment]] }
      line = Cumo.where(line.isnan, (slope * (self - x1)) + f1, line)
      Cumo.where(eq(x0) | (line.isnan & f0.eq(f1) & ~isnan), f0, line)
    end

    def run_numbers(is_first, order)
      return order.new_narray.reshape!(shape) if empty?

      numbers = order.new_narray
      numbers[order] = order.class.cast(is_first).cumsum - 1
      numbers.reshape!(shape)
    end

    def interpolation_points(xp, fp)
      xp, fp = [xp, fp].map { |points| array_operand(points, NArray) }
      unless xp.ndim == 1 && xp.shape == fp.shape && !xp.empty?
        raise ShapeError, "interp needs xp and fp to be vectors of one length, not shapes #{xp.shape} and #{fp.shape}"
      end

      xp = DFloat.cast(xp.orderable("interp"))
      if xp.size > 1 && !(xp.slice(1..) >= xp.slice(0...-1)).all?
        raise ArgumentError, "interp needs xp in ascending order"
      end

      [xp, (fp.respond_to?(:set_imag) ? DComplex : DFloat).cast(fp).unflagged_view]
    end
  end
end
