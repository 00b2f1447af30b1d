# frozen_string_literal: true

require "json"

# Reads and judges the cases under test/conformance, whose README gives the format.
module Corpus
  # The corpus, and the answers recorded from NumPy and SciPy.
  FILES = Dir.glob("{conformance/*,recorded/{fft,linalg,sparse}}.jsonl", base: File.dirname(__dir__)).freeze

  class << self
    def lines(file) = File.readlines(File.expand_path("../#{file}", __dir__), encoding: "UTF-8")

    # What went wrong with a case, or nil if it passes.
    def failure(entry)
      got = answer(entry["code"])
      return if match?(entry["want"], got, entry["tol"])

      "#{entry["id"]}: #{entry["code"]}\n  want #{entry["want"].to_json[0, 400]}\n  got  #{got.to_json[0, 400]}"
    end

    private

    # Snippets are written to be terse, not to be free of warnings.
    def answer(code)
      verbose = $VERBOSE
      $VERBOSE = nil
      encode(TOPLEVEL_BINDING.dup.eval(code, "(case)"))
    rescue StandardError, ScriptError, NoMemoryError => e
      { "raises" => e.class.name, "message" => e.message.b[0, 200].dump }
    ensure
      $VERBOSE = verbose
    end

    def encode(value)
      case value
      when Array then value.map { |item| encode(item) }
      when Numeric then encode_number(value)
      when nil, true, false then value
      when Symbol then { "symbol" => value.to_s }
      when Module then { "class" => value.to_s }
      when String then value.b.match?(/[^ -~\n]/) ? { "bytes" => value.unpack1("H*") } : value
      when Cumo::NArray then encode_array(value)
      else { "object" => value.class.to_s }
      end
    end

    def encode_number(value)
      case value
      when Complex then { "complex" => encode(value.rect) }
      when Rational then { "rational" => value.to_s }
      else value.finite? ? value : { "float" => value.to_s }
      end
    end

    def encode_array(array)
      values = array.shape.include?(0) ? [] : array.to_a.flatten([array.ndim - 1, 0].max)
      { "narray" => array.class.to_s.delete_prefix("Cumo::"), "shape" => array.shape, "values" => encode(values) }
    end

    def match?(want, got, tolerance)
      return false unless want.instance_of?(got.class)

      case want
      when Float then tolerance ? (got - want).abs <= (tolerance[0] * want.abs) + tolerance[1] : got.to_s == want.to_s
      when Array then want.size == got.size && want.zip(got).all? { |w, g| match?(w, g, tolerance) }
      when Hash then match_fields?(want, got, tolerance)
      else want == got
      end
    end

    # Both parts of a complex number are judged against the size of the whole.
    def match_fields?(want, got, tolerance)
      parts = want["complex"]
      tolerance = [0, (tolerance[0] * parts.grep(Float).sum(&:abs)) + tolerance[1]] if tolerance && parts
      want.all? { |key, item| key == "message" || (got.key?(key) && match?(item, got[key], tolerance)) }
    end
  end
end
