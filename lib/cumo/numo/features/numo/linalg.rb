# frozen_string_literal: true

module Numo
  # The interface of the numo-linalg gem. It is a module of its own, so that what gems add to it stays out of Cumo.
  module Linalg
    # Gems compare it, as a String, with the oldest version that they can use.
    VERSION = "0.1.7"

    include Cumo::Linalg
    extend Cumo::Linalg
  end
end
