# frozen_string_literal: true

module Cumo
  module Files
    # Bytes from an IO, which must be there when a header says so.
    class Input
      # The most that is asked of the IO at once, since Ruby allocates what is asked for.
      PIECE_BYTES = 1 << 20

      attr_reader :io

      def initialize(io)
        @io = io
      end

      # How many bytes are left, or nil for a pipe and the like.
      def remaining
        is_sized = %i[size pos seek].all? { |name| io.respond_to?(name) } && (!io.respond_to?(:stat) || io.stat.file?)
        io.size - io.pos if is_sized
      end

      def expect(count, what)
        left = remaining
        truncated(count, left, what) if left && left < count
      end

      # +room+ is a String to reuse, which not every IO can do.
      def read(count, what, room = nil)
        bytes = io.read([count, PIECE_BYTES].min, *(room if io.is_a?(IO))) || String.new
        while bytes.bytesize < count
          more = io.read([count - bytes.bytesize, PIECE_BYTES].min)
          truncated(count, bytes.bytesize, what) if more.nil? || more.empty?
          bytes << more
        end
        bytes.force_encoding(Encoding::BINARY)
      end

      # Reads a long array on the CPU without going through Strings. A failure is left for #read to meet and name.
      def fill_from_file?(array)
        return false unless io.instance_of?(File) && array.byte_size > PIECE_BYTES

        position = io.pos
        return false unless array.send(:store_from_file, io.fileno, position)

        io.seek(position + array.byte_size)
        true
      end

      def skip(count, what)
        expect(count, what)
        return io.seek(count, IO::SEEK_CUR) if remaining

        room = String.new
        count.step(1, -PIECE_BYTES) { |left| read([left, PIECE_BYTES].min, what, room) }
      end

      private

      def truncated(count, left, what)
        raise FormatError, "the file is truncated: #{count} bytes are needed for #{what}, and #{left} are left"
      end
    end
  end
end
