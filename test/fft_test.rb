# frozen_string_literal: true

require "test_helper"

# The arguments are checked against NumPy in test/recorded. These are the long transforms, the views and the errors.
class FftTest < CumoTest
  FFT = Cumo::FFT

  def assert_close(expected, actual, tolerance)
    assert_equal expected.shape, actual.shape
    assert_operator (expected - actual).abs.max.to_f, :<=, tolerance * expected.abs.max.to_f
  end

  # Some frequencies of the last axis, by the definition.
  def by_definition(signal, frequencies)
    length = signal.shape[-1]
    turns = DFloat.cast(Int64.new(length, 1).seq * Int64.cast(frequencies) % length) * (2.0 / length)
    DComplex.cast(signal).dot(NMath.cospi(turns) - (NMath.sinpi(turns) * 1i))
  end

  def test_hermitian_transforms_are_those_of_the_whole_signal
    [8, 9].product([nil, "ortho", :forward]) do |length, norm|
      spectrum = DFloat.new(length, 3).rand_norm
      half = FFT.ifft(spectrum, axis: 0, norm: norm)[0..(length / 2), true]

      assert_close half, FFT.ihfft(spectrum, axis: 0, norm: norm), 1e-14
      assert_close spectrum, FFT.hfft(half, n: length, axis: 0, norm: norm), 1e-14
    end
    assert_array SFloat[8, -2, 0, -2], FFT.hfft(SFloat[1, 2, 3]), delta: 1e-6
    assert_raises(ArgumentError) { FFT.hfft([1, 2], norm: "none") }
  end

  def test_pocketfft_transforms_every_axis_in_double_precision
    assert_array DComplex[[10, -2], [-4, 0]], Cumo::Pocketfft.fft2(SFloat[[1, 2], [3, 4]]), delta: 1e-14
    assert_raises(ArgumentError) { Cumo::Pocketfft.fft(SFloat.ones(2, 2)) }
  end

  def test_any_length
    [1, 3, 64, 97, 1000, 4099, 65_536, 100_003].product([SComplex, DComplex]) do |length, type|
      signal = type.new(3, length).rand_norm
      some = [0, 1, length / 3, length / 2].map { |k| [k, length / 2].min }
      tolerance = 40 * type::EPSILON

      assert_close by_definition(signal, some), FFT.fft(signal)[true, some], tolerance
      assert_close by_definition(signal.real, some), FFT.rfft(signal.real)[true, some], tolerance
      assert_close signal, FFT.ifft(FFT.fft(signal)), tolerance
      assert_close signal.real, FFT.irfft(FFT.rfft(signal.real), n: length), tolerance
    end
  end

  def test_each_axis_of_a_large_array
    cube = DComplex.new(37, 50, 41).rand_norm
    by_axes = (0..2).inject(cube) { |array, axis| FFT.fft(array.swapaxes(axis, -1).dup).swapaxes(axis, -1) }

    assert_close by_axes, FFT.fftn(cube), 1e-14
    assert_close by_axes, (0..2).inject(cube) { |array, axis| FFT.fft(array, axis: axis) }, 1e-14
    assert_close cube.real, FFT.irfftn(FFT.rfftn(cube.real), s: cube.shape), 1e-14
  end

  def test_views_and_pending_arrays_are_read_and_left_alone
    base = DFloat.new(40, 60).rand
    [base.transpose, base[(-1..0).step(-3), 1..], base[[5, 1, 5], true], base * 2, base.flatten[1..],
     base.inplace].each do |view|
      before = view.to_a

      assert_close FFT.rfft(DFloat.cast(before)), FFT.rfft(view), 1e-15
      assert_close FFT.irfft(DFloat.cast(before)), FFT.irfft(view), 1e-15
      assert_equal before, view.to_a
    end
  end

  def test_real_input_may_start_at_an_odd_element
    [SFloat, DFloat].product([[64], [3, 10], [2, 3, 5]]) do |type, shape|
      view = type.new(shape.inject(:*) + 1).rand.tap { Cumo.synchronize(_1) }[1..].send(:in_shape, shape)

      assert_equal FFT.rfftn(type.cast(view.to_a)), FFT.rfftn(view)
    end
  end

  def test_integers_and_ruby_arrays_are_transformed_in_double_precision
    assert_array DComplex[3, -1], FFT.fft([1, 2])
    assert_array DComplex[1, -1], FFT.fft(Bit[0, 1])
    assert_equal [0, 4], FFT.fft(SFloat.zeros(0, 4)).shape
  end

  def test_more_lengths_than_there_are_plans
    assert_equal (1..70).to_a * 2, (((1..70).to_a * 2).map { |n| FFT.fft(SFloat.ones(n)).real[0].to_f.round })
  end

  def test_errors_name_the_cause
    assert_match(/axis 2/, assert_raises(NArray::DimensionError) { FFT.fft(DFloat.ones(2, 2), axis: 2) }.message)
    assert_match(/unit/, assert_raises(ArgumentError) { FFT.fft([1], norm: "unit") }.message)
    assert_match(/not 0/, assert_raises(ArgumentError) { FFT.fft([1], n: 0) }.message)
    assert_match(/distinct/, assert_raises(ArgumentError) { FFT.fft2(DFloat.ones(2, 2), axes: [0, 0]) }.message)
    assert_match(/DComplex/, assert_raises(TypeError) { FFT.rfft(DComplex[1]) }.message)
    assert_match(/\[1, 1\]/, assert_raises(NArray::ShapeError) { FFT.fftconvolve([1], [[1]]) }.message)
  end
end
