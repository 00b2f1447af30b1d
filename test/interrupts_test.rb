# frozen_string_literal: true

require "test_helper"

class InterruptsTest < CumoTest
  def long_work(kind, code)
    run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu" })
      require "timeout"
      require #{File.join(__dir__, "support/long_work").dump}
      input, work = LongWork::KINDS.fetch(#{kind.dump}).call
      #{code}
    RUBY
  end

  # Each would take minutes.
  %w[reduction elementwise scan svd].each do |kind|
    define_method("test_a_timeout_stops_#{kind}_and_leaves_its_input") do
      output = long_work(kind, <<~RUBY)
        before, start = input.sum.to_f, Time.now
        Timeout.timeout(0.3) { Cumo.synchronize(work.call) } rescue puts $!.class
        p Time.now - start < 20, input.sum.to_f == before
      RUBY

      assert_equal %w[Timeout::Error true true], output.split
    end
  end

  def test_an_interrupt_while_an_error_is_raised_is_not_lost
    output = run_ruby(<<~RUBY)
      a, b = Cumo::DFloat.zeros(2), Cumo::DFloat.zeros(3)
      mistakes = [-> { a + b }, -> { a[:nonsense] }, -> { a.sum(nonsense: 1) }, -> { Cumo::NMath.atan2(a, b) }, -> { a.diagonal(0, 1) }]
      ended = (mistakes * 3).map do |mistake|
        thread = Thread.new { loop { mistake.call rescue nil } }
        sleep 0.001
        thread.kill.join(10)
      end
      p ended.all?
    RUBY

    assert_equal "true\n", output
  end

  def test_work_that_was_left_behind_holds_up_neither_commands_nor_interrupts
    output = long_work("svd", <<~RUBY)
      Timeout.timeout(1) { work.call } rescue nil
      p system("true")
      Timeout.timeout(0.1) { fork { exit! } } rescue puts $!.class
    RUBY

    assert_equal %w[true Timeout::Error], output.split
  end

  def test_a_wait_outlasts_any_number_of_handled_signals
    output = run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu", "CUMO_NUM_THREADS" => "1" })
      signals = 0
      trap("USR1") { signals += 1 }
      Thread.new { loop { sleep 0.012; Process.kill("USR1", Process.pid) } }
      (1..).each do |step|
        signals = 0
        Cumo::Linalg.svd(Cumo::DFloat.new(400 * step, 400 * step).rand)
        break puts "done" if signals > 100
      end
    RUBY

    assert_equal "done\n", output
  end

  def test_signals_that_are_handled_do_not_restart_a_decomposition
    output = run_ruby(<<~RUBY)
      a = Cumo::DFloat.new(700, 700).rand.tap { |array| Cumo.synchronize(array) }
      launches = lambda do
        before = Cumo.stats[:launches]
        [Cumo::Linalg.svd(a).first.to_a, Cumo.stats[:launches] - before]
      end
      quiet, signals = launches.call, 0
      trap("USR1") { signals += 1 }
      Thread.new { loop { sleep 0.002; Process.kill("USR1", Process.pid) } }
      p launches.call == quiet, signals > 3
    RUBY

    assert_equal %w[true true], output.split
  end
end
