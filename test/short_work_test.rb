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

  def test_both_operands_may_view_one_array
    [true, false].each do |fusion|
      a = DFloat[1, 2, 4, 8]

      with_fusion(fusion) do
        assert_equal [[1, 4, 16, 64], [1, 2, 4], [-1, 0, 2, 6]], [a * a, a[1..] - a[..-2], a - a[1]].map(&:to_a)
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
