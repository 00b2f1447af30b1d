# frozen_string_literal: true

require_relative "version"
require_relative "errors"
require_relative "extension"
require_relative "device"
require_relative "nmath"
require_relative "narray/methods"

module Cumo
  autoload :Blas, "cumo/blas"
end
