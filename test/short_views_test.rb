# frozen_string_literal: true

require "test_helper"

# Short views, rows and single objects are read without a kernel.
class ShortViewsTest < CumoTest
  def views_of(array)
    [array[[4, 0, 0], true], array[true, Int32[2, -1]], array[[3, 1], [2, 0]].transpose, array.reverse[1.., 1],
     array[[4, 2, 0], true][[2, 0], 1..], array[Int64[[1, 7], [3, 3]]], array[1, true].broadcast_to(2, 3)]
  end

  EXPECTED = [[[12, 13, 14], [0, 1, 2], [0, 1, 2]], [[2, 2], [5, 5], [8, 8], [11, 11], [14, 14]], [[11, 5], [9, 3]],
              [10, 7, 4, 1], [[1, 2], [13, 14]], [[1, 7], [3, 3]], [[3, 4, 5], [3, 4, 5]]].freeze

  def test_copies_elements_and_arithmetic_agree
    [UInt8, SFloat, DComplex, RObject].each do |type|
      views_of(type.new(5, 3).seq).zip(EXPECTED) do |view, expected|
        assert_equal [expected] * 3, [view.to_a, view.dup.to_a, ((view + view) - view).to_a]
        assert_equal expected.flatten, Array.new(view.size) { |position| view[position] }
      end
    end
  end

  def test_short_integers_meet_floats_as_long_ones_do
    [Int8, UInt64].product([SFloat, DFloat, Float], %i[+ - * /]) do |type, float, operator|
      long = type.new(5000).seq(1, (type::MAX / 3) + 1).reverse
      others = float == Float ? [0.3] * 2 : float.new(5000).seq(0.3).then { |all| [all, all[0...5]] }

      assert_array long.send(operator, others.first)[0...5], long[0...5].send(operator, others.last)
    end
  end

  def test_a_short_store_reads_old_values_and_leaves_copies_alone
    [DFloat.zeros(4), DFloat[0, 0, 0, 0]].each do |array|
      array[[3, 0]] = Int8[3, 2]
      earlier = array.dup
      array[1..] = array[0..2]
      array[0..2] = array[1..].reverse

      assert_equal [[2, 0, 0, 3], [0, 0, 2, 0]], [earlier.to_a, array.to_a]
    end
  end

  LINES = [[2, true], [true, 1], [3, -1.step(0, -1)], [(0..).step(2), 4], [1..2, true], [[5, 0], 2..]].freeze

  def test_rows_and_columns_are_filled_and_stored_as_rubys_own_elements_are
    [UInt8, Cumo::HFloat, SFloat, Int64, DComplex].product(LINES) do |type, line|
      own, plain = [type, RObject].map { |each| each.cast((Int32.new(40, 40).seq % 101).to_a) }
      [own, plain].each do |array|
        array[*line] = array[*line].reverse
        array[7, true] = array[true, 1]
        array[true, 9] = array[2, true].dup
      end
      earlier = own.dup

      assert_equal type.cast(plain), own
      [own, plain].each { |array| array[*line] = 3 }

      assert_equal type.cast(plain), own
      refute_equal earlier, own
    end
  end

  def test_a_pending_array_of_any_length_is_soon_written_without_kernels
    skip "each write is a kernel on a GPU" if gpu?
    [2000, 5000, 7000, 100_000].product(%i[zeros ones]) do |len, maker|
      array = with_fusion(true) { DFloat.public_send(maker, len) * 2 }
      cost = counted { with_fusion(true) { 1000.times { |position| array[position] = position } } }

      assert_operator cost[:launches], :<=, 20
      assert_equal [*0...1000], array[0...1000].to_a
    end
  end

  def test_a_few_bytes_are_read_from_any_offset
    bytes = Array.new(200) { |position| (position * 37) % 256 }
    array = UInt8.cast(bytes)

    [0, 1, 6].product([*1..9, 127, 128, 129]) do |first, len|
      assert_equal bytes[first, len], array[first...first + len].to_a
    end
  end

  def test_an_element_is_written_through_a_list_but_not_into_a_broadcast
    [Int32, RObject].each do |type|
      array = type[1, 2, 3]
      array[[2, 0]][0] = 9

      assert_equal [1, 2, 9], array.to_a
      assert_raises(IndexError) { array[[2, 0]][2] }
      assert_raises(RuntimeError) { array.freeze[0] = 1 }
    end
    assert_raises(RuntimeError) { Int32[1].broadcast_to(2)[0..] = 5 }
  end

  def test_an_robject_keeps_no_tie_to_its_list
    list = ["a", :b, nil]
    objects = RObject.cast(list)
    objects[0] = "z"
    list[1] = 0

    assert_equal [["z", :b, nil], ["a", 0, nil]], [objects.to_a, list]
  end

  def test_rows_of_any_kind_join
    stored = DFloat[[1, 2], [3, 4]]
    rows = [stored[1, true], stored[true, 0], Int32[5, 6], stored[0, true] * 2, DFloat.zeros(2)]
    expected = DFloat[[3, 4], [1, 3], [5, 6], [2, 4], [0, 0]]

    [DFloat.vstack(rows), DFloat[*rows], DFloat.hstack(rows).reshape(5, 2), DFloat.column_stack(rows).transpose.dup]
      .each { |joined| assert_array expected, joined }
    assert_array DFloat[[3, 4, 0], [7, 8, 9]], DFloat[rows.first, DFloat[7, 8, 9]]
  end

  def test_many_rows_take_no_kernel_each
    skip "a GPU copies each row" if gpu?
    rows = Array.new(100) { |row| DFloat[row, 1] }

    assert_operator counted { [DFloat.vstack(rows), DFloat[*rows]] }[:launches], :<, 5
  end

  def test_a_missing_integer_is_refused_in_rubys_words
    assert_equal "float NaN out of range of integer", assert_raises(RangeError) { Int64[1.5, Float::NAN] }.message
    assert_match(/\Ano implicit conversion (from|of) nil/, assert_raises(TypeError) { Int64[1, nil] }.message)
  end
end
