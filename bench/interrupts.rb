#!/usr/bin/env ruby
# frozen_string_literal: true

# How late a Timeout stops each kind of long work. Each runs in a process of its own, since some is left running.
#
#   ruby bench/interrupts.rb [KIND]

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "timeout"
require_relative "../test/support/long_work"

exit(LongWork::KINDS.keys.all? { |kind| system(RbConfig.ruby, __FILE__, kind) }) if ARGV.empty?

now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
_, work = LongWork::KINDS.fetch(ARGV.first).call
due = now.call + 1
begin
  Timeout.timeout(1) { loop { Cumo.synchronize(work.call) } }
rescue Timeout::Error
  puts format("%-12s %5.0f ms late", ARGV.first, (now.call - due) * 1e3)
end
$stdout.flush
exit!(true)
