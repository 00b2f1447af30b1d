# frozen_string_literal: true

module Cumo
  module Linalg
    # Checks of what cuSOLVER gives, each in a few passes over a matrix. It squares the elements of a reflector, and
    # reports nothing when those underflow, as they do on the way for some graded matrices and some of low rank.
    module Spectra
      # Of the error that rounding explains.
      ALLOWANCE = 8

      module_function

      # The values, and the vectors or nil, of the Hermitian matrix with this lower triangle and zeros above it.
      def hermitian(triangle, with_vectors)
        values, vectors = Scaling.iterate(triangle, :eigh, with_vectors)
        vectors = nil unless with_vectors
        return [values, vectors] if triangle.device == "cpu" || hermitian?(triangle, values, vectors)

        found = Cumo.with_device("cpu") { hermitian(triangle.to_device("cpu"), with_vectors) }
        found.map { |result| result&.to_device(triangle.device) }
      end

      def hermitian?(triangle, values, vectors)
        triangle, values = scaled(triangle, values)
        squares = (2 * (triangle.abs**2).sum.to_f) - (triangle.diagonal.abs**2).sum.to_f
        power_sums?(values, [triangle.diagonal.sum, squares], squares) && (!vectors || orthonormal?(vectors))
      end

      # Whether these are the values of any square matrix, and those its right vectors, if they are given.
      def general?(a, values, vectors)
        a, values = scaled(a, values)
        size = Linalg.norm(a)
        return power_sums?(values, [a.diagonal.sum, (a * a.transpose).sum], size**2) unless vectors

        misses = Linalg.norm(values.class.cast(a).gemm(vectors) - (vectors * values), axis: 0)
        (misses <= (16 + (4 * Math.sqrt(values.size))) * values.class::EPSILON * size).all?
      end

      # The sums of the values and of their squares are the traces of the matrix and of its square.
      def power_sums?(values, traces, squares)
        allowed = ALLOWANCE * values.size * values.class::EPSILON
        first, second = [values, values * values].zip(traces).map do |powers, trace|
          (powers.sum.extract_cpu - trace.extract_cpu).abs
        end
        first <= allowed * Math.sqrt(squares) && second <= allowed * squares
      end

      def orthonormal?(vectors)
        probe = vectors.class.cast(((DFloat.new(vectors.shape[1]).seq**2 * Math::PI) % 0.5) + 0.5)
        back = Arguments.adjoint(vectors).dot(vectors.dot(probe))
        (back - probe).abs.max(nan: true).to_f <= ALLOWANCE * probe.size * vectors.class::EPSILON
      end

      def scaled(a, values) = Scaling.exponent(a, :eig).then { |power| [a, values].map { Scaling.scaled(_1, -power) } }
    end
  end
end
