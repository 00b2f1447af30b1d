# frozen_string_literal: true

require_relative "names"
require_relative "npy"
require_relative "zip_reader"
require_relative "zip_writer"

module Cumo
  module Files
    # NumPy's format for several arrays: a zip archive of .npy files.
    module Npz
      EXTENSION = ".npy"
      # What would lead out of the directory in which someone unpacks the archive, or end the name early.
      UNSAFE_NAME = %r{\A/|\A[a-z]:|(?:\A|/)\.\./|[\\\0]}i

      class << self
        # +start+ has been read from the input.
        def read(input, start, only)
          Zip::Reader.open(input, start) do |archive|
            entries = by_name(archive.entries)
            Names.choose(entries, only).transform_values { |entry| read_member(archive, entry) }
          end
        end

        def write(io, arrays, compress: false)
          unsafe = arrays.keys.find { |name| name.match?(UNSAFE_NAME) || name.bytesize > Zip::MAX_NAME_BYTES - 4 }
          raise ArgumentError, "#{unsafe[0, 80].inspect} can't name a member of a .npz file" if unsafe

          archive = Zip::Writer.new(io)
          arrays.each do |name, array|
            archive.add(name + EXTENSION, compress: compress) { |member| Npy.write(member, array) }
          end
          archive.finish
        end

        private

        def by_name(entries)
          entries.reject { |entry| entry.name.end_with?("/") }.each_with_object({}) do |entry, named|
            name = entry.name.delete_suffix(EXTENSION)
            raise FormatError, "two members are named #{name.inspect}" if named.key?(name)

            named[name] = entry
          end
        end

        def read_member(archive, entry)
          raise FormatError, "it holds pickled Python objects, which Cumo does not load" if entry.name.end_with?(".pkl")

          archive.read(entry) { |input| Npy.read(input, input.read(SIGNATURE_BYTES, "the start of a .npy file")) }
        rescue FormatError => e
          raise FormatError, "member #{entry.name.inspect}: #{e.message}", cause: nil
        end
      end
    end
  end
end
