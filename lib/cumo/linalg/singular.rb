# frozen_string_literal: true

module Cumo
  module Linalg
    # The singular value decomposition, and what follows from it. Every driver is served by the same routine.
    module Singular
      # cuSOLVER counts the scratch for a square U in 32 bits, whatever the job, so taller matrices go through QR.
      TALL = 1 << 15
      private_constant :TALL

      # <tt>[s, u, vt]</tt>, with +s+ descending. Job "A" gives square factors, "S" thin ones, and "N" nils.
      def svd(a, driver: "svd", job: "A")
        Arguments.choice(:driver, driver, %w[svd sdd])
        job = Arguments.choice(:job, job, %w[A S N])
        Arguments.with_matrix(a) do |matrix|
          wide = matrix.shape[0] < matrix.shape[1]
          values, *factors = tall_svd(wide ? matrix.transpose : matrix, job)
          if job == "N"
            [values, nil, nil]
          else
            [values, *(wide ? factors.reverse.map(&:transpose) : factors).map(&:dup)]
          end
        end
      end

      def svdvals(a, driver: "sdd") = svd(a, driver: driver, job: "N").first

      # Singular values up to +rcond+ times the largest count as 0.
      def pinv(a, driver: "svd", rcond: nil)
        Arguments.with_matrix(a) do |matrix|
          values, u, vt = svd(matrix, driver: driver, job: "S")
          rank = rank_among(values, matrix, rcond)
          Arguments.product(divided_basis(vt, values, rank), Arguments.adjoint(Arguments.columns(u, rank)))
        end
      end

      # <tt>[x, residuals, rank, s]</tt>, where +x+ is the shortest of the best solutions. The residuals are sums of
      # squares, and empty unless +a+ has more rows than columns and full rank.
      def lstsq(a, b, driver: "lsd", rcond: nil)
        Arguments.choice(:driver, driver, %w[lsd lss lsy])
        Arguments.with_matrix(a, b) do |matrix, sides|
          values, u, vt = svd(matrix, job: "S")
          rank = rank_among(values, matrix, rcond)
          x = Arguments.as_columns(matrix, sides) do |columns|
            Arguments.product(divided_basis(vt, values, rank),
                              Arguments.product(Arguments.adjoint(Arguments.columns(u, rank)), columns))
          end
          [x, rank == matrix.shape[1] && rank < matrix.shape[0] ? residuals(matrix, x, sides) : values.class.zeros(0),
           rank, values]
        end
      end

      # How many singular values are above +tol+.
      def matrix_rank(a, tol: nil, driver: "svd")
        Arguments.with_arrays(a) do |array|
          matrix = array.ndim < 2 ? array.reshape(1, array.size) : array
          values = svdvals(matrix, driver: driver)
          tol && !values.empty? ? (values > tol).count_true_cpu : rank_among(values, matrix, nil)
        end
      end

      # An orthonormal basis of the columns' span.
      def orth(a, rcond: nil)
        Arguments.with_matrix(a) do |matrix|
          values, u, = svd(matrix, job: "S")
          Arguments.columns(u, rank_among(values, matrix, rcond)).dup
        end
      end

      def null_space(a, rcond: nil)
        Arguments.with_matrix(a) do |matrix|
          values, _, vt = svd(matrix)
          count = matrix.shape[1] - rank_among(values, matrix, rcond)
          count == 0 ? Arguments.columns(vt, 0) : Arguments.adjoint(vt.slice(-count.., true)).dup
        end
      end

      private

      def tall_svd(a, job)
        count = { "A" => a.shape[0], "S" => a.shape[1], "N" => 0 }.fetch(job)
        is_too_tall = a.device != "cpu" && a.shape[0] > TALL && a.shape[1].between?(1, TALL)
        return reduced_svd(a, job) if is_too_tall && job != "A"
        return Arguments.iterate(a, :svd, count) unless a.empty?

        [Arguments.real_type(a).zeros(0), Arguments.identity(a.class, a.shape[0], count), a.class.zeros(0, 0)]
      end

      def reduced_svd(a, job)
        q, r = job == "N" ? [nil, Arguments.rows(qr(a, mode: "r"), a.shape[1])] : qr(a, mode: "economic")
        values, u, vt = tall_svd(r, job)
        [values, q && Arguments.product(q, u), vt]
      end

      def rank_among(values, a, rcond)
        rcond = a.shape.max * values.class::EPSILON if rcond.nil? || rcond < 0
        values.empty? ? 0 : (values > values.slice(0..0) * rcond).count_true_cpu
      end

      # The first +rank+ right singular vectors, each over its value.
      def divided_basis(vt, values, rank)
        basis = Arguments.adjoint(Arguments.rows(vt, rank))
        rank == 0 ? basis : basis / values.slice(0...rank)
      end

      def residuals(a, x, b)
        count = b.ndim == 1 ? 1 : b.shape[1]
        misses = b.reshape(a.shape[0], count) - Arguments.product(a, x.reshape(a.shape[1], count))
        count == 0 ? Arguments.real_type(a).zeros(0) : (misses.abs**2).sum(axis: 0)
      end
    end
  end
end
