# frozen_string_literal: true

module Cumo
  module Linalg
    # Jacobi's method by blocks, for a Hermitian matrix that cuSOLVER will not take whole. Its routine counts scratch in
    # 32 bits, and so stops at a side that depends on the release. Each step here gives it half of the side.
    module Jacobi
      BLOCKS = 4
      MOST_SWEEPS = 60

      module_function

      # The values in ascending order, and the vectors or nil. Overwrites +a+, which holds both triangles.
      def eigh(a, with_vectors)
        side = a.shape[0]
        vectors = Arguments.identity(a.class, side) if with_vectors
        negligible = Linalg.norm(a * a.class::EPSILON)
        pairs = (0...side).each_slice(side.fdiv(BLOCKS).ceil).to_a.combination(2).map { Int32.cast(_1.flatten) }
        has_converged = MOST_SWEEPS.times.any? { pairs.count { |rows| rotate(a, vectors, rows, negligible) } == 0 }
        raise LapackError, "eigh did not converge on a matrix of shape #{a.shape}" unless has_converged

        values = Arguments.complex?(a) ? a.diagonal.real : a.diagonal
        order = values.sort_index
        [values.slice(order).dup, vectors&.slice(true, order)]
      end

      # Makes +a+ diagonal where these rows meet the same columns. Says whether there was anything to do.
      def rotate(a, vectors, rows, negligible)
        part = a.slice(rows, rows).tril
        return false if Linalg.norm(part.tril(-1)) <= negligible

        values, turn = Spectra.hermitian(part, true)
        strip = a.slice(true, rows).gemm(turn)
        strip[rows, true] = values.diag
        a[true, rows] = strip
        a[rows, true] = Arguments.adjoint(strip)
        vectors[true, rows] = vectors.slice(true, rows).gemm(turn) if vectors
        true
      end
    end
  end
end
