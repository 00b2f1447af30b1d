#!/usr/bin/env ruby
# frozen_string_literal: true

# How the time and the memory of each workload grow when its arrays go from 200 MB to 2 GB. It needs 22 GB, and
# up to half an hour on a small CPU.
#
#   ruby bench/scaling.rb [WORKLOAD...]

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "cumo/narray"
require_relative "workloads"
require_relative "measurement"

LINEAR = Bench::WORKLOADS.reject { |each| each.kind == :toolbox || %w[sort gemm small_steps].include?(each.name) }
SIDES = [7072, 22_360].freeze
ROUNDS = 5

def median(values) = values.sort[values.size / 2]

def report(workload)
  works = SIDES.map { |side| Bench::Inputs.new(side, 1) }.map { |inputs| -> { inputs.instance_exec(&workload.body) } }
  # The sizes take turns, since a shared machine's speed drifts. The first calls of a turn take fresh pages.
  rounds = Array.new(ROUNDS) do
    works.map { |work| median(Array.new(6) { Bench::Measurement.timed(&work).first }.last(3)) }
  end
  ratios = rounds.map { |small, large| large / small }
  small, large = works.map { |work| Bench::Measurement.allocated_by(&work) }
  puts format("%-16s %8.3f ms   time %5.1fx (%4.1fx to %4.1fx)   memory %5.1fx", workload.name,
              median(rounds.map(&:first)) * 1e3, median(ratios), *ratios.minmax, large.fdiv(small))
end

$stdout.sync = true
[Bench::COPY, *LINEAR].select { |each| ARGV.empty? || ARGV.include?(each.name) }.each do |workload|
  report(workload)
  GC.start
end
