# frozen_string_literal: true

require "test_helper"

# Values are checked against NumPy and SciPy in test/recorded. Here each decomposition has to rebuild its matrix.
class LinalgTest < CumoTest
  Linalg = Cumo::Linalg
  TYPES = [SFloat, DFloat, SComplex, DComplex].freeze

  def setup = NArray.srand(1)

  def adjoint(a) = (a.respond_to?(:imag) ? a.conj : a).transpose

  def product(*matrices) = matrices.inject { |a, b| Linalg.matmul(a, b) }

  def random(type, *shape) = type.new(*shape).rand_norm

  def scaled_columns(a, values) = a.empty? ? a : a * values

  def assert_close(expected, actual, label, scale = expected)
    assert_equal expected.shape, actual.shape, label
    return if expected.empty?

    bound = 20 * (expected.shape.max + 2) * actual.class::EPSILON * scale.abs.max.to_f

    assert_operator (expected - actual).abs.max(nan: true).to_f, :<=, bound, label
  end

  def assert_orthonormal(q, label) = q.empty? || assert_close(q.class.eye(q.shape[1]), product(adjoint(q), q), label)

  # Yields ordinary, ill-conditioned, rank-deficient, extreme and empty matrices, and views.
  def each_matrix(square: false)
    TYPES.each do |type|
      single = type::EPSILON > 1e-10
      kinds = { one: random(type, 1, 1), small: random(type, 5, 5), large: random(type, 150, 150),
                zero: type.zeros(6, 6),
                hilbert: type.cast(1 / (DFloat.new(14, 1).seq + DFloat.new(14).seq(1))), ones: type.ones(9, 9),
                deficient: product(random(type, 70, 3), random(type, 3, 70)), shift: type.ones(39).diag(1),
                empty: type.zeros(0, 0),
                huge: random(type, 6, 6) * (single ? 1e25 : 1e200),
                tiny: random(type, 6, 6) * (single ? 1e-25 : 1e-200),
                view: random(type, 20, 9)[(-1..2).step(-2), true].transpose }
      unless square
        kinds.merge!(tall: random(type, 90, 7), wide: random(type, 8, 60),
                     flat: product(random(type, 40, 2), random(type, 2, 11)),
                     no_rows: type.zeros(0, 3), no_columns: type.zeros(3, 0))
      end
      kinds.each { |name, matrix| yield matrix, "#{name} #{type}" }
    end
  end

  def test_lu
    each_matrix do |a, label|
      p, l, u = Linalg.lu(a)

      assert_close a, product(p, l, u), label
      assert_close a, product(*Linalg.lu(a, permute_l: true)), label
      assert_equal [l, u], [l.tril, u.triu], label unless a.empty?
    end
  end

  def test_qr
    each_matrix do |a, label|
      { "reduce" => a.shape[0], "economic" => a.shape.min }.each do |mode, columns|
        q, r = Linalg.qr(a, mode: mode)

        assert_equal [a.shape[0], columns], q.shape, label
        assert_close a, product(q, r), label
        assert_orthonormal q, label
      end
    end
  end

  def test_raw_qr_is_lapacks
    TYPES.each do |type|
      a = random(type, 6, 4)
      packed, scales = Linalg.qr(a, mode: "raw")
      vectors = packed.tril(-1) + type.new(6, 4).eye
      reflectors = Array.new(4) do |k|
        type.eye(6) - (product(vectors[true, k..k], adjoint(vectors[true, k..k])) * scales[k])
      end

      assert_close a, product(*reflectors, packed.triu), type.name
    end
  end

  def test_svd
    each_matrix do |a, label|
      s, u, vt = Linalg.svd(a, job: "S")
      _, full_u, full_vt = Linalg.svd(a)

      assert_close a, product(scaled_columns(u, s), vt), label
      assert_close s, Linalg.svdvals(a), label
      assert_equal [s.to_a.sort.reverse, a.shape], [s.to_a, [full_u.shape[1], full_vt.shape[0]]], label
      [u, vt.transpose, full_u, full_vt].each { |q| assert_orthonormal q, label }
    end
  end

  def test_eigh_reads_one_triangle
    each_matrix(square: true) do |a, label|
      whole = a + adjoint(a)
      { "U" => whole.triu, "L" => whole.tril }.each do |uplo, half|
        w, v = Linalg.eigh(half, uplo: uplo)

        assert_close whole, product(scaled_columns(v, w), adjoint(v)), label
        assert_orthonormal v, label
        assert_equal w.to_a.sort, w.to_a, label
        assert_close w, Linalg.eigvalsh(half, uplo: uplo), label
      end
    end
  end

  def test_generalized_eigh
    TYPES.each do |type|
      a, b = Array.new(2) { random(type, 6, 6).then { |m| product(m, adjoint(m)) + (6 * type.eye(6)) } }
      w, v = Linalg.eigh(a, b, vals_range: 1...4)

      assert_close product(a, v), product(b, v) * w, type.name
      assert_close type.eye(3), product(adjoint(v), b, v), type.name
      assert_close Linalg.eigvalsh(a, b)[1..3], w, type.name
    end
  end

  def test_eig
    each_matrix(square: true) do |a, label|
      w, none, right = Linalg.eig(a)
      other, left, = Linalg.eig(a, left: true, right: false)

      assert_nil none
      assert_close product(a, right), scaled_columns(right, w), label, a
      assert_close product(adjoint(a), left), scaled_columns(left, other.conj), label, a
      [left, right].each { |vectors| assert_close DFloat.ones(w.size), Linalg.norm(vectors, axis: 0), label }
    end
  end

  def test_cholesky
    each_matrix(square: true) do |a, label|
      next if label.start_with?("huge", "tiny")

      positive = product(a, adjoint(a)).then do |m|
        m.empty? ? m : m + (a.class.eye(a.shape[0]) * (0.01 + (1e-4 * m.abs.max.to_f)))
      end
      upper = Linalg.cholesky(positive.triu)
      lower = Linalg.cholesky(positive.tril, uplo: "L")

      [product(adjoint(upper), upper), product(lower, adjoint(lower))].each do |rebuilt|
        assert_close positive, rebuilt, label
      end
    end
  end

  def test_pseudo_inverse_and_subspaces
    each_matrix do |a, label|
      next if label.start_with?("hilbert", "large")

      rank = Linalg.matrix_rank(a)
      null = Linalg.null_space(a)

      assert_close a, product(a, Linalg.pinv(a), a), label
      assert_close a.class.zeros(a.shape[0], a.shape[1] - rank), product(a, null), label, a
      assert_equal [a.shape[0], rank], Linalg.orth(a).shape, label
    end
  end

  def test_systems
    TYPES.product([0, 1, 7, 300], [[], [0], [5]]) do |type, n, width|
      a = random(type, n, n) + (type.cast(Int32.new(n, 1).seq.eq(Int32.new(n).seq.reverse)) * 4 * Math.sqrt(n + 1))
      b = random(type, n, *width)
      label = "#{type} #{n} #{width}"

      assert_close b, product(a, Linalg.solve(a, b)), label
      assert_close b, product(a, Linalg.inv(a), b), label
      { "N" => a, "T" => a.transpose, "C" => adjoint(a) }.each do |trans, turned|
        assert_close b, product(turned, Linalg.lu_solve(*Linalg.lu_fact(a), b, trans: trans)), label
      end
    end
  end

  def test_least_squares_gives_the_shortest_solution
    x, residuals, rank, = Linalg.lstsq(DFloat[[1, 1], [1, 1], [1, 1]], DFloat[1, 2, 3])

    assert_array DFloat[1, 1], x, delta: 1e-14
    assert_equal [[], 1], [residuals.to_a, rank]
    assert_array DFloat[0, 0], Linalg.lstsq(DFloat.zeros(0, 2), DFloat.zeros(0)).first
  end

  def test_very_tall_matrices
    a = random(DFloat, 100_000, 10)
    values, u, vt = Linalg.svd(a, job: "S")

    assert_close a, product(u * values, vt), "svd"
    assert_close values, Linalg.svdvals(a.transpose), "values"
    assert_close DFloat.new(10).seq, Linalg.lstsq(a, a.dot(DFloat.new(10).seq)).first, "lstsq", a * 100
  end

  def test_singular_matrices
    a = DFloat[[1, 2], [2, 4]]

    assert_match(/singular/, assert_raises(Linalg::LapackError) { Linalg.solve(a, DFloat[1, 2]) }.message)
    assert_match(/singular/, assert_raises(Linalg::LapackError) { Linalg.inv(a) }.message)
    assert_match(/singular/, assert_raises(Linalg::LapackError) { Linalg.solve_triangular(a.triu(1), a) }.message)
    assert_match(/positive definite/, assert_raises(Linalg::LapackError) { Linalg.cholesky(-a) }.message)
    assert_equal [0, [0, -Float::INFINITY], Float::INFINITY], [Linalg.det(a), Linalg.slogdet(a), Linalg.cond(a, 1)]
  end

  # Elimination leaves a pivot of rounding errors in these, and not 0.
  def test_exactly_singular_matrices_are_refused_however_they_round
    TYPES.product([3, 20, 70]) do |type, n|
      a = type.cast((random(DFloat, n, n - 1) * 9).round).dot((random(DFloat, n - 1, n) * 3).round)
      a = type.cast(a) * (type.new(n).seq * 1i).then { _1 + 1 } if a.respond_to?(:imag)
      a = type.cast(a)
      [a, a * type.cast(2**(DFloat.new(n).seq % 3 * 20))].each do |matrix|
        assert_raises(Linalg::LapackError, "#{type} #{n}") { Linalg.solve(matrix, type.ones(n)) }
        assert_raises(Linalg::LapackError, "#{type} #{n}") { Linalg.inv(matrix) }
      end
    end
    assert_array DFloat[0, 1], Linalg.solve(DFloat[[1, 1], [1, 1 + (2.0**-52)]], DFloat[1, 1 + (2.0**-52)])
  end

  def test_results_that_overflow_are_refused
    assert_match(/overflows/, assert_raises(Linalg::LapackError) { Linalg.solve([[1e-200]], [1e200]) }.message)
    assert_match(/overflows/, assert_raises(Linalg::LapackError) { Linalg.expm(SFloat[[100]]) }.message)
    assert_predicate Linalg.det(DFloat[[Float::NAN, 2], [2, 4]]), :nan?
  end

  def test_expm_keeps_small_elements_beside_large_ones
    TYPES.product([1, 1e5, 1e17]) do |type, corner|
      want = DFloat[[Math::E, corner * Math.sinh(1)], [0, 1 / Math::E]]
      errors = (Linalg.expm(type[[1, corner], [0, -1]]) - want).abs / (want + want.eq(0))

      assert_operator errors.max(nan: true).to_f, :<, 30 * type::EPSILON, "#{type} #{corner}"
    end
    assert_in_epsilon Math.exp(-300), Linalg.expm([[-300, 0], [0, 1]])[0, 0], 1e-12
  end

  def test_expm_of_any_order_agrees_with_the_eigenvalues
    TYPES.product([3, 8, 13]) do |type, order|
      a = random(type, 12, 12).then { |half| half + adjoint(half) }
      w, v = Linalg.eigh(a)

      assert_close product(v * NMath.exp(w), adjoint(v)), Linalg.expm(a, order), "#{type} #{order}"
    end
  end

  def test_cho_inv_gives_the_triangle_of_its_factor
    a = DFloat[[2, 1], [1, 1]]

    assert_array DFloat[[1, -1], [0, 2]], Linalg.cho_inv(Linalg.cholesky(a)), delta: 1e-14
    assert_array DFloat[[1, 0], [-1, 2]], Linalg.cho_inv(Linalg.cholesky(a, uplo: "L"), uplo: "L"), delta: 1e-14
  end

  def test_drivers_go_by_lapacks_names_too
    { %w[gen getrf gesv] => [[2, 1], [1, 1]], %w[sym sytrf her hetrf pos potrf] => [[2, 1], [9, 1]] }.each do |names, a|
      names.each { |name| assert_array DFloat[[1, -1], [-1, 2]], Linalg.inv(a, driver: name), delta: 1e-14 }
    end
    %w[svd sdd gesdd lsd gelsd lss lsy].each do |name|
      assert_array DFloat[[0.5, 0.5]], Linalg.pinv([[1], [1]], driver: name), delta: 1e-15
    end
    assert_match(/driver.*"lsd"/, assert_raises(ArgumentError) { Linalg.inv([[1]], driver: "lsd") }.message)
  end

  def test_a_fit_in_single_precision_keeps_its_columns
    x = SFloat.new(50_000).seq
    fitted, _, rank, = Linalg.lstsq(NArray.column_stack([SFloat.ones(x.size), x, x * x / 4]), (x * 3) + 1)

    assert_equal 3, rank
    assert_array SFloat[1, 3, 0], fitted, delta: 1e-4
  end

  # A square U would take 80 GB.
  def test_null_space_of_a_tall_matrix
    null = Linalg.null_space(random(DFloat, 100_000, 1) * DFloat[3, 4])

    assert_array DFloat[[0.8], [0.6]], null.abs, delta: 1e-12
  end

  def test_extreme_magnitudes_and_empty_input
    assert_in_delta 1, Linalg.det(DFloat[1e200, 1e200, 1e-200, 1e-200].diag), 1e-12
    [1e-200, 1e200].each { |scale| assert_in_epsilon 5 * scale, Linalg.norm(DFloat[3, 4] * scale), 1e-15 }
    assert_equal [1, 0, 0, 0],
                 [Linalg.det(DFloat.zeros(0, 0)), Linalg.norm(DFloat.zeros(0)), Linalg.norm([0, 0]), Linalg.dot([], [])]
    assert_array DFloat[[1, 1e6], [0, 1]], Linalg.expm([[0, 1e6], [0, 0]]), delta: 1e-9
  end

  def test_arguments_are_converted_and_left_alone
    a = Int32[[2, 1], [1, 1]]

    assert_array DFloat[[1, -1], [-1, 2]], Linalg.inv(a), delta: 1e-15
    assert_array Int32[[13, 8], [8, 5]], Linalg.matrix_power(a, 3)
    assert_equal %w[d s c z],
                 ([[a], [SFloat[1]], [SFloat[1], SComplex[1]], [a, SComplex[1]]].map { Linalg.blas_char(*_1) })
    flagged = DFloat.cast(a).inplace
    %i[inv svd eigh eig qr lu cholesky expm norm pinv det].each { |name| Linalg.public_send(name, flagged) }

    assert_equal a.to_a, flagged.to_a
  end

  def test_errors_name_the_cause
    a = DFloat.ones(2, 3)

    %i[inv det eigh eig cholesky expm].each do |name|
      assert_match(/\[2, 3\]/, assert_raises(NArray::ShapeError) { Linalg.public_send(name, a) }.message)
    end
    assert_match(/\[3\]/, assert_raises(NArray::ShapeError) { Linalg.solve(DFloat.eye(2), DFloat.ones(3)) }.message)
    assert_match(/\[4\]/, assert_raises(NArray::ShapeError) { Linalg.svd(DFloat.ones(4)) }.message)
    assert_match(/job.*"X"/, assert_raises(ArgumentError) { Linalg.svd(a, job: "X") }.message)
    assert_match(/order 3/, assert_raises(ArgumentError) { Linalg.norm(a, 3) }.message)
    assert_match(/1\.\.5/, assert_raises(ArgumentError) { Linalg.eigh(DFloat.eye(2), vals_range: 1..5) }.message)
    assert_match(/ipiv/, assert_raises(ArgumentError) { Linalg.lu_solve(DFloat.eye(2), [1, 9], [1, 1]) }.message)
    %i[svd eigh eig expm].each do |name|
      spoilt = DFloat[[1, Float::NAN], [0, 1]]
      assert_match(/NaN/, assert_raises(Linalg::LapackError) { Linalg.public_send(name, spoilt) }.message)
    end
  end
end
