# frozen_string_literal: true

module Cumo
  class NArray
    # Reads Ruby's number literals, without evaluating anything.
    module Literal
      DIGITS = /\d++(?:_\d++)*+/
      DECIMAL = /#{DIGITS}(?:\.#{DIGITS})?(?:e[-+]?#{DIGITS})?/i
      INTEGER = /\A[-+]?(?:0x\h[\h_]*|0b[01][01_]*|0[o_]?[0-7][0-7_]*|0|[1-9][\d_]*)\z/i
      FLOAT = /\A(?=.*[.e])[-+]?#{DECIMAL}\z/i
      COMPLEX = /\A[-+]?(?:#{DECIMAL}[-+])?#{DECIMAL}i\z/
      WORDS = { "true" => true, "false" => false, "nil" => nil }.freeze

      def self.read(token)
        case token
        when INTEGER then Integer(token)
        when FLOAT then Float(token)
        when COMPLEX then Complex(token)
        else WORDS.fetch(token) { raise ArgumentError, "parse: #{token.inspect} is not a number" }
        end
      end
    end
    private_constant :Literal

    # Reads a matrix from text, or a stack of them if blank lines separate several.
    #
    #   Cumo::DFloat.parse("1 2; 3 4")
    def self.parse(text, split1d: /\s+/, split2d: /[;\n]/, split3d: /\n\s*\n/)
      string = String.try_convert(text) or raise TypeError, "parse needs a String, not #{text.class}"
      raise ArgumentError, "parse: the text is not valid #{string.encoding}" unless string.valid_encoding?

      pieces = ->(whole, separator) { whole.split(separator).map(&:strip).reject(&:empty?) }
      matrices = pieces[string, split3d].map do |matrix|
        pieces[matrix, split2d].map { |row| pieces[row, split1d].map { |token| Literal.read(token) } }
      end
      cast(matrices.size == 1 ? matrices.first : matrices)
    end
  end
end
