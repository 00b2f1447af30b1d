# frozen_string_literal: true

module Cumo
  module Linalg
    module Norms
      INFINITIES = { "inf" => Float::INFINITY, "-inf" => -Float::INFINITY }.freeze
      private_constant :INFINITIES

      # The norm of a vector or a matrix, or of those along one or two axes. A vector takes any order; a matrix takes
      # "fro", "nuc", ±1 and ±2; both take "inf" and "-inf". Without an order, it is the root of the sum of squares.
      def norm(a, ord = nil, axis: nil, keepdims: false)
        length = plain_length(a) if ord.nil? && axis.nil? && !keepdims
        return length if length

        order = order_named(ord)
        Arguments.with_arrays(a) do |array|
          axes = norm_axes(array, axis, order)
          kept = array.shape.each_with_index.map { |extent, index| axes.include?(index) ? 1 : extent }
          result = array.empty? ? Arguments.real_type(array).zeros(kept) : norms_along(array, order, axes)
          next result.reshape(kept) if keepdims

          rest = array.shape.reject.with_index { |_, index| axes.include?(index) }
          rest.empty? ? Gradients.number(result.reshape([])) : result.reshape(rest)
        end
      end

      # The condition number, in the 2-norm unless another is named. That of a singular matrix is infinite.
      def cond(a, ord = nil)
        Arguments.with_matrix(a) do |matrix|
          raise NArray::ShapeError, "an empty matrix has no condition number" if matrix.empty?
          next inverse_condition(matrix, ord) unless [nil, 2, -2].include?(ord)

          least, most = svdvals(matrix).minmax.map(&:to_f)
          next ord == -2 ? 0.0 : Float::INFINITY if least == 0

          ord == -2 ? least / most : most / least
        end
      end

      private

      def order_named(ord) = ord.is_a?(Symbol) || ord.is_a?(String) ? INFINITIES.fetch(ord.to_s, ord.to_s) : ord

      # What a solver asks for in each round, in one kernel and one read. It is nil if the squares leave the range.
      def plain_length(a)
        return unless (a.instance_of?(DFloat) || a.instance_of?(SFloat)) && !Gradients.traced?(a)

        sum = a.view.square.sum.to_f
        return unless sum.finite? && sum > least_safe_sum(a.class)

        a.is_a?(SFloat) ? [Math.sqrt(sum)].pack("f").unpack1("f") : Math.sqrt(sum)
      end

      # In a smaller sum of powers, terms that underflowed could have mattered.
      def least_safe_sum(type) = type::MIN / type::EPSILON

      def inverse_condition(a, ord)
        norm(a, ord) * norm(inv(a), ord)
      rescue LapackError
        Float::INFINITY
      end

      def norm_axes(array, axis, order)
        axes = Array(axis || (0...array.ndim)).map do |each|
          next each % array.ndim if each.is_a?(Integer) && each.between?(-array.ndim, array.ndim - 1)

          raise ArgumentError, "axis #{each.inspect} is out of range for shape #{array.shape}"
        end
        return axes if axes.uniq == axes && (axes.size.between?(1, 2) || (axis.nil? && order.nil?))

        raise ArgumentError, "a norm is of one axis or of two, not of axes #{axes} of shape #{array.shape}"
      end

      def norms_along(array, order, axes)
        return array.abs if axes.empty?
        return power_norms(array, 2, axes) if order.nil? || (order == "fro" && axes.size == 2)

        axes.size == 1 ? vector_norms(array, order, axes) : matrix_norms(array, order, axes)
      end

      def vector_norms(array, order, axes)
        raise ArgumentError, "a vector has no norm of order #{order.inspect}" unless order.is_a?(Numeric) && order.real?
        return Arguments.real_type(array).cast(array.ne(0)).sum(axis: axes, keepdims: true) if order == 0
        return array.abs.sum(axis: axes, keepdims: true) if order == 1

        order.infinite? ? extreme(array.abs, order, axes) : power_norms(array, order, axes)
      end

      def extreme(array, order, axes)
        array.public_send(order > 0 ? :max : :min, axis: axes, keepdims: true, nan: true)
      end

      # One pass serves unless a power may have left the range. Then the elements are taken relative to the greatest.
      def power_norms(array, order, axes)
        root = lambda do |magnitudes|
          sums = (magnitudes**order).sum(axis: axes, keepdims: true)
          [order == 2 ? NMath.sqrt(sums) : sums**(1.0 / order), sums]
        end
        norms, sums = root.call(array.abs)
        return norms if (sums.isfinite & (sums > least_safe_sum(sums.class))).all?

        scale = extreme(Gradients.constant(array).abs, order, axes).clip(sums.class::MIN, sums.class::MAX)
        # The choice makes the gradient 0 at the tip of the cone.
        norms = root.call(array.abs / scale).first
        Cumo.where(norms.eq(0), 0, norms * scale)
      end

      def matrix_norms(array, order, axes)
        return spectral_norms(array, order, axes) if ["nuc", 2, -2].include?(order)
        unless order.is_a?(Numeric) && [1, Float::INFINITY].include?(order.abs)
          raise ArgumentError, "a matrix has no norm of order #{order.inspect}"
        end

        summed, compared = order.abs == 1 ? axes : axes.reverse
        extreme(array.abs.sum(axis: summed, keepdims: true), order, compared)
      end

      def spectral_norms(array, order, axes)
        stack = array.transpose(*((0...array.ndim).to_a - axes), *axes).reshape(nil, *array.shape.values_at(*axes))
        values = NArray.vstack(Array.new(stack.shape[0]) { |index| svdvals(stack[index, true, true]) })
        order == "nuc" ? values.sum(axis: 1) : extreme(values, order, 1)
      end
    end
  end
end
