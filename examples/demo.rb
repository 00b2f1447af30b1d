# frozen_string_literal: true

# Analyses the numeric columns of a table, then times a fused formula on large arrays.
#   ruby examples/demo.rb [FILE.csv]

require "csv"
require "cumo/narray"

# The numeric columns of a CSV file, as a matrix in which a missing value is NaN.
class Table
  class Unusable < StandardError; end

  MISSING = %r{\A(?:|na|n/a|nan|null|-)\z}i
  NUMBER = /\A[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?\z/i

  attr_reader :names, :values, :labels, :skipped

  def initialize(path)
    rows = read(path)
    header = rows.first.all? { |cell| cell.match?(NUMBER) || cell.match?(MISSING) } ? [] : rows.shift
    columns = columns_of(rows, header)
    @labels = label_rows(columns, rows.size)
    numeric, text = columns.partition { |_, cells| numeric?(cells) }
    raise Unusable, "it has no column of numbers" if numeric.empty?

    @names = numeric.map(&:first)
    @skipped = text.map(&:first)
    @values = Cumo::DFloat.cast(numeric.map { |_, cells| cells.map { |cell| number(cell) } }).transpose
  end

  private

  def read(path)
    text = File.read(path, mode: "rb:BOM|UTF-8").encode("UTF-8", invalid: :replace).scrub.gsub(/\r\n?/, "\n")
    separator = [",", ";", "\t"].max_by { |candidate| text[/\S.*/].to_s.count(candidate) }
    rows = CSV.parse(text, col_sep: separator, liberal_parsing: true).map do |row|
      row.map { |cell| cell.to_s.strip.then { |s| separator == ";" ? s.sub(/\A([-+]?\d+),(\d+)\z/, '\1.\2') : s } }
    end
    rows.reject! { |row| row.all?(&:empty?) }
    rows.empty? ? raise(Unusable, "it is empty") : rows
  end

  def columns_of(rows, header)
    Array.new([header, *rows].map(&:size).max) do |i|
      [header[i].to_s.empty? ? "column #{i + 1}" : header[i], rows.map { |row| row[i].to_s }]
    end
  end

  # A first column of text or of years names the rows, and is taken out of the data.
  def label_rows(columns, count)
    name, cells = columns.first
    return columns.shift.last if columns.size > 1 && (name.match?(/\A(year|date|id)\z/i) || !numeric?(cells))

    (1..count).map { |row| "row #{row}" }
  end

  def numeric?(cells) = cells.any?(NUMBER) && cells.grep_v(NUMBER).all?(MISSING)

  def number(cell) = cell.match?(NUMBER) ? cell.to_f : Float::NAN
end

def print_statistics(table)
  x = table.values
  columns = { "count" => (~x.isnan).count_true(axis: 0), "mean" => x.mean(axis: 0, nan: true),
              "stddev" => x.stddev(axis: 0, nan: true), "min" => x.min(axis: 0), "median" => x.median(axis: 0),
              "max" => x.max(axis: 0) }
  puts format("%-16s#{" %11s" * columns.size}", "", *columns.keys)
  table.names.zip(*columns.values.map(&:to_a)) { |row| puts format("%-16.16s#{" %11.5g" * columns.size}", *row) }
end

def print_selection(table)
  x = table.values
  score = (x - x.mean(axis: 0, nan: true)) / x.stddev(axis: 0, nan: true)
  high = score > 2
  puts "\n#{high.count_true.to_i} of #{x.size} values lie over two standard deviations above their column's mean."
  return unless high.any?

  counts = high.count_true(axis: 1)
  rows = (counts > 0).where.to_a.max_by(5) { |row| counts[row].to_i }
  puts format("They average %.5g. Most are in: %s", x[high].mean.to_f,
              rows.map { |row| "#{table.labels[row]} (#{counts[row].to_i})" }.join(", "))
end

def print_running_total(table)
  column = table.values[true, 0]
  running = (column - column.mean(nan: true)).cumsum(nan: true)
  puts format("\nThe running total of %s's departure from its mean is lowest at %s (%.5g) and highest at %s (%.5g).",
              table.names.first, table.labels[running.min_index.to_i], running.min.to_f,
              table.labels[running.max_index.to_i], running.max.to_f)
end

def seconds
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

def time_formula(size = 2**24)
  a, b = Array.new(2) { Cumo::SFloat.new(size).rand }
  distance = -> { ((a - b)**2).sum.to_f }
  result = distance.call # the first call also fills a and b and, on a GPU, compiles the kernel
  best = Array.new(5) { seconds(&distance) }.min
  puts format("\n((a - b)**2).sum over %d SFloats is %.6g: %.3f ms on %s (best of 5), reading %.1f GB/s.",
              size, result, best * 1e3, a.device, (a.byte_size + b.byte_size) / best / 1e9)
end

abort "usage: demo [FILE.csv]" if ARGV.size > 1 || ARGV.first&.start_with?("-")
path = ARGV.first || File.join(__dir__, "data/elnino.csv")
begin
  table = Table.new(path)
rescue Table::Unusable, CSV::MalformedCSVError, SystemCallError, EncodingError => e
  abort "Cannot analyse #{path}: #{e.message.sub(/ @ .*/, "")}"
end

puts "Sea surface temperature off Peru, in degrees Celsius, 1950 to 2010 (NOAA, public domain)" if ARGV.empty?
puts "#{File.basename(path)}: rows: #{table.values.shape[0]}, numeric columns: #{table.names.size}"
puts "Left out, as not numeric: #{table.skipped.join(", ")}" if table.skipped.any?
puts
print_statistics(table)
print_selection(table)
print_running_total(table)
time_formula
