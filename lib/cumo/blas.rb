# frozen_string_literal: true

require "cumo/narray"

module Cumo
  module Blas
    # <tt>alpha * a·b + beta * c</tt>; the same as <tt>a.gemm(b, c, alpha:, beta:)</tt>.
    def self.gemm(a, ...) = a.gemm(...)
  end
end
