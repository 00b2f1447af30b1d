# frozen_string_literal: true

require_relative "input"
require_relative "zip"

module Cumo
  module Files
    module Zip
      # The bytes of one member, which starts where the IO stands.
      class Member < Input
        # Deflate expands at most 1032 times, so this bounds what one step can produce.
        PACKED_PIECE_BYTES = 1 << 15

        def initialize(io, entry)
          super(io)
          @entry = entry
          @left = entry.bytes
          @packed_left = entry.packed_bytes
          @crc = 0
          case entry.compression
          when STORED then raise FormatError, "its two sizes differ" unless @left == @packed_left
          when DEFLATED then @inflater = Zlib::Inflate.new(-Zlib::MAX_WBITS)
          else raise FormatError, "it is compressed by method #{entry.compression}, and only deflate is read"
          end
          @inflated = String.new
        end

        # The size of a deflated member is only a claim.
        def remaining = (@left unless @inflater)

        def expect(count, what)
          truncated(count, @left, what) if @left < count
        end

        def read(count, what, room = nil)
          expect(count, what)
          bytes = @inflater ? inflate(count, what) : super
          @left -= count
          @crc = Zlib.crc32(bytes, @crc)
          bytes
        end

        # The checksum has to see each byte.
        def fill_from_file?(_array) = false

        def finish
          raise FormatError, "#{@left} bytes follow its array" if @left > 0
          raise FormatError, "its checksum is wrong, so the file is damaged" unless @crc == @entry.crc
        end

        private

        def inflate(count, what)
          while @inflated.bytesize < count
            packed = io.read([@packed_left, PACKED_PIECE_BYTES].min) unless @inflater.finished?
            truncated(count, @inflated.bytesize, what) if @inflater.finished? || packed.nil? || packed.empty?
            @packed_left -= packed.bytesize
            @inflated << @inflater.inflate(packed)
          end
          @inflated.slice!(0, count)
        rescue Zlib::Error => e
          raise FormatError, "its compressed data is damaged (#{e.message})"
        end
      end
    end
  end
end
