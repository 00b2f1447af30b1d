# frozen_string_literal: true

require "test_helper"

# A loop's first run guesses wrongly that the values it keeps are dead. Reading them must not run it again for each.
class ReplayTest < CumoTest
  STEPS = 120
  ORDERS = { forward: "(0...#{STEPS}).to_a", backward: "(0...#{STEPS}).to_a.reverse",
             in_two_halves: "(0...#{STEPS}).sort_by { [_1 % #{STEPS / 2}, _1] }",
             at_random: "(0...#{STEPS}).to_a.shuffle(random: Random.new(1))" }.freeze
  # The cell is carried from step to step and never kept, and each kept state needs it.
  RECURRENCE = <<~RUBY.freeze
    weights = Cumo::DFloat.new(64, 64).seq % 7 / 500
    state = cell = Cumo::DFloat.new(80, 64).seq / 4096
    kept = Array.new(#{STEPS}) do
      gate = Cumo::NMath.tanh(state.dot(weights))
      cell = gate * cell + 0.1
      state = Cumo::NMath.sin(cell) * gate
    end
  RUBY

  ORDERS.each do |name, order|
    define_method("test_a_history_that_is_read_#{name}_is_computed_a_few_times_at_most") do
      fused, unfused = %w[ON OFF].map { |fusion| run_ruby(<<~RUBY, env: { "CUMO_FUSION" => fusion }).split }
        #{RECURRENCE}
        p #{order}.sum { |step| kept[step][step] }, Cumo.stats[:replays]
      RUBY

      assert_equal unfused[0], fused[0]
      assert_includes 1..3 * STEPS, fused[1].to_i
    end
  end

  # Each old total needs the old state, which must not make a read of the last state store them all.
  def test_a_replay_keeps_few_of_the_values_that_another_would_need
    bytes = 8 * 724 * 724
    growth, *values = run_ruby(<<~RUBY, env: { "CUMO_FUSION" => "ON" }).split.map(&:to_f)
      state, total = Cumo::DFloat.ones(724, 724).cumsum(axis: 0), Cumo::DFloat.zeros(724, 724)
      best = nil
      150.times do |step|
        state = state.roll(1, axis: 1) + 1
        (total += state).sum + state.sum
        best = [state, total] if step == 139
      end
      before = Cumo.stats[:live_bytes]
      first = best[0][0]
      p Cumo.stats[:live_bytes] - before, first, best[1][0]
    RUBY

    assert_equal [141, (2..141).sum], values
    assert_operator growth, :<=, 12 * bytes
  end

  def test_the_next_runs_keep_their_history
    replays = run_ruby(<<~RUBY, env: { "CUMO_FUSION" => "ON" }).split.map(&:to_i)
      3.times do
        #{RECURRENCE}
        Cumo.synchronize(Cumo.stack(kept))
        p Cumo.stats[:replays]
      end
    RUBY

    assert_operator replays.first, :>, STEPS
    assert_operator replays.last - replays.first, :<=, 12
  end
end
