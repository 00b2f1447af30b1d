# frozen_string_literal: true

require_relative "zip"

module Cumo
  module Files
    module Zip
      # Writes an archive without seeking: sizes follow each member, and are always zip64's.
      class Writer
        VERSION = 45
        # Sizes come after the data, and names are UTF-8.
        FLAGS = (1 << 3) | (1 << 11)
        # The first day of 1980, so that the same arrays give the same file.
        DATE = (1 << 5) | 1

        def initialize(io)
          @io = io
          @offset = 0
          @entries = []
        end

        # Yields something to write the member to.
        def add(name, compress:)
          entry = Entry.new(name, FLAGS, compress ? DEFLATED : STORED, 0, 0, 0, @offset)
          emit([LOCAL_HEADER, *shared_fields(entry), 20, name, ZIP64_TAG, 16, 0, 0].pack("a4v5V3v2a*v2Q<2"))
          @entries << entry
          @deflater = (Zlib::Deflate.new(Zlib::DEFAULT_COMPRESSION, -Zlib::MAX_WBITS) if compress)
          start = @offset
          yield self
          emit(@deflater.finish) if compress
          entry.packed_bytes = @offset - start
          emit([DESCRIPTOR, entry.crc, entry.packed_bytes, entry.bytes].pack("a4VQ<2"))
        end

        def write(bytes)
          entry = @entries.last
          entry.crc = Zlib.crc32(bytes, entry.crc)
          entry.bytes += bytes.bytesize
          emit(@deflater ? @deflater.deflate(bytes) : bytes)
        end

        def finish
          start = @offset
          @entries.each { |entry| emit(central_header(entry)) }
          count = @entries.size
          size = @offset - start
          # NumPy knows an empty archive by its first bytes.
          if count > 0
            emit([END_64, 44, VERSION, VERSION, 0, 0, count, count, size, start,
                  END_64_LOCATOR, 0, @offset, 1].pack("a4Q<v2V2Q<4a4VQ<V"))
          end
          emit([END_RECORD, 0, 0, *[[count, 0xffff].min] * 2, [size, SEE_ZIP64].min, [start, SEE_ZIP64].min, 0]
                 .pack("a4v4V2v"))
        end

        private

        def shared_fields(entry)
          [VERSION, entry.flags, entry.compression, 0, DATE, entry.crc, SEE_ZIP64, SEE_ZIP64, entry.name.bytesize]
        end

        def central_header(entry)
          [CENTRAL_HEADER, VERSION, *shared_fields(entry), 28, 0, 0, 0, 0, SEE_ZIP64, entry.name,
           ZIP64_TAG, 24, entry.bytes, entry.packed_bytes, entry.offset].pack("a4v6V3v5V2a*v2Q<3")
        end

        def emit(bytes)
          @offset += bytes.bytesize
          @io.write(bytes)
        end
      end
    end
  end
end
