# frozen_string_literal: true

require "tempfile"
require_relative "input"
require_relative "zip_member"

module Cumo
  module Files
    module Zip
      # Finds an archive's members through the directory at its end.
      class Reader
        END_BYTES = 22
        LOCATOR_BYTES = 20
        CENTRAL_HEADER_BYTES = 46
        MAX_COMMENT_BYTES = 0xffff
        ENCRYPTED = 1

        # +start+ has been read from the input. What cannot seek is copied to a temporary file first.
        def self.open(input, start)
          return yield new(input, input.io.pos - start.bytesize) if input.remaining

          Tempfile.create("cumo", binmode: true) do |copy|
            copy.write(start)
            IO.copy_stream(input.io, copy)
            yield new(Input.new(copy), 0)
          end
        end

        def initialize(input, origin)
          @input = input
          @origin = origin
          @size = input.io.size - origin
        end

        def entries
          count, size, offset = directory
          seek(offset, size, "the zip directory")
          damaged("its directory is too short for #{count} members") if count * CENTRAL_HEADER_BYTES > size
          entries = Array.new(count) { read_entry }
          # Members that share bytes would let a small file claim any amount.
          damaged("its members claim more bytes than it has") if entries.sum(&:packed_bytes) > offset
          entries
        end

        # Yields the member as an Input, and then checks its checksum.
        def read(entry)
          raise FormatError, "it is encrypted" if entry.flags.anybits?(ENCRYPTED)

          signature, *lengths = read_at(entry.offset, 30, "its header").unpack("a4@26v2")
          damaged("a member is not where the directory says") unless signature == LOCAL_HEADER
          seek(entry.offset + 30 + lengths.sum, entry.packed_bytes, "its data")
          member = Member.new(@input.io, entry)
          yield(member).tap { member.finish }
        end

        private

        def damaged(why) = raise(FormatError, "the zip archive is damaged: #{why}")

        def seek(offset, count, what)
          damaged("#{what} lies beyond its end") if offset + count > @size
          @input.io.seek(@origin + offset)
        end

        def read_at(offset, count, what)
          seek(offset, count, what)
          @input.read(count, what)
        end

        # The number of members, and the directory's size and offset.
        def directory
          length = [@size, LOCATOR_BYTES + END_BYTES + MAX_COMMENT_BYTES].min
          tail = read_at(@size - length, length, "its end")
          at = tail.rindex(END_RECORD, -END_BYTES)
          raise FormatError, "the file is truncated: it has no zip directory" unless at

          locator, offset = tail.unpack("a4x4Q<", offset: at - LOCATOR_BYTES) if at >= LOCATOR_BYTES
          return tail.unpack("x10vV2", offset: at) unless locator == END_64_LOCATOR

          signature, *fields = read_at(offset, 56, "the zip64 record").unpack("a4@32Q<3")
          signature == END_64 ? fields : damaged("its zip64 record is missing")
        end

        def read_entry
          signature, flags, compression, crc, packed_bytes, bytes, *lengths, offset =
            @input.read(CENTRAL_HEADER_BYTES, "the zip directory").unpack("a4@8v2@16V3v3@42V")
          damaged("its directory holds something other than members") unless signature == CENTRAL_HEADER
          name, extra, = lengths.map { |length| @input.read(length, "the zip directory") }
          wide = zip64_fields(extra)
          bytes, packed_bytes, offset = [bytes, packed_bytes, offset].map do |field|
            field == SEE_ZIP64 ? wide.shift || damaged("a zip64 field is missing") : field
          end
          Entry.new(name.force_encoding(Encoding::UTF_8).scrub, flags, compression, crc, packed_bytes, bytes, offset)
        end

        def zip64_fields(extra)
          at = 0
          while at + 4 <= extra.bytesize
            tag, length = extra.unpack("v2", offset: at)
            return extra.byteslice(at + 4, length).unpack("Q<*") if tag == ZIP64_TAG

            at += 4 + length
          end
          []
        end
      end
    end
  end
end
