# frozen_string_literal: true

module Cumo
  module CUDA
    # One GPU.
    class Device
      CAPABILITY_ATTRIBUTES = [75, 76].freeze
      private_constant :CAPABILITY_ATTRIBUTES

      attr_reader :id

      # So spelt in Cumo.
      def self.get_currend_id = Runtime.cudaGetDevice

      def initialize(id = nil)
        @id = id || Runtime.cudaGetDevice
      end

      # New arrays go to this GPU from now on, in this fiber.
      def use = Runtime.cudaSetDevice(id)

      def with(&) = Cumo.with_device("cuda:#{id}", &)

      def synchronize = with { Runtime.cudaDeviceSynchronize }

      # Such as "90".
      def compute_capability
        CAPABILITY_ATTRIBUTES.map { |attribute| Runtime.cudaDeviceGetAttributes(attribute, id) }.join
      end
    end
  end
end
