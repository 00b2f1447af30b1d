# frozen_string_literal: true

require "json"
require "open3"

module Bench
  # A median time, and enough of the result to tell whether two sides computed the same; or what a peer raised.
  Measurement = Struct.new(:seconds, :digest, :failure, keyword_init: true) do
    # Warms up for some seconds, and then runs for as long again.
    def self.of(seconds: 0.3, &body)
      timed(&body)
      warm_up = 0
      warm_up += timed(&body).first while warm_up < seconds
      once, result = timed(&body)
      times = Array.new((seconds / once).to_i.clamp(5, 200)) { timed(&body).first }
      new(seconds: times.sort[times.size / 2], digest: digest(result))
    end

    def self.allocated_by
      before = Cumo.stats[:allocated_bytes]
      Cumo.synchronize(yield)
      Cumo.stats[:allocated_bytes] - before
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
    def agrees_with?(other)
      size, sum = other.digest
      digest[0] == size && (digest[1] - sum).abs <= 2e-3 * digest[1].abs
    end
  end

  # The Python process that runs the other libraries on the same inputs.
  class Peers
    DTYPES = { Cumo::SFloat => "float32", Cumo::DFloat => "float64", Cumo::SComplex => "complex64",
               Cumo::Int32 => "int32", Cumo::UInt8 => "uint8" }.freeze

    attr_reader :names

    def self.open(script, *arguments, without: [])
      Open3.popen2(ENV.fetch("PYTHON", "python3"), "-B", File.join(__dir__, script), *arguments) do |to, from, _|
        yield new(to, from, without)
      end
    rescue Errno::ENOENT => e
      warn "No peers to compare with: #{e.message}"
      yield new(nil, nil, without)
    end

    def self.write_inputs(inputs, directory)
      arrays = inputs.class::STORED.to_h { |name| [name, inputs.public_send(name)] }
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
    def measure(request)
      return {} if names.empty?

      @to.puts JSON.generate([request, names])
      answer = @from.gets or raise "the peers failed on #{request}"
      JSON.parse(answer).transform_values { |fields| Measurement.new(**fields.transform_keys(&:to_sym)) }
    end
  end
end
