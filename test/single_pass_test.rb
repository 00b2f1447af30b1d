# frozen_string_literal: true

require "test_helper"

class SinglePassTest < CumoTest
  def stored(array) = array.tap { Cumo.synchronize(array) }

  def assert_rectangle_is_copied(from, to, launches)
    source = Cumo.with_device(from) { stored(SFloat.new(300, 400).seq) }
    target = Cumo.with_device(to) { stored(SFloat.new(500, 200).seq(-1, 0)) }
    cost = counted { target[10...110, 20...120] = source[50...150, 300...400] }

    assert_equal [launches, 0], cost.values_at(:launches, :allocated_bytes)
    assert_equal [source[50...150, 300...400].to_a, 10_000],
                 [target[10...110, 20...120].to_a, target.ne(-1).count_true.to_i]
  end

  def test_a_rectangular_copy = assert_rectangle_is_copied(Cumo.device, Cumo.device, 1)

  def test_a_rectangular_copy_between_devices
    skip_without_gpu
    assert_rectangle_is_copied("cpu", Cumo.device, 0)
    assert_rectangle_is_copied(Cumo.device, "cpu", 0)
  end

  def test_any_store_crosses_devices_and_spares_snapshots
    skip_without_gpu
    [["cpu", Cumo.device], [Cumo.device, "cpu"]].each do |from, to|
      source = Cumo.with_device(from) { Int32.new(40, 40).seq }
      [source, source.transpose, source[0, true], source > 9, DFloat.cast(source)].each do |view|
        target = Cumo.with_device(to) { stored(Int32.new(40, 40).seq(7, 0)) }
        snapshot = target.dup

        assert_equal [Cumo.with_device(from) { Int32.new(40, 40).store(view) }.to_a, [7]],
                     [target.store(view).to_a, snapshot.to_a.flatten.uniq]
      end
    end
  end

  def test_in_place_products_with_a_vector
    [[[200, 300], [300]], [[200, 300], [200, 1]], [[20, 30, 40], [40]],
     [[20, 30, 40], [30, 1]]].product([SComplex, DComplex]) do |(shape, along), type|
      array, vector = [shape, along].map { |each| stored(type.new(each).rand) }
      expected = stored(array * vector)

      assert_equal [1, 0], counted { Cumo.synchronize(array.inplace * vector) }.values_at(:launches, :allocated_bytes)
      assert_equal expected, array
    end
  end
end
