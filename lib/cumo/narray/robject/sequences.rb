# frozen_string_literal: true

module Cumo
  # Filling with generated values.
  class RObject
    def seq(start = 0, step = 1)
      start, step = [start, step].map { |value| Operands.scalar(value) }
      assign(Array.new(size) { |index| start + (step * index) })
    end
    alias indgen seq

    def logseq(start, step, base = 10) = assign(Array.new(size) { |index| base**(start + (step * index)) })

    def eye(element = 1, offset = 0)
      raise DimensionError, "eye needs at least two axes, not shape #{shape}" if ndim < 2

      rows, columns = shape.last(2)
      assign(Array.new(size) { |index| (index % columns) - (index / columns % rows) == offset ? element : 0 })
    end

    # <tt>rand([low,] high)</tt>: Floats from <tt>low...high</tt>, drawn from the stream that NArray.srand seeds.
    def rand(first = 1, second = nil)
      low, high = second ? [first, second] : [0, first]
      assign(DFloat.new(size).rand.to_a.map { |fraction| low + ((high - low) * fraction) })
    end
  end
end
