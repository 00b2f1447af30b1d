# frozen_string_literal: true

module Cumo
  # Elementwise formulas. They fuse like any other expression.
  class NArray
    def deg2rad = self * (::Math::PI / 180)

    def rad2deg = self * (180 / ::Math::PI)

    module Polynomial
      # <tt>c0 + c1 * x + c2 * x**2 + ...</tt> in the receiver's class. Coefficients may be arrays, which broadcast.
      def poly(*coefficients)
        x = unflagged_view
        *lower, highest = coefficients.map { |value| coefficient(value) }
        return (new_zeros + (highest || 0)).extract if lower.empty?

        lower.reverse.inject(highest) { |sum, term| (x * sum) + term }.extract
      end

      private

      # A number that would not change the class stays a number, and so costs no array.
      def coefficient(value)
        type = Operands.dtype(self.class)
        return value if value.is_a?(Numeric) && type.upcast(value.class) == type

        on_own_device { type.cast(value) }.unflagged_view
      end
    end

    module ComplexParts
      # Overwrites the real parts, and returns its argument.
      def set_real(values) = values.tap { store(compose_complex(part_operand(values), imag)) }
      alias real= set_real

      # Overwrites the imaginary parts, and returns its argument.
      def set_imag(values) = values.tap { store(compose_complex(real, part_operand(values))) }
      alias imag= set_imag

      private

      def part_operand(values) = on_own_device { (is_a?(SComplex) ? SFloat : DFloat).cast(values) }
    end
    private_constant :Polynomial, :ComplexParts

    (subclasses - [Bit, Struct]).each { |type| type.include(Polynomial) }
    [SComplex, DComplex].each { |type| type.include(ComplexParts) }
  end
end
