# frozen_string_literal: true

module Cumo
  module Linalg
    # Products, and functions of square matrices.
    module Functions
      # Two vectors give a Ruby number. Nothing is conjugated.
      def dot(a, b)
        matmul(a, b).then { |result| result.is_a?(NArray) && result.ndim == 0 ? result.extract_cpu : result }
      end

      def matmul(a, b)
        Arguments.with_arrays(a, b) do |left, right|
          next left.dot(right) unless left.empty? || right.empty?
          unless [left, right].all? { |side| side.ndim.between?(1, 2) } && left.shape[-1] == right.shape[0]
            raise NArray::ShapeError, "shapes #{left.shape} and #{right.shape} do not fit a matrix product"
          end

          left.class.zeros(left.shape[0...-1] + right.shape[1..])
        end
      end

      # A negative power is one of the inverse. Other powers of integers stay integers.
      def matrix_power(a, n)
        raise ArgumentError, "the exponent must be an Integer, not #{n.inspect}" unless n.is_a?(Integer)

        Arguments.with_square(a) do |matrix|
          base = n >= 0 && a.respond_to?(:bincount) ? a : matrix
          next Arguments.identity(base.class, base.shape[0]) if n == 0 || base.empty?

          base = inv(base) if n < 0
          n.abs.digits(2).reverse.drop(1).inject(base.dup) do |power, digit|
            digit == 1 ? power.dot(power).dot(base) : power.dot(power)
          end
        end
      end

      # The exponential: a Padé approximant of order +ord+ to that of a small fraction of +a+, squared back up.
      def expm(a, ord = 8)
        unless ord.is_a?(Integer) && ord > 0
          raise ArgumentError, "the order must be a positive Integer, not #{ord.inspect}"
        end

        Arguments.with_square(a) do |matrix|
          size = norm(matrix, 1)
          raise LapackError, "expm needs finite elements, and the matrix has norm #{size}" unless size.finite?
          next matrix.dup if matrix.empty?

          squarings = [Math.frexp(size).last + (ord < 8 ? 1 : 0), 0].max
          squarings.times.inject(pade(Arguments.scaled(matrix, -squarings), ord)) { |power, _| power.gemm(power) }
        end
      end

      # "s", "d", "c" or "z": the precision in which the arrays meet.
      def blas_char(*arrays)
        raise ArgumentError, "expected at least one array" if arrays.empty?

        Arguments.with_arrays(*arrays) { |first, *| Arguments::TYPES.key(Arguments.type_of([first])) }
      end

      private

      def pade_weights(order)
        (1..order).inject([1.0]) { |list, k| list << (list.last * (order - k + 1) / (k * ((2 * order) - k + 1))) }
      end

      # The even terms plus the odd ones, over the even ones minus the odd ones.
      def pade(a, order)
        powers = [Arguments.identity(a.class, a.shape[0]), a.gemm(a)]
        powers << powers.last.gemm(powers[1]) while powers.size <= order / 2
        even, odd = pade_weights(order).partition.with_index { |_, k| k.even? }.map do |list|
          list.zip(powers).map { |weight, power| power * weight }.inject(:+)
        end
        odd = a.gemm(odd)
        solve(even - odd, even + odd)
      end
    end
  end
end
