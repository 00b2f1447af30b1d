#!/usr/bin/env ruby
# frozen_string_literal: true

# Times the workloads on this gem and on whichever of NumPy (on the CPU), CuPy, PyTorch and torch.compile (on a GPU)
# are installed, and checks that all computed the same. With --all-peers, PyTorch and JAX run on the CPU too.
#
#   ruby bench/run.rb [--side S] [--without PEER] [--all-peers] [WORKLOAD | single | chain | toolbox]...

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "optparse"
require "tmpdir"
require "cumo/narray"
require_relative "workloads"
require_relative "measurement"

module Bench
  COMPILER = "torch.compile"

  Row = Struct.new(:workload, :own, :peers, :allocated) do
    # Against the fastest peer that runs the code as it is written.
    def speed_up = peers.except(COMPILER).values.map(&:seconds).min&./(own.seconds)

    def against_compiler = peers[COMPILER]&.seconds&./(own.seconds)

    def disagreeing = peers.reject { |_, other| own.agrees_with?(other) }.keys
  end

  # Measures and prints one row at a time.
  class Report
    def initialize(inputs, peers)
      @inputs = inputs
      @peers = peers
      copy = measure(COPY)
      @pass_seconds = [copy.own, *copy.peers.values].map(&:seconds).min / COPY.passes
      puts format("N = %<n>d. The fastest copy moves %<rate>.0f GB/s.", n: inputs.n,
                                                                        rate: 4e-9 * inputs.n / @pass_seconds)
    end

    def run(workloads)
      print_line("ms", "cumo-rs", *@peers.names, "speed-up", "of copy", "MB taken")
      rows = workloads.map { |workload| measure(workload).tap { |row| print_row(row) } }
      rows.group_by { |row| row.workload.kind }.each { |kind, group| summarise(kind, group) }
      rows
    end

    private

    def measure(workload)
      own = Measurement.of { @inputs.instance_exec(&workload.body) }
      allocated = Measurement.allocated_by { @inputs.instance_exec(&workload.body) }
      Row.new(workload, own, @peers.measure(workload.name), allocated)
    end

    def print_row(row)
      times = [row.own, *row.peers.values_at(*@peers.names)].map { |side| side && format("%.3f", side.seconds * 1e3) }
      share = row.workload.passes && format("%.0f%%", 100 * row.workload.passes * @pass_seconds / row.own.seconds)
      print_line(row.workload.name, *times, ratio(row.speed_up), share, format("%.1f", row.allocated / 1e6))
      row.disagreeing.each { |name| puts "  #{name} got #{row.peers[name].digest}, and we #{row.own.digest}" }
    end

    def summarise(kind, rows)
      { "the fastest peer" => :speed_up, COMPILER => :against_compiler }.each do |rival, measure|
        ratios = rows.filter_map(&measure)
        next if ratios.empty?

        mean = Math.exp(ratios.sum { |each| Math.log(each) } / ratios.size)
        puts "#{kind} against #{rival}: geometric mean #{ratio(mean)}, least #{ratio(ratios.min)}"
      end
    end

    def ratio(value) = value && format("%.2fx", value)

    def print_line(name, *cells) = puts(name.ljust(16) + cells.map { |cell| cell.to_s.rjust(15) }.join)
  end

  def self.main(arguments)
    device = Cumo.device[/\w+/]
    options = device == "cpu" ? { side: 4096, without: %w[PyTorch JAX] } : { side: 8192, without: [] }
    names = OptionParser.new do |parser|
      parser.on("--side S", Integer, "arrays have S * S elements") { |side| options[:side] = side }
      parser.on("--without PEER", "such as torch.compile") { |name| options[:without] << name }
      parser.on("--all-peers") { options[:without].clear }
    end.parse(arguments)
    workloads = names.flat_map do |name|
      found = WORKLOADS.select { |each| [each.name, each.kind.to_s].include?(name) }
      found.empty? ? abort("There is no workload #{name}.") : found
    end
    puts Cumo.info
    inputs = Inputs.new(options[:side], device == "cpu" ? 1024 : 4096)
    Dir.mktmpdir("cumo-bench") do |directory|
      Peers.write_inputs(inputs, directory)
      Peers.open("peers.py", device, directory, *options[:without], without: options[:without]) do |peers|
        Report.new(inputs, peers).run(names.empty? ? WORKLOADS : workloads).all? { |row| row.disagreeing.empty? }
      end
    end
  end
end

$stdout.sync = true
exit Bench.main(ARGV)
