# frozen_string_literal: true

require "json"
require_relative "elements"
require_relative "names"

module Cumo
  module Files
    # The length of a JSON header, the header, and the arrays' bytes without gaps.
    module Safetensors
      # The limit of the format's own library.
      MAX_HEADER_BYTES = 100_000_000
      METADATA = "__metadata__"
      ALIGNMENT = 8
      PICKLE = /\A\x80[\x02-\x05]/n

      Tensor = ::Struct.new(:name, :dtype, :shape, :start, :stop) do
        def elements = Elements::ALL.find { |each| each.safetensors == dtype }
      end

      class << self
        # +start+ is the header's length, which has been read.
        def read(input, start, only)
          tensors = read_header(input, start).except(METADATA).to_h { |name, fields| [name, tensor(name, fields)] }
          wanted = Names.choose(tensors, only).each_value { |tensor| check_size(tensor) }
          in_order = tensors.values.sort_by { |tensor| [tensor.start, tensor.stop] }
          input.expect(total_bytes(in_order), "the arrays")
          arrays = in_order.to_h do |tensor|
            next [tensor.name, tensor.elements.read(input, tensor.shape)] if wanted.key?(tensor.name)

            [tensor.name, input.skip(tensor.stop - tensor.start, "the arrays")]
          end
          wanted.to_h { |name, _| [name, arrays[name]] }
        end

        # The widest elements come first, so that every array is aligned.
        def write(io, arrays, metadata: nil)
          raise ArgumentError, "no array can be named #{METADATA}" if arrays.key?(METADATA)

          in_order = arrays.sort_by.with_index { |(_, array), index| [-Elements.of(array).size, index] }
          fields = describe(in_order).slice(*arrays.keys)
          header = JSON.generate(metadata ? { METADATA => checked_metadata(metadata), **fields } : fields).b
          header << (" " * (-header.bytesize % ALIGNMENT))
          raise ArgumentError, "the header is over #{MAX_HEADER_BYTES} bytes" if header.bytesize > MAX_HEADER_BYTES

          io.write([header.bytesize, header].pack("Q<a*"))
          in_order.each { |_, array| Elements.of(array).write(io, array) }
        end

        private

        def read_header(input, start)
          length = start.unpack1("Q<")
          unless length.between?(2, MAX_HEADER_BYTES) && input.read(1, "the header") == "{"
            raise FormatError, "it holds pickled Python objects, which Cumo does not load" if start.match?(PICKLE)

            raise FormatError, "this is not a .npy, .npz or .safetensors file; for text there is load_csv"
          end

          input.expect(length - 1, "the header")
          text = input.read(length - 1, "the header").prepend("{").force_encoding(Encoding::UTF_8)
          text.valid_encoding? ? JSON.parse(text) : raise(FormatError, "the header is not UTF-8")
        rescue JSON::ParserError => e
          raise FormatError, "the header is not JSON: #{Names.quote(e.message)}"
        end

        def tensor(name, fields)
          dtype, shape, offsets = fields.values_at("dtype", "shape", "data_offsets") if fields.is_a?(Hash)
          counts = ->(list) { list.is_a?(Array) && list.all? { |count| count.is_a?(Integer) && count >= 0 } }
          unless dtype.is_a?(String) && counts[shape] && counts[offsets] && offsets.size == 2
            raise FormatError, "#{Names.quote(name)} lacks a valid dtype, shape or data_offsets"
          end

          Tensor.new(name, dtype, shape, *offsets)
        end

        def check_size(tensor)
          name = Names.quote(tensor.name)
          raise FormatError, "#{name} has dtype #{Names.quote(tensor.dtype)}, which Cumo lacks" unless tensor.elements

          needed = Elements.count(tensor.shape) * tensor.elements.size
          given = tensor.stop - tensor.start
          raise FormatError, "#{name} has #{given} bytes, and its shape needs #{needed}" unless needed == given
        end

        def total_bytes(in_order)
          in_order.inject(0) do |start, tensor|
            next tensor.stop if tensor.start == start && tensor.stop >= start

            raise FormatError, "#{Names.quote(tensor.name)} overlaps another array, or leaves a gap"
          end
        end

        def describe(in_order)
          last = 0
          in_order.to_h do |name, array|
            elements = Elements.of(array)
            raise TypeError, "safetensors has no #{elements.type}; use SComplex or .npz" unless elements.safetensors

            offsets = [last, last += array.size * elements.size]
            [name, { dtype: elements.safetensors, shape: array.shape, data_offsets: offsets }]
          end
        end

        def checked_metadata(metadata)
          return metadata if metadata.is_a?(Hash) && metadata.values.all?(String)

          raise TypeError, "metadata must be a Hash of Strings"
        end
      end
    end
  end
end
