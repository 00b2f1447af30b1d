# frozen_string_literal: true

module Cumo
  module CUDA
    # Compiled code on the current GPU. With a block, it is yielded and then unloaded.
    class Module
      def initialize
        @ptr = nil
        return unless block_given?

        begin
          yield self
        ensure
          unload
        end
      end

      def load(ptx_or_cubin) = replace(Driver.cuModuleLoadData(ptx_or_cubin))

      def load_file(path) = replace(Driver.cuModuleLoad(File.path(path)))

      # The variable's bytes.
      def get_global_var(name) = Driver.cuModuleGetGlobal(@ptr || 0, name)

      # An <tt>extern "C" __global__</tt> function, which can be launched until the module is unloaded.
      def get_function(name) = Function.new(@ptr || 0, name)

      def unload
        Driver.cuModuleUnload(@ptr) if @ptr
        @ptr = nil
      end

      private

      def replace(handle)
        unload
        @ptr = handle
      end
    end
  end
end
