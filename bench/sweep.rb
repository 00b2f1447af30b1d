#!/usr/bin/env ruby
# frozen_string_literal: true

# Looks for cliffs: times each kind of work over dtypes, sizes, shapes and views, against the peers of run.rb, and
# checks that all computed the same.
#
#   ruby bench/sweep.rb [--largest LOG2] [--part I/N] [PATTERN]

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "optparse"
require "cumo/narray"
require_relative "measurement"

module Bench
  # `sweep.py` has the same views and operations under the same names.
  Case = Struct.new(:operation, :dtype, :shape, :view, :axis) do
    def name = [operation, dtype, shape.join("x"), view, ("axis#{axis}" if axis)].compact.join(" ")

    def body
      x = operand(1, view)
      y = operand(2, view == "transposed" ? nil : view)
      work = OPERATIONS.fetch(operation)
      along = axis
      -> { work.call(x, y, along) }
    end

    # Scrambled whole numbers around 0, whose sums are exact, seen through the view.
    def operand(salt, view)
      stored = { "offset" => [shape[0] + 1], "strided" => [2 * shape[0]], "transposed" => shape.reverse }.fetch(view,
                                                                                                                shape)
      positions = Cumo::Int64.new(stored).seq
      array = Peers::DTYPES.key(dtype).cast(((((positions + salt) * 2_654_435_761) >> 11) % 97) - 48)
      Cumo.synchronize(array)
      VIEWS.fetch(view).call(array)
    end
  end

  VIEWS = {
    nil => :itself.to_proc, "offset" => ->(a) { a.slice(1..) }, "strided" => ->(a) { a.slice((0..).step(2)) },
    "reversed" => :reverse.to_proc, "transposed" => :transpose.to_proc
  }.freeze

  OPERATIONS = {
    "add" => ->(x, y, _) { x + y },
    "formula" => ->(x, y, _) { (x * y) + (x * 3) - y },
    "results" => ->(x, y,
      _) { (x * y).then { |shared| [shared + x, shared - y].tap { |both| Cumo.synchronize(both) }.last } },
    "exp" => ->(x, _, _) { Cumo::NMath.exp(x * 0.01) },
    "equal" => ->(x, y, _) { x.eq(y) },
    "copy" => ->(x, _, _) { x.dup },
    "mask" => ->(x, y, _) { x[y.ne(3)].dup },
    "join" => ->(x, y, axis) { x.concatenate(y, axis: axis) },
    "broadcast" => ->(x, y, axis) { x * (axis == 0 ? y.slice(0..0, true) : y.slice(true, 0..0)) },
    "sum" => ->(x, _, axis) { x.sum(axis: axis) },
    "max" => ->(x, _, axis) { x.max(axis: axis) },
    "argmax" => ->(x, _, axis) { x.argmax(axis: axis) },
    "var" => ->(x, _, axis) { x.var(axis: axis) },
    "cumsum" => ->(x, _, axis) { x.cumsum(axis: axis) },
    "sort" => ->(x, _, axis) { x.sort(axis: axis) }
  }.freeze

  DTYPES = %w[float32 float64 complex64 int32 uint8].freeze
  UNSUITED = { "complex64" => %w[max argmax sort], "int32" => %w[var exp], "uint8" => %w[var exp] }.freeze

  def self.cases(usual, largest)
    n = 2**usual
    sizes = [0, 5, 10, 13, 16, 19, usual, largest].uniq.map { |power| [2**power] }
    side = 2**(usual / 2)
    matrices = [2, 16, 100, side, n / 100, n / 2].map { |width| [n / width, width] }
    cubes = [[side / 16, side, 16], [n / 16, 4, 4], [4, 4, n / 16]]
    groups = [
      [%w[add sum cumsum], sizes, [nil], [nil]],
      [%w[formula results exp equal mask var argmax sort], [[1000], [n - 1]], [nil], [nil]],
      [%w[add sum], [[n - 1]], %w[offset strided reversed], [nil]],
      [%w[copy add], matrices.values_at(0, 3, 5), ["transposed"], [nil]],
      [%w[sum argmax var cumsum], matrices, [nil], [0, 1]],
      [%w[sort join broadcast], matrices.values_at(1, 3), [nil], [0, 1]],
      [%w[sum max], cubes, [nil], [1]]
    ]
    all = groups.flat_map { |operations, *rest| operations.product(DTYPES, *rest) }.map { |fields| Case.new(*fields) }
    all.reject { |each| UNSUITED[each.dtype]&.include?(each.operation) }
  end

  # Prints a line, and gives the speed-up, or nil if the results differ.
  def self.compare(entry, peers)
    seconds = Cumo.device == "cpu" ? 0.04 : 0.004
    own = Measurement.of(seconds: seconds, &entry.body)
    others = peers.measure({ **entry.to_h, seconds: seconds })
    name, best = others.min_by { |_, other| other.seconds }
    agrees = others.values.all? { |other| own.agrees_with?(other) }
    speed_up = best ? best.seconds / own.seconds : Float::NAN
    puts format("%-46s %10.4f ms %7.2fx %s%s", entry.name, own.seconds * 1e3, speed_up, name, agrees ? "" : " DIFFERS")
    speed_up if agrees
  end

  def self.sweep(arguments)
    device = Cumo.device[/\w+/]
    options = { largest: 28, part: "0/1" }
    pattern, = OptionParser.new do |parser|
      parser.on("--largest LOG2", Integer, "the greatest size")
      parser.on("--part I/N", "every Nth case from the Ith")
    end.parse(arguments, into: options)
    first, step = options[:part].split("/").map { |number| Integer(number) }
    chosen = cases(device == "cpu" ? 22 : 24, options[:largest]).select { |each| each.name.match?(pattern || "") }
    ratios = Peers.open("sweep.py", device) { |peers| chosen[(first..) % step].map { |each| compare(each, peers) } }
    mean = Math.exp(ratios.compact.sum { |ratio| Math.log(ratio) } / ratios.size)
    puts format("%d cases: geometric mean %.2fx, %d under 0.5x", ratios.size, mean,
                ratios.compact.count { |r| r < 0.5 })
    ratios.all?
  end
end

$stdout.sync = true
exit Bench.sweep(ARGV)
