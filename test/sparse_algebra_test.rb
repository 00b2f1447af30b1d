# frozen_string_literal: true

require "test_helper"
require "timeout"

# Arithmetic and solvers of sparse matrices, against those of dense ones.
class SparseAlgebraTest < CumoTest
  Sparse = Cumo::Sparse

  # Whole numbers, so that any order of summation gives the same.
  def thin(type, *shape)
    @random ||= Cumo::Random::Generator.new(seed: 5)
    values = type.cast(@random.integers(shape: shape, low: -3, high: 4) * @random.bernoulli(shape: shape, p: 0.2))
    type.method_defined?(:imag) ? values * (1 + 2i) : values
  end

  def chain(n, below = -1, middle = 2,
            above = -1) = Sparse.from_diagonals({ -1 => below, 0 => middle, 1 => above }, shape: [n, n])

  def assert_sparse(dense, matrix, format)
    assert_equal [dense, dense.class, format], [matrix.to_dense, matrix.dtype, matrix.format]
    assert_equal dense.ne(0).count_true, matrix.nnz
  end

  def test_arithmetic
    [[DFloat, :csr], [SFloat, :hybrid],
     [DComplex, :compressed]].product([[30, 20], [1, 1], [0, 3]]) do |(type, format), shape|
      a = thin(type, *shape)
      b = thin(SFloat, *shape)
      c = thin(type, shape[1], 25)
      x, y, z = [a, b, c].map { Sparse.from_dense(_1, format: format) }

      { a + b => x + y, a - b => x - y, a * 0 => x - x, a * 2 => x * 2, a * 1i => 1i * x, a / 4 => x / 4, -a => -x,
        a.dot(c) => x.dot(z) }
        .each do |dense, matrix|
        assert_sparse dense, matrix, format
      end
    end
    assert_array DFloat[[Float::NAN, 2]], (Sparse.from_dense([[Float::NAN, 1]]) + Sparse.from_dense([[1, 1]])).to_dense
  end

  def test_sums_of_matrices_whose_rows_are_mostly_alike
    a = thin(DFloat, 1600, 9)
    a[600..601, true] = [[1, 0, 0, 0, 0, 0, 0, 0, 0], [0, 1, 2, 0, 0, 0, 0, 0, 0]]
    b = a * 2
    b[0, true] = 5
    b[600..601, 1] = [1, 0]

    assert_sparse a + b, Sparse.from_dense(a) + Sparse.from_dense(b), :csr
  end

  # On both sides of each length at which a GPU merges rows differently.
  def test_products_and_sums_of_ever_longer_rows
    [[8, 30], [9, 30], [32, 30], [33, 30], [2, 9000]].each do |inner, width|
      a = thin(DFloat, 300, inner).tap { _1[7, true] = 1 }
      b = thin(DFloat, inner, width)
      x, y, z = [a, b, b.reverse].map { Sparse.from_dense(_1) }

      assert_sparse a.dot(b), x.dot(y), :csr
      assert_sparse b + b.reverse, y + z, :csr
    end
    assert_sparse DFloat[[0]], Sparse.from_dense([[1, 0]]).dot(Sparse.from_dense([[0], [1]])), :csr
  end

  def test_the_ways_for_a_gpu_agree_on_any_device
    a = thin(DComplex, 30, 20)
    b = thin(DComplex, 20, 25)
    x, y = [a, b].map { Sparse.from_dense(_1) }

    assert_equal a.dot(b), x.send(:by_sorting, x.send(:rows), y.send(:rows)).to_dense
    assert_equal [a.diagonal(-2)] * 2, [x.diagonal(-2), x.send(:looked_up, x.send(:rows), 2, -2, 20)]
  end

  def test_a_matrix_without_entries_takes_part
    a = thin(DFloat, 9, 9)
    x, none = [a, SComplex.zeros(9, 9)].map { Sparse.from_dense(_1) }

    { x + none => a, none - x => -a, x.dot(none) => a * 0, none.dot(x) => a * 0 }.each do |matrix, dense|
      assert_sparse DComplex.cast(dense), matrix, :csr
    end
  end

  def test_diagonals
    a = thin(DFloat, 30, 40)
    %i[csr hybrid compressed].product([0, 3, -29, 39]) do |format, k|
      assert_equal a.diagonal(k), Sparse.from_dense(a, format: format).diagonal(k)
    end

    assert_equal [[], [0, 0]],
                 [Sparse.from_dense(a).diagonal(40).to_a, Sparse.from_dense(DFloat.zeros(2, 2)).diagonal.to_a]
  end

  def test_direct_solutions
    [DFloat, SFloat, DComplex].each do |type|
      a = (thin(type, 60, 60) + (type.eye(60).reverse(0) * 30)) * type.logspace(0, 20, 60).expand_dims(1)
      x = thin(type, 60, 2)
      matrix = Sparse.from_dense(a, format: :hybrid)

      [x, x[true, 1]].each { |own| assert_array own.dup, matrix.solve(a.dot(own)), delta: 200 * type::EPSILON }
    end
    assert_array DFloat.ones(20_000), chain(20_000).solve(chain(20_000).dot(DFloat.ones(20_000))), delta: 1e-7
    assert_equal [true, []],
                 [chain(2).solve([Float::NAN, 1]).isnan.all?, Sparse.from_dense(DFloat.new(0, 0)).solve([]).to_a]
  end

  def test_a_singular_matrix_is_refused
    free_ends = (chain(500) - Sparse.from_triplets([0, 499], [0, 499], [1, 1])) * 0.1
    dense = [DFloat.new(3, 3).seq(1), DFloat.zeros(2, 2), [[1, 0], [1, 0]], [[1, 1], [0, 0]], DFloat.ones(200, 200)]
    [free_ends, *dense.map { Sparse.from_dense(_1) }].each do |matrix|
      assert_match(/singular/, assert_raises(Cumo::Linalg::LapackError) do
                                 matrix.solve(DFloat.ones(matrix.shape[0]))
                               end.message)
    end
  end

  def test_iterations_meet_their_tolerance
    { cg: [chain(200), chain(50, 1i, 3, -1i)],
      gmres: [chain(200, -1, 3, -1.5), chain(50, 1i, 4, 2), chain(3)] }
      .each do |method, matrices|
        matrices.product([1e-200, 1]) do |matrix, scale|
          b = matrix.dtype.new(matrix.shape[0]).seq(1).reverse
          x = Sparse.public_send(method, matrix, b * scale, rtol: 1e-10) / scale

          assert_operator Cumo::Linalg.norm(matrix.dot(x) - b), :<=, 1.01e-10 * Cumo::Linalg.norm(b)
        end
      end
  end

  def test_gmres_keeps_its_basis_orthogonal_for_a_wide_spectrum
    values = DFloat.logspace(0, 8, 60)
    x = Sparse.gmres(Sparse.from_dense(values.diag), DFloat.ones(60), restart: 60, maxiter: 1, rtol: 1e-6)

    assert_array DFloat.ones(60), x * values, delta: 1e-5
  end

  def test_easy_systems
    %i[cg gmres].each do |method|
      single = Sparse.from_dense(SFloat.eye(40) * 2)

      assert_array SFloat.ones(40), Sparse.public_send(method, single, [2] * 40), delta: 1e-6
      assert_array SFloat.zeros(40), Sparse.public_send(method, single, SFloat.zeros(40))
      assert_array SFloat.ones(40), Sparse.public_send(method, single, [2] * 40, x0: [1] * 40, maxiter: 0)
    end
  end

  def test_iterations_do_not_wait_at_each_step
    skip_without_gpu
    matrix = chain(640)
    { cg: {}, gmres: { restart: 64, rtol: 0.5 } }.each do |method, options|
      counts = counted { Sparse.public_send(method, matrix, DFloat.ones(640), **options) }

      assert_operator counts[:downloads] * 20, :<, counts[:launches]
    end
  end

  def test_no_convergence_is_an_error
    b = DFloat.new(300).seq
    %i[cg gmres].each do |method|
      assert_match(/#{method} did not converge within maxiter: 3;/,
                   assert_raises(Sparse::ConvergenceError) do
                     Sparse.public_send(method, chain(300), b, maxiter: 3)
                   end.message)
      [chain(300) * 0, chain(300) * Float::NAN].each do |m|
        assert_raises(Sparse::ConvergenceError) do
          Sparse.public_send(method, m, b)
        end
      end
      assert_raises(Sparse::ConvergenceError) do
        Sparse.public_send(method, chain(300, -1, Math::PI), NMath.sqrt(b), rtol: 1e-30)
      end
    end
  end

  def test_bad_input
    m = chain(3)
    [-> { m + chain(2) }, -> { m.dot(chain(2)) }, -> { m.solve([1, 2]) }, -> { Sparse.cg(m, DFloat.ones(3, 1)) },
     -> { Sparse.from_dense([[1, 2]]).solve([1]) }].each { assert_raises(NArray::ShapeError, &_1) }
    [-> { m + 1 }, -> { m * m }, -> { m - DFloat.ones(3, 3) }, lambda {
                                                                 Sparse.cg(DFloat.eye(3), [1, 2, 3])
                                                               }].each { assert_raises(TypeError, &_1) }
    [{ rtol: -1 }, { maxiter: 1.5 }, { restart: 0 }].each do |options|
      assert_raises(ArgumentError) do
        Sparse.gmres(m, [1, 2, 3], **options)
      end
    end
    assert_raises(TypeError) { 1 - m }
    assert_raises(ArgumentError) { Sparse.cg(m, [1, 2, Float::NAN]) }
  end

  # The right matrix has one entry to a row on average, and all of them in the rows that the left one names.
  def test_a_product_with_a_few_long_rows_can_be_interrupted
    skip "a GPU sorts such products" if gpu?
    left, right = [[600, 400, [600, 1_200_000]], [400, 3000, [1_200_000, 3000]]].map do |rows, columns, shape|
      places = Int32.new(rows * columns).seq
      Cumo::Sparse.from_triplets(places / columns, places % columns, DFloat.ones(places.size), shape: shape)
    end

    assert_raises(Timeout::Error) { Timeout.timeout(0.1) { left.dot(right) } }
  end
end
