# frozen_string_literal: true

module Cumo
  module CUDA
    # CUDA source on its way to PTX.
    class NVRTCProgram
      def initialize(source, name: "default_program", headers: [], include_names: [])
        @ptr = NVRTC.nvrtcCreateProgram(source, name, headers, include_names)
        @source = source
        @name = name
      end

      # The PTX.
      def compile(options: [])
        NVRTC.nvrtcCompileProgram(@ptr, options)
        NVRTC.nvrtcGetPTX(@ptr)
      rescue NVRTCError => e
        log = NVRTC.nvrtcGetProgramLog(@ptr).delete_suffix("\0").force_encoding(Encoding::UTF_8)
        raise CompileError.new(log.empty? ? e.message : log, @source, @name, options)
      end

      def destroy
        NVRTC.nvrtcDestroyProgram(@ptr) if @ptr
        @ptr = nil
      end

      private

      def cubin = NVRTC.send(:cubin, @ptr)
    end
  end
end
