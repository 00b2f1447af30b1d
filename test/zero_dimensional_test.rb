# frozen_string_literal: true

require "test_helper"

# Cumo's results without axes, and compatible mode.
class ZeroDimensionalTest < CumoTest
  VECTOR = DFloat[3, 1, 2].freeze
  NUMBER_CALLS = [
    *%i[sum prod kahan_sum mean stddev var rms min max ptp median max_index min_index argmax argmin].map(&:to_proc),
    ->(a) { a[1] }, ->(a) { a.sum.then { |x| DFloat.cast(x) }.extract }, ->(a) { a.mulsum(a) }, ->(a) { a.dot(a) },
    ->(a) { a.inner(a) }, ->(a) { a.minmax.first }, ->(a) { a.minmax.last }, ->(a) { (a > 1).count_true },
    ->(a) { (a > 1).count_false }, ->(_) { DFloat.cast(2).poly(1, 3) }, ->(a) { a.diag.trace },
    ->(a) { a.percentile(50) }
  ].freeze

  def test_where_numo_gives_a_number_the_default_is_an_array_without_axes
    NUMBER_CALLS.each do |call|
      array = call.call(VECTOR)
      number = in_compatible_mode { call.call(VECTOR) }

      assert_empty array.shape
      assert_kind_of Numeric, number
      assert_equal [number], array.to_a
    end
  end

  def test_their_classes
    results = [SFloat[1].sum, Int8[1].sum, UInt8[1].prod, Int8[1].max, SComplex[1].var, DComplex[1].stddev,
               DComplex[1].rms, SFloat[1].argmax, SFloat[1].min_index, Bit[1].count_true, Bit[[1]].count_false(axis: 0)]

    assert_equal [SFloat, Int64, UInt64, Int8, SFloat, DFloat, DFloat, Int32, Int32, UInt64, UInt64],
                 results.map(&:class)
    assert_instance_of(Int64, in_compatible_mode { Bit[[1]].count_true(axis: 0) })
  end

  def test_an_element_is_a_view
    a = Int32[1, 2]
    first = a[0]
    a[0] = a[1]
    a[1] = first

    assert_equal [2, 2], a.to_a
    assert_raises(IndexError) { a[2] }
    assert_raises(RuntimeError) { Int32.new(2)[0] }
  end

  def test_what_is_a_ruby_value_in_either_mode
    bits = Bit[1, 0]

    assert_equal [true, false, true, false], [VECTOR == VECTOR.dup, bits.all?, bits.any?, bits.none?]
    [bits[0].extract, Bit[].count_true, Bit[].count_false].zip([1, 0, 0]) { |got, want| assert_same want, got }
    VECTOR.each { |x| assert_instance_of Float, x }
    assert_instance_of Float, VECTOR.to_a.first
  end

  def test_an_array_without_axes_has_one_element
    x = VECTOR.sum

    assert_equal [1, [6.0], 6.0, [1]], [x.size, x.to_a, x[0].to_f, x[true].shape]
    assert_equal [9, 7, 8], (VECTOR + x).to_a
    assert_equal [6, 1, 2], VECTOR.dup.tap { |a| a[0] = x }.to_a
    assert_array x, Marshal.load(Marshal.dump(x))
    assert_array DFloat.cast(13), (x * 2) + 1
    assert_raises(IndexError) { VECTOR[VECTOR.argmax] }
  end

  def test_conversions_need_one_element
    assert_equal [2, 2.5, Complex(2.5, 0), 2.5, 2],
                 [DFloat[[2.5]].to_i, DFloat[2.5].to_f, DFloat[2.5].to_c, Float(DFloat[2.5]), Integer(DFloat[2.5])]
    %i[to_i to_f to_c].each { |name| assert_raises(TypeError) { VECTOR.public_send(name) } }
    %i[to_i to_f].each { |name| assert_raises(RangeError) { DComplex[1 + 2i].public_send(name) } }
    %i[to_int nan? zero?].each { |name| refute_respond_to VECTOR.sum, name }
  end

  def test_equality_casts_a_number_to_the_class_and_compares_shapes
    assert_operator SFloat[1, 2, 3, 5, 7, 11].mean, :==, 29.0 / 6
    assert_operator 6, :==, VECTOR.sum
    refute_operator VECTOR.sum, :==, [6]
    assert_equal Int8.new(0, 2), DFloat.new(0, 2)
  end

  def test_a_comparison_gives_a_bit
    assert_array Bit.cast(0), VECTOR.sum < 1
    assert_array Bit.cast(1), VECTOR.sum.eq(6)
  end

  def test_the_switch_returns_the_previous_state_and_holds_for_all_threads
    assert_equal [false, true, true],
                 [Cumo.enable_compatible_mode, Cumo.enable_compatible_mode, Cumo.compatible_mode_enabled?]
    assert_instance_of Float, Thread.new { VECTOR.sum }.value
    assert_array DFloat.cast(2), NMath.sqrt(4)
    assert_equal [true, false], [Cumo.disable_compatible_mode, Cumo.disable_compatible_mode]
    assert_array DFloat.cast(2), NMath.sqrt(4)
  end

  def test_the_cpu_methods_act_as_numos
    bits = Bit[[1, 0, 1]]
    numbers = [VECTOR.sum.extract_cpu, VECTOR.aref_cpu(1), bits.count_true_cpu, bits.count_1_cpu, bits.count_cpu,
               bits.count_false_cpu, bits.count_0_cpu]

    assert_equal "[6.0, 1.0, 2, 2, 2, 1, 1]", numbers.inspect
    assert_array Int64[2], bits.count_true_cpu(axis: 1)
    assert_array DFloat[3, 1], VECTOR.aref_cpu(0..1)
    refute_respond_to 1.5, :extract_cpu
  end
end
