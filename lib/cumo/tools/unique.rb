# frozen_string_literal: true

module Cumo
  # The different elements or slices of an array.
  class NArray
    # The different elements in order, with one NaN at most, or with +axis+ the different slices along it. The other
    # options make it a list, which goes on with where each first occurs, the positions that rebuild the array from
    # them, and how often each occurs.
    def unique(return_index: false, return_inverse: false, return_counts: false, axis: nil)
      axis &&= check_axis(axis)
      axis = nil if ndim == 1
      order, is_first, values = axis ? unique_slices(axis) : unique_elements(return_index || return_inverse)
      starts = is_first.where
      extras = [(order.along(0, starts).dup if return_index),
                (is_first.run_numbers(order).reshape!(axis ? order.shape : shape) if return_inverse),
                (starts.run_lengths(is_first.size) if return_counts)].compact
      values = Operands.dtype(self.class).cast(values.along(axis || 0, starts)).dup
      extras.empty? ? values : [values, *extras]
    end

    protected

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

    # For each element before it was put in +order+, the number of its run. These Bits mark the starts of the runs.
    def run_numbers(order)
      order.new_narray.tap { |numbers| numbers[order] = order.class.cast(self).cumsum - 1 unless empty? }
    end

    # The order of a matrix's rows, by their first elements and then by each later one.
    def row_order
      (shape[1] - 1).downto(0).inject(Int32.new(shape[0]).seq) do |order, column|
        order[slice(true, column..column).in_shape([shape[0]])[order].without_negative_zero.argsort].dup
      end
    end

    private

    # Both give the order, which items differ from the one before, and the sorted array.
    def unique_elements(needs_order)
      flat = in_shape([size]).orderable("unique")
      order = flat.without_negative_zero.argsort if needs_order
      sorted = order ? flat.along(0, order).dup : flat.sort
      [order, sorted.run_starts, sorted]
    end

    def unique_slices(axis)
      array = orderable("unique")
      count = shape[axis]
      on_own_device do
        next [Int32.new(count).seq, Int32.new(count).seq.eq(0), array] if empty?

        rows = array.transpose(axis, *((0...ndim).to_a - [axis])).in_shape([count, size / count])
        order = rows.row_order
        sorted = rows.along(0, order).dup
        is_first = sorted.ne(sorted.roll(1, axis: 0)).any?(axis: 1)
        is_first[0] = 1
        [order, is_first, array.along(axis, order)]
      end
    end
  end
end
