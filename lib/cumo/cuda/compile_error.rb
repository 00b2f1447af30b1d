# frozen_string_literal: true

module Cumo
  module CUDA
    # Source that NVRTC refused. The message is the compiler's log.
    class CompileError < StandardError
      def initialize(log, source, name, options)
        super(log)
        @source = source
        @name = name
        @options = options
      end

      # Prints the log, and the source with its line numbers.
      def dump(io)
        lines = @source.lines(chomp: true)
        width = lines.size.to_s.size
        io.puts "NVRTC compilation error: #{message}", "-----", "Name: #{@name}", "Options: #{@options.join(" ")}",
                "CUDA source:"
        lines.each.with_index(1) { |line, number| io.puts "#{number.to_s.rjust(width, "0")} #{line}" }
        io.puts "-----"
      end
    end
  end
end
