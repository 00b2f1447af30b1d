# frozen_string_literal: true

module Cumo
  class NArray
    # Brings arguments to a common class and device.
    module Operands
      module_function

      # The library's own class that +type+ is, or descends from.
      def dtype(type)
        type = type.superclass until type.superclass == NArray
        type
      end

      def upcast(left, right)
        return left if left == right

        left = dtype(left)
        right = dtype(right)
        return left if left == right
        return RObject if left == RObject || right == RObject

        left.upcast(right) || right.upcast(left) || raise(CastError, "#{left} and #{right} have no common type")
      end

      def common_type(values)
        types = values.filter_map do |value|
          value.is_a?(NArray) ? value.class : (NArray.array_type([value]) unless value == [])
        end
        types.inject { |left, right| upcast(left, right) } || Int32
      end

      def inexact?(type) = type.const_defined?(:EPSILON)

      # The class for positions up to +largest+.
      def index_type(largest) = largest > Int32::MAX ? Int64 : Int32

      # Runs the block on the device of the first array among +values+ that can be on any.
      def on_device_of(values, &)
        placed = values.find { |value| value.is_a?(NArray) && !value.is_a?(RubyStorage) }
        placed ? Cumo.with_device(placed.device, &) : yield
      end

      # A Ruby value, also when a reduction or a subscript gave it as a 0-dim array.
      def scalar(value) = value.is_a?(NArray) && value.ndim == 0 ? value.extract_cpu : value
    end
    private_constant :Operands

    protected

    # An array as it is, and anything else as the array that it would be in arithmetic with the receiver.
    def promoted_operand(value) = value.is_a?(NArray) ? value : coerce(value).first

    private

    # The same, where Bits count as integers. Never `inplace`.
    def widened_operand(value)
      return (is_a?(Bit) ? Int32.cast(self) : self).promoted_operand(value) unless value.is_a?(NArray)

      value.unflagged_view
    end

    # An array of integers, which are not yet checked against an axis.
    def index_operand(value, purpose)
      indices = array_operand(value, NArray)
      return indices.unflagged_view if indices.respond_to?(:bincount)
      return on_own_device { Int32.new(indices.shape) } if indices.empty?

      raise IndexError, "#{purpose} needs integers as indices, not #{indices.class}"
    end

    # An array as it is, and anything else as an array of +type+ on the receiver's device.
    def array_operand(value, type = self.class)
      value.is_a?(NArray) ? value : on_own_device { type.cast(value) }
    end
  end
end
