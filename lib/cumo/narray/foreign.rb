# frozen_string_literal: true

module Cumo
  # What the extension asks Ruby to do with values that it does not know.
  class NArray
    class << self
      private

      # An array of numbers, a Ruby Array, or else the value itself.
      def contents_of(value)
        return value.ndim == 0 ? value.extract_cpu : value.to_a if value.is_a?(NArray)
        return [value] if value.is_a?(Range) || value.is_a?(Enumerator::ArithmeticSequence)
        return value if value.nil? || value.is_a?(Hash) || !value.respond_to?(:to_a)

        from_numo(value) || value.to_a
      end

      # An array of the real Numo keeps its class and shape.
      def from_numo(value)
        name = value.class.ancestors.lazy.filter_map { |ancestor| ancestor.name&.slice(/\ANumo::(\w+)\z/, 1) }.first
        type = NArray.subclasses.find { |own| own.name == "Cumo::#{name}" }
        return unless type.respond_to?(:from_binary) && value.respond_to?(:to_binary)

        type.new(value.shape).tap { |array| array.store_binary(value.dup.to_binary) unless array.empty? }
      end

      def resend(receiver, name, arguments)
        keywords = arguments.last.is_a?(Hash) ? arguments.pop : {}
        receiver.public_send(name, *arguments, **keywords)
      end
    end

    # For the methods here that look into other arrays.
    protected :subscript_view, :owner, :element_offsets
  end
end
