# frozen_string_literal: true

module Cumo
  module CUDA
    class UserKernel
      # A parameter together with its value in one call. +use+ is :read, :write, or :fill for a new output.
      class Operand
        attr_reader :value, :use

        def initialize(parameter, type, value, use)
          @parameter = parameter
          @type = type
          @value = value
          @use = parameter.raw? && use == :fill ? :write : use
        end

        # Whether the kernel walks through its elements.
        def walked? = value.is_a?(NArray) && !@parameter.raw?

        def declarations
          name = "_#{@parameter.name}"
          return ["const #{c_name} #{@parameter.name}"] unless value.is_a?(NArray)

          ["#{element} *#{name}_start", *("long long #{name}_size" if @parameter.raw?)]
        end

        def raw_definition
          name = @parameter.name
          "const _Raw<#{element}> #{name}{_#{name}_start, _#{name}_size};" if @parameter.raw?
        end

        # Names the element at an offset. A new output's memory must never show.
        def definition(offset)
          name = @parameter.name
          "#{element} &#{name} = _#{name}_start[#{offset}];#{" #{name} = {};" if use == :fill}"
        end

        # The arguments for #declarations. Bits travel as bytes.
        def arguments
          return [Cumo.with_device("cpu") { stored_class.cast(@type.cast(value)).to_binary }] unless value.is_a?(NArray)

          @bytes = (use == :fill ? UInt8.new(value.shape) : UInt8.cast(value)) if @type == Bit
          [[@bytes || value, use], *([value.size].pack("q") if @parameter.raw?)]
        end

        def finish
          value.store(@bytes.ne(0)) if @bytes && use != :read
        end

        private

        def stored_class = @type == Bit ? UInt8 : @type

        def c_name = Parameter.c_name(@type)

        def element = use == :read ? "const #{c_name}" : c_name
      end
    end
  end
end
