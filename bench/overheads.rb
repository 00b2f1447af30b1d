#!/usr/bin/env ruby
# frozen_string_literal: true

# Times small operations and the start of a process, against NumPy on the CPU and CuPy on a GPU.
#
#   ruby bench/overheads.rb

LIB = File.expand_path("../lib", __dir__)
$LOAD_PATH.unshift(LIB)

require "open3"
require "cumo/narray"

PYTHON = ENV.fetch("PYTHON", "python3")
ROUNDS = 21

def seconds
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

# The best time of each side. They take turns, since a shared machine's speed drifts.
def best_times(*sides) = Array.new(ROUNDS) { sides.map(&:call) }.transpose.map(&:min)

# What times a Ruby statement on `a` and `b`, which a plain loop repeats.
def ours(statement, size, count)
  loop = eval(<<~RUBY, binding, __FILE__, __LINE__ + 1) # rubocop:disable Security/Eval
    ->(a, b) { i = -1; (#{statement}) while (i += 1) < #{count}; Cumo.synchronize(a) }
  RUBY
  operands = Array.new(2) { Cumo::DFloat.new(size).rand }.tap { |both| Cumo.synchronize(both) }
  -> { seconds { loop.call(*operands) } / count }
end

# Yields the same for a Python statement.
def with_peer(library, statement, size, count)
  Open3.popen2(PYTHON, "-c", <<~PYTHON) do |to, from, _|
    import sys, time, #{library} as xp
    def timed(a, b):
        start = time.perf_counter()
        for i in range(#{count}): #{statement}
        float(a[0])
        return time.perf_counter() - start
    for _ in sys.stdin: print(timed(xp.random.rand(#{size}), xp.random.rand(#{size})) / #{count}, flush=True)
  PYTHON
    yield -> { to.puts.then { Float(from.gets || abort("#{library} could not be timed")) } }
  end
end

def report(name, own, peer, other)
  puts format("%-52s %12.3f us   %-12s %12.3f us   %.2f of its time", name, own * 1e6, peer, other * 1e6, own / other)
end

def compare(library, size, count, ruby, python = ruby)
  own, other = with_peer(library, python, size, count) { |peer| best_times(ours(ruby, size, count), peer) }
  report("#{ruby}, #{size} elements", own, library, other)
end

def starting(*command) = -> { seconds { system(*command, exception: true) } }

if Cumo.device == "cpu"
  [3, 1000].product([["a + b"], ["a * 2.5"], %w[a.sum a.sum()], %w[a.argmax a.argmax()], %w[a.cumsum a.cumsum()]])
           .each { |size, statements| compare("numpy", size, 100_000, *statements) }
  compare("numpy", 1000, 500_000, "a[i % 1000]")
  compare("numpy", 1000, 100_000, "a[1..-2]", "a[1:-1]")
  compare("numpy", 16, 100_000, "a[true, :new] * b", "a[:, None] * b")
  [500, 4000, 32_000].each do |size|
    compare("numpy", size, 2000, "a[1..-2] = (a[..-3] + a[2..]) * 0.5", "a[1:-1] = (a[:-2] + a[2:]) * 0.5")
  end
  list = Array.new(1_000_000) { rand }
  walks = [Cumo::DFloat.cast(list), list].map do |items|
    -> { seconds { items.each { |x| x } } / list.size } # rubocop:disable Lint/Void
  end
  own, plain = best_times(*walks)
  report("each, for one element", own, "Array#each", plain)
else
  # Each result feeds the next op, and the last is stored. A sum stays on the device, as it does in CuPy.
  Cumo.disable_compatible_mode
  [["a = a + b"], ["a = a * 1.0001"], ["a = Cumo::NMath.sin(a)", "a = xp.sin(a)"], %w[a.sum a.sum()]]
    .each { |statements| compare("cupy", 1000, 5000, *statements) }
  puts "Without fusion, where each op is a launch of its own, as in CuPy:"
  Cumo.fusion = false
  [["a + b"], ["a * 2.5"], %w[Cumo::NMath.exp(a) xp.exp(a)], ["a > b"]]
    .each { |statements| compare("cupy", 1000, 5000, *statements) }
end
own, other = best_times(starting(RbConfig.ruby, "-I", LIB, "-e", "require 'cumo/narray'"),
                        starting(PYTHON, "-c", "import numpy"))
report("a process that loads it", own, "import numpy", other)
