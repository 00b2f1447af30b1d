# frozen_string_literal: true

require "test_helper"

# Folds, scans and routines on shapes that reach each kernel, against plain Ruby.
class FoldsTest < CumoTest
  # [outer, along, inner]
  EXTENTS = [[1, 1, 1], [1, 5, 1], [1, 131, 1], [1, 40_003, 1], [1, 300_000, 1], [3, 16_384, 1], [2, 16_385, 1],
             [20_000, 2, 1], [5000, 4, 1], [3000, 17, 1], [300, 128, 1], [70, 1000, 1], [1, 2, 30_000], [1, 50_001, 3],
             [1, 300, 260], [1, 9, 2100], [500, 7, 5], [4, 3000, 10], [3, 40, 70], [2, 9001, 2], [3, 50, 4]].freeze

  def each_case(type = DFloat)
    NArray.srand(5)
    EXTENTS.each do |shape|
      array = type.new(shape).rand(-50, 50)
      yield array, array.transpose(0, 2, 1).to_a.flatten(1)
    end
  end

  def assert_close(expected, actual, tolerance, shape)
    worst = expected.zip(actual.to_a.flatten).map { |want, got| (want - got).abs }.max

    assert_equal expected.size, actual.size
    assert_operator worst, :<=, tolerance, "on #{shape}"
  end

  def variance(run) = (run.sum / run.size).then { |mean| run.sum { |x| (x - mean)**2 } / (run.size - 1) }

  def test_sums_and_means
    each_case do |array, runs|
      assert_close runs.map(&:sum), array.sum(axis: 1), 1e-8, array.shape
      assert_close runs.map { |run| run.sum / run.size }, array.mean(axis: 1), 1e-12, array.shape
      assert_close runs.map(&:sum), array.kahan_sum(axis: 1), 1e-11, array.shape
    end
  end

  def test_spreads
    each_case do |array, runs|
      assert_close runs.map { |run| Math.sqrt(run.sum { |x| x * x } / run.size) }, array.rms(axis: 1), 1e-11,
                   array.shape
      assert_close runs.map { |run| variance(run) }, array.var(axis: 1), 1e-9, array.shape if array.shape[1] > 1
    end
  end

  def test_extremes_and_their_first_positions
    [Int8, SFloat].each do |type|
      each_case(type) do |array, _|
        runs = array.floor.transpose(0, 2, 1).to_a.flatten(1)

        assert_equal runs.map(&:minmax).transpose, (array.floor.minmax(axis: 1).map { |half| half.to_a.flatten })
        assert_equal runs.map { |run| run.index(run.max) }, array.floor.argmax(axis: 1).to_a.flatten
      end
    end
  end

  def test_extremes_of_very_wide_columns
    [UInt8, Int16, SFloat].product([[2, 3, 300_001], [1, 260, 40_001]]) do |type, shape|
      array = type.new(shape).rand(250)
      rows = Array.new(shape[1]) { |row| array[true, row, true] }

      assert_equal %i[minimum maximum].map { |op| rows.inject { |x, y| type.public_send(op, x, y) } },
                   array.minmax(axis: 1)
    end
  end

  def test_skipping_nan
    each_case do |array, runs|
      holed = Cumo.where(array > 25, Float::NAN, array)

      assert_close runs.map { |run| run.reject { |x| x > 25 }.sum }, holed.sum(axis: 1, nan: true), 1e-7, array.shape
      assert_equal runs.map { |run| run.index { |x| x > 25 } || run.index(run.min) },
                   holed.argmin(axis: 1, nan: true).to_a.flatten
    end
  end

  def test_running_sums
    [Int16, SFloat, DComplex].each do |type|
      each_case(Int16) do |array, runs|
        expected = runs.flat_map { |run| run.inject([]) { |sums, x| sums << (x + (sums.last || 0)) } }

        assert_equal NArray.cast(expected), type.cast(array).cumsum(axis: 1).transpose(0, 2, 1).flatten,
                     "on #{array.shape}"
      end
    end
  end

  def test_parts_of_a_product_do_not_overflow_by_themselves
    [SFloat, DFloat, DComplex].each do |type|
      swings = type.cast([2, 0.5] * 150_000)

      assert_equal [0, 1], [type.new(1000).seq.prod.to_c, swings.prod.to_c]
      assert_equal type.cast([2, 1] * 150_000), swings.cumprod
      assert_equal type.zeros(100_000), type.new(100_000).seq.cumprod
      assert_equal type.zeros(50_000), type.new(50_000, 2).seq.cumprod(axis: 0)[true, 0]
    end
    assert_equal [Float::INFINITY, 0], [DFloat.new(400).seq(1).prod.to_f, (1 / DFloat.new(400).seq(1)).prod.to_f]
  end

  def test_a_deferred_fold_has_the_bits_of_a_stored_one
    EXTENTS.select { |shape| shape.last == 1 }.product(%i[sum var max]) do |(rows, columns), fold|
      array = SFloat.new(rows, columns).rand
      stored = array.public_send(fold, axis: 1).reshape(rows, 1)

      assert_equal (array - stored).to_binary, (array - array.public_send(fold, axis: 1, keepdims: true)).to_binary
    end
  end

  def log_softmax(array, &statistic)
    shifted = array - statistic.call(array, :max)
    shifted - NMath.log(statistic.call(NMath.exp(shifted), :sum))
  end

  def test_rows_with_their_statistics_are_written_into_a_view
    [[3, 2], [9, 33], [67, 129], [5, 1025], [3, 8193], [256, 18_432]].product([0, 1]) do |(rows, columns), first|
      whole = DFloat.new(rows + 1, columns + 4).rand
      part = [0...rows, first...first + columns]
      expected = whole.dup
      expected[*part] = log_softmax(whole[*part].dup) { |x, fold| x.public_send(fold, axis: 1).reshape(nil, 1) }
      whole[*part] = log_softmax(whole[*part]) { |x, fold| x.public_send(fold, axis: 1, keepdims: true) }

      assert_equal expected, whole
    end
  end

  def test_rows_fuse_with_their_statistics_and_broadcast_operands
    [[3, 2], [9, 33], [67, 128], [5, 1025], [3, 8192], [256, 18_432]].each do |rows, columns|
      array, gain, bias = [[rows, columns], [columns], [rows, 1]].map { |shape| SFloat.new(shape).rand }
      Cumo.synchronize(array, gain, bias)
      stored = ((array - array.mean(axis: 1).reshape(nil, 1)) * gain) + bias
      fused = ((array - array.mean(axis: 1, keepdims: true)) * gain) + bias

      assert_equal 1, counted { Cumo.synchronize(fused) }[:launches] if rows * columns > 4096
      assert_equal stored, fused
    end
  end

  def standardised(array, &statistic)
    centred = array - statistic.call(array, :mean)
    scaled = centred / statistic.call(array, :stddev)
    scaled - statistic.call(scaled, :max)
  end

  def test_many_long_rows_fuse_with_their_statistics
    [[SFloat, 256, 16_388], [DFloat, 257, 20_001], [SFloat, 600, 17_001], [SFloat, 256, 70_003],
     [SFloat, 256, 51_200], [SFloat, 256, 51_204], [DFloat, 256, 20_004]].each do |type, *shape|
      array = type.new(shape).rand.tap { |each| Cumo.synchronize(each) }
      stored = standardised(array) { |x, fold| x.public_send(fold, axis: 1).reshape(nil, 1) }
      fused = standardised(array) { |x, fold| x.public_send(fold, axis: 1, keepdims: true) }

      assert_equal 1, counted { Cumo.synchronize(fused) }[:launches]
      assert_equal stored, fused
      assert_in_delta array[-1, true].to_a.sum, array.sum(axis: 1)[-1].to_f, 0.01
    end
  end

  def test_stable_sorts
    [UInt8, Int16, SFloat, DFloat].product([[900, 5], [40, 700], [3, 2049], [1, 300_000]]) do |type, (rows, len)|
      array = type.cast(Int8.new(rows, len).rand(-100, 100))
      lists = array.to_a

      assert_equal lists.map(&:sort), array.sort(axis: 1).to_a
      assert_equal(lists.map { |list| (0...len).sort_by { |i| [list[i], i] } }, array.argsort(axis: 1).to_a)
    end
  end

  def test_sorts_of_every_length_and_of_patterns
    [Int8, UInt32, Int64, SFloat, DFloat].product([*1..70, 127, 128, 129, 255, 256, 257, 600, 9000]) do |type, len|
      ramp = Int32.new(len).seq
      rows = type.vstack([ramp % 100, -ramp % 100, ramp * 0, ramp % 2, Int32.new(len).rand(100)])
      rows[-1, 0] = type::MAX
      rows[-2, -1] = type::MIN
      lists = rows.to_a

      assert_equal lists.map(&:sort), rows.sort(axis: 1).to_a
      assert_equal(lists.map { |list| (0...len).sort_by { |i| [list[i], i] } }, rows.argsort(axis: 1).to_a)
    end
  end

  def test_positions_of_bits
    [1, 31, 130, 1025, 300_001].product([0.02, 0.3]) do |len, share|
      bits = SFloat.new(len).rand < share
      list = bits.to_a

      assert_equal (0...len).partition { |i| list[i] == 1 }, bits.where2.map(&:to_a)
    end
  end

  def test_bincount
    [[1, 600_000, 10], [7, 900, 5000]].each do |rows, len, bins|
      values = Int32.new(rows, len).rand(bins)
      counts = values.to_a.map { |row| row.tally.then { |seen| Array.new(bins) { |bin| seen.fetch(bin, 0) } } }

      assert_equal counts, values.bincount(minlength: bins).to_a
      assert_equal DFloat.cast(counts) * DFloat.new(bins).seq, values.bincount(values, minlength: bins)
    end
  end

  # The weights are exact in any order, and their sums would not be in single precision.
  def test_weighted_bincount_of_many_bins
    [[1, 100, 900], [1, 70_001, 4096], [3, 9000, 1500], [1, 70_001, 50_000], [5, 9000, 7000]].each do |rows, len, bins|
      positions = ((Int64.new(rows, len).seq**2) % 1_000_003) % bins
      weights = ((positions + DFloat.new(rows, len).seq) % 4001 * 4097) - (2**23)
      sums = positions.to_a.zip(weights.to_a).map do |places, own|
        places.zip(own).each_with_object(Array.new(bins, 0.0)) { |(place, weight), all| all[place] += weight }
      end
      [UInt16, Int32, Int64].product([SFloat, DFloat]) do |integer, float|
        assert_equal float.cast(sums), integer.cast(positions).bincount(float.cast(weights), minlength: bins)
      end
    end
  end

  def test_long_single_precision_data_stays_accurate
    tenths = SFloat.new(2**25).fill(0.1).tap { |array| Cumo.synchronize(array) }
    total = tenths[0].to_f * (2**25)

    [tenths.sum, tenths.cumsum[-1], tenths.mulsum(1), tenths.reshape(nil, 2).sum(axis: 0).sum].each do |sum|
      assert_in_epsilon total, sum.to_f, 2e-7
    end
    assert_in_epsilon 1.0 / 12, SFloat.new(2**25).rand.var.to_f, 1e-3
  end

  def test_an_offset_costs_a_variance_no_digits
    each_case(Int16) do |array, runs|
      next if array.shape[1] == 1

      expected = runs.map { |run| variance(run.map(&:to_f)) }

      assert_close expected, (DFloat.cast(array) + 1e9).var(axis: 1), 1e-9, array.shape
    end
  end
end
