# frozen_string_literal: true

require "test_helper"
require "support/made_up_libraries"

# Choosing the device and the libraries, on made-up machines whose libraries only say what they are.
class FindingCudaTest < CumoTest
  include MadeUpLibraries

  WHEEL = "python3.12/site-packages/nvidia/cuda_nvrtc/lib"

  def driver(path = "system/libcuda.so.1", version: 13_000, capability: 90, init: 0)
    own = <<~C
      int cuInit(void) { return #{init}; }
      int cuDriverGetVersion(int *version) { *version = #{version}; return 0; }
      int cuDeviceGetCount(int *count) { *count = 1; return 0; }
      int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? #{capability / 10} : #{capability % 10}; return 0; }
    C
    library(path, whole_driver(own))
  end

  def stub_driver(path) = library(path, DRIVER_FUNCTIONS.map { |name| returning(name, 34) }.join)

  def nvrtc(directory, major)
    library("#{directory}/libnvrtc.so.#{major}", <<~C)
      int nvrtcVersion(int *major, int *minor) { *major = #{major}; *minor = 0; return 0; }
      int nvrtcGetNumSupportedArchs(int *count) { *count = 2; return 0; }
      int nvrtcGetSupportedArchs(int *known) { known[0] = #{major == 12 ? 70 : 75}; known[1] = 90; return 0; }
      #{returning("nvrtcCompileProgram", 0)}#{returning("nvrtcGetCUBIN", 0)}
    C
  end

  # What the code printed, and the lines of its stderr.
  def on_machine(code = "2.times { Cumo.device }; print Cumo.device", **settings)
    env = %w[CUDA_PATH CUDA_HOME CONDA_PREFIX VIRTUAL_ENV PYENV_ROOT CUDA_VISIBLE_DEVICES CUMO_DEVICE].to_h do |name|
      [name, nil]
    end
    env.update("HOME" => @root, "PATH" => "#{@root}/manager/shims",
               "LD_LIBRARY_PATH" => "#{@root}/stubs:#{@root}/system")
    output, errors, status = capture_ruby("-rcumo", "-e", code, env: env.merge(settings.transform_keys(&:to_s)))

    assert_predicate status, :success?, errors
    [output, errors.lines.grep(/\Acumo:/)]
  end

  def skip_if_the_machine_has_nvrtc
    return if on_machine("puts Cumo.info").first.include?("libnvrtc.so was not found")

    skip "this machine has an NVRTC of its own"
  end

  def assert_explained(reason, (device, lines))
    assert_equal ["cpu", 1], [device, lines.size]
    assert_match reason, lines.first
  end

  def test_the_driver_is_preferred_to_a_stub_under_either_name
    driver
    nvrtc("system", 13)
    %w[libcuda.so libcuda.so.1].each do |name|
      stub_driver("stubs/#{name}")

      assert_equal ["cuda:0", []], on_machine
    end
  end

  def test_a_gpu_that_cannot_be_used_is_explained_once
    nvrtc("system", 13)
    { { version: 11_080 } => /runs CUDA 11.8/, { init: 804 } => /cuInit.*804/,
      { capability: 61 } => /capability 6.1 is too old/ }.each do |fault, reason|
      driver(**fault)

      assert_explained reason, on_machine
    end
  end

  def test_a_gpu_that_the_user_passed_over_needs_no_explanation
    driver(init: 804)

    assert_equal [["cpu", []]] * 2, [on_machine(CUMO_DEVICE: "cpu"), on_machine(CUDA_VISIBLE_DEVICES: "")]
  end

  def test_a_forked_child_says_why_it_uses_the_cpu
    driver
    nvrtc("system", 13)

    assert_explained(/forked/, on_machine("Cumo.device; Process.wait(fork { Cumo.device; print Cumo.device })"))
  end

  def test_the_card_and_the_driver_decide_the_version_of_nvrtc
    [12, 13].each { |major| nvrtc("system", major) }
    { {} => 13, { capability: 70 } => 12, { version: 12_040 } => 12 }.each do |machine, major|
      driver(**machine)

      assert_equal ["cuda:0 #{major}", []], on_machine("print Cumo.device, ' ', Cumo::CUDA::NVRTC.nvrtcVersion[0]")
    end
  end

  def test_a_missing_nvrtc_is_explained
    skip_if_the_machine_has_nvrtc
    driver(capability: 70)

    assert_explained(/libnvrtc.so was not found/, on_machine)
    nvrtc("system", 13)

    assert_explained(/nvidia-cuda-nvrtc-cu12/, on_machine)
  end

  def test_wheels_are_found_under_version_managers_and_lib64
    skip_if_the_machine_has_nvrtc
    FileUtils.mkdir_p("#{@root}/manager/shims")
    FileUtils.touch("#{@root}/manager/shims/python3")
    %w[.pyenv/versions/3.12.1/lib manager/versions/3.12.1/lib manager/installs/python/3.12.1/lib .local/lib64
       venv/lib64 venv/lib].each do |folder|
      nvrtc("#{folder}/#{WHEEL}", 12)

      assert_includes on_machine("puts Cumo.info", VIRTUAL_ENV: "#{@root}/venv").first,
                      "NVRTC: 12.0 (#{@root}/#{folder}/"
      FileUtils.rm_rf("#{@root}/#{folder}")
    end
  end
end
