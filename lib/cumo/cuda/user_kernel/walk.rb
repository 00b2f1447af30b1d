# frozen_string_literal: true

module Cumo
  module CUDA
    class UserKernel
      # `_Walk` of the prelude: some axes of a shape, merged where they can be, and the strides of dense arrays that
      # are broadcast over it.
      class Walk
        attr_reader :size

        def initialize(shape, axes, arrays)
          strides = arrays.map { |array| strides_over(array.shape, shape) }
          steps = axes.reject { |axis| shape[axis] == 1 }.map do |axis|
            [shape[axis], strides.map { |list| list[axis] }]
          end
          runs = steps.chunk_while { |(_, outer), (extent, inner)| outer == inner.map { |stride| stride * extent } }
          @steps = runs.map { |run| [run.map(&:first).inject(:*), run.last.last] }
          @steps << [1, [0] * arrays.size] if @steps.empty?
          @size = @steps.map(&:first).inject(:*)
        end

        # C has no empty arrays.
        def width = [@steps[0][1].size, 1].max

        def type = "_Walk<#{@steps.size}, #{width}>"

        def bytes = [size, *@steps.map(&:first), *@steps.flat_map { |_, list| list.empty? ? [0] : list }].pack("q*")

        private

        def strides_over(own, shape)
          padded = ([1] * (shape.size - own.size)) + own
          padded.each_index.map { |axis| padded[axis] == 1 ? 0 : padded.drop(axis + 1).inject(1, :*) }
        end
      end
    end
  end
end
