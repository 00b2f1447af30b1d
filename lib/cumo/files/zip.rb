# frozen_string_literal: true

require "zlib"

module Cumo
  module Files
    # As much of the zip format as .npz needs: stored and deflated members, with zip64.
    module Zip
      LOCAL_HEADER = "PK\x03\x04"
      DESCRIPTOR = "PK\x07\x08"
      CENTRAL_HEADER = "PK\x01\x02"
      END_64 = "PK\x06\x06"
      END_64_LOCATOR = "PK\x06\x07"
      END_RECORD = "PK\x05\x06"

      STORED = 0
      DEFLATED = 8
      ZIP64_TAG = 1
      # In a field of 32 bits, this says that the value is among the zip64 fields.
      SEE_ZIP64 = 0xffffffff
      MAX_NAME_BYTES = 0xffff

      Entry = ::Struct.new(:name, :flags, :compression, :crc, :packed_bytes, :bytes, :offset)
    end
  end
end
