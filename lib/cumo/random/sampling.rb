# frozen_string_literal: true

module Cumo
  module Random
    # Drawing from given items. An Integer +n+ stands for <tt>0...n</tt>, and an array for its first axis.
    module Sampling
      # Positions, each as likely as its weight.
      def discrete(shape:, weight:, dtype: :int32)
        type = integer_type(dtype)
        ends = checked_weights(weight).cumsum
        targets = uniform(shape: shape) * ends[-1]
        # A binary search for how many ends are not above each target.
        found = (ends.size - 1).bit_length.pred.downto(0).inject(Int64.zeros(targets.size)) do |count, bit|
          further = (count + (1 << bit)).clip(nil, ends.size - 1)
          count.empty? ? count : Cumo.where(ends[further - 1] <= targets.flatten, further, count)
        end
        type.cast(found).reshape(targets.shape)
      end

      def permutation(items) = on_device_of(items) { picked(items, shuffled(count_of(items))) }

      # +p+ are weights. Without +replace+, no item is drawn twice.
      def choice(items, shape:, replace: true, p: nil)
        on_device_of(items) do
          count = count_of(items)
          raise NArray::ShapeError, "p must have #{count} weights, not #{p.size}" if p && p.size != count
          next picked(items, distinct(count, Int32.new(shape), p)) unless replace
          next picked(items, discrete(shape: shape, weight: p, dtype: :int64)) if p

          picked(items, integers(shape: shape, high: count, dtype: :int64))
        end
      end

      private

      def on_device_of(items, &) = items.is_a?(NArray) ? Cumo.with_device(items.device, &) : yield

      def count_of(items)
        count = items.is_a?(Integer) ? items : NArray.cast(items).shape.first
        if count && count >= 0
          count
        else
          raise(ArgumentError,
                "expected a count or an array with an axis, not #{items.inspect}")
        end
      end

      def checked_weights(weights)
        list = DFloat.cast(weights).view
        raise NArray::ShapeError, "the weights must be a vector, not shape #{list.shape}" if list.ndim != 1
        return list if list.size > 0 && (list >= 0).all? && list.sum.to_f.between?(Float::MIN, Float::MAX)

        raise ArgumentError, "the weights must be finite, not negative, and not all 0"
      end

      def shuffled(count) = integers(shape: count, high: 2**64, dtype: :uint64).sort_index

      # With weights, each item arrives after an exponential time, and the first to arrive are taken.
      def distinct(count, model, weights)
        weights &&= checked_weights(weights)
        available = weights ? (weights > 0).count_true_cpu : count
        raise ArgumentError, "can't draw #{model.size} different items from #{available}" if model.size > available
        return model if model.empty?

        order = weights ? (exponential(shape: count) / weights.abs).sort_index : shuffled(count)
        order.slice(0...model.size).reshape(model.shape)
      end

      def picked(items, positions)
        return positions if items.is_a?(Integer)

        array = NArray.cast(items)
        shape = positions.shape + array.shape.drop(1)
        array.empty? ? array.class.new(shape) : array.slice(positions.flatten, false).reshape(shape)
      end
    end
  end
end
