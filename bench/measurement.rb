# frozen_string_literal: true

require "json"
require "open3"
require "tmpdir"

module Bench
  # A median time, and enough of the result to tell whether two sides computed the same.
  Measurement = Struct.new(:seconds, :digest, keyword_init: true) do
    def self.of(&)
      timed(&)
      warm_up = 0
      warm_up += timed(&).first while warm_up < 0.3
      seconds, result = timed(&)
      times = Array.new((0.3 / seconds).to_i.clamp(5, 200)) { timed(&).first }
      new(seconds: times.sort[times.size / 2], digest: digest(result))
    end

    def self.timed
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      Cumo.synchronize(result = yield)
      [Process.clock_gettime(Process::CLOCK_MONOTONIC) - start, result]
    end

    # The size, and a sum of magnitudes that is weighted by position.
    def self.digest(result)
      magnitudes = Cumo::DFloat.cast(result.respond_to?(:abs) ? result.abs : result).reshape(nil)
      [magnitudes.size, magnitudes.mulsum((Cumo::Int64.new(magnitudes.size).seq % 7) + 1).to_f]
    end

    # The allowance is for peers that accumulate in single precision, and for different random numbers.
    def agrees_with?(other) = digest[0] == other.digest[0] && (digest[1] - other.digest[1]).abs <= 2e-3 * digest[1].abs
  end

  # The Python process that runs the other libraries on the same inputs.
  class Peers
    DTYPES = { Cumo::SFloat => "float32", Cumo::DFloat => "float64", Cumo::SComplex => "complex64",
               Cumo::Int32 => "int32" }.freeze

    attr_reader :names

    def self.open(inputs, device, without: [])
      Dir.mktmpdir("cumo-bench") do |directory|
        write_inputs(inputs, directory)
        Open3.popen2(ENV.fetch("PYTHON", "python3"), File.join(__dir__, "peers.py"), device, directory) do |to, from, _|
          return yield new(to, from, without)
        end
      end
    rescue Errno::ENOENT => e
      warn "No peers to compare with: #{e.message}"
      yield new(nil, nil, without)
    end

    def self.write_inputs(inputs, directory)
      arrays = Inputs::STORED.to_h { |name| [name, inputs.public_send(name)] }
      arrays.each { |name, array| File.binwrite(File.join(directory, name.to_s), array.to_binary) }
      layouts = arrays.transform_values { |array| [DTYPES.fetch(array.class), array.shape] }
      File.write(File.join(directory, "inputs.json"), JSON.generate(layouts))
    end

    def initialize(to, from, without)
      @to = to
      @from = from
      @names = JSON.parse(from&.gets || "[]").reject { |name| name.start_with?(*without) }
    end

    # Each peer's measurement, by its name.
    def measure(workload)
      return {} if names.empty?

      @to.puts JSON.generate([workload.name, names])
      answer = @from.gets or raise "the peers failed on #{workload.name}"
      JSON.parse(answer).transform_values { |fields| Measurement.new(**fields.transform_keys(&:to_sym)) }
    end
  end
end
