# frozen_string_literal: true

require "json"

# Judges NMath against the lines that test/recorded/functions.py prints.
module Accuracy
  Result = Struct.new(:function, :type, :ulps, :point)

  class << self
    def worst_errors(lines) = lines.map { |line| worst_error(JSON.parse(line)) }

    private

    def worst_error(entry)
      type = Cumo.const_get(entry["class"])
      arguments = entry["arguments"].map { |text| numbers(text, type) }
      got = evaluate(entry["function"], arguments.map { |list| type.cast(list) }).to_a
      errors = got.zip(numbers(entry["high"], type), numbers(entry["low"], type), numbers(entry["scale"], Cumo::DFloat))
                  .map { |value, high, low, scale| (value - high - low).abs / ulp(scale, type) }
      ulps, index = errors.map { |error| error.nan? ? Float::INFINITY : error }.each_with_index.max
      Result.new(entry["function"], type, ulps, arguments.map { |list| list[index] })
    end

    def numbers(text, type)
      parts = text.unpack1("m").unpack("E*")
      type.method_defined?(:imag) ? parts.each_slice(2).map { |pair| Complex(*pair) } : parts
    end

    def evaluate(function, arguments)
      case function
      when "**" then arguments.inject(:**)
      when /\Ahankel_(\d)/ then Cumo::NMath.hankel_01(*arguments)[Integer(Regexp.last_match(1))]
      else Cumo::NMath.public_send(function, *arguments)
      end
    end

    def ulp(scale, type) = Math.ldexp(type::EPSILON, Math.frexp([scale, type::MIN].max).last - 1)
  end
end
