# frozen_string_literal: true

module Cumo
  module Linalg
    # The singular value decomposition, and what follows from it. Every driver is served by the same routine.
    module Singular
      # cuSOLVER counts the scratch for a square U in 32 bits, whatever the job, so taller matrices go through QR.
      TALL = 1 << 15
      # Columns whose lengths are within this factor gain little from being made equal.
      EVEN_RANGE = 4
      # A tall system of at most so many columns, its sides included, is condensed in bands that a warp's scratch holds.
      THIN = 23
      BAND = 256
      private_constant :TALL, :EVEN_RANGE, :THIN, :BAND

      # <tt>[s, u, vt]</tt>, with +s+ descending. Job "A" gives square factors, "S" thin ones, and "N" nils.
      def svd(a, driver: "svd", job: "A")
        Arguments.driver(driver, %w[svd sdd])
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
        Arguments.driver(driver, %w[svd sdd lsd lss lsy])
        Arguments.with_matrix(a) do |matrix|
          values, u, vt = svd(Arguments.double(matrix), job: "S")
          rank = rank_among(values, matrix, rcond)
          inverse = Arguments.product(divided_basis(vt, values, rank), Arguments.adjoint(Arguments.columns(u, rank)))
          Scaling.checked(matrix.class.cast(inverse))
        end
      end

      # <tt>[x, residuals, rank, s]</tt>, where +x+ is the shortest of the best solutions. The residuals are sums of
      # squares, and empty unless +a+ has more rows than columns and full rank.
      def lstsq(a, b, driver: "lsd", rcond: nil)
        Arguments.driver(driver, %w[lsd lss lsy])
        Arguments.with_matrix(a, b) do |matrix, sides|
          values = rank = nil
          x = Arguments.as_columns(matrix, sides) do |columns|
            values, rank, fitted = fit(matrix, Arguments.double(columns), rcond)
            Scaling.checked(matrix.class.cast(fitted), columns)
          end
          real = Arguments.real_type(matrix)
          [x, rank == matrix.shape[1] && rank < matrix.shape[0] ? residuals(matrix, x, sides) : real.zeros(0),
           rank, real.cast(values)]
        end
      end

      # How many singular values are above +tol+.
      def matrix_rank(a, tol: nil, driver: "svd")
        Arguments.with_arrays(a) do |array|
          matrix = array.ndim < 2 ? array.reshape(1, array.size) : array
          values = Arguments.with_matrix(matrix) { svdvals(Arguments.double(matrix), driver: driver) }
          tol && !values.empty? ? (values > tol).count_true_cpu : rank_among(values, matrix, nil)
        end
      end

      # An orthonormal basis of the columns' span.
      def orth(a, rcond: nil)
        Arguments.with_matrix(a) do |matrix|
          values, u, = svd(Arguments.double(matrix), job: "S")
          matrix.class.cast(Arguments.columns(u, rank_among(values, matrix, rcond))).dup
        end
      end

      def null_space(a, rcond: nil)
        Arguments.with_matrix(a) do |matrix|
          m, n = matrix.shape
          values, _, vt = svd(m > n ? triangle_of(Arguments.double(matrix)) : Arguments.double(matrix))
          count = n - rank_among(values, matrix, rcond)
          matrix.class.cast(count == 0 ? Arguments.columns(vt, 0) : Arguments.adjoint(vt.slice(-count.., true))).dup
        end
      end

      private

      def tall_svd(a, job)
        count = { "A" => a.shape[0], "S" => a.shape[1], "N" => 0 }.fetch(job)
        is_too_tall = a.device != "cpu" && a.shape[0] > TALL && a.shape[1].between?(1, TALL)
        return reduced_svd(a, job, count) if is_too_tall
        return Scaling.iterate(a, :svd, count) unless a.empty?

        [Arguments.real_type(a).zeros(0), Arguments.identity(a.class, a.shape[0], count), a.class.zeros(0, 0)]
      end

      def reduced_svd(a, job, count)
        packed, _, q = reflected(a, count)
        values, u, vt = tall_svd(Arguments.rows(packed, a.shape[1]).triu, job)
        q[true, 0...a.shape[1]] = Arguments.product(Arguments.columns(q, a.shape[1]), u) if count > 0
        [values, q, vt]
      end

      # The R of a QR, which has the same singular values and right vectors.
      def triangle_of(a) = Arguments.rows(reflected(a, 0).first, a.shape[1]).triu

      # The share of the largest singular value that rounding can account for. Ranks are found in double precision, so
      # single precision adds only the rounding of the elements, which does not grow with the number of rows.
      def noise_in(a)
        short, long = a.shape.last(2).minmax
        (Arguments.single?(a) ? [long, 4 * Math.sqrt(short)].min * SFloat::EPSILON : 0) + (long * DFloat::EPSILON)
      end

      def default?(rcond) = rcond.nil? || rcond < 0

      def rank_among(values, a, rcond)
        share = default?(rcond) ? noise_in(a) : rcond
        values.empty? ? 0 : (values > values.slice(0..0) * share).count_true_cpu
      end

      # The singular values, the rank and the solutions.
      def fit(a, b, rcond)
        values, rank, x = shortest_fit(Arguments.double(a), b, default?(rcond) ? noise_in(a) : rcond)
        is_lacking = default?(rcond) && rank.between?(1, a.shape[1] - 1) && a.shape[0] > a.shape[1]
        even = is_lacking && even_fit(a, b)
        even ? [values, a.shape[1], even] : [values, rank, x]
      end

      # A band may lack rank where the whole does not, and then its QR has no gradient.
      def worth_condensing?(a, b)
        a.shape[0] > TALL && a.shape[1] + b.shape[1] <= THIN && [a, b].none?(&:empty?) && !Gradients.traced?(a, b)
      end

      # A short system with the same solutions and singular values. The QR of each band of rows, with its sides beside
      # it, leaves all that bears on them in as many rows as there are unknowns.
      def condensed(a, b)
        count, rest = a.shape[0].divmod(BAND)
        return [a, b] if count == 0

        n = a.shape[1]
        joined = ->(rows) { NArray.hstack([a.slice(rows, true), b.slice(rows, true)]) }
        triangles = qr(joined.call(0...count * BAND).reshape(count, BAND, nil), mode: "r")
        system = triangles.slice(true, 0...n, true).reshape(count * n, nil)
        system = NArray.vstack([system, joined.call(-rest..)]) if rest > 0
        condensed(system.slice(true, 0...n), system.slice(true, n..))
      end

      def shortest_fit(a, b, rcond)
        a, b = condensed(a, b) if worth_condensing?(a, b)
        values, u, vt = svd(a, job: "S")
        rank = rank_among(values, a, rcond)
        shares = Arguments.product(Arguments.adjoint(Arguments.columns(u, rank)), b)
        [values, rank, Arguments.product(divided_basis(vt, values, rank), shares)]
      end

      # Columns in unlike units can look dependent. This is the solution if they are not once their lengths are equal,
      # and none is so short that it may be double precision's rounding alone.
      def even_fit(a, b)
        wide = Arguments.double(a)
        lengths = norm(wide, axis: 0)
        least, most = lengths.minmax.map(&:to_f)
        return if least <= most * noise_in(wide) || least * EVEN_RANGE > most

        _, rank, x = shortest_fit(wide / lengths, b, noise_in(a))
        (x.empty? ? x : x / lengths[true, :new]) if rank == a.shape[1]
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
