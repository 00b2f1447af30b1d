# frozen_string_literal: true

module Cumo
  module CUDA
    # Links PTX into a cubin. With a block, it is yielded and then destroyed.
    class LinkState
      def initialize
        @ptr = Driver.cuLinkCreate
        return unless block_given?

        begin
          yield self
        ensure
          destroy
        end
      end

      def add_ptr_data(ptx, name) = Driver.cuLinkAddData(@ptr || 0, Driver::CU_JIT_INPUT_PTX, ptx, name)

      # The cubin.
      def complete = Driver.cuLinkComplete(@ptr || 0)

      def destroy
        Driver.cuLinkDestroy(@ptr) if @ptr
        @ptr = nil
      end
    end
  end
end
