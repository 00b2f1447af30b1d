# frozen_string_literal: true

require "test_helper"

# A product far larger than its operands is run a band of rows at a time, if its users make the rows short again.
class WideProductsTest < CumoTest
  # The side of a square product that is just large enough for bands.
  def side = gpu? ? 17_000 : 4200

  def normal(*shape, type: SFloat) = type.cast(SFloat.new(*shape).rand_norm).tap { Cumo.synchronize(_1) }

  # The products of all rows with all rows.
  def pairs(left, right) = left.dot(right.swapaxes(-2, -1)).tap { (@products ||= []) << _1 }

  def causal(count) = Int32.new(count, 1).seq >= Int32.new(count).seq

  def attention(queries, keys, values)
    Cumo.where(causal(queries.shape[-2]), pairs(queries, keys) / 4, -Float::INFINITY).softmax.dot(values)
  end

  def distances(points, centres)
    (points**2).sum(axis: 1, keepdims: true) - (2 * pairs(points, centres)) + (centres**2).sum(axis: 1)
  end

  # The block's results, which have the same bits without fusion. Its products must not have been stored.
  def assert_same_unfused
    stored = -> { [yield].flatten.tap { Cumo.synchronize(*_1) } }
    results = stored.call
    @products&.each { assert_includes _1.explain.lines.first, "pending" }
    with_fusion(false, &stored).zip(results) { |want, got| assert want.to_binary == got.to_binary, "bits differ" }
    results
  end

  def banded?(array) = array.explain.include?("bands of rows")

  def test_attention_agrees_with_rows_computed_directly
    q, k, v = Array.new(3) { normal(side, 16) }
    result, = assert_same_unfused { attention(q, k, v) }

    [0, 1, 895, 896, side / 2, side - 1].each do |row|
      weights = (DFloat.cast(k[0..row, true]).dot(DFloat.cast(q[row, true])) / 4).softmax

      assert_array weights.dot(DFloat.cast(v[0..row, true])), DFloat.cast(result[row, true]), delta: 1e-5
    end
  end

  def test_bands_of_whole_heads_that_lie_between_each_other
    count = side / 4
    q, k, v = Array.new(3) { normal(3, count, 6, 8).transpose(0, 2, 1, 3) }
    result, = assert_same_unfused { attention(q, k, v) }

    assert_array attention(*[q, k, v].map { _1[2, 4, false] }), result[2, 4, false], delta: 1e-5
  end

  def test_halves_with_keys_that_the_heads_share
    q, k, v = [[5], [], []].map { normal(*_1, side / 2, 8, type: BFloat) }
    assert_same_unfused { attention(q, k, v) }
  end

  def test_a_softmax_by_hand_with_a_bias_noise_and_a_late_division
    q, k, v = Array.new(3) { normal(side, 8) }
    assert_same_unfused do
      NArray.srand(5)
      scores = pairs(q, k) - ((SFloat.new(side, 1).seq - SFloat.new(side).seq).abs * 0.01)
      powers = NMath.exp(scores - scores.max(axis: 1)[true, :new]) * SFloat.new(side, side).rand
      powers.dot(v) / powers.sum(axis: 1, keepdims: true)
    end
  end

  def test_nearest_centres_and_their_distances
    points, centres = [side * 8, side / 8].map { normal(_1, 8) }
    labels, = assert_same_unfused do
      all = distances(points, centres)
      [all.argmin(axis: 1), all.min(axis: 1)]
    end

    [0, side, (side * 8) - 1].each { assert_equal ((centres - points[_1, true])**2).sum(axis: 1).argmin, labels[_1] }
  end

  def test_rows_of_bits
    a, b = Array.new(2) { normal(side + 3, 4) }
    assert_same_unfused { pairs(a, b).gt(6).any?(axis: 1) }
  end

  def test_heads_that_are_joined_afterwards
    heads = Array.new(3) { normal(side, 4) }
    assert_same_unfused { NArray.hstack(heads.map { attention(_1, _1, _1) }) }
  end

  def test_two_products_in_one_formula_times_a_vector
    a, b, c = Array.new(3) { normal(side, 4) }
    assert_same_unfused do
      NMath.tanh(pairs(a, b) + pairs(c, a)).dot(c[true, 0]).tap { assert_equal Cumo.fusion?, banded?(_1) }
    end
  end

  def test_users_that_cross_rows_get_the_whole_product
    a, b = Array.new(2) { normal(side, 4) }
    [->(wide) { wide.sum(axis: 0) }, ->(wide) { (wide + wide.transpose).max(axis: 1) },
     ->(wide) { (wide - wide.max(axis: 1)).sum(axis: 1) }, ->(wide) { wide.reverse(0).sum(axis: 1) }].each do |use|
      assert_same_unfused { use.call(a.dot(b.transpose)).tap { refute banded?(_1) } }
    end
  end

  def test_a_product_keeps_the_values_that_its_operands_had
    a, b = Array.new(2) { normal(side, 4) }
    want = b.dot(a[7, true])
    wide = a.dot(b.transpose)
    a[7, true] = 0
    b.fill(2)

    assert_in_delta want.max, wide.max(axis: 1)[7], 1e-5
    assert_array want, wide[7, true], delta: 1e-5
  end

  def test_a_product_that_is_used_again_is_stored
    a, b = Array.new(2) { normal(side, 4) }
    kernel = NMath.tanh(a.dot(b.transpose))
    launches = Array.new(5) { |round| counted { Cumo.synchronize(kernel.dot(a[true, round % 4])) }[:launches] }

    assert_operator launches.first, :>=, 9
    assert_operator launches.last, :<=, 2
  end

  def test_gradients
    q, k, v = Array.new(3) { normal(side, 4) }
    weights = q.dot(k.transpose).softmax

    assert_in_delta 0, (Cumo.grad(v) { weights.dot(_1).sum }[true, 0] - weights.sum(axis: 0)).abs.max, 1e-3
    assert_array Cumo.grad(q[0..9, true].dup) { _1.dot(k.transpose).softmax.dot(v).sum },
                 Cumo.grad(q) { _1.dot(k.transpose).softmax.dot(v).sum }[0..9, true], delta: 1e-4
  end

  def test_neither_the_scores_nor_the_mask_are_ever_whole
    skip "needs /proc" unless File.exist?("/proc/self/status") && !SANITIZER
    count = gpu? ? 65_536 : 10_240
    peak = run_ruby(<<~RUBY, env: { "CUMO_NUM_THREADS" => "2" }).to_i
      resident = -> { File.read("/proc/self/status")[/VmHWM:\\s+(\\d+)/, 1].to_i << 10 }
      peak = Cumo.device == "cpu" ? resident : -> { Cumo::CUDA::MemoryPool.total_bytes }
      q, k, v = Array.new(3) { Cumo::SFloat.new(#{count}, 8).rand_norm }
      mask = Cumo.where(Cumo::Int32.new(#{count}, 1).seq >= Cumo::Int32.new(#{count}).seq, Cumo::SFloat[0], -1e9)
      Cumo.synchronize(q, k, v)
      before = peak.call
      3.times { q = (q.dot(k.transpose) + mask).softmax.dot(v) }
      Cumo.synchronize(q)
      abort "the mask is stored" unless mask.explain.include?("pending")
      p peak.call - before
    RUBY

    assert_operator peak, :<, count * count * 4 / 5
  end

  def test_a_total_of_many_products_holds_only_a_few
    a, b = Array.new(2) { normal(side, 2) }
    total = (1..12).reduce(0) { |sum, factor| sum + (a * factor).dot(b.transpose) }

    assert_operator total.explain.scan("matrix product").size, :<=, 5
    assert_in_delta 78 * a[3, true].dot(b[5, true]), total[3, 5], 1e-2
  end
end
