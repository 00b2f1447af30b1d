# frozen_string_literal: true

require "test_helper"

class GeneratorTest < CumoTest
  Generator = Cumo::Random::Generator
  COUNT = 40_000

  def self.phi(x) = 0.5 * Math.erfc(-x / Math.sqrt(2))

  def self.log_choose(n, k) = Math.lgamma(n + 1)[0] - Math.lgamma(k + 1)[0] - Math.lgamma(n - k + 1)[0]

  def self.poisson(mean) = ->(k) { Math.exp((k * Math.log(mean)) - mean - Math.lgamma(k + 1)[0]) }

  def self.binomial(n, p)
    ->(k) { k > n ? 0 : Math.exp(log_choose(n, k) + (k * Math.log(p)) + ((n - k) * Math.log(1 - p))) }
  end

  # Each with its distribution function.
  CONTINUOUS = [
    [:uniform, { low: -1, high: 3 }, ->(x) { (x + 1) / 4 }],
    [:normal, { loc: 2, scale: 3 }, ->(x) { phi((x - 2) / 3) }],
    [:lognormal, { mean: 1, sigma: 0.5 }, ->(x) { phi((Math.log(x) - 1) / 0.5) }],
    [:exponential, { scale: 2 }, ->(x) { 1 - Math.exp(-x / 2) }],
    [:weibull, { k: 1.5, scale: 2 }, ->(x) { 1 - Math.exp(-((x / 2)**1.5)) }],
    [:gumbel, { loc: 1, scale: 2 }, ->(x) { Math.exp(-Math.exp((1 - x) / 2)) }],
    [:cauchy, { loc: 1, scale: 2 }, ->(x) { 0.5 + (Math.atan((x - 1) / 2) / Math::PI) }],
    [:gamma, { k: 2, scale: 3 }, ->(x) { 1 - (Math.exp(-x / 3) * (1 + (x / 3))) }],
    [:gamma, { k: 0.5 }, ->(x) { Math.erf(Math.sqrt(x)) }],
    [:chisquare, { df: 2 }, ->(x) { 1 - Math.exp(-x / 2) }],
    [:standard_t, { df: 2 }, ->(x) { 0.5 + (x / (2 * Math.sqrt(2 + (x * x)))) }],
    [:f, { dfnum: 2, dfden: 6 }, ->(x) { 1 - ((1 + (x / 3))**-3) }]
  ].freeze

  # Each with the probability of a count.
  DISCRETE = [
    [:bernoulli, { p: 0.3 }, binomial(1, 0.3)],
    *[[5, 0.4], [1000, 0.004], [40, 0.5], [2000, 0.9]].map { |n, p| [:binomial, { n: n, p: p }, binomial(n, p)] },
    *[0.2, 9.9, 10, 700].map { |mean| [:poisson, { mean: mean }, poisson(mean)] },
    [:geometric, { p: 0.2 }, ->(k) { 0.2 * (0.8**k) }],
    [:negative_binomial, { n: 4, p: 0.3 }, ->(k) { Math.exp(log_choose(k + 3, k)) * (0.3**4) * (0.7**k) }],
    [:discrete, { weight: [1, 0, 3, 4, 0] }, ->(k) { [1, 0, 3, 4].fetch(k, 0) / 8.0 }],
    [:integers, { low: 2, high: 9 }, ->(k) { k.between?(2, 8) ? 1 / 7.0 : 0 }]
  ].freeze

  # Kolmogorov's test, at a level of one in a thousand.
  def assert_distance_is_small(distance, label) = assert_operator(distance * Math.sqrt(COUNT), :<, 1.95, label)

  def test_the_known_answers_of_random123
    ones = [(2**32) - 1]
    answers = { ["philox", 0, 0] => "6627e8d5 e169c58d bc57ac4c 9b00dbd8",
                ["threefry", 0, 0] => "9c6ca96a e17eae66 fc10ecd4 5256a7d8",
                ["philox", ones * 2, ones * 4] => "408f276d 41c83b0e a20bc7c6 6d5451fd",
                ["threefry", ones * 4, ones * 4] => "2a881696 57012287 f6c7446e a16a6732" }

    answers.each do |(algorithm, key, counter), words|
      assert_equal words.split.map(&:hex),
                   Generator.new(algorithm: algorithm, key: key, counter: counter).words(shape: 4).to_a
    end
  end

  def test_continuous_distributions
    CONTINUOUS.product([[:float64, DFloat, "philox"],
                        [:float32, SFloat, "threefry"]]) do |(name, options, cdf), (dtype, type, algorithm)|
      draws = Generator.new(seed: 3, algorithm: algorithm).public_send(name, shape: [COUNT / 4, 4], dtype: dtype,
                                                                             **options)
      sorted = draws.flatten.to_a.sort
      distance = sorted.each_with_index.map { |x, rank| (cdf.call(x) - ((rank + 0.5) / COUNT)).abs }.max

      assert_equal [type, [COUNT / 4, 4]], [draws.class, draws.shape]
      assert_distance_is_small distance, "#{name} #{options} #{dtype}"
    end
  end

  def test_discrete_distributions
    DISCRETE.each do |name, options, probability|
      draws = Generator.new(seed: 5).public_send(name, shape: COUNT, **options)
      expected = Array.new(draws.max.to_i + 1, &probability)

      assert_instance_of Int32, draws
      assert_distance_is_small ((DFloat.cast(draws.bincount) / COUNT) - expected).cumsum.abs.max.to_f,
                               "#{name} #{options}"
      assert_empty(draws.to_a.uniq.select { |count| expected[count] == 0 })
    end
  end

  def test_poisson_with_an_array_of_means
    [0.2, 9.9, 10, 35, 700].each do |mean|
      draws = Generator.new(seed: 5).poisson(mean: DFloat.new(COUNT).fill(mean))
      expected = Array.new(draws.max.to_i + 1, &self.class.poisson(mean))

      assert_distance_is_small ((DFloat.cast(draws.bincount) / COUNT) - expected).cumsum.abs.max.to_f, mean.to_s
    end
    random = Generator.new(seed: 5)
    scores = (random.poisson(mean: DFloat.new(COUNT).fill(1e12), dtype: :int64) - 1e12) / 1e6

    assert_in_delta 1, scores.rms.to_f, 3 / Math.sqrt(COUNT)
    assert_array Int32[0, 0], random.poisson(mean: [0, 0])
    assert_raises(RangeError) { random.poisson(mean: [1, 400], dtype: :uint8) }
    assert_raises(ArgumentError) { random.poisson(mean: [1, 2e12]) }
  end

  def test_poisson_draws_for_an_array_depend_on_neither_the_device_nor_the_split
    means = Array.new(3000) { _1 / 20.0 }
    whole, parts = Array.new(2) { Generator.new(seed: 9) }
    expected = Cumo.with_device("cpu") { whole.poisson(mean: means).to_a }

    assert_equal expected, (means.each_slice(701).flat_map { parts.poisson(mean: _1).to_a })
  end

  def test_values_do_not_depend_on_how_calls_are_split_or_on_the_device
    draws = [[:uniform, {}], [:uniform, { dtype: :float32 }], [:integers, { high: 1000 }], [:words, {}]]
    draws.product(%w[philox threefry]) do |(name, options), algorithm|
      whole, parts = Array.new(2) { Generator.new(seed: 9, algorithm: algorithm) }
      expected = Cumo.with_device("cpu") { whole.public_send(name, shape: 30_011, **options).to_a }

      assert_equal expected,
                   ([1, 2, 5, 0, 3, 30_000].flat_map { |n| parts.public_send(name, shape: n, **options).to_a })
    end
  end

  # A word's top bit is the sign, and the others say how much of the distribution lies further out.
  def test_single_normal_draws_invert_their_words
    words = Int64.cast(Generator.new(seed: 4).words(shape: 2_000_000))
    tails = (DFloat.cast(words % (2**31)) + 0.5) / (2**31)
    expected = Math.sqrt(2) * NMath.erfcinv(tails) * (1 - (2 * (words >> 31)))
    errors = (Generator.new(seed: 4).normal(shape: words.size, dtype: :float32) / expected) - 1

    assert_operator errors.abs.max, :<, 1e-6
  end

  def test_values_do_not_depend_on_the_thread_count
    code = "p Cumo::Random::Generator.new(seed: 1).integers(shape: 2**22, high: 2**40, dtype: :int64).cumsum.sum.to_i"

    assert_equal(*%w[1 3].map { |count| run_ruby(code, env: { "CUMO_NUM_THREADS" => count }) })
  end

  def test_rand_draws_the_same_stream
    NArray.srand(11)

    assert_array Generator.new(seed: 11).uniform(shape: 9), DFloat.new(9).rand
  end

  def test_draws_fuse_and_need_no_memory
    random = Generator.new(seed: 1)
    count = gpu? ? 2**32 : 2**24
    inside = nil
    cost = counted do
      x, y = Array.new(2) { random.uniform(shape: count, dtype: :float32) }
      inside = ((x * x) + (y * y) < 1).count_true.to_i
    end

    assert_in_delta Math::PI, 4.0 * inside / count, 7 / Math.sqrt(count)
    assert_operator cost[:allocated_bytes], :<, 100
  end

  def test_permutations_are_even
    random = Generator.new(seed: 2)
    tally = Array.new(1200) { random.permutation(3).to_a }.tally

    assert_equal [0, 1, 2].permutation.sort, tally.keys.sort
    tally.each_value { |count| assert_in_delta 200, count, 50 }
    assert_equal [[0, 1], [2, 3], [4, 5]], random.permutation(Int8.new(3, 2).seq).to_a.sort
    assert_empty random.permutation(0)
  end

  def test_choice_among_no_items
    random = Generator.new(seed: 1)
    [true, false].product([0, DFloat[]]) do |replace, items|
      assert_empty random.choice(items, shape: 0, replace: replace).to_a
      error = assert_raises(ArgumentError) { random.choice(items, shape: 1, replace: replace) }

      assert_match(/can't draw/, error.message)
    end
  end

  def test_choice
    random = Generator.new(seed: 2)
    firsts = Array.new(800) { random.choice(3, shape: 2, replace: false, p: [3, 0, 1]).to_a }.tally

    assert_equal [[0, 2], [2, 0]], firsts.keys.sort
    assert_in_delta 600, firsts[[0, 2]], 45
    assert_equal (0...50).to_a, random.choice(50, shape: [5, 10], replace: false).flatten.sort.to_a
    assert_array SFloat[[7, 7], [7, 7]], random.choice(SFloat[5, 7], shape: [2, 2], p: DFloat[0, 1])
    assert_equal [10, 20], random.choice([10, 20], shape: 64).to_a.uniq.sort
    assert_match(/4 different items from 3/,
                 assert_raises(ArgumentError) { random.choice(3, shape: 4, replace: false) }.message)
  end

  def test_a_small_sample_is_even_in_every_place
    random = Generator.new(seed: 4)
    samples = Array.new(900) { random.choice(12, shape: 3, replace: false).to_a }

    assert_equal [3], samples.map { |sample| sample.uniq.size }.uniq
    samples.transpose.each do |place|
      assert_operator (0...12).sum { |item| ((place.count(item) - 75)**2) / 75.0 }, :<, 31.3 # chi-squared, at 0.001
    end
    assert_equal 25_000, random.choice(100_000, shape: 25_000, replace: false).to_a.uniq.size
  end

  def test_a_sample_costs_what_its_result_needs
    random = Generator.new(seed: 4)
    [[10**9, Int32], [10**15, Int64]].each do |count, type|
      sample = nil
      cost = counted { sample = random.choice(count, shape: [2, 50], replace: false) }

      assert_equal [type, [2, 50], 100], [sample.class, sample.shape, sample.flatten.to_a.uniq.size]
      assert_includes (count / 2)...count, sample.max.to_i
      assert_operator cost[:allocated_bytes], :<, 100_000
    end
  end

  def test_an_item_without_weight_is_never_chosen
    random = Generator.new(seed: 4)

    assert_equal [1, 3], random.choice(4, shape: 2, replace: false, p: [0, 1, -0.0, 1e-320]).to_a
  end

  def test_a_count_beyond_its_dtype_raises
    random = Generator.new(seed: 1)
    { poisson: { mean: 300 }, binomial: { n: 300, p: 1 }, geometric: { p: 1e-9 }, negative_binomial: { n: 900, p: 0.5 },
      discrete: { weight: ([0] * 256) + [1] } }.each do |name, options|
      error = assert_raises(RangeError) { random.public_send(name, shape: 9, dtype: :uint8, **options) }

      assert_match(/out of range for Cumo::UInt8/, error.message)
    end
    assert_raises(RangeError) { random.geometric(shape: 9, p: 1e-30, dtype: :int64) }
    assert_array UInt8[255], random.discrete(shape: 1, weight: ([0] * 255) + [1, 0], dtype: :uint8)
    assert_array Int8[0], random.binomial(shape: 1, n: 300, p: 0, dtype: :int8)
    assert_array Int32[0, 0], random.poisson(shape: 2, mean: 0)
  end

  def test_threads_that_share_a_generator_never_draw_the_same
    random = Generator.new(seed: 1)
    switching = TracePoint.new(:line, :c_call, :c_return) { Thread.pass }
    switching.enable
    draws = Array.new(3) { Thread.new { Array.new(40) { random.random } } }.flat_map(&:value)

    assert_equal 120, draws.uniq.size
  ensure
    switching.disable
  end

  # What `rand`, a generator and its copy draw next in two children and then in their parent.
  def draws_around_forks(seed)
    run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu" }).lines.map(&:split).transpose
      #{"Cumo::NArray.srand(#{seed})" if seed}
      random = Cumo::Random::Generator.new(seed: #{seed.inspect}).tap(&:random)
      copy = Marshal.load(Marshal.dump(random))
      draw = -> { $stdout.syswrite("\#{Cumo::DFloat.new(1).rand.to_f} \#{random.random} \#{copy.random}\\n") }
      2.times { Process.wait(fork(&draw)) }
      draw.call
    RUBY
  end

  def test_each_process_draws_its_own_numbers_unless_it_was_seeded
    first, second = Array.new(2) { draws_around_forks(nil) }

    assert_equal([6, 6, 2], first.zip(second).map { |runs| runs.flatten.uniq.size })
    assert_equal draws_around_forks(7), draws_around_forks(7)
  end

  def test_seeds
    random = Generator.new
    first = random.random
    random.seed = random.seed + 0

    assert_equal [first, "philox"], [random.random, random.algorithm]
    refute_equal Generator.new.seed, random.seed
  end

  def test_empty_shapes
    (CONTINUOUS + DISCRETE).each do |name, options, _|
      assert_equal [0, 3], Generator.new.public_send(name, shape: [0, 3], **options).shape
    end
  end

  def test_bad_parameters_are_named
    random = Generator.new(seed: 1)
    { uniform: { low: 2, high: 1 }, normal: { scale: -1 }, gamma: { k: 0 }, bernoulli: { p: 1.5 }, geometric: { p: 0 },
      poisson: { mean: Float::NAN }, binomial: { n: -1, p: 0.5 }, discrete: { weight: [0, 0] } }.each do |name, options|
      assert_match(/\b#{options.keys.first}/,
                   assert_raises(ArgumentError) { random.public_send(name, shape: 2, **options) }.message)
    end
    assert_match(/int32/, assert_raises(TypeError) { random.normal(shape: 2, dtype: :int32) }.message)
    assert_raises(TypeError) { random.poisson(shape: 2, dtype: :float64) }
    assert_raises(RangeError) { random.integers(shape: 2, high: 300, dtype: :uint8) }
    assert_match(/mt19937/, assert_raises(ArgumentError) { Generator.new(algorithm: "mt19937") }.message)
    assert_match(/64 bits/, assert_raises(ArgumentError) { Generator.new(key: [1, 2, 3]) }.message)
  end
end
