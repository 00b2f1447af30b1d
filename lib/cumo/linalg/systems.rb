# frozen_string_literal: true

module Cumo
  module Linalg
    # Square systems, inverses and determinants.
    module Systems
      # For a singular +a+ it warns and gives +b+ back, as Numo::Linalg does. Any driver but "gen" reads one triangle.
      def solve(a, b, driver: "gen", uplo: "U")
        Arguments.with_square(a, b) do |matrix, sides|
          Arguments.as_columns(matrix, sides) do |columns|
            status, packed, _,
              places = pivoted(completed(matrix, Arguments.choice(:driver, driver, %w[gen sym her pos]), uplo))
            solution = through_lu(packed, places, columns)
            next solution if status.to_i == 0

            warn "solve: the matrix is singular (pivot #{status.to_i} is 0), so the right-hand side is returned"
            columns
          end
        end
      end

      def inv(a, driver: "getrf", uplo: "U")
        kind = Arguments.choice(:driver, driver, %w[getrf gen sym her pos])
        Arguments.with_square(a) do |matrix|
          status, packed, _, places = pivoted(completed(matrix, kind, uplo))
          raise LapackError, "the matrix is singular: pivot #{status.to_i} is 0" if status.to_i != 0

          through_lu(packed, places, Arguments.identity(matrix.class, matrix.shape[0])).dup
        end
      end

      # Reads one triangle of +a+.
      def solve_triangular(a, b, lower: false)
        Arguments.with_square(a, b) do |matrix, sides|
          Arguments.as_columns(matrix, sides) { |columns| substituted(regular(matrix), columns, lower) }
        end
      end

      # +c+ is what #cholesky gave.
      def cho_solve(c, b, uplo: "U")
        Arguments.with_square(c, b) do |factor, sides|
          lower = Arguments.lower?(uplo) ? regular(factor) : Arguments.adjoint(regular(factor))
          Arguments.as_columns(factor, sides) do |columns|
            substituted(Arguments.adjoint(lower), substituted(lower, columns, true), false)
          end
        end
      end

      def cho_inv(c, uplo: "U")
        Arguments.with_square(c) do |factor|
          cho_solve(factor, Arguments.identity(factor.class, factor.shape[0]), uplo: uplo)
        end
      end

      # +lu+ and +ipiv+ are what #lu_fact gave. +trans+ is "N", "T" for the transpose, or "C" for the adjoint.
      def lu_solve(lu, ipiv, b, trans: "N")
        trans = Arguments.choice(:trans, trans, %w[N T C])
        Arguments.with_square(lu, b) do |packed, sides|
          places = places_after(ipiv, packed.shape[0])
          Arguments.as_columns(regular(packed), sides) do |columns|
            next through_lu(packed, places, columns) if trans == "N" || columns.empty?

            turned = trans == "T" ? packed.transpose : Arguments.adjoint(packed)
            substituted(turned, substituted(turned, columns, true), false, unit: true).slice(places, true)
          end
        end
      end

      def lu_inv(lu, ipiv)
        Arguments.with_square(lu) { |packed| lu_solve(packed, ipiv, Arguments.identity(packed.class, packed.shape[0])) }
      end

      def det(a)
        sign, logarithm, pivots = determinant(a)
        product = pivots.empty? ? 1.0 : pivots.prod(keepdims: true).aref_cpu(0)
        # The running product may leave the range although the whole does not.
        product.abs.between?(Float::MIN, Float::MAX) ? product : sign * Math.exp(logarithm)
      end

      # The determinant's sign, and the logarithm of its magnitude.
      def slogdet(a) = determinant(a).first(2)

      private

      def completed(a, driver, uplo)
        is_lower = Arguments.lower?(uplo)
        return a if driver.start_with?("ge") || a.empty?

        half = is_lower ? a.tril(-1) : a.triu(1)
        diagonal = driver == "sym" || !Arguments.complex?(a) ? a.diagonal : a.diagonal.real
        half + (driver == "sym" ? half.transpose : Arguments.adjoint(half)) + diagonal.diag
      end

      def regular(triangle)
        return triangle if triangle.empty? || triangle.diagonal.ne(0).all?

        raise LapackError,
              "the matrix is singular: element #{triangle.diagonal.eq(0).where.aref_cpu(0)} of its diagonal is 0"
      end

      def substituted(a, b, lower, unit: false) = b.empty? ? b : a.send(:substitute, b, lower, unit)

      def through_lu(packed, places, b)
        return b if b.empty?

        moved = b.class.zeros(b.shape).tap { |rows| rows[places, true] = b }
        substituted(packed, substituted(packed, moved, true, unit: true), false)
      end

      def places_after(ipiv, count)
        pivots = ipiv.to_a
        unless pivots.size == count && pivots.all? { |pivot| pivot.is_a?(Integer) && pivot.between?(1, count) }
          raise ArgumentError, "ipiv must be #{count} Integers in 1..#{count}"
        end

        places = (0...count).to_a
        (count - 1).downto(0) { |row| places[row], places[pivots[row] - 1] = places[pivots[row] - 1], places[row] }
        Int32.cast(places)
      end

      # The sign, the logarithm, and factors in double precision whose product is the determinant.
      def determinant(a)
        Arguments.with_square(a) do |matrix|
          next [1.0, 0.0, matrix] if matrix.empty?

          status, packed, pivots = pivoted(matrix)
          flips = 1 - (2 * Int32.cast(pivots.ne(Int32.new(pivots.size).seq(1))))
          factors = DFloat.upcast(matrix.class).cast(packed.diagonal) * flips
          next [Arguments.complex?(matrix) ? Complex(0.0, 0.0) : 0.0, -Float::INFINITY, factors] if status.to_i != 0

          [(factors / factors.abs).prod(keepdims: true).aref_cpu(0), NMath.log(factors.abs).sum.to_f, factors]
        end
      end
    end
  end
end
