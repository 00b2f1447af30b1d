# frozen_string_literal: true

require "test_helper"

class InterruptsTest < CumoTest
  def long_work(kind, code)
    run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu", "CUMO_NUM_THREADS" => "2" })
      require "timeout"
      require #{File.join(__dir__, "support/long_work").dump}
      input, work = LongWork::KINDS.fetch(#{kind.dump}).call
      #{code}
    RUBY
  end

  # Each would take a minute or more.
  %w[reduction elementwise scan high_order high_orders transposed cast svd].each do |kind|
    define_method("test_a_timeout_stops_#{kind}_and_leaves_its_input") do
      output = long_work(kind, <<~RUBY)
        before, start = input.sum.to_f, Time.now
        Timeout.timeout(0.3) { Cumo.synchronize(work.call) } rescue puts $!.class
        p Time.now - start < #{SANITIZER ? 200 : 20}, input.sum.to_f == before
      RUBY

      assert_equal %w[Timeout::Error true true], output.split
    end
  end

  def test_other_threads_run_during_long_work
    output = long_work("reduction", <<~RUBY)
      worker = Thread.new { Cumo.synchronize(work.call) }
      5.times { sleep 0.05 }
      p worker.status
    RUBY

    # Ruby says this of a thread that runs without its lock.
    assert_equal "\"sleep\"\n", output
  end

  def test_a_timeout_stops_the_making_of_a_ruby_array
    output = long_work("to_a", <<~RUBY)
      before = GC.stat(:total_allocated_objects)
      Timeout.timeout(0.01) { work.call } rescue puts $!.class
      p GC.stat(:total_allocated_objects) - before < input.shape[0]
    RUBY

    assert_equal %w[Timeout::Error true], output.split
  end

  def test_a_timeout_stops_the_wait_for_what_another_thread_computes
    output = long_work("elementwise", <<~RUBY)
      result = work.call
      first = Thread.new { result[0].to_f }
      sleep 0.3
      Timeout.timeout(0.1) { result[1].to_f } rescue puts $!.class
      p first.alive?
    RUBY

    assert_equal %w[Timeout::Error true], output.split
  end

  def test_work_outlasts_handled_signals_and_still_stops_for_an_exception
    output = run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu" })
      work = ->(a) { Cumo::NMath.sin(a[true, :new] * a).sum.to_f }
      short, long = [1 << 14, 1 << 19].map { |size| Cumo::DFloat.new(size).rand }
      quiet, signals, last = work.call(short), 0, nil
      trap("USR1") { short.sum.to_f; raise IOError if (signals += 1) == last }
      Thread.new { loop { sleep 0.02; Process.kill("USR1", Process.pid) } }
      p work.call(short) == quiet
      # Work that ignored signals for ever longer would never let this many be handled.
      last = signals + 100
      Thread.new { sleep 60; exit!(false) }
      work.call(long) rescue puts $!.class
    RUBY

    assert_equal %w[true IOError], output.split
  end

  def test_a_handler_may_leave_the_fiber_of_long_work
    output = run_ruby(<<~RUBY, env: { "CUMO_DEVICE" => "cpu", "CUMO_NUM_THREADS" => "1" })
      a, signals = Cumo::DFloat.new(1 << 14).rand, 0
      trap("USR1") { Fiber.yield if (signals += 1) == 10 }
      sender = Thread.new { loop { sleep 0.02; Process.kill("USR1", Process.pid) } }
      Fiber.new { Cumo::NMath.sin(a[true, :new] * a).sum(1).to_a; sleep }.resume
      sender.kill.join
      GC.start
      others = Array.new(40) { |i| Fiber.new { [i].each { Fiber.yield }.first }.tap(&:resume) }
      # This waits for the work to end.
      Process.wait(fork { exit! })
      p others.sum(&:resume)
    RUBY

    assert_equal "780\n", output
  end

  # Four jobs may be left, each with three threads.
  def test_work_that_was_left_behind_does_not_pile_up_or_block_other_work
    output = long_work("svd", <<~RUBY)
      threads = Array.new(12) do
        Timeout.timeout(0.5) { work.call } rescue nil
        Dir.children("/proc/self/task").size
      end
      p threads.max - threads.first <= 4 * 3
      p Cumo::Linalg.inv(Cumo::DFloat.eye(400) * 2).sum.to_f
    RUBY

    assert_equal %w[true 200.0], output.split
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
      solver = Thread.new { work.call }
      # The steps before the decomposition can be stopped, and would leave nothing behind.
      sleep 0.05 until solver.backtrace.first&.include?("decompose")
      sleep 1
      solver.kill.join
      p system("true")
      Timeout.timeout(0.1) { fork { exit! } } rescue puts $!.class
    RUBY

    assert_equal %w[true Timeout::Error], output.split
  end

  # Where Ruby has M:N threads, the one that forks may wake from its wait on another native thread.
  def test_a_thread_may_compute_while_it_forks
    output = run_ruby(<<~RUBY, feature: nil, env: { "CUMO_DEVICE" => "cpu", "RUBY_MN_THREADS" => "1" })
      WORK = -> { Cumo::NMath.sin(Cumo::DFloat.new(1 << 21).seq).sum }
      Process.singleton_class.prepend(Module.new { def _fork = (WORK.call; super) })
      require "cumo/narray"
      3.times { Thread.new { loop(&WORK) } }
      forks = Thread.new { Array.new(10) { Process.wait2(fork { exit!(true) }).last } }
      p forks.join(60)&.value&.all?(&:success?)
      # Ruby's own teardown of M:N threads can crash, with or without this library.
      $stdout.flush
      exit!(true)
    RUBY

    assert_equal "true\n", output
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
      launches.call # The first plans may differ.
      quiet, signals = launches.call, 0
      trap("USR1") { signals += 1 }
      Thread.new { loop { sleep 0.002; Process.kill("USR1", Process.pid) } }
      (vectors, count), (quiet_vectors, quiet_count) = launches.call, quiet
      p vectors == quiet_vectors, count - quiet_count, signals > 3
    RUBY

    assert_equal %w[true 0 true], output.split
  end
end
