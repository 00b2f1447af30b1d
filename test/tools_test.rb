# frozen_string_literal: true

require "test_helper"
require "support/answer_decoding"
require "json"

class ToolsTest < CumoTest
  include AnswerDecoding

  ANSWERS = File.readlines(File.join(__dir__, "tools/answers.jsonl")).map { |line| JSON.parse(line, allow_nan: true) }

  def assert_elements(expected, actual, tolerance, label)
    assert_equal expected.size, actual.size, label
    agrees = expected.zip(actual).all? do |want, got|
      next got.nan? if want.is_a?(Float) && want.nan?

      want == got || (want.finite? && (want - got).abs <= tolerance * want.abs)
    end
    assert agrees, "#{label}\nexpected #{expected}\n     got #{actual}"
  end

  # NumPy's positions and counts are Int64, and ours are Int32 where that holds them.
  def assert_answer(expected, actual, label)
    return assert_equal(expected, actual, label) if expected in true | false
    return assert_answers(expected, actual, label) if expected.is_a?(Array)

    tolerance = { "SFloat" => 1e-6, "DFloat" => 1e-14, "DComplex" => 1e-14 }.fetch(expected["type"], 0)
    if actual.is_a?(NArray)
      assert_includes [expected["type"], ("Int32" if expected["type"] == "Int64")], actual.class.name[/\w+\z/], label
      assert_equal [expected["shape"], Cumo.device], [actual.shape, actual.device], label
    end
    assert_elements decode(expected["elements"]), Array(actual).flatten, tolerance, label
  end

  def assert_answers(expected, actual, label)
    assert_equal expected.size, actual.size, label
    expected.zip(actual) { |want, got| assert_answer(want, got, label) }
  end

  # The block makes each argument into what is passed.
  def replay(cases, &dress)
    cases.each do |name, arguments, keywords, expected|
      given = decode(arguments, &dress)
      actual = Cumo.public_send(name, *given, **keywords.to_h { |key, value| [key.to_sym, decode(value, &dress)] })
      label = "#{name} #{arguments} #{keywords}"

      assert_answer expected, actual, label
      assert_answer arguments, given, "#{label} changed its arguments" if arguments.all?(Hash)
    end
  end

  def scattered(array) = array.ndim == 0 || array.empty? ? array : array.reverse.transpose.dup.transpose.reverse

  ANSWERS.group_by(&:first).each do |name, cases|
    define_method("test_#{name}_answers_as_numpy_does") do
      replay(cases, &:itself)
      without_compatible_mode { replay(cases, &:itself) }
      replay(cases) { |array| scattered(array) }
      replay(cases, &:inplace)
    end
  end

  def test_ruby_arrays_serve_as_arguments
    assert_equal [1, 2, 3], Cumo.unique([3, 1, 2, 1]).to_a
    assert_equal [1.5, 2.0], Cumo.interp([0.5, 7], [0, 1], [1, 2]).to_a
    assert_equal [[[0, 1]], [[5, 5]]], Cumo.meshgrid(0..1, [5]).map(&:to_a)
    assert_equal [7, 8], Cumo.where([1, 0], 7, 8).to_a
    assert Cumo.allclose(1, [1.0, 1.000001])
  end

  def test_results_without_axes_are_numbers_in_compatible_mode
    results = -> { [Int32[1, 3].searchsorted(2), Cumo.interp(1, [0, 2], [0, 1]), DFloat[0].logsumexp] }

    assert_equal [[], [], []], without_compatible_mode(&results).map(&:shape)
    assert_equal "[1, 0.5, 0.0]", results.call.inspect
  end

  def test_long_arrays_agree_with_ruby
    Cumo::NArray.srand(1)
    values = Int32.new(70_001).rand(5000)
    list = values.to_a
    sorted = list.first(999).sort

    assert_equal list.tally.sort.transpose, values.unique(return_counts: true).map(&:to_a)
    assert_equal list.map { |value| sorted.bsearch_index { |each| each >= value } || sorted.size },
                 Int32.cast(sorted).searchsorted(values).to_a
    assert_equal list.each_with_index.min_by(40) { |value, at| [-value, at] }.transpose, values.topk(40).map(&:to_a)
    assert_equal list.map { |value| value / 100 }.tally.sort.map(&:last), values.histogram(50, range: 0..5000)[0].to_a
  end

  def test_squeeze_is_a_view_and_the_others_are_copies
    array = DFloat.new(1, 3).seq
    [array.roll(0), array.pad(0), array.unique, *Cumo.meshgrid(array, sparse: true), array.topk(3)[0]]
      .each { |copy| copy.fill(9) }
    array.squeeze[1] = 7

    assert_equal [[0, 7, 2]], array.to_a
  end

  def test_large_arrays_roll_and_pad_over_recycled_memory
    matrix = Int32.new(700, 600).seq(1)
    Cumo.synchronize(used = Int32.new(700, 600).seq(1))
    used.free
    partly_written = Int32.new(700, 600).tap { |array| array[2..-4, 5..-2] = 1 }

    assert_equal 695 * 594, partly_written.sum.to_i
    assert_equal matrix[[*697..699, *0..696], [*5..599, *0..4]], matrix.roll([3, -5], axis: [0, 1])
    assert_equal matrix[[2, 1, *0..699, 698], [2, 1, *0..599, 598]], matrix.pad([2, 1], mode: :reflect)
  end

  def test_joining_writes_every_element_and_no_more
    parts = [Int32.new(700, 1).seq, Int32.new(700, 0), Int16.new(300, 700).seq.transpose, Bit.ones(700, 299)]
    Cumo.synchronize(parts, used = Int32.new(700, 600).seq(1))
    used.free
    expected = parts.reject(&:empty?).map(&:to_a).transpose.map(&:flatten)

    assert_operator counted { Cumo.synchronize(Int32.hstack(parts)) }[:launches], :<=, 3
    assert_equal expected, Int32.hstack(parts).to_a
    assert_raises(Cumo::NArray::ShapeError) { Int32.new(700, 601).send(:store_numeric_parts, parts, 1) }
    assert_raises(Cumo::NArray::ShapeError) { Int32.new(700, 599).send(:store_numeric_parts, parts, 1) }
  end

  def test_rows_around_the_length_of_a_tile_move_whole
    [UInt8, SFloat, DComplex].product([255, 256, 513, 2047, 2049, 4097, 17_000]) do |type, width|
      matrix = type.cast(Int32.new(3, width).seq % 251)
      rows = matrix.to_a

      assert_equal rows.map { |row| row.rotate(-7) }, matrix.roll(7, axis: 1).to_a
      assert_equal rows.map { |row| [row[1]] * width }, type.new(3, width).store(matrix[true, 1..1]).to_a
      assert_equal [rows[2]] * 3, type.new(3, width).store(matrix[2, true]).to_a
    end
  end

  def test_where_and_softmax_fuse
    a = SFloat.new(64, 512).rand
    Cumo.synchronize(a)

    assert_equal 1, counted { Cumo.synchronize(Cumo.where(a > 0.5, a * 2, -a)) }[:launches]
    assert_equal 1, counted { Cumo.synchronize(a.softmax(axis: -1)) }[:launches]
  end

  def test_only_a_few_numbers_come_back_from_a_gpu
    skip_without_gpu
    a = DFloat.new(300, 1000).rand
    knots = DFloat.linspace(0, 1, 5000)
    moved = counted do
      Cumo.synchronize(a.roll(1), a.pad(2, mode: :wrap), a.unique(return_inverse: true, return_counts: true),
                       a.histogram, knots.searchsorted(a), a.interp(knots, knots), a.topk(3), a.allclose(a),
                       a.softmax, a.logsumexp(0), Cumo.meshgrid(knots, a[0, true]))
    end

    assert_operator moved[:downloaded_bytes] + moved[:uploaded_bytes], :<, 4096
  end

  def test_results_stay_on_the_device_of_their_operands
    skip_without_gpu
    a = Cumo.with_device("cpu") { DFloat.new(100).seq }
    results = [a.roll(1), a.pad(2, mode: :wrap), a.unique(return_inverse: true, return_counts: true), a.histogram,
               a.searchsorted([1]), Cumo.interp([1], a, a), a.topk(3), a.isclose(1), Cumo.meshgrid([1], a)]

    assert_equal ["cpu"], results.flatten.map(&:device).uniq
  end

  def test_bad_arguments_are_named
    a = DFloat.new(2, 3).seq
    { /axis 1 of shape \[2, 3\]/ => -> { a.squeeze(1) }, /axis 2 is out of range/ => -> { a.roll(1, axis: 2) },
      /whole shifts/ => -> { a.roll(0.5) }, /3 shifts for 2 axes/ => -> { a.roll([1, 2, 3], axis: [0, 1]) },
      /not negative/ => -> { a.pad(-1) }, /2 pairs/ => -> { a.pad([1, 2, 3]) }, /mode:/ => -> { a.pad(1, mode: :x) },
      /empty axis/ => -> { DFloat.new(0).pad(1, mode: :edge) }, /indexing:/ => -> { Cumo.meshgrid(a, indexing: 1) },
      /not Cumo::DComplex/ => -> { DComplex[1].unique }, /not Cumo::RObject/ => -> { RObject[1].topk(1) },
      /sorted vector/ => -> { a.searchsorted(1) }, /side:/ => -> { DFloat[1].searchsorted(1, side: :up) },
      /one bin/ => -> { a.histogram(0) }, /finite range/ => -> { DFloat[1, Float::NAN].histogram },
      /ascending/ => -> { a.histogram([2, 1]) }, /weights of shape/ => -> { a.histogram(weights: [1]) },
      /can't cut/ => -> { DFloat[1, 1.0.next_float].histogram }, /xp in ascending/ => -> { a.interp([1, 0], [1, 2]) },
      /one length/ => -> { a.interp([0, 1], [1]) }, /k in 0..3/ => -> { a.topk(4) } }.each do |message, call|
      assert_match message, assert_raises(ArgumentError, TypeError, NArray::ShapeError, &call).message
    end
  end

  def test_many_values_are_sought_among_many_members
    values = Int32.new(2_200_001).seq(-5)
    members = Int32.new(10_007).seq * 3
    expected = (values % 3).eq(0) & (values >= 0) & (values < 30_021)

    assert_equal expected, values.isin(members.tile(60))
    assert_equal expected, DFloat.cast(values).isin(members)
    assert_equal ((values + 3) / 3).clip(0, 10_007), members.searchsorted(values, side: "right")
  end

  def test_remainders_of_floats_are_exact
    random = Cumo::Random::Generator.new(seed: 7)
    [SFloat, DFloat].each do |type|
      y = type.cast(random.uniform(shape: 3000) + 0.01)
      multiples = y * type.logspace(0, 20, 3000).floor
      x = NArray.hstack([multiples, NMath.nextafter(multiples, 0), NMath.nextafter(multiples, type::MAX)])

      assert_equal x.to_a.zip(y.to_a * 3).map { |own, by| -(own % by) }, (-x % y.tile(3)).to_a
    end
  end

  def test_floor_divide_rounds_the_exact_quotient_down
    numbers = [1, 0.1, 0.3, 6, 2.5, 1e-30, 7e5].flat_map { [_1, -_1] }
    [SFloat, DFloat].each do |type|
      x, y = numbers.product(numbers - [1e-30, -1e-30]).transpose.map { type.cast(_1) }

      assert_equal x.to_a.zip(y.to_a).map { |a, b| a.to_r.div(b.to_r) }, x.floor_divide(y).to_a
    end
    endless = Float::INFINITY

    assert_equal %w[-0.0 0.0 -1.0 0.0 NaN Infinity NaN -1.0],
                 DFloat[-0.0, -0.5, -1, 1, endless, 1, 0, -1e-300]
                   .floor_divide([1, -2, endless, endless, 2, 0, 0, 1e300]).to_a.map(&:to_s)
    assert_array Int8[-128, -43, -4, -2, 0], Int8[-128, -128, 7, -6, 0].floor_divide([-1, 3, -2, 3, -5])
    assert_raises(ZeroDivisionError) { Int32[1].floor_divide(0) }
  end

  def test_isin_finds_nothing_beyond_the_ends_of_its_table
    [0, 3, -4, 2**40].product([1, 100]) do |least, repeats|
      members = [least, least + 2, least + 5]
      own = [*(least - 2)..(least + 8), Int64::MIN, Int64::MAX, least + (2**32)]

      assert_equal own.map { members.include?(_1) ? 1 : 0 }, Int64.cast(own).isin(Int64.cast(members * repeats)).to_a
    end
  end

  def test_long_rows_are_added_at_repeated_positions
    [[3, 1100, 700], [11, 897, 40]].each do |rows, width, count|
      # Some rows are named by the first positions alone, and some by the last.
      indices = Int32.new(count).seq * rows / count
      values = DFloat.new(count, width).seq % 7
      expected = (Int32.new(rows, 1, 1).seq.eq(indices[true, :new]) * values).sum(axis: 1) + 1

      assert_array expected, DFloat.ones(rows, width).add_at(indices, values)
    end
  end
end
