# frozen_string_literal: true

require "test_helper"
require "support/accuracy"
require "zlib"

class MathFunctionsTest < CumoTest
  INF = Float::INFINITY
  NAN = Float::NAN
  EXACT = %w[fmod remainder fmax fmin logb ilogb].to_h { |name| [name, 0] }
  ROUNDED = %w[sqrt fma fdim ldexp].to_h { |name| [name, 0.5] }
  # The bounds of docs/math.md, in ulps. All others are elementary.
  BOUNDS = { **EXACT, **ROUNDED, "erfc" => 6, "erfinv" => 6, "erfcinv" => 6, "lgamma" => 16, "tgamma" => 10,
                                 "bessel_jn" => 64, "bessel_yn" => 64, "hankel_0" => 32, "hankel_1" => 32 }.freeze

  # What C says: each function's arguments, and its result.
  EDGES = {
    sinpi: { -0.0 => -0.0, 1 => 0.0, -2 => -0.0, 0.5 => 1.0, 2.0**60 => 0.0, INF => NAN },
    cospi: { 0.5 => 0.0, -1.5 => 0.0, 1 => -1.0, 2.0**60 => 1.0, -INF => NAN },
    tanpi: { -0.0 => -0.0, 1 => -0.0, -1 => 0.0, 2 => 0.0, 0.5 => INF, 1.5 => -INF, INF => NAN },
    asinpi: { -0.0 => -0.0, 1 => 0.5, 2 => NAN }, acospi: { 1 => 0.0, -1 => 1.0, 0 => 0.5, -2 => NAN },
    atanpi: { -0.0 => -0.0, -INF => -0.5 },
    atan2pi: { [0.0, -0.0] => 1.0, [-0.0, 1] => -0.0, [INF, -INF] => 0.75, [-1, 0] => -0.5, [NAN, 1] => NAN },
    lgamma: { 1 => 0.0, 2 => 0.0, 0 => INF, -3 => INF, -INF => INF, NAN => NAN },
    tgamma: { 0 => INF, -0.0 => -INF, -1 => NAN, -INF => NAN, INF => INF, 5 => 24.0, 200 => INF, -200.5 => -0.0 },
    erfinv: { -0.0 => -0.0, 1 => INF, -1 => -INF, 2 => NAN }, erfcinv: { 0 => INF, 2 => -INF, -1 => NAN, 3 => NAN },
    sigmoid: { 0 => 0.5, INF => 1.0, -INF => 0.0, -1e4 => 0.0, NAN => NAN },
    logb: { 0 => -INF, -INF => INF, 0.75 => -1.0, 2.0**-140 => -140.0, NAN => NAN },
    ilogb: { 0 => -2**31, INF => (2**31) - 1, NAN => -2**31, -8 => 3, 2.0**-140 => -140 },
    fmod: { [-4, 2] => -0.0, [-7, 4] => -3.0, [1, 0] => NAN, [INF, 1] => NAN, [3, -INF] => 3.0 },
    remainder: { [5, 2] => 1.0, [7, 2] => -1.0, [-4, 2] => -0.0, [1, 0] => NAN, [3, INF] => 3.0 },
    fdim: { [1, 2] => 0.0, [INF, INF] => 0.0, [3, 1] => 2.0, [NAN, 1] => NAN, [1, NAN] => NAN },
    fmax: { [NAN, 1] => 1.0, [1, NAN] => 1.0, [NAN, NAN] => NAN }, fmin: { [NAN, 1] => 1.0, [-INF, NAN] => -INF },
    fma: { [INF, 0, 1] => NAN, [-0.0, 1, -0.0] => -0.0, [2, 3, 4] => 10.0 },
    nextafter: { [0.0, -0.0] => -0.0, [1, NAN] => NAN, [INF, INF] => INF },
    bessel_jn: { [0, 0] => 1.0, [2, 0] => 0.0, [1, INF] => 0.0, [2, NAN] => NAN },
    bessel_yn: { [0, 0] => -INF, [2, 0] => -INF, [1, -1] => NAN, [1, INF] => 0.0 },
    sqrt: { -0.0 => -0.0, -1 => NAN }, log: { -0.0 => -INF, -1 => NAN, INF => INF },
    log1p: { -1 => -INF, -0.0 => -0.0 },
    exp: { -INF => 0.0, 1e4 => INF }, expm1: { -0.0 => -0.0, -INF => -1.0 }, tanh: { -0.0 => -0.0, -INF => -1.0 },
    sin: { -0.0 => -0.0, INF => NAN }, atanh: { -1 => -INF }, erf: { -0.0 => -0.0, INF => 1.0 }, erfc: { -INF => 2.0 },
    hypot: { [INF, NAN] => INF }, cbrt: { -0.0 => -0.0, -INF => -INF }
  }.freeze

  def bound_of(result)
    bound = BOUNDS.fetch(result.function, 4)
    result.type.method_defined?(:imag) ? [bound, 6].max : bound
  end

  # The CPU has vector code for a stretch without rare arguments.
  def test_a_rare_complex_exponent_changes_no_bit_of_its_neighbours
    [SComplex, DComplex].product([1e9i, 800, Complex(NAN, 0)]) do |type, rare|
      usual = type.new(200).rand_norm * 30
      usual[0..3] = [0, Complex(2, -0.0), Complex(-INF, 2), -900 + 1i]
      usual[usual.real > 80] = 1

      assert_equal NMath.exp(usual).to_binary, NMath.exp(usual.append(rare))[0..-2].to_binary
    end
  end

  def test_every_function_is_within_its_bound_of_mpmath
    lines = Zlib::GzipReader.open(File.join(__dir__, "recorded/functions.jsonl.gz"), &:readlines)
    results = Accuracy.worst_errors(lines)

    assert_empty(results.select { |result| result.ulps > bound_of(result) })
    assert_equal %i[frexp gelu gelu_tanh hankel_01 nextafter silu softplus],
                 (NMath.singleton_methods - results.map { |r| r.function.to_sym }).sort
  end

  def test_special_values_follow_c
    wrong = [SFloat, DFloat].product(EDGES.to_a).flat_map do |type, (function, cases)|
      arguments = cases.keys.map { |point| Array(point) }.transpose.map { |list| type.cast(list) }
      cases.zip(NMath.public_send(function, *arguments).to_a).filter_map do |(point, expected), got|
        "#{function} of #{type} #{point} is #{got}, not #{expected}" if got.inspect != expected.inspect
      end
    end

    assert_empty wrong
  end

  def test_neighbours
    points = [1.0, -1.0, 0.0, Float::MIN, Float::MAX, 5e-324]

    assert_equal points.map(&:next_float), NMath.nextafter(DFloat.cast(points), INF).to_a
    assert_equal points.map(&:prev_float), NMath.nextafter(DFloat.cast(points), -INF).to_a
    assert_equal [1 + (2.0**-23), 2.0**-149], NMath.nextafter(SFloat[1, 0], 2).to_a
  end

  def test_hankel_functions_of_real_numbers_are_made_of_bessel_functions
    x = DFloat.linspace(0.1, 40, 50)

    NMath.hankel_01(x).each_with_index do |hankel, order|
      assert_array NMath.bessel_jn(order, x) + (NMath.bessel_yn(order, x) * 1i), hankel, delta: 1e-11
    end
    assert_equal [SComplex, SComplex], NMath.hankel_01(SFloat[1]).map(&:class)
  end

  def test_the_new_functions_fuse_on_views
    x = SFloat.new(300, 300).rand.tap { |array| Cumo.synchronize(array) }.transpose.reverse(0)

    assert_equal 1, counted { NMath.fma(NMath.sinpi(x), NMath.sigmoid(x), NMath.lgamma(x + 1)).sum.to_f }[:launches]
  end

  def test_real_functions_refuse_complex_numbers
    assert_match(/lgamma/, assert_raises(NoMethodError, TypeError) { NMath.lgamma(DComplex[1]) }.message)
  end

  def test_powers_of_odd_halves_agree_with_the_general_ones
    [DFloat, SFloat].product([0.5, -0.5, 1.5, -1.5]) do |type, exponent|
      special = type[0, -0.0, 1, -2, INF, -INF, NAN]
      ordinary = type.cast((-30..30).map { |step| type::MAX**(step / 46.0) })

      assert_equal (special**type[exponent]).to_a.inspect, (special**exponent).to_a.inspect
      assert_operator (((ordinary**exponent) / (ordinary**type[exponent])) - 1).abs.max, :<=, 3 * type::EPSILON
    end
  end
end
