# frozen_string_literal: true

require "test_helper"

# Stacks of matrices and the Schur form, by what defines each result. test/numpy_test.rb has NumPy's values.
class LinalgStacksTest < CumoTest
  Linalg = Cumo::Linalg

  def draws(type, *shape)
    @random ||= Cumo::Random::Generator.new(seed: 4)
    real = @random.normal(shape: shape)
    type.cast(type.method_defined?(:imag) ? real + (@random.normal(shape: shape) * 1i) : real)
  end

  # Random, of rank 1, 0, the identity, all ones, graded, tiny and huge.
  def awkward(type, m, n)
    range = type::MAX**0.8
    dense = draws(type, m, n)
    NArray.stack([dense, draws(type, m, 1) * draws(type, n), type.zeros(m, n), type.eye(m, n), type.ones(m, n),
                  dense * type.logspace(0, -12, n), dense / range, dense * range])
  end

  def adjoint(a) = a.conj.swapaxes(-2, -1)

  def assert_close(expected, actual, label = nil)
    limit = 30 * expected.shape.last(2).max * actual.class::EPSILON * expected.abs.max(axis: [-2, -1], keepdims: true)

    assert_equal expected.shape, actual.shape, label
    assert_predicate (actual - expected).abs <= limit, :all?, label
  end

  def assert_orthonormal(q, label)
    products = adjoint(q).dot(q)

    assert_close products.new_zeros + q.class.eye(q.shape[-1]), products, label
  end

  def each_stack(shapes)
    [DFloat, SComplex].product(shapes) { |type, shape| yield awkward(type, *shape), "#{type} #{shape}" }
  end

  def test_qr
    each_stack([[3, 3], [2, 4], [40, 3], [30, 33], [66, 65]]) do |a, label|
      %w[reduce economic].each do |mode|
        q, r = Linalg.qr(a, mode: mode)

        assert_equal [Linalg.qr(a[0, true, true], mode: mode).map(&:shape), r], [[q, r].map do
                                                                                   _1.shape.drop(1)
                                                                                 end, r.triu]
        assert_close a, q.dot(r), label
        assert_orthonormal q, label
      end
      assert_close Linalg.qr(a).last, Linalg.qr(a, mode: "r"), label
    end
  end

  def test_svd
    each_stack([[3, 3], [2, 4], [40, 3], [12, 14], [33, 31], [66, 65]]) do |a, label|
      %w[A S].each do |job|
        s, u, vt = Linalg.svd(a, job: job)
        kept = 0...s.shape[1]

        assert_close a, (u[false, kept] * s[true, :new, true]).dot(vt[true, kept, true]), label
        [u, adjoint(vt)].each { |factor| assert_orthonormal factor, label }
        assert_equal s, s.abs.sort(axis: 1).reverse(1)
      end
    end
  end

  def test_eigh
    each_stack([[2, 2], [3, 3], [12, 12], [33, 33], [64, 64], [65, 65]]) do |half, label|
      a = half + adjoint(half)
      w, v = Linalg.eigh(a.triu)

      assert_close a, (v * w[true, :new, true]).dot(adjoint(v)), label
      assert_orthonormal v, label
      assert_equal w, w.sort(axis: 1)
    end
  end

  def test_eigh_with_a_metric_and_a_range
    a, b = Array.new(2) { draws(DComplex, 5, 3, 3).then { _1.dot(adjoint(_1)) + DFloat.eye(3) } }
    w, v = Linalg.eigh(a, b, vals_range: 1..2)

    assert_equal [5, 2], w.shape
    assert_close a.dot(v), b.dot(v) * w[true, :new, true]
  end

  def test_systems_and_cholesky
    [DFloat, SComplex].product([2, 32, 40, 65]) do |type, n|
      a = draws(type, 3, n, n).then { _1.dot(adjoint(_1)) + (type.eye(n) * n) }
      b = draws(type, 3, n, 2)

      assert_close b, a.dot(Linalg.solve(a.triu, b, driver: "pos"))
      assert_close a, Linalg.inv(Linalg.inv(a.reverse(1))).reverse(1)
      assert_close a, Linalg.cholesky(a).then { adjoint(_1).dot(_1) }
      assert_in_delta Linalg.slogdet(a[2, true, true]).last, Linalg.slogdet(a).last[2], 1e-3
    end
  end

  def test_many_small_systems_take_a_few_kernels
    a = draws(DFloat, 100_000, 3, 3)
    b = draws(DFloat, 100_000, 3, 1)
    Cumo.synchronize(a, b)
    x = nil

    assert_operator counted { Cumo.synchronize(x = Linalg.solve(a, b)) }[:launches], :<=, 6
    assert a.dot(x).allclose(b)
  end

  def assert_blamed(message, &) = assert_match(/at \[1, 0\].*#{message}/, assert_raises(Linalg::LapackError, &).message)

  def test_a_failure_names_its_matrix
    stack = DFloat.eye(3).tile(2, 2, 1, 1)
    singular, holed = [DFloat.new(3, 3).seq(1), Float::NAN].map { |bad| stack.dup.tap { _1[1, 0, true, true] = bad } }

    assert_blamed("singular") { Linalg.inv(singular) }
    assert_blamed("singular") { Linalg.solve(SComplex.cast(singular) * 1i, [1, 2, 3]) }
    assert_blamed("positive definite") { Linalg.cholesky(singular) }
    assert_blamed("needs finite") { Linalg.svd(holed) }
    assert_blamed("needs finite") { Linalg.eigh(holed) }
    assert_raises(Linalg::LapackError) { Linalg.inv(SFloat[[[1e-40]]]) }
    assert_raises(Linalg::LapackError) { Linalg.solve(DFloat[[[1e-300]]], [1e300]) }
    assert_raises(NArray::ShapeError) { Linalg.matrix_rank(stack) }
    assert_raises(NArray::ShapeError) { Linalg.det(DFloat.ones(2, 3, 4)) }
    assert_match(/last axis of 1/, assert_raises(NArray::ShapeError) { Linalg.solve(stack, DFloat.ones(2, 3)) }.message)
  end

  def test_small_pivots_and_extreme_ranges_are_no_failure
    assert_equal [[1, 1]] * 2000,
                 Linalg.solve(DFloat[[2.0**-40, 2.0**-39], [1, 1]].tile(2000, 1, 1), [3 * (2.0**-40), 2]).to_a
    assert_in_delta 1, Linalg.det(DFloat[[1e200, 1e200, 1e-200, 1e-200]].diag)[0], 1e-14
  end

  def test_nan_passes_through_direct_methods_for_its_own_matrix_alone
    stack = DFloat[[[2, 0], [0, 1]], [[0, Float::NAN], [0, 1]]]

    [Linalg.det(stack), Linalg.slogdet(stack).last, Linalg.inv(stack), Linalg.qr(stack, mode: "r")].each do |result|
      assert_equal [0, 1], result.reshape(2, -1).isnan.any?(axis: 1).to_a
    end
  end

  def test_schur
    [DFloat, SComplex].product([1, 2, 7, 80]) do |type, n|
      jordan = type.eye(n) + type.eye(n).roll(1, axis: 0).tril
      [jordan, *awkward(type, n, n).each_over_axis].each do |a|
        %w[real complex].each do |output|
          t, z = Linalg.schur(a, output: output)

          assert_close a, z.dot(t).dot(adjoint(z)), "#{type} #{n}"
          assert_orthonormal z, "#{type} #{n}"
          t.is_a?(DFloat) ? assert_standard_blocks(t) : assert_equal(t.triu, t)
        end
      end
    end
  end

  def assert_standard_blocks(t)
    firsts = t.shape[0] == 1 ? [] : t.diagonal(-1).ne(0).where.to_a

    assert_equal [t.triu(-1), []], [t, firsts & firsts.map(&:succ)]
    firsts.each { |i| assert_equal [t[i, i], t[i, i + 1] > 0], [t[i + 1, i + 1], t[i + 1, i] < 0] }
  end

  def test_the_root_of_a_real_matrix_is_real_unless_a_value_is_negative
    [2, 3, 40, 150].each do |n|
      root = (draws(DFloat, n, n) / Math.sqrt(n)) + (DFloat.eye(n) * 3)

      assert_close root, Linalg.sqrtm(root.dot(root))
      assert_instance_of DFloat, Linalg.sqrtm(root)
    end
    assert_array DFloat[[1, -2], [2, 1]], Linalg.sqrtm([[-3, -4], [4, -3]]), delta: 1e-14
    assert_array DComplex[[2i]], Linalg.sqrtm([[-4]])
    assert_array DComplex[[3, 0], [0, 2i]], Linalg.sqrtm([[9, 0], [0, -4]])
  end

  def test_roots_and_logarithms_invert_squares_and_exponentials
    a = draws(DFloat, 80, 80) / 9

    assert_close a, Linalg.sqrtm(a).then { _1.dot(_1) }
    assert_close a, Linalg.logm(Linalg.expm(a))
    assert_array DFloat[[2, 0], [0, 0]], Linalg.sqrtm([[4, 0], [0, 0]])
    assert_equal [[0, 0]] * 4,
                 [*Linalg.schur(DFloat.new(0, 0)), Linalg.sqrtm(DFloat.new(0, 0)),
                  Linalg.logm(DFloat.new(0, 0))].map(&:shape)
    [[:sqrtm, [[0, 1], [0, 0]]], [:logm, DFloat.new(3, 3).seq(1)], [:schur, [[Float::NAN]]]].each do |name, matrix|
      assert_raises(Linalg::LapackError) { Linalg.public_send(name, matrix) }
    end
  end

  def test_a_tall_thin_fit_leaves_misses_at_right_angles_to_its_columns
    [[DFloat, 33_000], [DComplex, 32_769], [DFloat, 65_536]].each do |type, rows|
      a, b = [3, 2].map { |columns| draws(type, rows, columns) }
      a[0...1000, 1] = 0
      x, residuals, rank, values = Linalg.lstsq(a, b)
      misses = b - a.dot(x)

      assert_equal 3, rank
      assert_operator adjoint(a).dot(misses).abs.max.to_f, :<, 1e-10
      assert_array Linalg.svdvals(a), values, delta: 1e-10
      assert_array (misses.abs**2).sum(axis: 0), residuals, delta: 1e-7
    end
  end

  def test_a_tall_thin_fit_keeps_its_digits_its_rank_and_its_sides_apart
    t = DFloat.new(40_000, 1).seq(1, 1.0 / 40_000)
    powers = t**Int32.new(7).seq
    sides = powers.sum(axis: 1, keepdims: true).tile(1, 2)
    sides[300, 0] = Float::NAN
    x = Linalg.lstsq(powers, sides).first

    assert_predicate x[true, 0].isnan, :all?
    # The condition number is 3e7, so normal equations would leave no digit.
    assert_array DFloat.ones(7), x[true, 1].dup, delta: 1e-7
    x, _, rank = Linalg.lstsq(t.tile(1, 2), t.flatten * 2)

    assert_equal 1, rank
    assert_array DFloat[1, 1], x, delta: 1e-13
    assert_raises(Linalg::LapackError) { Linalg.lstsq(sides, t) }
  end
end
