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
ROUNDS = 7

def seconds
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

# The best time of a Ruby statement on `a` and `b`, which a plain loop repeats.
def ours(statement, size, count)
  loop = eval(<<~RUBY, binding, __FILE__, __LINE__ + 1) # rubocop:disable Security/Eval
    ->(a, b) { i = -1; (#{statement}) while (i += 1) < #{count}; Cumo.synchronize(a) }
  RUBY
  operands = Array.new(2) { Cumo::DFloat.new(size).rand }.tap { |both| Cumo.synchronize(both) }
  Array.new(ROUNDS) { seconds { loop.call(*operands) } }.min / count
end

def theirs(library, statement, size, count)
  output, status = Open3.capture2(PYTHON, "-c", <<~PYTHON)
    import time, #{library} as xp
    def timed(a, b):
        start = time.perf_counter()
        for i in range(#{count}): #{statement}
        float(a[0])
        return time.perf_counter() - start
    print(min(timed(xp.random.rand(#{size}), xp.random.rand(#{size})) for _ in range(#{ROUNDS})) / #{count})
  PYTHON
  status.success? ? Float(output) : abort("#{library} could not be timed")
end

def report(name, own, peer, other)
  puts format("%-42s %12.3f us   %-12s %12.3f us   %.2f of its time", name, own * 1e6, peer, other * 1e6, own / other)
end

def compare(library, size, count, ruby, python = ruby)
  report("#{ruby}, #{size} elements", ours(ruby, size, count), library, theirs(library, python, size, count))
end

def start_time(*command) = Array.new(ROUNDS) { seconds { system(*command, exception: true) } }.min

if Cumo.device == "cpu"
  Cumo.enable_compatible_mode
  [3, 1000].product([["a + b"], ["a * 2.5"], %w[a.sum a.sum()], %w[a.argmax a.argmax()], %w[a.cumsum a.cumsum()]])
           .each { |size, statements| compare("numpy", size, 100_000, *statements) }
  compare("numpy", 1000, 500_000, "a[i % 1000]")
  list = Array.new(1_000_000) { rand }
  own, plain = [Cumo::DFloat.cast(list), list].map do |items|
    Array.new(ROUNDS) { seconds { items.each { |x| x } } }.min / list.size # rubocop:disable Lint/Void
  end
  report("each, for one element", own, "Array#each", plain)
else
  # Each result feeds the next op, and the last is stored.
  [["a = a + b"], ["a = a * 1.0001"], ["a = Cumo::NMath.sin(a)", "a = xp.sin(a)"], %w[a.sum a.sum()]]
    .each { |statements| compare("cupy", 1000, 5000, *statements) }
  puts "Without fusion, where each op is a launch of its own, as in CuPy:"
  Cumo.fusion = false
  [["a + b"], ["a * 2.5"], %w[Cumo::NMath.exp(a) xp.exp(a)], ["a > b"]]
    .each { |statements| compare("cupy", 1000, 5000, *statements) }
end
report("a process that loads it", start_time(RbConfig.ruby, "-I", LIB, "-e", "require 'cumo/narray'"),
       "import numpy", start_time(PYTHON, "-c", "import numpy"))
