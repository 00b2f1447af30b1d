# frozen_string_literal: true

module Cumo
  module Neural
    # PortableEngine's functions, through cuDNN.
    module CudnnEngine
      NATIVE = CUDA::CUDNN::Native
      # cuDNN takes up to three spatial axes, and counts elements in 32 bits.
      MAX_AXES = 5
      MAX_SIZE = (2**31) - 1
      # Some of its kernels give each member of a batch a row of the grid.
      MAX_BATCH = 65_535

      class << self
        def serves?(x, shapes)
          fits = ->(shape) { shape.size <= MAX_AXES && shape.reduce(:*) <= MAX_SIZE }
          x.device != "cpu" && x.shape[0] <= MAX_BATCH && [x.shape, *shapes].all?(&fits) && NATIVE.available?
        end

        def convolve(x, weights, window, shape) = NATIVE.convolve([x, weights], shape, window.stride, window.pad).first

        def convolve_back(gradient, weights, window, shape)
          NATIVE.convolve_back([weights, gradient], shape, window.stride, window.pad).first
        end

        def weight_gradient(x, gradient, window, shape)
          NATIVE.weight_gradient([x, gradient], shape, window.stride, window.pad).first
        end

        def pool(x, mode, window, shape)
          NATIVE.pool([x], mode, shape, window.extents, window.pad, window.stride).first
        end

        def pool_back(x, pooled, gradient, mode, window)
          # The other adds floats atomically.
          mode = Pooling::MAX_DETERMINISTIC if mode == Pooling::MAX
          NATIVE.pool_back([x, pooled, gradient], mode, pooled.shape, window.extents, window.pad, window.stride).first
        end

        def normalize(x, gamma, beta, epsilon) = NATIVE.normalize([x, gamma, beta], epsilon).values_at(0, 1, 2, 4)

        def normalize_with(x, parameters, statistics, epsilon)
          NATIVE.normalize_with([x, *parameters, *statistics], epsilon).first
        end

        def normalize_back(x, gradient, gamma, statistics, epsilon)
          NATIVE.normalize_back([x, gradient, gamma, *statistics], epsilon)
        end
      end
    end
  end
end
