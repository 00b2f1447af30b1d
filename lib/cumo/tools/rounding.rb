# frozen_string_literal: true

module Cumo
  # Division that rounds down, and rounding to decimal places.
  class NArray
    # The quotient, rounded down as by Ruby's `div`.
    def floor_divide(other)
      own, divisor = division_operands(other, "floor_divide")
      own.send(:floor_quotient, divisor)
    end

    # The remainder with the sign of the divisor, as of Ruby's `%`.
    def mod(other)
      own, divisor = division_operands(other, "mod")
      rest = own.divmod(divisor).last
      left, by = [rest, divisor].map { |array| Gradients.constant(array) }
      raised = Cumo.where(left.ne(0) & ((left < 0) ^ (by < 0)), rest + divisor, rest)
      rest.respond_to?(:isnan) ? raised.copysign(divisor) : raised
    end

    module Digits
      # To so many decimal places, or with a negative number to tens, hundreds and so on. Halves go away from zero.
      def round(positional_digits = nil, decimals: positional_digits)
        return super() if decimals.nil?
        raise TypeError, "round needs a whole number of digits, not #{decimals.inspect}" unless decimals.is_a?(Integer)

        return Gradients.constant(self).extract_cpu.round(decimals) if Tape.number?(self) && !respond_to?(:set_imag)

        rounded = unflagged_view.rounded_to(decimals)
        inplace? ? store(rounded) : rounded
      end
    end
    private_constant :Digits

    (subclasses - [Bit, Struct]).each { |type| type.prepend(Digits) }

    protected

    def rounded_to(digits)
      return map { |element| element.round(digits) } if is_a?(RObject)
      return by_parts { |part| part.rounded_to(digits) } if respond_to?(:imag)
      return digits < 0 ? rounded_to_multiple(10**[-digits, 20].min) : dup unless Operands.inexact?(self.class)

      unit = 10.0**digits.abs
      # What overflows has no such digits. No unit, however large, makes more than 0 of 0.
      whole = (digits < 0 ? self / unit : self * unit).round
      Cumo.where(whole.isfinite, Cumo.where(whole.eq(0), whole, digits < 0 ? whole * unit : whole / unit), self)
    end

    private

    def rounded_to_multiple(unit)
      rest = unit > self.class::MAX ? self : self % unit
      is_nearer_next = (rest >= unit / 2) | (rest <= -unit / 2)
      self - rest + (is_nearer_next * sign * (unit % (2**64)))
    end

    def division_operands(other, name)
      own = is_a?(Bit) ? Int32.cast(self) : orderable(name)
      [own, own.send(:widened_operand, other).orderable(name)]
    end
  end
end
