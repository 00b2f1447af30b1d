# frozen_string_literal: true

# Prints the worst error of each NMath function, in ulps, on the device that CUMO_DEVICE names. It needs mpmath.
#
#   ruby bench/accuracy.rb [POINTS | FILE]   # FILE is what test/recorded/functions.py printed

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))
require "cumo/narray"
require_relative "../test/support/accuracy"

source = ARGV.fetch(0, "10000")
script = File.expand_path("../test/recorded/functions.py", __dir__)
lines = File.file?(source) ? File.readlines(source) : IO.popen(["python3", script, source], &:readlines)
abort "no reference values were made" if lines.empty?

Accuracy.worst_errors(lines).each do |result|
  puts format("%-10s %-9s %9.2f  at %s", result.function, result.type.name.delete_prefix("Cumo::"), result.ulps,
              result.point.join(", "))
end
