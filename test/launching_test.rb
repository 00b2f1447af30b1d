# frozen_string_literal: true

require "test_helper"
require "tmpdir"

# Work reaches a GPU through a queue, and kernels compile in the background.
class LaunchingTest < CumoTest
  # Six formulas, none of which is read before the last is recorded.
  FORMULAS = <<~RUBY
    a = Cumo::DFloat.new(20_000).seq / 20_000
    sums = %i[sin cos exp tanh sqrt atan].map { |name| Cumo::NMath.send(name, a).sum(keepdims: true) }
  RUBY

  def setup = skip_without_gpu

  def run_uncached(code) = Dir.mktmpdir { |cache| run_ruby(code, env: { "CUMO_CACHE_DIR" => cache }) }

  def test_the_program_goes_on_while_kernels_compile
    output = run_uncached(<<~RUBY)
      #{FORMULAS}
      p Dir.children(ENV["CUMO_CACHE_DIR"]).size < 6, sums.map { |sum| sum[0].round }
    RUBY
    expected = %i[sin cos exp tanh sqrt atan].map { |name| 20_000.times.sum { Math.send(name, _1 / 2e4) }.round }

    assert_equal ["true", expected.inspect], output.lines(chomp: true)
  end

  def test_a_process_may_end_or_fork_while_kernels_compile
    assert_equal "done\n", run_uncached("#{FORMULAS}; puts :done")
    forking = "Process.wait(fork { $stderr = File.open(File::NULL); p Cumo::Int8[1, 2].sum })"

    assert_equal "3\n9194\n", run_uncached("#{FORMULAS}; #{forking}; p sums[0][0].round")
  end

  def test_more_launches_than_the_queue_holds_keep_their_order
    output = run_uncached(<<~RUBY)
      Cumo.fusion = false
      a = Cumo::Int64.new(100).seq
      4000.times { |step| a = ((a * 3) + Cumo::Int64[step]) & 0xffff }
      p a[99]
    RUBY

    assert_equal (0...4000).inject(99) { |value, step| ((value * 3) + step) & 0xffff }, Integer(output)
  end

  def test_a_library_never_gets_memory_that_another_threads_launches_still_need
    skip "it needs cuFFT" unless Cumo::CUDA::Cufft.available?
    impulse = Cumo::DComplex.zeros(1 << 16).tap { _1[0] = 1 }
    transforms = Thread.new { Array.new(100) { Cumo::FFT.fft(impulse).real.sum.round.tap { Thread.pass } } }
    totals = Array.new(100) do
      running = 20.times.inject(Cumo::DFloat.zeros(1 << 17)) { |sum, _| (sum + 1).cumsum.clip(0, 2) }
      Thread.pass
      running.sum
    end

    assert_equal [[1 << 16], [1 << 18]], [transforms.value.uniq, totals.map(&:round).uniq]
  end
end
