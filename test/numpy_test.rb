# frozen_string_literal: true

require "test_helper"
require "support/answer_decoding"
require "json"
require "zlib"

# The functions of NumPy and SciPy, against what those answered.
class NumpyTest < CumoTest
  include AnswerDecoding

  ANSWERS = Zlib::GzipReader.open(File.join(__dir__, "numpy/answers.jsonl.gz")) do |file|
    file.map { |line| JSON.parse(line, allow_nan: true) }
  end
  WRITERS = %w[add_at max_at min_at put_along_axis].freeze
  # These give each element by itself, so a large one excuses no error in another.
  ELEMENTWISE = %w[floor_divide mod logaddexp nan_to_num round].freeze

  def agree?(expected, actual, tolerance, is_elementwise)
    largest = expected.select(&:finite?).map(&:abs).max
    expected.size == actual.size && expected.zip(actual).all? do |want, got|
      next got.abs.to_f.nan? if want.abs.to_f.nan?

      want == got || (want.finite? && (want - got).abs <= tolerance * (is_elementwise ? want.abs : largest))
    end
  end

  # NumPy's positions are Int64, and ours are Int32 where that holds them.
  def assert_answer(expected, actual, name, label)
    if expected.is_a?(Array)
      assert_equal expected.size, actual.size, label
      return expected.zip(actual) { |want, got| assert_answer(want, got, name, label) }
    end
    type = Cumo.const_get(expected["type"])
    if expected["shape"].empty?
      assert_kind_of Numeric, actual, label
    else
      assert_includes [type, (Int32 if type == Int64)], actual.class, label
      assert_equal [expected["shape"], Cumo.device], [actual.shape, actual.device], label
    end
    tolerance = if type.const_defined?(:EPSILON)
                  type::EPSILON * (name.start_with?("Linalg") ? 200 : 50)
                else
                  0
                end
    elements = [decode(expected["elements"]), actual.is_a?(NArray) ? actual.to_a.flatten : [actual]]

    assert agree?(*elements, tolerance, ELEMENTWISE.include?(name)), -> { [label, *elements.map(&:to_s)].join("\n") }
  end

  # The block makes each argument into what is passed.
  def replay(name, cases, &dress)
    cases.each do |_, arguments, keywords, expected|
      given = decode(arguments, &dress)
      kept = WRITERS.include?(name) ? given.drop(1) : given
      before = Marshal.dump(kept.flatten.grep(NArray).map(&:to_a))
      options = keywords.to_h { |key, value| [key.to_sym, decode(value, &dress)] }
      actual = (name.include?(".") ? Cumo::Linalg : Cumo).public_send(name[/\w+\z/], *given, **options)
      label = "#{name} #{arguments.map { _1.is_a?(Hash) ? _1.values.first(2) : _1 }} #{keywords}"[0, 300]

      assert_answer expected, actual, name, label
      assert_answer expected, given[0], name, label if WRITERS.include?(name)
      assert_equal before, Marshal.dump(kept.flatten.grep(NArray).map(&:to_a)), "#{label} changed its arguments"
    end
  end

  def strided(array) = array.ndim == 0 || array.empty? ? array : array.reverse.transpose.dup.transpose.reverse

  ANSWERS.group_by(&:first).each do |name, cases|
    define_method("test_#{name.tr(".", "_").downcase}") do
      replay(name, cases, &:itself)
      replay(name, cases) { |array| name == "round" ? strided(array) : strided(array).inplace }
    end
  end

  def assert_refused(error, message, &) = assert_match(message, assert_raises(error, &).message)

  def m = @m ||= DFloat.ones(2, 3)

  def test_a_bad_spec_names_its_fault
    assert_refused(TypeError, /String/) { Cumo.einsum(m) }
    assert_refused(ArgumentError, /not of the form/) { Cumo.einsum("i1,j", m, m) }
    assert_refused(ArgumentError, /names 2 arrays/) { Cumo.einsum("ij,jk", m) }
    assert_refused(ArgumentError, /has k in its result/) { Cumo.einsum("ij->k", m) }
    assert_refused(ArgumentError, /repeats/) { Cumo.einsum("ij->ii", m) }
    assert_refused(ArgumentError, /needs \.\.\./) { Cumo.einsum("...j->j", m) }
    assert_refused(NArray::ShapeError, /j has the extent 3, and then 2/) { Cumo.einsum("ij,jk", m, m) }
    assert_refused(NArray::ShapeError, /"i" in the spec/) { Cumo.einsum("i", m) }
    assert_refused(NArray::ShapeError, /i has/) { Cumo.einsum("ii", m[0..0, true]) }
  end

  def test_a_refused_scatter_writes_nothing
    assert_refused(NArray::ShapeError, /does not broadcast/) { m.add_at([0], [1, 2]) }
    assert_refused(IndexError, /2/) { m.add_at([0, 2], 1) }
    assert_refused(IndexError, /500/) { DFloat.zeros(500).max_at([500], 1) }
    assert_refused(IndexError, /-4/) { m.put_along_axis([[0, -4]], 7, axis: 1) }
    assert_refused(TypeError, /max_at/) { DComplex[1].max_at([0], 1) }
    assert_refused(TypeError, /NArray to write/) { Cumo.add_at([1], [0], 1) }
    assert_refused(NArray::CastError, /DFloat into .*Int32/) { Int32[1].add_at([0], 0.5) }
    assert_refused(RangeError, /300/) { UInt8[1].max_at([0], Int32[300]) }
    assert_array DFloat.ones(2, 3), m
  end

  def test_a_bad_argument_is_named
    assert_refused(ArgumentError, /axes:/) { m.tensordot(m, axes: 3) }
    assert_refused(ArgumentError, /twice/) { m.moveaxis([0, 0], [0, 1]) }
    assert_refused(ArgumentError, /kth 3/) { m.partition(3) }
    assert_refused(ArgumentError, /mode:/) { Cumo.convolve([1], [1], mode: "all") }
    assert_refused(ArgumentError, /a\[0\]/) { Cumo.lfilter([1], [0, 1], m) }
    assert_refused(ArgumentError, /edge_order/) { m.gradient(edge_order: 3) }
    assert_refused(ArgumentError, /degree/) { Cumo.polyfit([1], [1], -1) }
    assert_refused(ArgumentError, /0\.\.100/) { m.percentile([50, 101]) }
    assert_refused(ArgumentError, /each of the axes/) { m.sliding_window_view(2) }
    assert_refused(IndexError, /integers/) { m.take([0.5]) }
    assert_refused(IndexError, /6 is outside/) { Cumo.unravel_index(6, [2, 3]) }
    assert_refused(TypeError, /isin/) { DComplex[1].isin([1]) }
    assert_refused(TypeError, /digits/) { m.round(0.5) }
    assert_refused(TypeError, /ddof/) { m.var(ddof: nil) }
    assert_refused(ZeroDivisionError, /weights sum to 0/) { m.average(axis: 0, weights: [1, -1]) }
    assert_raises(ZeroDivisionError) { Int32[1].mod(0) }
  end

  def test_a_bad_shape_is_named
    assert_refused(NArray::ShapeError, /do not match/) { m.tensordot(m, 1) }
    assert_refused(NArray::ShapeError, /3 elements/) { m.cross(m, axis: 0) }
    assert_refused(NArray::ShapeError, /different shapes/) { Cumo.stack([m, m.transpose]) }
    assert_refused(NArray::ShapeError, /window of 4/) { m.sliding_window_view(4, 1) }
    assert_refused(NArray::ShapeError, /weights/) { m.average(weights: [1, 2]) }
    assert_refused(NArray::ShapeError, /one shape/) { Cumo.lexsort([[1], [1, 2]]) }
    assert_refused(NArray::ShapeError, /not empty/) { Cumo.convolve([], [1]) }
    assert_refused(NArray::ShapeError, /coordinates/) { m.trapezoid([1, 2]) }
    assert_refused(NArray::ShapeError, /one length/) { Cumo.histogram2d([1], [1, 2]) }
  end

  def test_windows_follow_their_array_and_are_never_written
    a = Int32.new(6).seq
    windows = a.sliding_window_view(3)
    a[2] = 9

    assert_equal [[0, 1, 9], [1, 9, 3]], windows[0..1, true].to_a
    [windows, windows[(0..).step(2), true], windows.transpose].each do |view|
      assert_raises(RuntimeError) { view.fill(0) }
    end
    assert_equal [0, 0, 0], windows.dup.fill(0)[0, true].to_a
    assert_equal DFloat.new(4998).seq(6, 6), (DFloat.new(5000).seq * 2).sliding_window_view(3).sum(axis: 1)
  end

  def test_partition_puts_each_kth_in_its_sorted_place
    random = Cumo::Random::Generator.new(seed: 1)
    [[DFloat, [300_000], [150_000]], [SFloat, [3, 900], [0, -1]], [Int16, [700, 2], [600]],
     [Int64, [5000], [17, 20]]].each do |type, shape, kth|
      a = type.cast(random.normal(shape: shape) * 1000)
      axis = shape.index(shape.max)
      parted, sorted = [a.partition(kth, axis: axis), a.sort(axis: axis)].map { _1.moveaxis(axis, -1) }

      assert_equal sorted, parted.sort(axis: -1)
      kth.each do |place|
        assert_equal sorted[false, 0..place], parted[false, 0..place].sort(axis: -1)
        assert_equal sorted.take([place], axis: -1), parted.take([place], axis: -1)
      end
    end
    assert_equal [3, [0, 2]], [DFloat[Float::NAN, 3, 1].partition(1)[1], DFloat.new(0, 2).partition(1).shape]
  end

  def test_large_scatters_count_every_index_and_repeat_their_bits
    random = Cumo::Random::Generator.new(seed: 2)
    [[1, []], [50, [3]], [300_000, []]].each do |bins, inner|
      indices = random.integers(shape: 200_000, high: bins)
      values = random.normal(shape: [200_000, *inner])
      first, second = Array.new(2) { DFloat.zeros(bins, *inner).add_at(indices, values) }
      column = ->(array) { array.reshape(array.shape[0], -1)[true, -1] }
      order = Cumo.lexsort([column[values], indices])

      assert_equal first.to_binary, second.to_binary
      assert column[first].allclose(indices.bincount(column[values], minlength: bins))
      assert_equal Int64.cast(indices.bincount(minlength: bins)), Int64.zeros(bins).add_at(indices, 1)
      assert_equal DFloat.zeros(bins).put_along_axis(indices[order], column[values][order] + 9, axis: 0),
                   DFloat.zeros(bins).max_at(indices, column[values] + 9)
    end
    assert_array Cumo::HFloat[3000], Cumo::HFloat[0].add_at([0] * 3000, 1)
    assert_equal [[0, 2], [0, 1]], Int32.zeros(2, 2).tap { _1[true, 1].add_at([0, 0, 1], 1) }.to_a
  end

  # Shapes and counts for each way of a GPU: few indices, few places, and sorting by one, two or three bytes.
  SCATTERS = [[[1, 640, 1], 64], [[2, 20, 131], 300], [[1, 4000, 1], 30_000], [[3, 7, 2], 5000], [[2, 200, 40], 4100],
              [[1, 20_000, 1], 9001], [[1, 70_000, 1], 9001]].freeze

  def test_scatters_of_every_size_agree_with_the_cpu
    random = Cumo::Random::Generator.new(seed: 6)
    [[SFloat, Int32], [DComplex, Int64], [Cumo::Int16, Int32]].product(SCATTERS) do |(type, index), (shape, count)|
      # A quarter of them are the last.
      indices = index.cast(random.integers(shape: count, high: shape[1] * 4 / 3).clip(nil, shape[1] - 1))
      base, values = [shape, [shape[0], count, shape[2]]].map { type.cast(random.integers(shape: _1, high: 99) - 44) }
      merges = type == DComplex ? %i[sum replace] : %i[sum replace max]
      merges.each do |merge|
        expected, actual = ["cpu", Cumo.device].map do |device|
          own, *rest = [base, indices, values].map { _1.to_device(device) }
          own.send(:scattered, merge, *rest, 1).to_device("cpu")
        end

        assert_predicate expected.eq(actual), :all?, "#{type} #{merge} #{shape}"
      end
      totals = [base.dup.add_at(indices, values, axis: 1) - base, values].map { type.cast(_1.sum(axis: 1)) }

      assert_equal(*totals)
    end
  end

  def test_a_few_indices_touch_only_what_they_name
    a = DFloat.zeros(500, 500).tap { _1[0] = 1 }
    Cumo.synchronize(a)
    counts = counted { Cumo.synchronize(a.put_along_axis([[7, 7]], [3, 2], axis: 1).add_at([1, 1], 1)) }

    assert_equal [2001, 4], [a.sum, a[1, 7]]
    assert_operator counts[:allocated_bytes], :<, a.byte_size / 4
  end

  def looped_filter(b, a, x)
    earlier = ->(factors, list, n) { factors.each_with_index.sum { |factor, k| k <= n ? factor * list[n - k] : 0 } }
    x.each_index.with_object([]) { |n, y| y << (earlier[b, x, n] - earlier[a.drop(1), y, n - 1]) }
  end

  # Fading, summing, ringing, complex, growing without bound, and narrow enough to need longer pieces.
  def test_a_long_filter_in_pieces_agrees_with_a_loop
    x = Cumo::Random::Generator.new(seed: 3).normal(shape: [2, 22_000])
    narrow = Array.new(3) { DFloat[1, -0.995] }.inject(:convolve).to_a
    [[1, -0.9], [1, -1], [1, -1.9, 1], [1, 0.9999i], [1, -2, 1], narrow].each do |a|
      expected = NArray.cast(looped_filter([0.5, 1], a, x[1, true].to_a))

      assert_operator (Cumo.lfilter([0.5, 1], a, x)[1, true] - expected).abs.max, :<, 1e-9 * expected.abs.max, a.inspect
    end
    x[0, 5000] = Float::NAN

    assert_equal [17_000, 0], Cumo.lfilter([1], [1, -0.5], x).isnan.count_true(axis: 1).to_a
  end

  def test_many_rows_are_filtered_each_from_rest
    x = Cumo::Random::Generator.new(seed: 3).normal(shape: [70, 101])
    expected = DFloat.cast(x.to_a.map { looped_filter([0.5, 1], [1, -0.9, 0.2], _1) })

    assert Cumo.lfilter([0.5, 1], [1, -0.9, 0.2], x).allclose(expected)
  end

  def test_a_long_convolution_has_the_ends_of_a_short_one
    signal = Int32.new(600_000).rand(-9, 9)
    [[3], [1, -2], [1, 2, 3, 4, 5]].product(%w[full same valid]) do |taps, mode|
      whole = signal.convolve(taps, mode)
      head, tail = [signal[0...40], signal[-40..]].map { |part| part.convolve(taps, mode) }

      assert_equal [head[0...30], tail[-30..], signal.size - 40], [whole[0...30], whole[-30..], whole.size - head.size]
    end
  end

  def test_einsum_picks_the_cheap_order
    tall = DFloat.ones(3000, 2)
    counts = counted { assert_equal [12_000.0] * 3000, Cumo.einsum("ia,ja,jb,b->i", tall, tall, tall, [1, 1]).to_a }

    assert_operator counts[:allocated_bytes], :<, 1 << 20
  end

  def test_formulas_fuse
    a = DFloat.new(100_000).seq(-9, 0.001).tap { Cumo.synchronize(_1) }
    [-> { a.mod(3) }, -> { a.logaddexp(a * 2) }, -> { a.nan_to_num.round(2) }, -> { (a > 0) * a }].each do |formula|
      assert_operator with_fusion(true) { counted { formula.call.sum } }[:allocated_bytes], :<, a.size
    end
  end

  def test_bits_count_on_the_left
    bits = Bit[1, 0]

    assert_array SFloat[2.5, 0], bits * SFloat[2.5, 3]
    assert_array DFloat[0.5, -0.5], bits - 0.5
    assert_array Int32[2, 0], bits + bits
    assert_array Int32[3, 0], bits * 3
    assert_array Int32[2, 0], 2 * bits
    assert_array Int32[-4, -3], -3 - bits
    assert_array Int64[(2**40) + 1, 2**40], (2**40) + bits
    assert_array DFloat[1.5, 2], bits + [0.5, 2]
  end

  def test_rounding_to_digits_takes_halves_away_from_zero
    assert_array DFloat[0.13, -0.13], DFloat[0.125, -0.125].round(2)
    assert_array Int32[30, -30, 20], Int32[25, -25, 24].round(-1)
    assert_array UInt8[0, 0], UInt8[255, 3].round(-3)
    assert_array DFloat[0, 1.5], NArray.hstack([DFloat[7].round(-400), DFloat[1.5].round(400)])
    assert_equal [1.3], DFloat[1.26].tap { _1.inplace.round(1) }.to_a
    assert_equal [1.3], RObject[1.26].round(1).to_a
  end

  def test_minus_one_is_an_open_extent
    assert_equal [[3, 2], [6]], [Int32.zeros(6).reshape(-1, 2).shape, Int32.zeros(2, 3).reshape!(-1).shape]
    [[-1, -1], [-2, 3], [-1, 4]].each { |shape| assert_raises(ArgumentError) { Int32.zeros(6).reshape(*shape) } }
  end

  def test_a_fit_of_too_many_coefficients_warns
    assert_output(nil, /only 2 of 3/) { Cumo.polyfit([1, 2], [3, 5], 2) }
  end
end
