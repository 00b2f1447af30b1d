# frozen_string_literal: true

require "test_helper"

# Matrix products in every spelling. Small whole numbers make every order of summation exact.
class ProductsTest < CumoTest
  INEXACT = [SFloat, DFloat, SComplex, DComplex].freeze
  # On both sides of each length at which a product with a vector is cut differently.
  MATRICES = [[1, 1], [3, 8], [9, 9], [16, 17], [17, 7], [40, 64], [257, 130], [1030, 12], [5003, 3],
              [515, 2100], [70_001, 9]].freeze

  def whole(*shape) = Int32.new(*shape).rand(-2, 3)

  def stored(array) = array.dup.tap { |copy| Cumo.synchronize(copy) }

  # The same matrices, as they may lie in memory.
  def layouts(array)
    wider = array.class.zeros(*array.shape[0...-1], (2 * array.shape[-1]) + 1)
    wider[:rest, (1..) % 2] = array
    padded = array.class.zeros(wider.shape).tap { |all| all[:rest, 1..array.shape[-1]] = array }
    [stored(array), stored(array.swapaxes(-2, -1)).swapaxes(-2, -1), stored(array.reverse).reverse,
     stored(wider)[:rest, (1..) % 2], stored(padded)[:rest, 1..array.shape[-1]]]
  end

  def test_a_matrix_and_a_vector
    [SFloat, DFloat, SComplex].product(MATRICES) do |type, (m, n)|
      a, x, y = [[m, n], n, m].map { |shape| whole(*shape) }
      right, left = [(a * x).sum(axis: 1), (a * y[true, :new]).sum(axis: 0)].map { |sums| type.cast(sums) }
      x, y = [x, y].map { |vector| stored(type.cast(vector)) }

      layouts(type.cast(a)).each do |view|
        assert_equal [right, left], [view.dot(x), y.dot(view)]
        assert_equal [right[true, :new], left[:new, true]], [view.dot(x[true, :new]), y[:new, true].dot(view)]
      end
    end
  end

  def test_a_formula_in_a_product_gives_the_bits_of_its_stored_result
    [SFloat, DFloat, Cumo::BFloat].product(MATRICES) do |type, (m, n)|
      a, x, y = [[m, n], [n], [m]].map { |shape| stored(type.new(shape).rand_norm) }
      products = lambda do
        [NMath.tanh((a * 3).dot(x) + y), (y - 1).dot(a * 3), (a * 3).transpose.dot(y), (a * 3).mulsum(x, axis: 1),
         (a * 3).mulsum(y[true, :new], axis: 0), (a * 3).mulsum(a, keepdims: true),
         (a * 3 * x).sum(axis: 1), (a * 3 * y[true, :new]).sum(axis: 0)].map(&:to_binary)
      end

      assert_equal with_fusion(false, &products), with_fusion(true, &products)
    end
  end

  def test_a_bias_an_activation_and_a_residual_run_in_the_kernel_of_a_product
    types = [[SFloat, SFloat], [BFloat, BFloat], [SFloat, Int8]]
    types.product([[12, 3000], [40, 64], [257, 130], [768, 768], [3072, 96]]) do |(type, weight_type), (k, n)|
      x, scales, bias, residual = [[1, k], [n], [n], [1, n]].map { |shape| stored(type.new(shape).rand_norm) }
      layouts(weight_type.cast(whole(k, n))).first(2).each do |weights|
        layer = -> { stored(residual + NMath.tanh((x.dot(weights) * scales / k) + bias)) }

        assert_equal with_fusion(false, &layer), with_fusion(true, &layer)
        assert_equal 1, with_fusion(true) { counted(&layer) }[:launches] if gpu?
      end
    end
  end

  # Each round's vector is large enough to be overwritten, and all of it is read for each result.
  def test_a_vector_that_takes_in_its_own_product
    weights = stored(DFloat.new(1024, 1024).rand_norm / 64)
    [weights, weights.transpose].each do |view|
      rounds = -> { 8.times.inject(DFloat.new(1024).seq) { |x, _| (x + x.dot(view)).tap(&:sum) } }

      assert_equal with_fusion(false, &rounds), with_fusion(true, &rounds)
    end
  end

  # Small stored operands skip the planner.
  def test_stored_factors_give_the_bits_of_pending_ones
    shapes = [[2, 2], [1, 40], [40, 1], [16, 8], [17, 8], [50, 21], [300, 3], [600, 20], [5, 1100], [130, 130]]
    [SFloat, DFloat].product(shapes) do |type, (m, n)|
      a, x, y = [[m, n], [n], [m]].map { |shape| stored(type.new(shape).rand_norm) }
      [*layouts(a), a[(0...m).to_a.shuffle(random: Random.new(1)), true]].each do |view|
        with_fusion(true) { assert_equal products_of(view, x, y) { pending(_1) }, products_of(view, x, y, &:itself) }
      end
    end
  end

  def test_narrow_stored_matrices_give_the_bits_of_pending_ones
    [SFloat, DFloat].product([16, 17, 31, 32, 33, 48, 50, 64, 65, 100, 127, 128, 129], [1027, 2048]) do |type, n, m|
      a, y = [[m, n], [m, 1]].map { |shape| stored(type.new(shape).rand_norm) }
      sums = ->(matrix) { [matrix.mulsum(y, axis: 0), (matrix * y).sum(axis: 0)].map(&:to_binary) }

      with_fusion(true) { assert_equal sums.call(-a * -1), sums.call(a), "#{type} #{m} by #{n}" }
    end
  end

  def pending(vector) = (stored(vector.tile(4200.fdiv(vector.size).ceil)) * 1)[0...vector.size]

  def products_of(a, x, y)
    [a.dot(yield(x)), yield(y).dot(a), a.mulsum(yield(x), axis: 1), a.mulsum(yield(y)[true, :new], axis: 0),
     a[0, true].mulsum(yield(x), keepdims: true)].map(&:to_binary)
  end

  def test_eight_bit_weights_are_read_as_they_are
    weights = stored(Int8.new(600, 500).rand(-128, 127))
    x, y = [500, 600].map { |len| stored(SFloat.new(len).rand) }
    products = nil
    cost = with_fusion(true) { counted { Cumo.synchronize(*products = [weights.dot(x) * y, y.dot(weights) * x]) } }

    assert_equal [stored(SFloat.cast(weights)).dot(x) * y, y.dot(stored(SFloat.cast(weights))) * x], products
    assert_operator cost[:allocated_bytes], :<, weights.size
  end

  def test_a_long_product_with_a_vector_stays_accurate
    tenths = stored(SFloat.new(2**20, 16).fill(0.1))
    ones = stored(SFloat.ones(2**20))

    [ones.dot(tenths), stored(tenths.transpose).dot(ones)].each do |sums|
      assert_in_epsilon 0.1 * (2**20), sums[3], 1e-5
    end
  end

  def test_batches_that_broadcast
    batches = [[[], [5]], [[5], []], [[2, 3], [2, 3]], [[2, 1], [3]], [[3], [2, 1]], [[2, 1, 2], [3, 1]], [[1, 1], [1]]]
    extents = [[1, 20, 1], [1, 20, 9], [9, 20, 1], [3, 4, 2], [3, 4, 5], [2, 9000, 3]]
    [SFloat, DComplex].product(batches, extents) do |type, (own, its), (m, k, n)|
      a, b = [[*own, m, k], [*its, k, n]].map { |shape| whole(*shape) }
      expected = type.cast(a.dot(b))

      layouts(type.cast(a)).zip(layouts(type.cast(b)).rotate(m)) { |x, y| assert_equal expected, x.dot(y) }
    end
  end

  # They are too many to be copied into a batch of one axis.
  def test_the_heads_of_a_batch_of_small_matrices
    extents = [[64, 32, 64], [33, 70, 31], [5, 100, 40]]
    [SFloat, DFloat, HFloat, BFloat].product(extents) do |type, (m, k, n)|
      a, b = [[8, m, 2, k], [8, k, 2, n]].map { |shape| whole(*shape) }
      expected = type.cast(a.swapaxes(1, 2).dot(b.swapaxes(1, 2)))
      x, y = [a, b].map { |array| stored(type.cast(array)).swapaxes(1, 2) }

      assert_equal expected, x.dot(y)
      assert_equal expected.swapaxes(2, 3), y.swapaxes(2, 3).dot(x.swapaxes(2, 3))
      assert_equal expected * 3, x.gemm(y, expected.dup, alpha: 2, beta: 1)
    end
  end

  def test_long_stacks_of_tiny_matrices
    [[SFloat, 3, 3, 3], [DComplex, 2, 5, 3], [DFloat, 4, 16, 1]].each do |type, m, k, n|
      a, b = [[2, 600, m, k], [2, 600, k, n]].map { |shape| whole(*shape) }
      expected = type.cast(a.dot(b))

      layouts(type.cast(a)).zip(layouts(type.cast(b)).rotate) { |x, y| assert_equal expected, x.dot(y) }

      assert_equal expected * 2, type.cast(a).gemm(type.cast(b), alpha: 2)
    end
  end

  def test_matrices_whose_edges_cut_every_tile
    [SFloat, DFloat].product([[32, 32, 32], [37, 300, 45], [61, 33, 530], [270, 513, 97]]) do |type, (m, k, n)|
      a, b = [[m, k], [k, n]].map { |shape| whole(*shape) }
      expected = type.cast(a.dot(b)) * 3

      layouts(type.cast(a)).product(layouts(type.cast(b))) { |x, y| assert_equal expected, x.gemm(y, alpha: 3) }
    end
  end

  def test_every_height_and_width_of_a_last_tile
    [SFloat, DFloat].product([*2..18, *31..49, *63..66, 81, 97]) do |type, n|
      a, b = [[32 + (n % 19), 32 + (n % 17)], [32 + (n % 17), n]].map { |shape| whole(*shape) }
      want = type.cast((a[true, true, :new] * b).sum(axis: 1))

      layouts(type.cast(a)).first(2).product(layouts(type.cast(b)).first(2)) { |x, y| assert_equal want, x.dot(y) }
    end
  end

  def test_the_thread_count_changes_no_bit_of_a_large_product
    skip "it is about the CPU" if gpu?
    code = <<~RUBY
      Cumo::NArray.srand(1)
      [1000, 1030].each do |rows|
        a, b = [[rows, 300], [300, 700]].map { |shape| Cumo::SFloat.new(shape).rand_norm }
        puts [a, a.transpose.dup.transpose].map { |left| left.dot(b).to_binary.sum(64) }
      end
    RUBY

    assert_equal(*%w[1 7].map { |count| run_ruby(code, env: { "CUMO_NUM_THREADS" => count }) })
  end

  def test_a_matrix_and_its_own_transpose
    [SFloat, DComplex].product([[128, 128], [2, 300, 130], [129, 9000], [600, 140]]) do |type, shape|
      a = stored(type.cast(whole(*shape)))

      [a, stored(a.swapaxes(-2, -1)).swapaxes(-2, -1)].each do |view|
        assert_equal view.dot(stored(-a).swapaxes(-2, -1)), -view.dot(view.swapaxes(-2, -1))
      end
    end
  end

  def test_large_batches_are_not_copied
    heads = stored(SFloat.new(2, 96, 8, 256).rand).transpose(0, 2, 1, 3)
    shared = stored(SFloat.new(2, 1, 256, 96).rand)
    [[heads, heads.swapaxes(2, 3)], [heads, shared], [shared.swapaxes(2, 3), heads.swapaxes(2, 3)]].each do |a, b|
      product = nil
      cost = counted { Cumo.synchronize(product = a.dot(b)) }

      assert_equal [1, product.byte_size], cost.values_at(:launches, :allocated_bytes)
      assert_operator (product - a.dup.dot(b.broadcast_to(2, 8, 256, 96).dup)).abs.max, :<, 1e-3
    end
  end

  def test_attention_over_a_growing_cache_copies_nothing
    keys, values = Array.new(2) { SFloat.new(8, 200, 64).rand.tap { |cache| Cumo.synchronize(cache) } }
    query = stored(SFloat.new(8, 1, 64).rand)
    cost = counted do
      (100...110).each do |step|
        keys[true, step..step, true] = values[true, step..step, true] = query
        scores = query.dot(keys[true, 0..step, true].transpose(0, 2, 1))
        Cumo.synchronize(scores.softmax.dot(values[true, 0..step, true]))
      end
    end

    assert_operator cost[:allocated_bytes], :<, keys.byte_size
  end

  def test_matrix_products_with_a_long_inner_axis
    shapes = [[1, 1, 16_384, 1], [1, 3, 150_001, 2], [3, 2, 41_000, 5], [17, 2, 20_000, 3], [1, 257, 16_385, 2]]
    INEXACT.product(shapes) do |type, (batch, m, k, n)|
      a, b, c = [[m, k], [k, n], [m, n]].map { |shape| type.cast(Int32.new(batch, *shape).rand(-2, 3)) }
      product = (a[true, true, true, :new] * b[true, :new, true, true]).sum(axis: 2)

      assert_equal product, a.gemm(b)
      assert_equal (2 * product) + (3 * c), a.gemm(b, c, alpha: 2, beta: 3)
    end
  end

  def test_matrix_products_of_views
    INEXACT.product([[1, 7, 1], [3, 1, 5], [300, 20, 530]]) do |type, (m, k, n)|
      a, b = [[2, m, k], [k, n]].map { |shape| Int32.new(shape).rand(-9, 9) }
      turned = type.cast(b.transpose).transpose

      [type.cast(b), turned, type.cast(b.reverse).reverse].each do |view|
        assert_equal a.dot(b), type.cast(a).gemm(view)
      end
    end
  end
end
