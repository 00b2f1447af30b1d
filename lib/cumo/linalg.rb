# frozen_string_literal: true

require "cumo/blas"
require_relative "linalg/arguments"
require_relative "linalg/balancing"
require_relative "linalg/bands"
require_relative "linalg/bunch_kaufman"
require_relative "linalg/batch"
require_relative "linalg/cotangents"
require_relative "linalg/derivatives"
require_relative "linalg/determinants"
require_relative "linalg/eigen"
require_relative "linalg/exponential"
require_relative "linalg/factors"
require_relative "linalg/forms"
require_relative "linalg/functions"
require_relative "linalg/jacobi"
require_relative "linalg/norms"
require_relative "linalg/residues"
require_relative "linalg/scaling"
require_relative "linalg/schur"
require_relative "linalg/singular"
require_relative "linalg/spectra"
require_relative "linalg/stacks"
require_relative "linalg/systems"
require_relative "linalg/trigonometry"

module Cumo
  # Linear algebra on matrices of floats or complex numbers, with the interface of Numo::Linalg. Integers become DFloat.
  module Linalg
    # A matrix that is singular or indefinite where it must not be, a result that overflows, or no convergence.
    class LapackError < StandardError; end

    include Balancing
    include Bands
    include Determinants
    include Eigen
    include Exponential
    include Factors
    include Forms
    include Functions
    include Norms
    include Schur
    include Singular
    include Systems
    include Trigonometry
    include Stacks
    include Cotangents
    include Derivatives
    extend self # rubocop:disable Style/ModuleFunction

    private_constant :Arguments, :Batch, :BunchKaufman, :Jacobi, :Residues, :Scaling, :Spectra
  end
end
