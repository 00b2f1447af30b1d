# frozen_string_literal: true

require "test_helper"

# Band storage, further decompositions and functions of a matrix, each by the identity that defines it.
class LinalgFormsTest < CumoTest
  Linalg = Cumo::Linalg

  def random(type, *shape)
    @random ||= Random.new(1)
    part = -> { DFloat.cast(Array.new(shape.inject(:*)) { @random.rand - 0.5 }).reshape(*shape) }
    type.cast(type.method_defined?(:imag) ? part.call + (part.call * Complex::I) : part.call)
  end

  def adjoint(a) = (a.respond_to?(:imag) ? a.conj : a).transpose

  def assert_close(expected, actual)
    assert_equal expected.shape, actual.shape
    assert_operator (expected - actual).abs.max, :<=, 500 * actual.class::EPSILON * [expected.abs.max, 1].max
  end

  def assert_unitary(q) = assert_close(DFloat.eye(q.shape.min),
                                       q.shape[0] < q.shape[1] ? q.dot(adjoint(q)) : adjoint(q).dot(q))

  def each_type(&) = [SFloat, DFloat, DComplex].each(&)

  def test_a_plain_norm_takes_one_kernel_and_equals_that_of_order_two
    [SFloat, DFloat].product([1, 1e-30, 1e30, 0], [7, 9000]) do |type, scale, size|
      vector = (type.new(size).seq(0.3) * scale).tap { Cumo.synchronize(_1) }
      before = vector.to_a

      assert_equal [Linalg.norm(vector, 2), before], [Linalg.norm(vector.inplace), vector.to_a]
      assert_equal 1, with_fusion(true) { counted { Linalg.norm(vector) } }[:launches] if scale == 1 && size > 7
    end
  end

  def test_band_storage
    whole = DFloat[[4, 2, 1, 0], [2, 5, 3, 1], [1, 3, 6, 2], [0, 1, 2, 7]]
    upper = DFloat[[99, 99, 1, 1], [99, 2, 3, 2], [4, 5, 6, 7]]
    lower = DFloat[[4, 5, 6, 7], [2, 3, 2, 99], [1, 1, 99, 99]]
    b = DFloat[1, 2, 3, 4]

    assert_close b, whole.triu(-1).dot(Linalg.solve_banded([1, 2], upper.concatenate(lower[1, true]), b))
    { "U" => upper, "L" => lower }.each do |uplo, bands|
      assert_close b, whole.dot(Linalg.solveh_banded(bands, b, lower: uplo == "L"))
      assert_close b, whole.dot(Linalg.cho_solve_banded(Linalg.cholesky_banded(bands, uplo:), b, uplo:))
      assert_close Linalg.eigvalsh(whole)[1..2], Linalg.eigvals_banded(bands, vals_range: 1..2, lower: uplo == "L")
    end
    assert_close DFloat[2 - (2**0.5), 2, 2 + (2**0.5)], Linalg.eigvalsh_tridiagonal([2, 2, 2], [-1, -1])
    assert_raises(NArray::ShapeError) { Linalg.solve_banded([1, 2], upper, b) }
    assert_raises(NArray::ShapeError) { Linalg.eigh_tridiagonal([1, 2], [1, 2]) }
  end

  def test_rq_and_polar
    each_type do |type|
      [[3, 5], [5, 3]].each do |shape|
        a = random(type, *shape)
        %w[full economic].each do |mode|
          r, q = Linalg.rq(a, mode:)
          assert_close a, r.dot(q)
          assert_equal r, r.triu(r.shape[1] - r.shape[0])
          assert_unitary q
        end
        assert_close Linalg.rq(a).first, Linalg.rq(a, mode: "r")
        u, positive = Linalg.polar(a)
        assert_close a, u.dot(positive)
        assert_close a, Linalg.polar(a, side: "left").reverse.inject(:dot)
        assert_unitary u
      end
    end
  end

  def test_procrustes_finds_a_rotation
    each_type do |type|
      a = random(type, 6, 3)
      rotation = Linalg.qr(random(type, 3, 3)).first
      assert_close rotation, Linalg.orthogonal_procrustes(a, a.dot(rotation)).first
    end
    assert_array DFloat[[3, 0, 0], [0, 2, 0]], Linalg.diagsvd([3, 2], 2, 3)
  end

  def test_hessenberg
    each_type do |type|
      [1, 2, 6].each do |side|
        a = random(type, side, side)
        h, q = Linalg.hessenberg(a, calc_q: true)
        assert_close a, q.dot(h).dot(adjoint(q))
        assert_equal [h, h], [h.triu(-1), Linalg.hessenberg(a)]
        assert_unitary q
      end
    end
  end

  def test_qz_even_of_a_singular_matrix
    each_type do |type|
      a = random(type, 6, 6)
      [random(type, 6, 6), type[1, 1, 0, 1, 0, 1].diag].each do |b|
        aa, bb, q, z = Linalg.qz(a, b)
        [[a, aa], [b, bb]].each { |whole, part| assert_close whole, q.dot(part).dot(adjoint(z)) }
        assert_equal [aa, bb], [aa.triu(type == DComplex ? 0 : -1), bb.triu]
        [q, z].each { |basis| assert_unitary basis }
      end
    end
    assert_raises(Linalg::LapackError) { Linalg.qz([[1, 0], [0, 0]], [[2, 0], [0, 0]]) }
  end

  def test_balancing_is_exact
    a = DFloat[[1, 1e6, 0, 5], [1e-6, 1, 0, 5], [7, 7, 2, 7], [0, 0, 0, 3]]
    b, h = Linalg.matrix_balance(a)
    _, scales, order = Linalg.matrix_balance(a, separate: true)

    assert_equal [a.dot(h), [2, 0, 1, 3]], [h.dot(b), order.to_a]
    assert_equal b, a[order, order] * scales / scales[true, :new]
    assert_in_delta 1, b[1, 2], 1
    assert_equal a, Linalg.matrix_balance(a, permute: false, scale: false).first
  end

  def test_functions_of_a_matrix_act_on_its_eigenvalues
    basis = Linalg.qr(random(DFloat, 3, 3)).first
    built = ->(values) { (basis * values).dot(basis.transpose) }
    values = DFloat[-2, 0.3, 1]
    %i[sin cos tan sinh cosh tanh].each do |name|
      assert_close built[NMath.send(name, values)], Linalg.send(:"#{name}m", built[values])
    end
    assert_close built[values.sign], Linalg.signm(built[values])
    assert_close built[NMath.tanh(DFloat[60, 0.5, -1])], Linalg.tanhm(built[DFloat[60, 0.5, -1]])
    assert_in_epsilon 1e-20, Linalg.sinhm([[1e-20]])[0], 1e-14
    assert_raises(Linalg::LapackError) { Linalg.signm([[0, 1], [-1, 0]]) }
  end
end
