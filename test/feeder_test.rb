# frozen_string_literal: true

require "test_helper"
require "support/made_up_libraries"

# The thread that feeds a GPU, with a driver that runs nothing and a compiler that takes its time.
class FeederTest < CumoTest
  include MadeUpLibraries

  # Its alarm ends a process that hangs.
  DRIVER = <<~C
    #include <signal.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    int cuInit(void) { signal(SIGALRM, SIG_DFL); alarm(20); return 0; }
    int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
    int cuDeviceGetCount(int *count) { *count = 1; return 0; }
    int cuDeviceGetAttribute(int *value, int which) { *value = which == 76 ? 0 : 9; return 0; }
    int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 1ul << 36; return 0; }
    int cuMemGetInfo_v2(size_t *left, size_t *all) { *left = *all = 1ul << 36; return 0; }
    int cuMemAllocHost_v2(void **start, size_t bytes) { *start = malloc(bytes); return 0; }
    int cuMemAlloc_v2(size_t *start, size_t bytes) { static size_t count; *start = ++count << 36; return 0; }
    int cuMemcpyDtoHAsync_v2(void *target, size_t source, size_t bytes) { memset(target, 0, bytes); return 0; }
    int cuModuleLoadData(void) { return access(getenv("SHORTAGE"), F_OK) == 0 ? 2 : 0; }
  C
  COMPILER = <<~C
    #include <unistd.h>
    int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 0; return 0; }
    int nvrtcGetNumSupportedArchs(int *count) { *count = 1; return 0; }
    int nvrtcGetSupportedArchs(int *known) { *known = 90; return 0; }
    int nvrtcCompileProgram(void) { usleep(500000); return 0; }
  C

  def on_made_up_gpu(code, env = {})
    library("libcuda.so.1", whole_driver(DRIVER))
    others = %w[CreateProgram DestroyProgram GetCUBINSize GetCUBIN].map { returning("nvrtc#{_1}", 0) }
    library("libnvrtc.so.13", COMPILER + others.join)
    machine = %w[CUDA_PATH CUDA_HOME CONDA_PREFIX VIRTUAL_ENV PYENV_ROOT].to_h { [_1, nil] }
    machine.update("LD_LIBRARY_PATH" => @root, "CUMO_DEVICE" => "cuda", "CUMO_CACHE_DIR" => "#{@root}/cache",
                   "SHORTAGE" => "#{@root}/shortage")
    run_ruby(code, env: machine.merge(env))
  end

  def test_a_failure_is_reported_only_while_its_cause_lasts
    assert_equal "failed\nfailed\nread\n", on_made_up_gpu(<<~RUBY)
      sines = Cumo::NMath.sin(Cumo::DFloat.new(5000).seq)
      [true, true, false].each do |is_short|
        is_short ? File.write(ENV["SHORTAGE"], "") : File.delete(ENV["SHORTAGE"])
        sines[0]
        puts :read
      rescue Cumo::CUDA::DriverError
        puts :failed
        sleep 0.1
      end
    RUBY
  end

  def test_a_read_in_a_loop_starts_a_large_pending_product
    output = on_made_up_gpu(<<~RUBY)
      [1 << 10, 1 << 18].each do |rows|
        matrix, weights = [[rows, 64], [64]].map { Cumo::SFloat.new(_1).seq }
        Cumo.synchronize(matrix, weights, column = Cumo::SFloat.new(rows).seq)
        product = nil
        6.times do
          weights -= (product = column.dot(matrix))
          column.sum.to_f
        end
        puts product.explain[/stored|pending/]
      end
    RUBY

    assert_equal %w[pending stored], output.split
  end

  def test_a_formula_that_is_always_stored_starts_while_the_gpu_is_idle
    output = on_made_up_gpu(<<~RUBY)
      [1 << 10, 1 << 20].each do |size|
        Cumo.synchronize(wave = Cumo::DFloat.new(size).seq)
        states = Array.new(12) do
          wave = Cumo::NMath.sin(wave)
          wave.explain[/stored|pending/].tap { (wave[1..] * wave[0..-2]).sum.to_f }
        end
        puts states.values_at(0, -1)
      end
    RUBY

    assert_equal %w[pending pending pending stored], output.split
  end

  # Without the pool, freeing the sum's scratch waits for the queue.
  def test_a_process_ends_while_abandoned_work_waits_for_a_compiler
    assert_equal "left\n", on_made_up_gpu(<<~RUBY, "CUMO_MEMORY_POOL" => "OFF")
      require "timeout"
      matrix = Cumo::DFloat.new(2048, 2048).seq
      begin
        Timeout.timeout(0.2) { (matrix + matrix.sum(axis: 0)).send(:decompose, :eigh) }
      rescue Timeout::Error
        puts :left
      end
    RUBY
  end
end
