# frozen_string_literal: true

require "rbconfig"

# A Ruby process under a limit of time and of memory. It writes "ready MEGABYTES" to descriptor 3 once it has loaded,
# and both limits count from there, so that starting CUDA does not. Then it writes "pass", or "fail" and a reason.
class Watched
  LOAD_SECONDS = 60
  TEXT_KEPT = 1 << 20

  # Resident memory that no file backs.
  def self.megabytes(pid)
    status = File.read("/proc/#{pid}/status")
    kilobytes = status.scan(/^Rss(?:Anon|Shmem):\s+(\d+)/).flatten
    kilobytes = status.scan(/^VmRSS:\s+(\d+)/).flatten if kilobytes.empty?
    kilobytes.sum(&:to_i) / 1024
  rescue Errno::ENOENT, Errno::ESRCH
    0
  end

  def initialize(seconds:, megabytes:)
    @seconds = seconds
    @megabytes = megabytes
    @report = "".b
    @log = "".b
  end

  # Why the process failed, or nil.
  def failure(*arguments)
    (report_in, report_out), (log_in, log_out) = Array.new(2) { IO.pipe }
    @pipes = { report_in => @report, log_in => @log }
    # A panic that a case rescues shows only if it is printed.
    @pid = spawn({ "RUST_BACKTRACE" => "0" }, RbConfig.ruby, *arguments,
                 3 => report_out, in: File::NULL, %i[out err] => log_out, pgroup: true, rlimit_core: 0)
    [report_out, log_out].each(&:close)
    watch || verdict
  ensure
    stop
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def watch
    deadline = now + LOAD_SECONDS
    baseline = nil
    until (@status = Process.wait2(@pid, Process::WNOHANG)&.last)
      sleep 0.01
      drain
      deadline = now + @seconds if !baseline && (baseline = @report[/^ready (\d+)\n/, 1]&.to_i)
      return "hang: over the time limit" if now > deadline
      return "memory: grew by over #{@megabytes} MB" if baseline && Watched.megabytes(@pid) > baseline + @megabytes
    end
  end

  def drain
    @pipes.each do |io, text|
      chunk = io.read_nonblock(1 << 16, exception: false)
      text << chunk if chunk.is_a?(String) && text.size < TEXT_KEPT
    end
  end

  def verdict
    drain
    return "panic: #{@log[/panicked at.*\n?.*/]}" if @log.include?("panicked at")
    return "crash: #{@log[/\[BUG\] .*/] || Signal.signame(@status.termsig)}" if @status.signaled?
    return @report[/^fail (.*)/, 1] if @report.match?(/^fail /)

    "crash: exit status #{@status.exitstatus} #{@log[/.+/]}" unless @status.success? && @report.match?(/^pass$/)
  end

  # The group holds only this process and what it forked.
  def stop
    @pipes&.each_key(&:close)
    return unless @pid

    Process.kill(:KILL, -@pid)
    Process.wait(@pid) unless @status
  rescue Errno::ESRCH
    nil
  end
end
