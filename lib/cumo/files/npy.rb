# frozen_string_literal: true

require_relative "elements"

module Cumo
  module Files
    # NumPy's format for one array. Its header is a Python literal, which is matched and never evaluated.
    module Npy
      MAGIC = "\x93NUMPY".b.freeze
      # For each major version, how the header's length is packed, and in how many bytes.
      LENGTH_FIELDS = { 1 => ["v", 2].freeze, 2 => ["V", 4].freeze, 3 => ["V", 4].freeze }.freeze
      # A header of 32 axes takes under a kilobyte.
      MAX_HEADER_BYTES = 1 << 16
      ALIGNMENT = 64
      REFUSED_KINDS = { "O" => "pickled Python objects", "U" => "text", "S" => "text", "M" => "dates",
                        "m" => "time spans", "V" => "raw records", "f" => "long doubles",
                        "c" => "complex long doubles" }.freeze

      class << self
        # +start+ is the magic and the version, which have been read.
        def read(input, start)
          header = read_header(input, start)
          order, elements = element_type(header)
          shape = shape(header)
          is_fortran = field(header, "fortran_order", /True|False/) == "True" && shape.size > 1
          array = elements.read(input, is_fortran ? shape.reverse : shape, little_endian: order != ">")
          is_fortran ? array.transpose.dup : array
        end

        def write(io, array)
          elements = Elements.of(array)
          order = elements.size == 1 ? "|" : "<"
          shape = "(#{array.shape.join(", ")}#{"," if array.ndim == 1})"
          header = "{'descr': '#{order}#{elements.numpy}', 'fortran_order': False, 'shape': #{shape}, }"
          header += "#{" " * (-(MAGIC.size + 5 + header.size) % ALIGNMENT)}\n"
          io.write([MAGIC, 1, 0, header.size, header].pack("a*CCva*"))
          elements.write(io, array)
        end

        private

        def read_header(input, start)
          raise FormatError, "this is not a .npy file" unless start.start_with?(MAGIC)

          major, minor = start.unpack("@6CC")
          packing, bytes = LENGTH_FIELDS[major] if minor == 0
          raise FormatError, ".npy version #{major}.#{minor} is not known; 1.0 to 3.0 are" unless packing

          length = input.read(bytes, "the header's length").unpack1(packing)
          raise FormatError, "the header claims #{length} bytes, over #{MAX_HEADER_BYTES}" if length > MAX_HEADER_BYTES

          input.read(length, "the header")
        end

        def field(header, name, pattern)
          header[/[{,]\s*+['"]#{name}['"]\s*+:\s*+(#{pattern})\s*+[,}]/, 1] or
            raise FormatError, "the header has no valid '#{name}': #{header.strip[0, 120].inspect}"
        end

        def shape(header) = field(header, "shape", /\(\s*+(?:\d++L?\s*+(?:,\s*+|(?=\))))*+\)/).scan(/\d+/).map(&:to_i)

        def element_type(header)
          if header.match?(/['"]descr['"]\s*+:\s*+\[/)
            raise FormatError, "the array holds records with named fields; save each field as an array of its own"
          end

          description = field(header, "descr", /'[^']{0,40}'|"[^"]{0,40}"/)[1..-2]
          order, code = description.match(/\A([<>|=]?)(.*)\z/m).captures
          elements = Elements::ALL.find { |each| each.numpy == code }
          return [order, elements] if elements

          raise FormatError, "the array holds #{REFUSED_KINDS.fetch(code[0], "an unknown type")} " \
                             "(dtype #{description.inspect}), which Cumo does not load"
        end
      end
    end
  end
end
