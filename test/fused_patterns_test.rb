# frozen_string_literal: true

require "test_helper"

# The kernels and the memory of each pattern under "What fuses" in docs/fusion.md.
class FusedPatternsTest < CumoTest
  SIDE = 400
  BYTES = 8 * SIDE * SIDE

  attr_reader :a, :b

  def run = with_fusion(true) { super }

  def setup = (@a, @b = Array.new(2) { stored(DFloat.new(SIDE, SIDE).rand) })

  def stored(array) = array.tap { Cumo.synchronize(array) }

  # The block's results take so many launches and whole arrays, and are those that it gives without fusion.
  def assert_runs(launches: 1, arrays: 1, &work)
    results = nil
    cost = counted { Cumo.synchronize(*results = [work.call].flatten) }

    assert_equal [launches, arrays], [cost[:launches], cost[:allocated_bytes].fdiv(BYTES).round]
    assert_equal(with_fusion(false) { [work.call].flatten }, results)
  end

  def test_elementwise_work = assert_runs { Cumo.where(a > b, NMath.exp((2 * a) + b), Int32.cast(9 * a)) }

  def test_slices_of_a_pending_array = assert_runs { (a * 2).then { |t| t[1.., true] - t[0..-2, true] } }

  def test_a_transpose_of_a_pending_array = assert_runs { (a * 2).transpose + b }

  def test_a_reshape_of_a_pending_array = assert_runs { (a * 2).reshape(SIDE / 2, SIDE * 2) + 1 }

  def test_a_broadcast_of_a_pending_array
    halves = stored(a.reshape(2, nil).dup)
    row = stored(halves[0, true].dup)

    assert_runs { (row * 2)[:new, true] + halves }
  end

  def test_rolls_of_a_pending_array = assert_runs { (a * 2).roll([1, -2], axis: [0, 1]) + b.roll(3, axis: 1) }

  def test_a_pad_of_a_pending_array = assert_runs { (a * 2).pad(1, constant_values: 7) + 1 }

  def test_a_join_of_pending_arrays
    assert_runs(arrays: 2) { (a * 2).concatenate(b * 3) + 1 }
    assert_runs(arrays: 3) { NArray.hstack([a * 2, b, a - b]) + 1 }
  end

  def test_a_join_along_short_rows
    points = stored(DFloat.new(SIDE * SIDE / 4, 4).rand)
    x, y, z, w = (0..3).map { |column| points[true, column] }

    assert_runs { Cumo.stack([x * y, (x * y) - z, w + 1, 2 * z], axis: 1) + points }
    assert_runs { NArray.hstack([points[true, 0..1] * 2, points[true, 3..] - 1, points[true, 2..2]]) + points }
  end

  def test_a_large_table_is_kept_in_its_narrower_class
    levels, positions = [DFloat.new(1 << 20).rand, Int32.new(1 << 23).rand(1 << 20)].map { stored(_1) }
    looked_up = DFloat.cast(levels > 0.5)[positions] * 2

    assert_match(/v1: Bit .* = gt.*stores v1/m, looked_up.explain)
    assert_equal with_fusion(false) { DFloat.cast(levels > 0.5)[positions] * 2 }, looked_up
  end

  def test_a_costly_formula_is_stored_for_several_views
    assert_runs(launches: 2, arrays: 2) do
      t = 10.times.inject(a) { |x, _| NMath.cos(x) }
      t[2.., true] + t[1..-2, true] + t[0..-3, true]
    end
  end

  # The positions are checked by their first use.
  def test_a_gather
    positions = stored(Int32.new(SIDE, SIDE).rand(SIDE * SIDE)).tap { |list| a[list] }

    assert_runs { (a[positions] * 2) + b }
    assert_runs { (a * 2)[positions] + b }
  end

  def test_writes_to_regions
    assert_runs do
      q = 4 * a
      q[1.., true] -= a[0..-2, true]
      q[true, 0..-2] -= a[true, 1..]
      q
    end
  end

  def test_a_write_keeps_its_margins_when_another_result_takes_over_the_old_block
    loop = lambda do
      u = DFloat.new(5000).seq
      Array.new(12) do
        w = (u * 2) + 1
        u[2..-3] *= 0.5
        [(w * u).sum, w.max, u[1]]
      end
    end

    assert_equal with_fusion(false, &loop), loop.call
  end

  def test_a_statement_that_comes_back_takes_its_own_arrays_and_numbers
    [DFloat, Cumo::HFloat, Int32].each do |type|
      rounds = lambda do
        Array.new(24) do |round|
          one, other = [1, 2].map { |step| type.cast(Int32.new(80, 80).seq(round, step) % 31) }
          early = one + round
          Cumo.synchronize(one, other)
          # In the first rounds, one block is read both as a result and as an array.
          (early * ((round < 16 ? one : other) - 3)).tap { _1[1.., true] -= round % 5 }.to_binary
        end
      end

      assert_equal with_fusion(false, &rounds), with_fusion(true, &rounds)
    end
  end

  def test_long_formulas_of_gathers_and_short_sums_fit_their_kernels
    order = [*0...20].reverse.rotate(3)
    formulas = lambda do
      gathered = stored(DFloat.new(20, 20, 20).seq / 8000)[order, order, true]
      columns = [SFloat, Cumo::HFloat].map { |type| type.new(4200, 1).seq }
      sums = columns.map { |column| 99.times.inject(column) { |y, _| y.sum(axis: 1, keepdims: true) } }
      [gathered.poly(*[1.5] * 30), 63.times.inject(gathered) { |y, _| y + gathered }, *sums].map(&:to_a)
    end

    assert_equal with_fusion(false, &formulas), formulas.call
  end

  def test_a_write_that_reads_between_its_own_rows_or_columns_takes_one_kernel
    evens, odds = [0, 1].map { |first| (first..) % 2 }
    [[[evens, evens], [odds, evens]], [[true, 0...20], [true, 20...40]]].each do |target, source|
      grid, expected = Array.new(2) { stored(a + 1) }
      expected[*target] = stored(expected[*target] * expected[*source])

      assert_equal 1, counted { grid[*target].inplace * grid[*source] }[:launches]
      assert_equal expected, grid
    end
  end

  def test_a_write_to_a_region_is_in_place
    part = b[1.., true]

    assert_equal [1, 0], counted { stored(a.tap { a[1.., true] = part * 2 }) }.values_at(:launches, :allocated_bytes)
  end

  # With the collector off, only reuse keeps the memory down.
  def test_a_stencil_takes_no_new_memory
    assert_operator run_ruby(<<~RUBY, env: { "CUMO_FUSION" => "ON" }).to_i, :<=, 6 * BYTES
      u = Cumo::DFloat.new(#{SIDE}, #{SIDE}).rand
      GC.disable
      def GC.start(**) = nil
      peaks = Array.new(100) do
        u[1..-2, 1..-2] = 0.25 * (u[2.., 1..-2] + u[0..-3, 1..-2] + u[1..-2, 2..] + u[1..-2, 0..-3])
        u.sum
        Cumo.stats[:live_bytes]
      end
      p peaks.max
    RUBY
  end

  # Nothing reads x before the end, and the loop starts afresh several times.
  def test_a_solver_with_a_running_total_takes_no_new_memory
    peak, replays = run_ruby(<<~RUBY, env: { "CUMO_FUSION" => "ON" }).split.map(&:to_i)
      b = Cumo::DFloat.new(#{SIDE}, #{SIDE}).rand
      peaks = Array.new(3) do
        GC.start
        x, r, p = b * 0, b.dup, b.dup
        Array.new(40) do
          q = (3 * p) - p.roll(1, axis: 0)
          x += (step = 0.01 / (1 + (p * q).sum)) * p
          r -= step * q
          p = r + (0.1 / (1 + (r * r).sum) * p)
          Cumo.stats[:live_bytes]
        end.max
      end
      puts peaks.max, Cumo.stats[:replays]
    RUBY

    assert_operator peak, :<=, 14 * BYTES
    assert_operator replays, :<=, 3
  end

  # Recipes hold the lists, and the field that a variable still names holds the recipes. The loop is in a method, since
  # Ruby 3.1 makes what a top-level variable names old at its first collection, which hides the lists' share.
  def test_a_loop_with_new_positions_in_each_round_stays_level
    assert_operator run_ruby(<<~RUBY, env: { "CUMO_FUSION" => "ON" }).to_i, :<=, 18 * 8 * 2_000_000
      def peak
        x, v = Array.new(2) { Cumo::DFloat.new(2_000_000).rand(4096).tap { Cumo.synchronize(_1) } }
        field = nil
        peaks = Array.new(100) do
          left = Cumo::Int32.cast(x)
          right, share = (left + 1) % 4096, x - left
          density = left.bincount(share, minlength: 4096) + right.bincount(share, minlength: 4096)
          field = Cumo::FFT.irfft(Cumo::FFT.rfft(density)) / 1e6
          v += field[left] + (field[right] * share)
          x = (x + v) % 4096
          Cumo.stats[:live_bytes]
        end
        peaks.last(60).max
      end
      p peak
    RUBY
  end

  def test_an_update_under_one_mask
    assert_runs do
      z = a.dup
      live = a > 0.5
      z[live] = (z[live]**2) + b[live]
      z
    end
  end

  def test_elements_outside_the_mask_raise_nothing
    divisors = stored(Int32.new(SIDE, SIDE).seq % 3)
    quotients = Int32.new(SIDE, SIDE).fill(6)
    mask = divisors.ne(0)
    quotients[mask] /= divisors[mask]

    assert_equal [6, 6, 3], quotients[0..2].to_a
  end

  def test_a_reduction_of_a_formula = assert_runs(arrays: 0) { ((a - b)**2).sum(axis: 1) }

  def test_a_scan_of_a_formula = assert_runs { ((a - b)**2).cumsum(axis: 1) }

  def test_reductions_along_the_same_axes
    assert_runs(arrays: 0) { (a * b).then { |t| [t.sum(axis: 1), t.max(axis: 1), t.mean(axis: 1)] } }
  end

  def test_long_sums_of_two_precisions_keep_their_own_orders
    long = stored(SFloat.new(2, 700_001).rand_norm * 1e6)
    sums = -> { [long.mulsum(long, axis: 1), long.dot(long[0, true]), (DFloat.cast(long) / 3).sum(axis: 1)] }

    assert_equal with_fusion(false, &sums), sums.call.tap { Cumo.synchronize(*_1) }
  end

  def test_reductions_of_a_formula_of_broadcasts
    row = stored(a[0, true].dup)

    assert_runs(arrays: 0) { (row[true, :new] + row).then { |t| [t.argmax(axis: 0), t.max(axis: 0)] } }
  end

  def test_a_reduction_takes_along_a_sibling_whose_result_is_not_needed_yet
    t = a * b
    later = t.max(axis: 1) + 1

    assert_equal 1, counted { stored(t.sum(axis: 1)) }[:launches]
    assert_equal ["add"], later.explain.scan(/= (\w+)\(/).flatten
  end

  def test_statistics_of_rows_that_are_broadcast_back
    assert_runs { (a - a.mean(axis: 1, keepdims: true)) / a.stddev(axis: 1, keepdims: true) }
  end

  def test_statistics_of_a_single_row
    [SFloat, Cumo::BFloat].product([[1, 9], [100], [1, 768], [1, 1, 5001]]) do |type, shape|
      row = stored(type.new(shape).rand_norm)
      [-> { row.softmax }, -> { normalized(row) * row }].each do |work|
        assert_runs(arrays: 0, &work) if gpu?

        assert_equal with_fusion(false, &work), work.call
      end
    end
  end

  def normalized(row)
    centred = row - row.mean(axis: -1, keepdims: true)
    centred / NMath.sqrt((centred * centred).mean(axis: -1, keepdims: true) + 1e-5)
  end

  def test_a_softmax_between_two_products
    skip_without_gpu
    cache, query = [[4, 30, 64], [4, 1, 64]].map { |shape| stored(SFloat.new(shape).rand) }

    assert_runs(launches: 3, arrays: 0) { query.dot(cache.transpose(0, 2, 1)).softmax.dot(cache) }
  end

  def test_a_total_runs_at_once
    row = stored(a[0, true].dup)

    assert_equal([1, 1], [-> { row.sum }, -> { a.sum(keepdims: true) }].map { |work| counted(&work)[:launches] })
  end

  def test_a_formula_of_a_reduction
    skip_without_gpu
    row = stored(b[0, true].dup)
    [0, 1].each do |axis|
      assert_runs(arrays: 0) { NMath.tanh(a.sum(axis: axis) + row) * row.reverse }
      assert_runs(arrays: 0) { (a.argmax(axis: axis) * a.var(axis: axis) / 20) > row }
    end
  end

  def test_a_formula_that_rearranges_a_reduction_has_its_own_kernel
    assert_runs(launches: 2, arrays: 0) { a.sum(axis: 0).then { |sums| sums + sums.reverse } }
  end

  def test_a_number_leaves_other_work_waiting
    assert_runs(launches: 2) { (a * 2).then { |waiting| waiting + b.sum } }
  end

  def test_a_loop_is_planned_in_its_first_rounds_only
    u = a
    rounds = -> { 20.times { |i| (u += 0.01 * i * NMath.sin(u)).sum } }
    rounds.call

    assert_operator counted(&rounds)[:plans], :<=, 2
  end

  def test_explain_gives_the_kernels_and_the_reasons
    plan = ((a * b) + (a * b).sum(axis: 0)).explain

    assert_match(/kernel 1\n.* = sum\(.*because it needs a kernel of its own\nkernel 2\n.*it is asked for/m, plan)
  end
end
