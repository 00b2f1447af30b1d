# frozen_string_literal: true

module Cumo
  module Linalg
    # Eigenvalues and eigenvectors. The vectors are columns.
    module Eigen
      # Some releases of cuSOLVER refuse these, though the matrix has fewer than 2**31 elements.
      REFUSABLE_SIDES = (16_384..46_340)
      # The host is faster at eig of a smaller matrix.
      LEAST_SIDE_ON_GPU = 512
      private_constant :REFUSABLE_SIDES, :LEAST_SIDE_ON_GPU

      # <tt>[values, vectors]</tt> of a Hermitian matrix, given by one triangle; the values ascend. With +b+, which must
      # be positive definite, <tt>a·v = w b·v</tt>. +vals_range+ picks positions among the values.
      def eigh(a, b = nil, vals_only: false, vals_range: nil, uplo: "U", turbo: false) # rubocop:disable Lint/UnusedMethodArgument
        Arguments.with_square(a, *([b] if b)) do |matrix, metric|
          lower = Arguments.lower?(uplo) ? matrix : Arguments.adjoint(matrix)
          picked = vals_range && positions(vals_range, matrix.shape[0])
          values, vectors = metric ? generalized(lower, metric, uplo, !vals_only) : hermitian(lower, !vals_only)
          picked ? [values.slice(picked).dup, vectors&.slice(true, picked)&.dup] : [values, vectors&.dup]
        end
      end

      def eigvalsh(a, b = nil, vals_range: nil, uplo: "U", turbo: false)
        eigh(a, b, vals_only: true, vals_range: vals_range, uplo: uplo, turbo: turbo).first
      end

      # <tt>[values, left vectors, right vectors]</tt>, all complex. The vectors have length 1.
      def eig(a, left: false, right: true)
        Arguments.with_square(a) do |matrix|
          (general_on_gpu(matrix, right) if !left && suits_gpu?(matrix)) || general_on_host(matrix, left, right)
        end
      end

      def eigvals(a) = eig(a, right: false).first

      private

      def positions(range, count)
        first, last = range.is_a?(Range) ? (0...count).to_a[range]&.values_at(0, -1) : range.to_a.values_at(0, -1)
        fits = [first, last].all?(Integer) && first.between?(0, last) && last < count
        fits &&= range.end.nil? || range.end <= (range.exclude_end? ? count : count - 1) if range.is_a?(Range)
        fits ? first..last : raise(ArgumentError, "vals_range #{range.inspect} does not lie in 0...#{count}")
      end

      def hermitian(lower, with_vectors)
        return [Arguments.real_type(lower).zeros(0), (lower if with_vectors)] if lower.empty?

        triangle = lower.tril
        triangle.diagonal.store(triangle.diagonal.real) if Arguments.complex?(triangle)
        Spectra.hermitian(triangle, with_vectors)
      rescue RangeError
        raise unless REFUSABLE_SIDES.cover?(lower.shape[0])

        Jacobi.eigh(completed(lower, "her", "L"), with_vectors)
      end

      # With b = l·l*, the values are those of l⁻¹·a·l⁻*.
      def generalized(lower, b, uplo, with_vectors)
        raise NArray::ShapeError, "shapes #{lower.shape} and #{b.shape} differ" if lower.shape != b.shape

        factor = cholesky(Arguments.lower?(uplo) ? b : Arguments.adjoint(b), uplo: "L")
        half = substituted(factor, completed(lower, "her", "L"), true)
        values, vectors = hermitian(substituted(factor, Arguments.adjoint(half), true), with_vectors)
        [values, vectors && substituted(Arguments.adjoint(factor), vectors, false)]
      end

      def general(a, left, right)
        values, *sides = a.empty? ? [Arguments.complex_type(a).zeros(0), a, a] : Scaling.iterate(a, :eig, left, right)
        [values, *sides.zip([left, right]).map { |packed, is_wanted| unit_vectors(packed, values) if is_wanted }]
      end

      # cuSOLVER's routine for complex matrices faults on a cyclic shift, and CUDA then refuses all further work.
      def suits_gpu?(a) = a.device != "cpu" && !Arguments.complex?(a) && a.shape[0] >= LEAST_SIDE_ON_GPU

      # nil where cuSOLVER gives up, or where balancing, overflow or underflow has spoilt its answer.
      def general_on_gpu(a, right)
        values, _, vectors = found = general(a, false, right)
        found if Spectra.general?(a, values, vectors)
      rescue LapackError
        nil
      end

      # The results are rounded last: the imaginary parts that mark pairs of vectors may underflow in single precision.
      def general_on_host(a, left, right)
        Cumo.with_device("cpu") do
          general(Arguments.double(a.to_device("cpu")), left, right).map do |result|
            result && Scaling.checked(Arguments.complex_type(a).cast(result)).to_device(a.device)
          end
        end
      end

      def unit_vectors(packed, values)
        return values.class.cast(packed) if packed.empty?

        vectors = Arguments.complex?(packed) ? packed : unpacked(packed, values)
        # A sum along contiguous elements rounds less than one down the columns.
        vectors / norm(vectors.transpose.dup, axis: 1)
      end

      # A real matrix's conjugate pair of vectors comes as two columns: the real part, then the imaginary part.
      def unpacked(packed, values)
        side = values.imag.sign
        own = Int32.new(values.size).seq
        real, imaginary = [own - (side < 0), own + (side > 0)].map { |at| packed.slice(true, at) }
        values.class.cast(real).tap { |vectors| vectors.imag = imaginary * side }
      end
    end
  end
end
