#!/usr/bin/env ruby
# frozen_string_literal: true

# Mixed work on 200 MB of live arrays, with no GC.start. It fails if the memory in use passes 1 GB, or if its peak in
# the last third of the run is a tenth above that of the second. SCALE multiplies both amounts.
#
#   ruby test/long/soak.rb [SECONDS] [SCALE]

$LOAD_PATH.unshift(File.expand_path("../../lib", __dir__))

require "stringio"
require "cumo/narray"
require_relative "../support/watched"

SCALE = Integer(ARGV.fetch(1, 1))
SIDE = Integer.sqrt(SCALE << 24)
PERIODS = 6

a, b, c = Array.new(3) { Cumo::SFloat.new(SIDE, SIDE).rand }.tap { |all| Cumo.synchronize(all) }
stencil = Cumo::Sparse.from_diagonals({ -1 => 1, 0 => -2, 1 => 1 }, shape: [SIDE, SIDE])
works = [
  ->(_) { a = (0.5 * a) + (0.25 * (b + c)) },
  ->(_) { (a * b).cumsum(axis: 1) },
  ->(n) { (a[0...n, true] - b[0...n, true]).var(axis: 0) },
  ->(n) { c[0...n, true].then { |part| part[part > 0.5].dup } },
  ->(n) { b[0...n, 0...256].sort(axis: 0) },
  ->(n) { a[0...n, 0...128].dot(b[0...128, 0...128]) },
  ->(n) { Cumo::FFT.rfft(c[0...16, 0..n]) },
  ->(n) { Cumo::Linalg.svd(b[0...n, 0...24], job: "S") },
  ->(n) { stencil.dot(Cumo::DFloat.cast(a[n - 1, true])) },
  ->(n) { b[n - 1, true] = Cumo::SFloat.new(SIDE).rand },
  ->(n) { Cumo.load(StringIO.new.tap { |io| Cumo.save(io, c[0...n, 0...512]) }.tap(&:rewind)) },
  ->(n) { Array.new(n) { |i| Cumo::DFloat[i, 1, 2] * 2 }.last },
  ->(n) { Thread.new { Cumo::NMath.exp(c[0...n, true]).sum.to_f }.then { |thread| Cumo::DFloat[thread.value] } }
]

# On a GPU, the host's memory counts from when the libraries have been loaded.
works.each { |work| Cumo.synchronize(work.call(SIDE / 2)) }
libraries = Cumo.device == "cpu" ? 0 : Watched.megabytes(Process.pid)
now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
random = Random.new(1)
peaks = Array.new(PERIODS) do
  finish = now.call + (Float(ARGV.fetch(0, 600)) / PERIODS)
  samples = []
  until now.call > finish
    Cumo.synchronize(works.sample(random: random).call(random.rand(24..SIDE - 1)))
    samples << [Watched.megabytes(Process.pid) - libraries, Cumo::CUDA::MemoryPool.total_bytes >> 20]
  end
  samples.transpose.map(&:max).tap { |host, gpu| puts "#{samples.size} jobs: host #{host} MB, GPU #{gpu} MB at most" }
end
peaks.transpose.each do |series|
  _, middle, last = series.each_slice(PERIODS / 3).map(&:max)
  abort "memory reached #{series.max} MB" if series.max > 1024 * SCALE
  abort "memory grew from #{middle} MB to #{last} MB" if last > (middle * 1.1) + 16
end
