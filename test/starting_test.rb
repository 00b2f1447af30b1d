# frozen_string_literal: true

require "test_helper"
require "tmpdir"

# What is paid once: loading the library, and making kernels.
class StartingTest < CumoTest
  # A sanitizer takes milliseconds over each launch, and later steps show it nothing new.
  STEPS = SANITIZER ? 1000 : 10_000

  def adam(steps)
    x, m, v = Array.new(3) { SFloat.new(5000).rand }
    (1..steps).each do |t|
      gradient = 2 * (x - 3)
      m = (0.9 * m) + (0.1 * gradient)
      v = (0.999 * v) + (0.001 * (gradient**2))
      x -= 0.01 * (m / (1 - (0.9**t))) / (NMath.sqrt(v / (1 - (0.999**t))) + 1e-8)
    end
    x.mean.to_f
  end

  # The logistic equation, whose solutions all tend to 3.
  def runge_kutta(steps, step = 0.01)
    y = DFloat.new(5000).rand(0.5, 5)
    slope = ->(at) { at * (1 - (at / 3)) }
    steps.times do
      k1 = slope[y]
      k2 = slope[y + (step / 2 * k1)]
      k3 = slope[y + (step / 2 * k2)]
      k4 = slope[y + (step * k3)]
      y += step / 6 * (k1 + (2 * k2) + (2 * k3) + k4)
    end
    y.mean.to_f
  end

  # Two clouds, around 2 and 4.
  def kmeans(steps)
    points = (SFloat.new(2400, 2).rand_norm * 0.1) + (2 + (2 * (SFloat.new(2400, 1).seq % 2)))
    centres = SFloat[[0, 0], [5, 5]]
    steps.times do
      distances = ((points[true, :new, true] - centres[:new, true, true])**2).sum(axis: 2)
      members = SFloat.cast(distances.argmin(axis: 1)[true, :new].eq(Int32[[0, 1]]))
      centres = members.transpose.dot(points) / members.sum(axis: 0)[true, :new]
    end
    centres.mean.to_f
  end

  %i[adam runge_kutta kmeans].each do |loop|
    define_method("test_#{loop}_settles_on_a_fixed_set_of_kernels") do
      NArray.srand(1)

      assert_operator counted { send(loop, 200) }[:kernels], :<=, 32
      assert_operator counted { assert_in_delta 3, send(loop, STEPS), 0.02 }[:kernels], :<=, 2
    end
  end

  def test_a_second_run_compiles_nothing
    skip_without_gpu
    script = "Cumo::SFloat.new(50_000).rand.then { |a| (a * a).cumsum.sort.sum.to_f }; p Cumo.stats[:compiles]"
    Dir.mktmpdir do |directory|
      first, second = Array.new(2) { Integer(run_ruby(script, env: { "CUMO_CACHE_DIR" => directory })) }

      assert_equal [true, 0], [first > 0, second]
    end
  end

  def test_past_the_compile_budget_a_formula_must_recur_or_be_too_large_to_run_op_by_op
    skip_without_gpu
    output = run_ruby(<<~RUBY, env: { "CUMO_COMPILE_BUDGET" => "0" })
      a = Cumo::SFloat.new(1000).rand.tap { |array| Cumo.synchronize(array) }
      launches = ->(&work) { -Cumo.stats[:launches] + work.call.then { Cumo.stats[:launches] } }
      p Array.new(5) { launches.call { Cumo.synchronize((a * 2) + 1) } }.values_at(0, 1, 3, 4)
      rows, columns = [[2**14, 1], [2**15]].map { |shape| Cumo::DFloat.new(shape).rand.tap { |x| Cumo.synchronize(x) } }
      p launches.call { (((rows - columns) * 2) + 1).sum }
    RUBY

    assert_equal "[2, 2, 1, 1]\n1\n", output
  end

  def test_a_compile_budget_must_be_a_count
    skip_without_gpu
    output = run_ruby("(Cumo::SFloat.new(9).rand * 2 + 1).to_a rescue p $!", env: { "CUMO_COMPILE_BUDGET" => "many" })

    assert_match(/ArgumentError.*CUMO_COMPILE_BUDGET is .*many/, output)
  end

  def test_a_ractor_may_be_the_first_to_use_any_part
    directory = Dir.mktmpdir
    output = run_ruby(<<~RUBY)
      ractor = Ractor.new(Cumo::DFloat[[2, 0], [0, 4]], #{"#{directory}/m.npy".dump}, name: "first") do |m, file|
        Cumo.save(file, m)
        kernel = Cumo::CUDA::ElementwiseKernel.new("T x", "T y", "y = x", "copy")
        [Cumo::FFT.fft(m).real, Cumo::Linalg.inv(m), Cumo::Blas.gemm(m, m), Cumo::Sparse.from_dense(m).dot(m), Cumo.load(file),
         Cumo::Random::Generator.new.binomial(shape: 2, n: 3, p: 1)].map { |a| a.sum.to_f } << kernel.source(m).include?("y = x")
      end
      p ractor.name, ractor.respond_to?(:value) ? ractor.value : ractor.take
    RUBY

    assert_equal %("first"\n[4.0, 0.75, 20.0, 20.0, 6.0, 6.0, true]\n), output
  ensure
    FileUtils.rm_rf(directory)
  end

  def test_ractors_can_read_every_constant
    # Private constants cannot be listed, so their names come from the source.
    names = Dir["#{ROOT}/lib/**/*.rb"].flat_map { |file| File.read(file, encoding: "UTF-8").scan(/^ *([A-Z]\w*) =/) }
    output = run_ruby(<<~RUBY)
      Cumo.const_get(:Preloading).load_parts(Cumo)
      ObjectSpace.each_object(Module).select { |mod| mod.name&.start_with?("Cumo") }.product(#{names.flatten.uniq}) do |mod, name|
        puts "\#{mod}::\#{name}" if mod.const_defined?(name, false) && !Ractor.shareable?(mod.const_get(name))
      end
    RUBY

    assert_empty output
  end

  def test_only_the_first_array_looks_for_cuda
    skip "#{SANITIZER} loads the driver itself" if SANITIZER
    skip "needs glibc's loader" unless RUBY_PLATFORM.match?(/linux(-gnu)?\z/)
    looked = ["nil", "Cumo::SFloat[1]"].map do |code|
      _, trace, = capture_ruby("-rcumo/narray", "-e", code, env: { "LD_DEBUG" => "libs", "CUMO_DEVICE" => "auto" })
      trace.b.include?("libcuda.so")
    end

    assert_equal [false, true], looked
  end
end
