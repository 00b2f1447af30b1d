# frozen_string_literal: true

require "test_helper"

# When pending work runs, and what it costs in kernels and memory.
class FusionTest < CumoTest
  SIZE = 100_000

  def run = with_fusion(true) { super }

  def stored(*shape) = SFloat.new(*shape).rand.tap { |array| Cumo.synchronize(array) }

  def test_a_chain_is_one_launch_and_one_array
    a, b = Array.new(2) { stored(SIZE) }
    cost = counted { Cumo.synchronize(NMath.exp((2 * a) + (3 * b)) - (a * b)) }

    assert_equal [1, 4 * SIZE], cost.values_at(:launches, :allocated_bytes)
    unfused = with_fusion(false) { counted { NMath.exp((2 * a) + (3 * b)) - (a * b) } }

    assert_equal [6, 24 * SIZE], unfused.values_at(:launches, :allocated_bytes)
  end

  def test_a_reduction_takes_in_its_formula
    a, b = Array.new(2) { stored(SIZE) }

    assert_equal [1, 4], counted { ((a - b)**2).sum }.values_at(:launches, :allocated_bytes)
  end

  def test_row_statistics_fuse_with_what_broadcasts_them_back
    m = stored(200, 500)
    cost = counted do
      e = NMath.exp(m - m.max(axis: 1, keepdims: true))
      Cumo.synchronize(e / e.sum(axis: 1, keepdims: true))
    end

    assert_equal [1, 4 * SIZE], cost.values_at(:launches, :allocated_bytes)
  end

  def test_a_result_that_is_used_again_is_stored
    doubled = stored(SIZE) * 2
    doubled.sum

    assert_match(/pending.*mul/m, doubled.explain)
    doubled.max

    assert_match(/stored\z/, doubled.explain)
  end

  def test_a_pending_result_is_like_a_stored_one
    a = stored(SIZE)
    expected = (a * 2).tap { |array| Cumo.synchronize(array) }

    assert_predicate a * 2, :contiguous?
    [a * 2, (a * 2), Marshal.load(Marshal.dump(a * 2)), (a * 2).dup].each { |array| assert_equal expected, array }
  end

  def test_a_write_leaves_pending_readers_their_old_values
    a = SFloat.ones(SIZE).tap { |array| Cumo.synchronize(array) }
    before = a + 1

    assert_equal 0, counted { a.fill(5) }[:launches]
    a[0] = 7

    assert_equal [[2, 2], [5, 7]], ([before, a].map { |array| array.minmax.map(&:to_f) })
  end

  def test_a_loop_over_rows_never_copies_the_matrix
    m = stored(200, 2000)

    assert_operator counted { 200.times { |i| m[i, true] = (m[i, true] * 2) + 1 } }[:allocated_bytes], :<=,
                    2 * m.byte_size
  end

  def test_updating_one_of_few_rows_copies_only_the_row
    m = stored(6, SIZE)
    cost = counted { 6.times { |i| m[i, true] -= m[i - 1, true] * 0.1 } }

    assert_operator cost[:allocated_bytes], :<=, 2 * m.byte_size
  end

  def test_small_results_do_not_keep_dropped_arrays_alive
    megabytes, share = run_ruby(<<~RUBY).lines.map(&:to_f)
      masks = Array.new(150) { Cumo::SFloat.new(1000, 1000).rand.tap { |image| Cumo.synchronize(image) } > 0.5 }
      p Cumo.stats[:live_bytes] >> 20, masks.first.mean.to_f
    RUBY

    assert_operator megabytes, :<, 250
    assert_in_delta 0.5, share, 0.01
  end

  def test_a_few_flat_positions_of_a_view_need_no_table
    view = Int32.new(300, 400).seq.tap { |array| Cumo.synchronize(array) }.transpose
    picked = nil

    assert_operator counted { picked = [view[[1, -1]], view[299..301]].map(&:to_a) }[:allocated_bytes], :<, 1000
    assert_equal [[400, 119_999], [119_600, 1, 401]], picked
    view[[300, 2]] = [-1, -2]

    assert_equal [-1, -2], [view[1, 0].to_i, view[0, 2].to_i]
  end

  def test_iterators_fetch_in_blocks
    a = stored(1000, 300).transpose
    downloads = counted { assert_equal(a * 2, a.map { |x| x * 2 }.each_with_index { |*| nil }) }[:downloads]

    assert_includes gpu? ? 10..20 : 0..0, downloads
  end

  def test_devices_do_not_mix
    skip_without_gpu
    on_gpu = SFloat[1, 2]
    on_cpu = on_gpu.to_device("cpu")

    assert_match(/cuda:\d.*cpu/, assert_raises(ArgumentError) { on_gpu + on_cpu }.message)
    assert_equal ["cpu", on_gpu], [(on_cpu + [1, 2]).device, on_cpu.to_device(on_gpu.device)]
  end

  def test_a_device_that_is_not_there_is_an_error
    _, errors, status = capture_ruby("-rcumo", "-e", "Cumo::SFloat[1]", env: { "CUMO_DEVICE" => "cuda:99" })

    refute_predicate status, :success?
    assert_match(/CUMO_DEVICE: .*(driver|GPU 99)/, errors)
    assert_raises(ArgumentError) { Cumo.with_device("tpu") { nil } }
  end
end
