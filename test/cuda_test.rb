# frozen_string_literal: true

require "test_helper"
require "stringio"
require "tmpdir"

class CudaTest < CumoTest
  CUDA = Cumo::CUDA
  Runtime = CUDA::Runtime
  Driver = CUDA::Driver
  NVRTC = CUDA::NVRTC
  Pool = CUDA::MemoryPool
  SOURCE = '__device__ int answer = 42; extern "C" __global__ void bump() { answer += 1; }'

  def skip_without_nvrtc
    NVRTC.nvrtcVersion
  rescue CUDA::RuntimeError => e
    skip e.message
  end

  def with_env(settings)
    earlier = ENV.to_h
    ENV.update(settings)
    yield
  ensure
    ENV.replace(earlier)
  end

  def test_names
    %i[RuntimeError DriverError NVRTCError CublasError CUDNNError OutOfMemoryError CompileError].each do |name|
      assert_equal StandardError, CUDA.const_get(name, false).superclass
    end
    assert_equal [CUDA, CUDA::CUDNN, []], [Cumo::Cuda, CUDA::Cudnn, CUDA::Cublas.singleton_methods]
    assert_equal [0, 1, 2, 3, 4],
                 (%w[CUBIN PTX FATBINARY OBJECT LIBRARY].map { |kind| Driver.const_get("CU_JIT_INPUT_#{kind}") })
    assert_equal [true, false, false], (%W[_k1 1k k\nx].map { |name| CUDA::Compiler.valid_kernel_name?(name) })
  end

  def test_without_a_gpu_errors_say_what_is_missing
    output = run_ruby(<<~RUBY, env: { "CUDA_VISIBLE_DEVICES" => "-1", "CUMO_DEVICE" => nil })
      include Cumo::CUDA
      p [Cumo.device, Runtime.cudaGetDeviceCount, CUDNN.available?, MemoryPool.total_bytes]
      [-> { Runtime.cudaGetDevice }, -> { Driver.cuLinkCreate }, -> { Device.new(0).use },
       -> { Cumo.with_device(:cuda) {} }].each do |call|
        call.call
      rescue Cumo::CUDA::RuntimeError, DriverError => e
        puts e.message
      end
    RUBY

    assert_equal %(["cpu", 0, false, 0]\n), output.lines.first
    assert_equal 4, output.lines.grep(/driver|CUDA-capable device/).size, output
  end

  def test_runtime_and_device
    skip_without_gpu
    device = CUDA::Device.new

    assert_operator [Runtime.cudaDriverGetVersion, Runtime.cudaRuntimeGetVersion].min, :>=, 12_000
    assert_equal [device.id, device.id, 32],
                 [Runtime.cudaGetDevice, CUDA::Device.get_currend_id, Runtime.cudaDeviceGetAttributes(10, 0)]
    assert_match(/\A\d{2,3}\z/, device.compute_capability)
    Cumo.with_device("cpu") do
      assert_equal ["cuda:#{device.id}", "cpu"], [device.with { DFloat[1].device }, Cumo.device]
      assert_equal [nil, nil, nil, nil],
                   [Runtime.cudaSetDevice(0), device.use, Runtime.cudaDeviceSynchronize, device.synchronize]
      assert_equal "cuda:#{device.id}", Cumo.device
    end
    assert_match(/ \(error=101\)\z/,
                 assert_raises(CUDA::RuntimeError) { Runtime.cudaSetDevice(Runtime.cudaGetDeviceCount) }.message)
  end

  def test_the_pool_counts_in_units_and_survives_being_switched
    skip_without_gpu
    output = run_ruby(<<~RUBY)
      pool = Cumo::CUDA::MemoryPool.tap(&:enable)
      report = -> { p [pool.used_bytes, pool.free_bytes, pool.total_bytes, pool.n_free_blocks] }
      a = Cumo::UInt8.new(513).allocate
      report.call
      p [pool.disable, pool.enabled?, (b = Cumo::UInt8.new(9).allocate).size, a.free.size, pool.enable, b.free.size]
      report.call
      p pool.free_all_blocks
      report.call
    RUBY

    assert_equal "[1024, 0, 1024, 0]\n[true, false, 9, 513, false, 9]\n[0, 1024, 1024, 1]\nnil\n[0, 0, 0, 0]\n",
                 output
  end

  def test_scalars_and_strided_reductions_allocate_nothing_large
    a = SFloat.new(1000, 1000).seq.tap { |array| Cumo.synchronize(array) }

    assert_equal 4, counted { a[(0..).step(2), (1..).step(3)].sum }[:allocated_bytes]
    assert_equal 0, counted { a.inplace * 2 }[:allocated_bytes]
  end

  def test_made_up_handles_and_wrong_types
    [-> { Driver.cuLinkComplete(7) }, -> { Driver.cuLinkDestroy(7) }, -> { Driver.cuModuleUnload(7) },
     -> { Driver.cuLinkAddData(7, 1, "", "") },
     -> { Driver.cuModuleGetGlobal(7, "x") }, -> { NVRTC.nvrtcGetPTX(7) },
     -> { NVRTC.nvrtcCreateProgram("", "", ["a"], []) }].each do |call|
      assert_raises(ArgumentError, &call)
    end
    [-> { Driver.cuLinkAddData(7, 1, 2, "") }, -> { Driver.cuLinkAddFile(7, 1, :path) },
     -> { Driver.cuModuleGetFunction(7, nil) },
     -> { Driver.cuModuleLoadData(1) },
     -> { NVRTC.nvrtcCreateProgram("", "", "a", []) }].each { |call| assert_raises(TypeError, &call) }
  end

  def test_nvrtc
    skip_without_nvrtc
    source = Struct.new(:to_str).new(%(#include "k.h"\n))
    program = NVRTC.nvrtcCreateProgram(source, "k.cu", [SOURCE], ["k.h"])

    assert_equal [Integer, Integer], NVRTC.nvrtcVersion.map(&:class)
    assert_nil NVRTC.nvrtcCompileProgram(program, [])
    assert_match(/\.entry bump.*\0\z/m, NVRTC.nvrtcGetPTX(program))
    assert_equal "\0", NVRTC.nvrtcGetProgramLog(program)
    assert_nil NVRTC.nvrtcDestroyProgram(program)
    assert_raises(ArgumentError) { NVRTC.nvrtcDestroyProgram(program) }
  end

  def test_compile_errors
    skip_without_nvrtc
    program = CUDA::NVRTCProgram.new("\nnonsense", name: "bad.cu")
    error = assert_raises(CUDA::CompileError) { program.compile(options: ["-DX"]) }
    2.times { program.destroy }

    assert_match(/bad\.cu\(2\).*Name: bad\.cu.*-DX.*^2 nonsense/m, StringIO.new.tap { |io| error.dump(io) }.string)
    with_env("CUMO_DUMP_CUDA_SOURCE_ON_ERROR" => "1") do
      assert_output("", /1 nonsense/) do
        assert_raises(CUDA::CompileError) { CUDA::Compiler.new.compile_using_nvrtc("nonsense", arch: "compute_90") }
      end
    end
  end

  def test_a_forked_child_computes_on_the_cpu_and_is_told_why_not_on_the_gpu
    skip_without_gpu
    output = run_ruby(<<~RUBY)
      a = Cumo::DFloat[1, 2].tap { |array| array.sum.to_f }
      $stdout.sync = true
      Process.wait(fork do
        puts Cumo.device, Cumo::DFloat[3, 4].sum.to_f
        a.sum.to_f rescue puts $!.message
        exit!
      end)
      puts a.sum.to_f
    RUBY

    assert_match(/\Acpu\n7.0\n.*CUDA cannot be used after a fork.*\n3.0\n\z/, output)
  end

  def test_the_driver_works_before_any_array_exists
    skip_without_gpu
    output = run_ruby(<<~RUBY)
      include Cumo::CUDA
      context = Driver.cuCtxCreate(0, Driver.cuDeviceGet(0))
      p [context == Driver.cuCtxGetCurrent, Driver.cuLinkDestroy(Driver.cuLinkCreate), Cumo::Int32[1, 2].sum.to_i]
    RUBY

    assert_equal "[true, nil, 3]\n", output
  end

  def test_an_unusable_library_disables_only_what_needs_it
    skip_without_gpu
    Dir.mktmpdir do |directory|
      unrelated = File.read("/proc/self/maps")[%r{/\S*/libm[.-]\S*}]
      %w[cufft cusolver].product([11, 12]) { |name, n| File.symlink(unrelated, "#{directory}/lib#{name}.so.#{n}") }
      output = run_ruby(<<~RUBY, env: { "LD_LIBRARY_PATH" => "#{directory}:#{ENV.fetch("LD_LIBRARY_PATH", nil)}" })
        a = Cumo::DFloat.eye(2)
        [-> { Cumo::FFT.fft(a) }, -> { Cumo::Linalg.inv(a) }].each { |call| call.call rescue puts "\#{$!.class} \#{$!}" }
        p a.dot(a).sum.to_i
      RUBY

      assert_match(/\A(Cumo::CUDA::RuntimeError).*nvidia-cufft.*\n\1.*nvidia-cusolver.*\n2\n\z/, output)
    end
  end

  def test_linking_and_loading
    skip_without_gpu
    ptx = CUDA::Compiler.new.compile_using_nvrtc(SOURCE)
    Dir.mktmpdir do |directory|
      File.binwrite(path = File.join(directory, "k.ptx"), ptx)
      link = CUDA::LinkState.new
      Driver.cuLinkAddFile(link.instance_variable_get(:@ptr), Driver::CU_JIT_INPUT_PTX, path)
      cubin = link.complete
      2.times { link.destroy }
      [[:load, ptx], [:load, cubin], [:load_file, path]].each do |call|
        loaded = CUDA::Module.new do |mod|
          mod.public_send(*call)

          assert_equal [[42].pack("l"), "bump"], [mod.get_global_var("answer"), mod.get_function("bump").name]
        end

        assert_nil loaded.unload
      end
      assert_kind_of Integer, Driver.cuModuleGetFunction(Driver.cuModuleLoad(path), "bump")
      ["nonsense", cubin[0, 100]].each do |image|
        assert_match(/\(error=\d+\)\z/, assert_raises(CUDA::DriverError) { Driver.cuModuleLoadData(image) }.message)
      end
    end
  end

  def test_the_compilers_cache
    skip_without_gpu
    # A process's first read compiles a kernel, which would land among those that are counted here.
    Int32.new(3).seq.to_a
    Dir.mktmpdir do |root|
      with_env("CUMO_CACHE_DIR" => "#{root}/new", "CUMO_CACHE_SAVE_CUDA_SOURCE" => "1") do
        answer = lambda do |code = SOURCE, **options|
          CUDA::Compiler.clear_modules
          CUDA::Compiler.new.compile_with_cache(code, **options).get_global_var("answer").unpack1("l")
        end

        assert_equal [42, 42], [answer.call, answer.call]
        entry, source = Dir["#{root}/new/*"]
        File.write(entry, "damaged" * 10)

        assert_equal [42, 42, SOURCE, 4],
                     [answer.call, answer.call(extra_source: "x"), File.read(source), Dir["#{root}/new/*"].size]
        assert_operator File.size(entry), :>, 70
        entries = Dir["#{root}/new/*.cubin"]
        answer.call(SOURCE.sub("42", "43"))
        FileUtils.cp(entry, (Dir["#{root}/new/*.cubin"] - entries).first)

        assert_equal 43, answer.call(SOURCE.sub("42", "43"))
      end
    end
  end
end
