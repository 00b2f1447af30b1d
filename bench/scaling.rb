#!/usr/bin/env ruby
# frozen_string_literal: true

# How the time and the memory of each workload grow at ten times the size. Both sizes are beyond the caches.
#
#   ruby bench/scaling.rb

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "cumo/narray"
require_relative "workloads"
require_relative "measurement"

LINEAR = Bench::WORKLOADS.reject { |each| each.kind == :toolbox || %w[sort gemm small_steps].include?(each.name) }
SIDES = Cumo.device == "cpu" ? [4096, 12_952] : [8192, 25_904]

small, large = SIDES.map do |side|
  GC.start
  inputs = Bench::Inputs.new(side, 1)
  LINEAR.map do |workload|
    work = -> { inputs.instance_exec(&workload.body) }
    # The first calls compile, and take fresh pages from the system.
    times = Array.new(20) { Bench::Measurement.timed(&work).first }.last(15)
    [times.sort[times.size / 2], Bench::Measurement.allocated_by(&work)]
  end
end
LINEAR.zip(small, large) do |workload, before, after|
  puts format("%-16s time %5.1fx   memory %5.1fx", workload.name, *after.zip(before).map { |x, y| x.fdiv(y) })
end
