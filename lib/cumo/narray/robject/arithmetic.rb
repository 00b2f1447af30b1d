# frozen_string_literal: true

module Cumo
  # Elementwise operations, which call the elements' own methods.
  class RObject
    class << self
      # The larger of each pair. NaN loses, or with <tt>nan: true</tt> wins.
      def maximum(left, right, nan: false) = cast(left).send(:choose, right, :>=, nan)

      def minimum(left, right, nan: false) = cast(left).send(:choose, right, :<=, nan)
    end

    def +(other) = combine(other) { |x, y| x + y }
    def -(other) = combine(other) { |x, y| x - y }
    def *(other) = combine(other) { |x, y| x * y }
    def /(other) = combine(other) { |x, y| x / y }
    def %(other) = combine(other) { |x, y| x % y }
    def **(other) = combine(other) { |x, y| x**y }
    def &(other) = combine(other) { |x, y| x & y }
    def |(other) = combine(other) { |x, y| x | y }
    def ^(other) = combine(other) { |x, y| x ^ y }
    def <<(other) = combine(other) { |x, y| x << y }
    def >>(other) = combine(other) { |x, y| x >> y }
    alias pow **

    def divmod(other)
      result_shape, pairs = broadcast_with(other)
      results = pairs.map { |x, y| x.divmod(y) }
      [results.map(&:first), results.map(&:last)].map { |list| RObject.new(result_shape).assign(list) }
    end

    def -@ = map(&:-@)
    def ~ = map(&:~)
    def abs = map(&:abs)
    def square = map { |x| x * x }
    def reciprocal = map { |x| 1 / x }
    def sign = map { |x| nan?(x) ? x : x <=> 0 }
    def floor = map(&:floor)
    def ceil = map(&:ceil)
    def round = map(&:round)
    def trunc = map(&:truncate)
    def conj = map { |x| x.is_a?(Complex) ? x.conj : x }
    def im = map { |x| x.is_a?(Complex) ? x * Complex::I : x }
    alias conjugate conj

    def eq(other) = compare(other) { |x, y| x == y }
    def ne(other) = compare(other) { |x, y| x != y }
    def gt(other) = compare(other) { |x, y| x > y }
    def ge(other) = compare(other) { |x, y| x >= y }
    def lt(other) = compare(other) { |x, y| x < y }
    def le(other) = compare(other) { |x, y| x <= y }
    alias > gt
    alias >= ge
    alias < lt
    alias <= le

    # Floats get the tolerance of DFloat; exact numbers must be equal.
    def nearly_eq(other)
      compare(other) do |x, y|
        x == y || ([x, y].any?(Float) && [x, y].all?(Numeric) && (x - y).abs <= (x.abs + y.abs) * Float::EPSILON * 2)
      end
    end
    alias close_to nearly_eq

    def isnan = classify { |x| nan?(x) }
    def isinf = classify { |x| infinity(x) }
    def isposinf = classify { |x| infinity(x) == 1 }
    def isneginf = classify { |x| infinity(x) == -1 }
    def isfinite = classify { |x| !nan?(x) && !infinity(x) }

    # Limits the elements. Either limit may be nil.
    def clip(min, max)
      raise ArgumentError, "clip needs a minimum or a maximum" if min.nil? && max.nil?

      combine(min, max) do |x, low, high|
        raise OperationError, "clip: the minimum #{low} exceeds the maximum #{high}" if low && high && low > high
        next low if low && x < low

        high && x > high ? high : x
      end
    end

    private

    def nan?(element) = element.respond_to?(:nan?) && element.nan?

    def infinity(element) = (element.infinite? if element.respond_to?(:infinite?))

    # The shape that the receiver and the operands broadcast to, the tuples of their elements, and the operands.
    def broadcast_with(*others)
      arrays = [self, *others.map { |other| RObject.cast(other) }]
      common = arrays.inject([]) do |so_far, array|
        Shapes.broadcast(so_far, array.shape) or raise ShapeError, "shapes #{arrays.map(&:shape)} do not broadcast"
      end
      first, *rest = arrays.map { |array| broadcast_elements(array, common) }
      [common, first.zip(*rest), arrays]
    end

    def broadcast_elements(array, common)
      return array.flat_elements if array.shape == common
      return [] if common.include?(0)

      array.size == 1 ? array.flat_elements * Shapes.count(common) : array.broadcast_to(*common).flat_elements
    end

    def combine(*others, &)
      result_shape, tuples, arrays = broadcast_with(*others)
      result_of(tuples.map(&), result_shape, arrays)
    end

    def compare(other, &)
      result_shape, pairs = broadcast_with(other)
      bits(pairs.map(&), result_shape)
    end

    def classify(&) = bits(flat_elements.map(&), shape)

    def bits(truths, result_shape)
      if truths.empty?
        Bit.new(result_shape)
      else
        Bit.cast(truths.map { |x| x ? 1 : 0 }).in_shape(result_shape).dup
      end
    end

    def choose(other, comparison, nan_wins)
      combine(other) do |x, y|
        next nan_wins ? x : y if nan?(x)
        next nan_wins ? y : x if nan?(y)

        x.public_send(comparison, y) ? x : y
      end
    end
  end
end
