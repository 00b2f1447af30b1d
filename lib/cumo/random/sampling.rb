# frozen_string_literal: true

module Cumo
  module Random
    # Drawing from given items. An Integer +n+ stands for <tt>0...n</tt>, and an array for its first axis.
    module Sampling
      # A sample of up to one item in this many is found by skipping repeats, and a larger one by a shuffle.
      SPARSE_SHARE = 4
      Operands = NArray.const_get(:Operands)
      private_constant :SPARSE_SHARE, :Operands

      # Positions, each as likely as its weight. The axes before the last of +weight+ broadcast to the draws.
      def discrete(weight:, shape: nil, dtype: :int32)
        *rows, length = (weights = checked_weights(weight, 1..)).shape
        firsts = Int64.new(rows).seq(0, length)
        shape = shape_for(shape, *([firsts] unless rows.empty?))
        return integer_type(dtype).new(shape) if Int64.new(shape).empty?

        ends = weights.cumsum(axis: -1)
        first = rows.empty? ? 0 : for_each_draw(firsts, shape)
        targets = (uniform(shape: shape) * ends.slice(false, -1..).reshape(rows)).reshape(nil)
        as_counts(ends_passed(ends, first, length, targets), dtype, length - 1).reshape(shape)
      end

      def permutation(items) = among(items) { |count| shuffled(count) }

      # +p+ are weights. Without +replace+, no item is drawn twice.
      def choice(items, shape:, replace: true, p: nil)
        among(items) do |count|
          raise NArray::ShapeError, "p must have #{count} weights, not #{p.size}" if p && p.size != count
          next distinct(count, Int32.new(shape), p) unless replace
          next Int64.new(shape) if Int64.new(shape).empty?
          raise ArgumentError, "can't draw from no items" if count == 0

          p ? discrete(shape:, weight: checked_weights(p), dtype: :int64) : integers(shape:, high: count, dtype: :int64)
        end
      end

      private

      # A binary search for how many ends of each target's row are not above it.
      def ends_passed(ends, first, length, targets)
        (length - 1).bit_length.pred.downto(0).inject(Int64.zeros(targets.size)) do |count, bit|
          further = (count + (1 << bit)).clip(nil, length - 1)
          Cumo.where(ends[first + further - 1] <= targets, further, count)
        end
      end

      # The items at the positions that the block draws, given their count.
      def among(items)
        array = NArray.cast(items) unless items.is_a?(Integer)
        count = array ? array.shape.first : items
        unless count && count >= 0
          raise ArgumentError, "expected a count or an array with an axis, not #{items.inspect}"
        end

        array ? Cumo.with_device(array.device) { picked(array, yield(count)) } : yield(count)
      end

      def checked_weights(weights, axes = 1..1)
        list = DFloat.cast(weights).view
        raise NArray::ShapeError, "the weights must be a vector, not shape #{list.shape}" unless axes.cover?(list.ndim)

        totals = list.sum(axis: -1, keepdims: true)
        return list if everywhere?(list >= 0) && everywhere?((totals >= Float::MIN) & (totals <= Float::MAX))

        raise ArgumentError, "the weights must be finite, not negative, and not all 0"
      end

      def shuffled(count) = integers(shape: count, high: 2**64, dtype: :uint64).sort_index

      def distinct(count, model, weights)
        weights &&= checked_weights(weights)
        available = weights ? (weights > 0).count_true_cpu : count
        raise ArgumentError, "can't draw #{model.size} different items from #{available}" if model.size > available
        return model if model.empty?

        positions = weights ? first_arrivals(weights, model.size) : sample(count, model.size)
        Operands.index_type(count).cast(positions).reshape(model.shape)
      end

      # Each item arrives after an exponential time. Logarithms keep the times of tiny weights finite.
      def first_arrivals(weights, size)
        (NMath.log(exponential(shape: weights.size)) - NMath.log(weights)).topk(size, largest: false).last
      end

      def sample(count, size)
        return shuffled(count).slice(0...size) if size * SPARSE_SHARE > count

        found = Int64.new(0)
        while found.size < size
          # With enough to spare that one round nearly always does.
          more = integers(shape: size - found.size + (size * size / count) + 16, high: count, dtype: :int64)
          found = without_repeats(found.concatenate(more))
        end
        found.slice(0...size)
      end

      # The sort is stable, so each run of equal draws starts with the earliest.
      def without_repeats(draws)
        order = draws.sort_index
        sorted = draws[order].dup
        is_first = Bit.ones(draws.size)
        is_first[order[1..]] = sorted[1..].ne(sorted[0...-1])
        draws[is_first].dup
      end

      def picked(array, positions)
        shape = positions.shape + array.shape.drop(1)
        array.empty? ? array.class.new(shape) : array.slice(positions.flatten, false).reshape(shape)
      end
    end
  end
end
