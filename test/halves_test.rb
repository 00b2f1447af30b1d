# frozen_string_literal: true

require "test_helper"
require "digest/sha2"
require "json"
require "stringio"

class HalvesTest < CumoTest
  HALVES = [HFloat, BFloat].freeze
  RECORDED = JSON.parse(File.read(File.join(__dir__, "recorded/halves.json")))
  LOWS = [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x4000, 0x7fff, 0x8000, 0x8001, 0xffff].freeze

  def setup = NArray.srand(1)

  def patterns = UInt32.new(1 << 16).seq

  def from_bits(type, bits) = type.from_binary((type == SFloat ? bits : UInt16.cast(bits)).to_binary, bits.shape)

  def canonical(values) = SFloat.cast(values).then { |all| Cumo.where(all.isnan, 12_345.678, all) }.to_binary

  def assert_rounded(type, single, actual, label = nil)
    assert_instance_of type, actual, label
    assert canonical(type.cast(single)) == canonical(actual), "#{label} of #{type} is not the rounded SFloat result"
  end

  def results(type)
    x = from_bits(type, patterns)
    y = from_bits(type, UInt32.vstack([(patterns * 40_503) + 12_345, patterns ^ (((patterns * 40_503) >> 5) & 0x8fff)]))
    singles = from_bits(SFloat, (patterns.reshape(nil, 1) << 16) | UInt32.cast(LOWS))
    { widened: x, narrowed: type.cast(singles), from_int16: type.cast(Int16.cast(patterns)), add: x + y, sub: x - y,
      mul: x * y, div: x / y, fmod: x % y, less: x < y, equal: x.eq(y), sqrt: NMath.sqrt(x), floor: x.floor,
      rint: x.rint, reciprocal: x.reciprocal, chain: (((x * y) + x) / y) - x, scalar: x * 0.1,
      nextafter: type::Math.nextafter(x, 1.5) }
  end

  def test_all_values_convert_and_compute_as_in_ml_dtypes
    HALVES.product([true, false]) do |type, fuses|
      found = with_fusion(fuses) { results(type).transform_values { Digest::SHA256.hexdigest(canonical(_1))[0, 16] } }

      assert_equal RECORDED[type.name[/\w+\z/]], found.transform_keys(&:to_s)
    end
  end

  def test_the_baseline_converts_as_the_best_instructions_do
    skip "is about the CPU" if gpu?
    _, errors, status = capture_ruby("-I", __dir__, __FILE__, "-n", "/ml_dtypes/",
                                     env: { "CUMO_INSTRUCTION_SET" => "baseline" })

    assert_predicate status, :success?, errors
  end

  def test_a_double_is_rounded_once
    HALVES.each do |type|
      bits = UInt16.new(UInt16.from_binary(type[type::MAX].to_binary).to_a[0]).seq
      low, high = [bits, bits + 1].map { |each| DFloat.cast(from_bits(type, each)) }
      middle = (low + high) / 2

      assert_equal low, type.cast(NMath.nextafter(middle, 0))
      assert_equal(-high, type.cast(-NMath.nextafter(middle, Float::INFINITY)))
      assert_equal Cumo.where((bits & 1).eq(0), low, high), type.cast(middle)
      assert_equal high, type.cast(NMath.nextafter(middle, Float::INFINITY).to_a)
    end
    assert_equal [(2**30) + (2**23)], BFloat.cast(Int32[(2**30) + (2**22) + 1]).to_a
  end

  def test_casts_to_and_from_every_class
    HALVES.product([Bit, Int8, UInt16, Int64, UInt64, HFloat, BFloat, DFloat]) do |type, other|
      half = type[0, 1.5, 100, 0.25]

      assert_array other.cast(SFloat.cast(half)), other.cast(half)
      assert_array type.cast(other.cast(half).to_a), type.cast(other.cast(half))
    end
    assert_array SComplex[1.5], SComplex.cast(HFloat[1.5])
  end

  def test_every_function_is_that_of_single_precision_rounded
    HALVES.product([7, 3000, 5000]) do |type, size|
      x = type.new(3, size).rand(-3, 3).split(3).map { |row| row.flatten.dup }
      (SFloat::Math.singleton_methods - %i[nextafter ilogb frexp bessel_jn bessel_yn]).sort.each do |name|
        count = { 3 => %i[fma], 2 => %i[atan2 atan2pi hypot ldexp fmod remainder fdim fmax fmin] }
                .find { |_, names| names.include?(name) }&.first || 1
        next if gpu? && (size != 5000 || name.size > 4) # each is a compile

        assert_rounded type, NMath.send(name, *x.first(count).map { SFloat.cast(_1) }),
                       NMath.send(name, *x.first(count)), name
      end
      [3, -2, 11].each { |power| assert_rounded type, SFloat.cast(x[0])**power, x[0]**power, power }
    end
  end

  def test_they_have_every_method_and_promote_as_sfloat_does
    HALVES.each do |type|
      assert_empty SFloat.instance_methods - type.instance_methods
      assert_empty SFloat.singleton_methods - type.singleton_methods
      assert_empty SFloat::Math.singleton_methods - type::Math.singleton_methods
      others = [1, 0.5, 1i, Int64[1], SFloat[1], DFloat[1], SComplex[1], DComplex[1]]

      assert_equal [type, type, SComplex, type, SFloat, DFloat, SComplex, DComplex], others.map { (type[1] + _1).class }
    end
    assert_array SFloat[3], Cumo::Float16[1] + Cumo::BFloat16[2]
    assert_equal [2.0**-14, 65_504, 2.0**-10], [HFloat::MIN, HFloat::MAX, HFloat::EPSILON]
    assert_equal [SFloat::MIN, 255 * (2.0**120), 2.0**-7], [BFloat::MIN, BFloat::MAX, BFloat::EPSILON]
  end

  def test_reductions_scans_and_compound_methods_round_once
    calls = { sum: [], mean: [], var: [], stddev: [], rms: [], kahan_sum: [], min: [], max: [], cumsum: [], sort: [],
              median: [], percentile: [30], softmax: [], logsumexp: [] }
    HALVES.each do |type|
      x = type.new(5, 5000).rand(-1, 3)
      single = SFloat.cast(x)
      calls.each { |name, given| assert_rounded type, *[single, x].map { _1.send(name, *given, axis: 1) }, name }

      assert_rounded type, single.cov, x.cov
      assert_rounded type, single.mulsum(single, axis: 1), x.mulsum(x, axis: 1)
      assert_equal [single.argmax(axis: 1), single.argsort], [x.argmax(axis: 1), x.argsort]
      assert_equal single[0, true].sort.searchsorted(single), x[0, true].sort.searchsorted(x)
      assert_equal [8192, 1], [type.ones(8192).sum, type.ones(100_000).mean]
    end
  end

  def test_the_steps_of_a_method_do_not_overflow_where_its_result_fits
    ones = HFloat.ones(100_000)
    wide = HFloat[[-900, 0, 900], [800, 0, -800]]

    assert_equal [1, 1], [ones.average(weights: ones), SFloat.cast(ones).average(weights: ones)]
    assert_array HFloat[-Math.log(100_000)], ones.log_softmax[0..0]
    assert_array HFloat[[1, -1], [-1, 1]], wide.corrcoef
    assert_equal [62_496, 60_000], [HFloat[-250, 250].var(ddof: 0), HFloat[60_000, 60_000].trapezoid]
    assert_array HFloat[60_000, 60_000], HFloat[-60_000, 60_000].gradient(2)
    assert_array HFloat[-3, 6, -3], Cumo.cross(HFloat[300, 301, 302], HFloat[303, 304, 305])
    assert_array HFloat[1000, 100.7], HFloat[1000, 100.6875].round(1)
  end

  def test_products_sum_in_single_precision
    HALVES.product([[1, 700, 600], [300, 520, 3], [17, 33, 530], [2, 9000, 2]]) do |type, (m, k, n)|
      # The sums are whole numbers that single precision holds, so their order does not matter.
      a, b = [[2, m, k], [n, k]].map { |shape| type.cast(Int32.new(shape).rand(0, 4)) }
      expected = DFloat.cast(a).dot(DFloat.cast(b).transpose)

      assert_rounded type, expected, a.dot(b.transpose)
      assert_rounded type, expected, a.dot(b.transpose.dup)
      assert_rounded type, expected[0, true, true].transpose, b.dot(a[0, true, true].transpose.dup)
      assert_rounded type, expected[true, true, 0], a.dot(b[0, true])
    end
  end

  def test_moving_elements_keeps_their_bits
    HALVES.each do |type|
      x = from_bits(type, patterns)
      copy = x.dup.tap { |each| each[10..] = x[10..] }

      assert [copy, x.swap_byte.swap_byte, Marshal.load(Marshal.dump(x)), x.reverse.dup.reverse]
        .all? { _1.to_binary == x.to_binary }
      assert x.reshape(256, 256)[true, 3..90].dup.to_binary ==
             UInt16.cast(patterns).reshape(256, 256)[true, 3..90].to_binary
      assert_equal Bit[1, 0], type[1, 1].nearly_eq(type[1 + type::EPSILON, 1.5])
    end
  end

  def test_a_long_formula_is_cut_into_kernels_that_fit
    x = BFloat.new(5000).rand
    run = -> { (1..150).inject(x) { |sum, i| BFloat.cast(Int32.cast(NMath.fma(sum, x, x) * i) % 7) } }

    assert_equal with_fusion(false, &run), run.call
  end

  def test_draws_stay_below_their_limit
    HALVES.each do |type|
      assert_equal [1 - (type::EPSILON / 2), -1 - type::EPSILON],
                   [type.new(100_000).rand.max, type.new(9999).rand(-2, -1).max]
      assert_in_delta 2, type.new(100_000).rand_norm(1, 2).stddev, 0.05
    end
  end

  def test_files_keep_them_as_they_are
    HALVES.product(%w[npy npz safetensors]) do |type, format|
      x = from_bits(type, patterns)
      file = StringIO.new("".b).tap { Cumo.save(_1, format == "npy" ? x : { x: x }, format: format) }
      loaded = Cumo.load(file.tap(&:rewind)).then { format == "npy" ? _1 : _1["x"] }

      assert_instance_of type, loaded
      assert loaded.to_binary == x.to_binary
    end
    assert_array BFloat[[1.5, -(2.0**100)], [Float::INFINITY, 2.0**-133]],
                 Cumo.load(File.join(__dir__, "files/bfloat16.npy"))
  end

  def test_csv_reads_back_and_refuses_what_does_not_fit
    HALVES.each do |type|
      x = from_bits(type, patterns).then { |all| all[all.isfinite] }.reshape(nil, 4)

      assert_equal x, Cumo.load_csv(StringIO.new.tap { Cumo.save_csv(_1, x) }.tap(&:rewind), type: type)
    end
    assert_equal "0.1,3.14\n", StringIO.new.tap { Cumo.save_csv(_1, HFloat[[0.1, 3.14]]) }.string
    %w[70000.5 2049 1e-9].each do |cell|
      assert_raises(Cumo::FormatError) { Cumo.load_csv(StringIO.new("1,2\n3,#{cell}\n4,5\n9,9\n"), type: HFloat) }
    end
  end

  def test_the_other_modules_widen_or_refuse_them
    HALVES.each do |type|
      assert_array SComplex[3, -1], Cumo::FFT.fft(type[1, 2])
      assert_array SComplex[3, -1], Cumo::FFT.rfft(type[1, 2])
      assert_array SFloat[6], Cumo::Sparse.from_triplets([0], [0], type[2]).dot(type[3])
      assert_match(/cast it to SFloat/, assert_raises(TypeError) { Cumo::Linalg.inv(type.eye(2)) }.message)
    end
  end

  def test_layers_round_once_and_keep_statistics_in_single_precision
    HALVES.each do |type|
      x, w, b = [[2, 3, 6, 6], [4, 3, 3, 3], [4]].map { |shape| type.new(shape).rand_norm }
      single = SFloat.cast(x)
      gamma = SFloat[1, 2, 3]
      y = x.conv(w, b: b)
      convolutions = lambda do |input, weights, bias, gradient|
        [input.conv(weights, b: bias), gradient.conv_transpose(weights), input.conv_grad_w(gradient, w.shape)]
      end
      convolutions[*[x, w, b, y].map { SFloat.cast(_1) }].zip(convolutions[x, w, b, y]) do |expected, found|
        assert_array type.cast(expected), found, delta: gpu? ? 2 * type::EPSILON * expected.abs.max : 0
      end
      assert_rounded type, single.avg_pool(2), x.avg_pool(2)
      assert_rounded type, *[single, x].map { _1.batch_norm(gamma, gamma, axis: [0, 2, 3]) }
      assert_equal [type, SFloat, SFloat], x.batch_norm_backward(gamma, x, axis: [0, 2, 3]).map(&:class)
      assert_raises(TypeError) { x.batch_norm(type.cast(gamma), gamma, axis: [0, 2, 3]) }
    end
  end

  def test_user_kernels_name_them
    skip_without_gpu
    { "float16" => HFloat, "bfloat16" => BFloat }.each do |name, type|
      kernel = Cumo::CUDA::ElementwiseKernel.new("#{name} x, T y", "T z", "z = sqrt(x) * y; z += 1", "scaled")
      total = Cumo::CUDA::ReductionKernel.new("T x", "T y", "x", "a + b", "y = a", "0", "total")

      assert_array type[5, 10], kernel.call(type[4, 9], type[2, 3])
      assert_equal 30_720, total.call(type.new(10_240).fill(3))
    end
  end
end
