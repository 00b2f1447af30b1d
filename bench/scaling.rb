#!/usr/bin/env ruby
# frozen_string_literal: true

# How the time and the memory of each workload grow at ten times the size. The smaller size may partly fit an L3 cache.
#
#   ruby bench/scaling.rb

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "cumo/narray"
require_relative "workloads"
require_relative "measurement"

LINEAR = Bench::WORKLOADS.reject { |each| each.kind == :toolbox || %w[sort gemm small_steps].include?(each.name) }
SIDES = Cumo.device == "cpu" ? [4096, 12_952] : [8192, 25_904]
ROUNDS = 7

sizes = SIDES.map { |side| Bench::Inputs.new(side, 1) }
LINEAR.each do |workload|
  works = sizes.map { |inputs| -> { inputs.instance_exec(&workload.body) } }
  # The sizes take turns, since a shared machine's speed drifts. The first calls of a turn take fresh pages.
  rounds = Array.new(ROUNDS) do
    small, large = works.map { |work| Array.new(7) { Bench::Measurement.timed(&work).first }.last(3).sort[1] }
    large / small
  end
  small, large = works.map { |work| Bench::Measurement.allocated_by(&work) }
  puts format("%-16s time %5.1fx (%4.1fx to %4.1fx)   memory %5.1fx", workload.name, rounds.sort[ROUNDS / 2],
              *rounds.minmax, large.fdiv(small))
end
