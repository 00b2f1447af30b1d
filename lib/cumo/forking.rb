# frozen_string_literal: true

module Cumo
  # A fork waits for the array work of other threads, whose locks the child would otherwise inherit.
  module Forking
    def _fork = Cumo.send(:when_alone) { super }

    def daemon(*) = Cumo.send(:when_alone) { super }
  end

  Process.singleton_class.prepend(Forking)
  private_class_method :when_alone
  private_constant :Forking
end
