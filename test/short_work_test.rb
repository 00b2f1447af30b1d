# frozen_string_literal: true

require "test_helper"

# Small ops and strided copies have paths of their own, which must agree with plain Ruby.
class ShortWorkTest < CumoTest
  WIDTHS = [UInt8, Int16, SFloat, DFloat, SComplex, DComplex].freeze

  def test_reading_at_small_steps
    WIDTHS.product([-1, 2, 3, 4, 5], [31, 32, 129, 5003]) do |type, step, size|
      whole = type.cast(Int32.new(((size - 1) * step.abs) + 2).seq % 251)
      view = step.negative? ? whole[1..].reverse : whole[(1..) % step]
      list = whole.to_a.drop(1)

      assert_equal step.negative? ? list.reverse : list.each_slice(step).map(&:first), view.dup.to_a
    end
  end

  def test_writing_backwards
    WIDTHS.product([31, 32, 129, 5003]) do |type, size|
      source = type.cast(Int32.new(size).seq % 251)
      target = type.ones(size + 2)
      target[1..-2].reverse.store(source)

      assert_equal [1, *source.to_a.reverse, 1], target.to_a
    end
  end

  def test_writing_evenly_spaced_bits
    [2, 3, 7, 8, 9, 100, -1, -5].product([50, 1_000_003]) do |step, size|
      bits, source = Array.new(2) { (SFloat.new(size).rand > 0.5).tap { Cumo.synchronize(_1) } }
      places = step > 0 ? (1...size) % step : (size - 2).step(0, step)
      expected = UInt8.cast(bits).tap { _1[places] = UInt8.cast(source)[0...places.size] }
      bits[places] = source[0...places.size]

      assert_equal 0, UInt8.cast(bits).ne(expected).count_true, "step #{step}"
    end
  end

  def test_both_operands_may_view_one_array
    [true, false].each do |fusion|
      a = DFloat[1, 2, 4, 8]

      with_fusion(fusion) do
        assert_equal [[1, 4, 16, 64], [1, 2, 4], [-1, 0, 2, 6]], [a * a, a[1..] - a[..-2], a - a[1]].map(&:to_a)
      end
    end
  end

  TYPES = [Bit, UInt8, Int32, UInt64, Cumo::BFloat, SFloat, DFloat, SComplex].freeze

  def drawn(type, shape)
    numbers = DFloat.new(shape).rand(type.name.include?("UInt") ? 1 : -90, 90)
    type == Bit ? numbers > 0 : type.cast(numbers).tap { |array| Cumo.synchronize(array) }
  end

  # The same elements as a part of a pending array, which only a kernel can read.
  def pending(array)
    long = array.class.zeros((8192 / array.size) + 2, *array.shape).store(array)
    Cumo.where(Int32.new(long.shape).seq >= 0, long, long)[0, false]
        .tap { |part| assert_includes part.explain, "pending" }
  end

  def assert_same_as_kernel(*arrays, &work)
    outcome = lambda do |operands|
      result = work.call(*operands)
      result.is_a?(NArray) ? [result.class, result.shape, result.to_a.inspect] : result.inspect
    rescue StandardError => e
      e.class
    end
    expected = with_fusion(true) { outcome.call(arrays.map { |array| pending(array) }) }

    assert_equal expected, outcome.call(arrays), arrays.map { |array| [array.class, array.shape] }.inspect
  end

  def test_broadcasts_of_two_dtypes_give_what_a_kernel_gives
    skip "a GPU has no path for small arrays" if gpu?
    shapes = [[[5, 7], [7]], [[5, 1], [1, 7]], [[1], [9]], [[2, 1, 3], [4, 3]], [[32, 32], [32, 1]], [[40, 1], [40]],
              [[61, 67], [67]], [[2049], [2049]], [[70, 1], [70]]]
    TYPES.product(TYPES, shapes) do |left, right, (own, its)|
      x = drawn(left, own.reverse).transpose
      y = drawn(right, its).reverse
      (%i[+ / % ^ < eq] & x.methods).each { |name| assert_same_as_kernel(x, y) { |a, b| a.public_send(name, b) } }
      assert_same_as_kernel(x) { |a| right.cast(a) }
      assert_same_as_kernel(drawn(Bit, [3, *own])[1, false], x, y) { |*all| Cumo.where(*all) }
      assert_same_as_kernel(x, y) { |a, b| a.clip(-3, b.abs) } if x.respond_to?(:clip) && right != Bit
    end
  end

  def test_a_limit_that_stands_for_a_number_does_not_widen_a_short_clip
    limit = nil
    Cumo.grad(DFloat[0.1, 0.2]) { |a| limit = a.sum }
    Cumo.synchronize(limit)

    [2, 5000].each { |size| assert_array SFloat[0.3], SFloat.cast(0).clip(limit, SFloat.cast([1] * size))[0..0] }
  end

  def test_folds_of_first_and_last_axes_give_what_a_kernel_gives
    skip "a GPU has no path for small arrays" if gpu?
    shapes = [[3, 4], [16, 8], [17, 8], [8, 33], [500, 2], [2, 500], [1, 300], [130, 7], [4, 5, 6], [9, 1, 100],
              [2048, 2], [4, 1024], [2, 1025], [63, 65], [1300, 3]]
    (TYPES - [Bit]).product(shapes, [0, -1, 1, [0, 1], [0, -1]]) do |type, shape, axis|
      array = drawn(type, shape)
      array[1] = Float::NAN if type == SFloat
      %i[sum prod mean var max argmin].product([false, true]) do |name, nan|
        assert_same_as_kernel(array) { |a| a.public_send(name, axis: axis, nan: nan) } if array.respond_to?(name)
      end
    end
  end

  def test_ractors_that_take_operands_in_opposite_orders_finish_and_are_counted
    output = run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu" })
      a, b = Ractor.make_shareable([Cumo::DFloat[1, 2], Cumo::DFloat[10, 20]])
      before = Cumo.stats[:allocated_bytes]
      other = Ractor.new(b, a) { |x, y| Array.new(50_000) { (x - y).to_a }.uniq }
      p Array.new(50_000) { (a - b).to_a }.uniq, other.respond_to?(:value) ? other.value : other.take
      p Cumo.stats[:allocated_bytes] - before
    RUBY

    assert_equal "[[-9.0, -18.0]]\n[[9.0, 18.0]]\n1600000\n", output
  end
end
