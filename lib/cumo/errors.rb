# frozen_string_literal: true

# The extension looks these up by name when it raises.
module Cumo
  class NArray
    class CastError < StandardError; end
    class DimensionError < StandardError; end
    class OperationError < StandardError; end
    class ShapeError < StandardError; end
    class ValueError < StandardError; end
  end

  module CUDA
    # No usable GPU, or a library that is missing.
    class RuntimeError < StandardError; end
    class CUDNNError < StandardError; end
    class CublasError < StandardError; end
    class DriverError < StandardError; end
    class NVRTCError < StandardError; end
    class OutOfMemoryError < StandardError; end
  end
end
