# frozen_string_literal: true

module Cumo
  VERSION = "0.1.0"
end
