# frozen_string_literal: true

module Cumo
  # Defining record types.
  class Struct
    class << self
      # On Struct itself, defines a record type, as a constant of Struct if it is given a name. On a record type,
      # makes an array.
      #
      #   Particle = Cumo::Struct.new { int32 :id; dfloat :position, [3] }
      #   Particle.new(100)
      def new(*arguments, &)
        return super unless equal?(Struct)
        raise ArgumentError, "Struct.new needs a block that declares the fields" unless block_given?
        raise ArgumentError, "Struct.new takes at most a name, not #{arguments}" if arguments.size > 1

        type = Class.new(self)
        type.send(:declare_fields, &)
        arguments.empty? ? type : const_set(arguments.first, type)
      end

      # Declares a field of a numeric or record type, with one element or the given shape.
      def add_type(type, name, shape = [])
        raise "fields are declared inside the block of Struct.new" unless @declared
        raise ArgumentError, "the field #{name} is declared twice" if @declared.assoc(name.to_sym)
        unless type.is_a?(Class) && type < NArray && !(type <= Bit || type <= RObject || type == Struct)
          raise TypeError, "a field needs a numeric or record type, not #{type.inspect}"
        end

        model = type.new(shape)
        @declared << [name.to_sym, model, @declared.sum(&:last), model.size * type::ELEMENT_BYTE_SIZE]
        nil
      end

      def int8(...) = add_type(Int8, ...)
      def int16(...) = add_type(Int16, ...)
      def int32(...) = add_type(Int32, ...)
      def int64(...) = add_type(Int64, ...)
      def uint8(...) = add_type(UInt8, ...)
      def uint16(...) = add_type(UInt16, ...)
      def uint32(...) = add_type(UInt32, ...)
      def uint64(...) = add_type(UInt64, ...)
      def sfloat(...) = add_type(SFloat, ...)
      def dfloat(...) = add_type(DFloat, ...)
      def scomplex(...) = add_type(SComplex, ...)
      def dcomplex(...) = add_type(DComplex, ...)
      alias float32 sfloat
      alias float64 dfloat
      alias complex64 scomplex
      alias complex128 dcomplex

      private

      # A definition is [name, an unallocated array of the field's class and shape, byte offset, byte size].
      def declare_fields(&)
        @declared = []
        class_exec(self, &)
        bytes = @declared.sum(&:last)
        raise ArgumentError, "a record type needs a field that has elements" if bytes == 0

        const_set(:DEFINITIONS, Ractor.make_shareable(@declared))
        const_set(:ELEMENT_BYTE_SIZE, bytes)
        const_set(:ELEMENT_BIT_SIZE, bytes * 8)
        const_set(:CONTIGUOUS_STRIDE, bytes)
      ensure
        @declared = nil
      end
    end
  end
end
