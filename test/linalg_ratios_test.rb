# frozen_string_literal: true

require "test_helper"
require "support/gallery"

# Each decomposition and solver, on structured matrices, by the ratios of LAPACK's own tests: an error over what
# rounding explains. CUMO_TEST_SWEEP=1..3 tries every kind in every class and more shapes, once for each seed.
class LinalgRatiosTest < CumoTest
  Linalg = Cumo::Linalg
  TYPES = [DFloat, SComplex, DComplex, SFloat].freeze
  LIMIT = 30
  SEEDS = ENV["CUMO_TEST_SWEEP"]&.then { |range| Range.new(*range.split("..").map(&:to_i)) }
  # On the CPU, bands are halved above 32 rows and shared among threads from 128, and eig takes many shifts above 75.
  # Blocks of reflectors widen above 16, 32 and 128 rows, and svd starts with QR above 11 rows to 6 columns.
  SIDES = SEEDS ? [*1..9, 16, 17, 32, 33, 50, 65, 74, 75, 127, 129, 200, 270] : [2, 6, 32, 33, 74, 76, 131]
  SQUARES = SIDES.map { |side| [side, side] }
  OBLONGS = [[66, 36], [36, 67], [3000, 3],
             *([[5, 1], [1, 5], [3, 2], [67, 36], [140, 130], [130, 300], [40_000, 3]] if SEEDS)].freeze

  def each_matrix(shapes)
    (SEEDS || [1]).each do |seed|
      Gallery::KINDS.each_with_index.to_a.product(shapes.each_with_index.to_a) do |(kind, row), (shape, column)|
        (SEEDS ? TYPES : [TYPES[(row + column) % 4]]).each do |type|
          @label = "#{kind} #{type} #{shape}, seed #{seed}"
          @eps = type::EPSILON
          yield Gallery.new(type, *shape, (seed * 1000) + column).matrix(kind)
        end
      end
    end
  end

  def wide(a) = DFloat.upcast(a.class).cast(a)

  def adjoint(a) = (a.respond_to?(:imag) ? a.conj : a).transpose

  def size(a) = a.empty? ? 0.0 : wide(a).abs.sum(axis: 0).max(nan: true).to_f

  def product(*matrices) = matrices.map { |matrix| wide(matrix) }.inject { |a, b| Linalg.matmul(a, b) }

  def hermitian(a) = (a * 0.5) + (adjoint(a) * 0.5)

  def assert_ratio(what, error, scale, count)
    assert_operator error == 0 ? 0 : error / scale / count / @eps, :<, LIMIT, "#{what} of #{@label}"
  end

  def assert_rebuilt(a, *factors) = assert_ratio("residual", size(product(*factors) - a), size(a), a.shape.max)

  def assert_orthonormal(q)
    q.empty? || assert_ratio("orthogonality", size(product(adjoint(q), q) - DFloat.eye(q.shape[1])), 1, q.shape[0])
  end

  def assert_solved(a, x, b) = assert_ratio("solution", size(product(a, x) - b) / size(a), size(x), a.shape[0])

  def test_qr
    each_matrix(SQUARES + OBLONGS) do |a|
      q, r = Linalg.qr(a, mode: a.shape[0] > 1000 ? "economic" : "reduce")
      misses, lengths = [product(q, r) - a, wide(a)].map { |matrix| Linalg.norm(matrix, axis: 0) }

      assert_ratio "a column", (misses / (lengths + (a.abs.class::MIN / @eps))).max(nan: true).to_f, 1, a.shape[0]
      assert_orthonormal q
      assert_equal r, r.triu, @label
    end
  end

  def test_svd
    each_matrix(SQUARES + OBLONGS) do |a|
      s, u, vt = Linalg.svd(a, job: a.shape[0] > 1000 ? "S" : "A")

      assert_rebuilt a, wide(u[true, 0...s.size]) * s, vt[0...s.size, true]
      [u, vt.transpose].each { |q| assert_orthonormal q }
      assert_equal s.to_a.map(&:abs).sort.reverse, s.to_a, @label
      assert_ratio "values alone", (Linalg.svdvals(a) - s).abs.max(nan: true).to_f, s[0].to_f, a.shape.max
    end
  end

  def assert_diagonalised(a, (w, v), alone)
    assert_rebuilt a, wide(v) * w, adjoint(v)
    assert_orthonormal v
    assert_equal w.to_a.sort, w.to_a, @label
    assert_ratio "values alone", (alone - w).abs.max(nan: true).to_f, size(a), w.size
  end

  def test_eigh
    each_matrix(SQUARES) do |matrix|
      a = hermitian(matrix)

      assert_diagonalised a, Linalg.eigh(a), Linalg.eigvalsh(a, uplo: "L")
    end
  end

  # The sizes at which a GPU comes to this are too great for a test.
  def test_eigh_by_blocks
    jacobi = Linalg.const_get(:Jacobi)
    each_matrix(SEEDS ? [[50, 50], [270, 270]] : [[30, 30]]) do |matrix|
      a = hermitian(matrix)

      assert_diagonalised a, jacobi.eigh(a.dup, true), jacobi.eigh(a.dup, false).first
    end
  end

  def test_the_checks_of_a_gpus_answers_pass_right_ones_and_no_spoilt_ones
    spectra = Linalg.const_get(:Spectra)
    each_matrix([[2, 2], [33, 33]]) do |matrix|
      a = hermitian(matrix)
      w, v = Linalg.eigh(a)
      values = Linalg.eigvals(matrix)
      off = 1 + (4000 * @eps * w.size)

      assert spectra.hermitian?(a.tril, w, v) && spectra.general?(matrix, values, nil), @label
      refute spectra.hermitian?(a.tril, w, v.dup.tap { _1[true, 1] *= off }), @label
      refute spectra.hermitian?(a.tril, w * off, nil) || spectra.general?(a, (w * off) + 0i, nil), @label if size(a) > 0
    end
  end

  def test_eig
    each_matrix(SQUARES) do |a|
      w, _, right = Linalg.eig(a)
      other, left, = Linalg.eig(a, left: true, right: false)
      [[a, right, w], [adjoint(a), left, other.conj]].each do |matrix, vectors, values|
        misses = Linalg.norm(product(matrix, vectors) - (wide(vectors) * values), axis: 0)

        assert_ratio "a vector", misses.max(nan: true).to_f, Linalg.norm(wide(a)), Math.sqrt(w.size)
        assert_ratio "a length", (Linalg.norm(wide(vectors).transpose.dup, axis: 1) - 1).abs.max.to_f, 1, 1
      end
      [w, Linalg.eigvals(a)].each { |values| assert_power_sums a, values }
    end
  end

  def test_eig_of_a_large_cyclic_shift
    [DFloat, DComplex].each do |type|
      shift = type.eye(512).roll(1, axis: 0)
      w, _, v = Linalg.eig(shift)

      assert_operator (shift.dot(v) - (v * w)).abs.max.to_f, :<, 1e-12
      assert_in_delta 512, (w**512).sum.to_c.real, 1e-7
    end
  end

  def test_schur
    each_matrix(SQUARES) do |a|
      t, z = Linalg.schur(a)

      assert_rebuilt a, z, t, adjoint(z)
      assert_orthonormal z
      assert_equal t.triu(-1), t
    end
  end

  # Two of the values are 1.31 ± 0.42i. Times the least SFloat, their imaginary parts round to 0.
  def test_eigenvectors_of_a_pair_that_underflows
    a = SFloat[[0, 5, -5], [1, 0, 0], [0, 1, 0]]
    expected, actual = [a, a * (2.0**-149)].map { |matrix| Linalg.eig(matrix, left: true).drop(1) }

    expected.zip(actual) { |want, got| assert_operator size(got - want), :<, LIMIT * SFloat::EPSILON }
  end

  # Values that each have a vector could still be one value many times over.
  def assert_power_sums(a, values)
    scale = [Linalg.norm(wide(a)), Float::MIN].max
    a, values = [a, values].map { |each| wide(each) * (1 / scale) }
    [a, a.dot(a), a.dot(a).dot(a)].each.with_index(1) do |power, exponent|
      assert_ratio "power sum", (power.diagonal - (values**exponent)).sum.abs, exponent, values.size
    end
  end

  def test_lu
    each_matrix(SQUARES + OBLONGS) { |a| assert_rebuilt a, *Linalg.lu(a, permute_l: true) }
  end

  def test_solve_and_inv
    each_matrix(SQUARES) do |a|
      b = a.class.cast(product(a, a.class.new(a.shape[0], 2).rand))

      assert_solved a, Linalg.solve(a, b), b
      assert_solved a, Linalg.lu_solve(*Linalg.lu_fact(a), b), b
      assert_solved a, Linalg.inv(a), DFloat.eye(a.shape[0])
    rescue Linalg::LapackError
      assert_operator Linalg.cond(wide(a)) * a.shape[0] * @eps, :>, 0.1, "refusal of #{@label}"
    end
  end

  def test_cholesky_and_generalized_eigh
    each_matrix(SQUARES) do |matrix|
      a = hermitian(matrix)
      b = a + (a.class.eye(a.shape[0]) * (size(a) == 0 ? 1 : 2 * size(a)))
      upper = Linalg.cholesky(b)
      half = Linalg.cho_inv(upper)
      w, v = Linalg.eigh(a, b)

      assert_rebuilt b, adjoint(upper), upper
      assert_solved b, Linalg.cho_solve(upper, a), a if size(a) > 0
      assert_solved b, half + adjoint(half.triu(1)), DFloat.eye(w.size) if size(half) > a.abs.class::MIN / @eps
      assert_ratio "a pair", size(product(a, v) - (product(b, v) * w)) / size(b), size(v), w.size
      assert_ratio "the metric", size(product(adjoint(v), b, v) - DFloat.eye(w.size)), 1, w.size
    end
  end

  # Values near the cut-off may fall on either side of it.
  def ranks_of(a)
    values = Linalg.svdvals(wide(a)).to_a
    Range.new(*[(2 * a.shape.max) + 8, 0.1].map { |share| values.count { |value| value > values[0] * @eps * share } })
  end

  def test_least_squares_and_subspaces
    each_matrix(SQUARES.values_at(1, 3, -1) + OBLONGS) do |a|
      source = a.class.new(a.shape[1], 2).rand
      b = a.class.cast(product(a, source))
      range, null, inverse = %i[orth null_space pinv].map { |name| Linalg.public_send(name, a) }
      x, = Linalg.lstsq(a, b)

      # What the cut-off drops is a share of the source, which may be far longer than the shortest solution.
      assert_ratio "fit", size(product(a, x) - b), size(a), [size(x), size(source)].max * a.shape.max
      assert_ratio "pinv", size(product(a, product(inverse, a)) - a), size(a), size(a) * size(inverse) * a.shape.max
      assert_rebuilt a, range, product(adjoint(range), a)
      assert_ratio "null space", size(product(a, null)), size(a), a.shape.max
      assert_empty [Linalg.matrix_rank(a), range.shape[1], a.shape[1] - null.shape[1]].grep_v(ranks_of(a)), @label
      [range, null].each { |q| assert_orthonormal q }
    end
  end
end
