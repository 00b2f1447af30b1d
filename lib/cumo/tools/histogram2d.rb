# frozen_string_literal: true

module Cumo
  class NArray
    # How many of the points (self, y) fall in each cell of a grid, as DFloat, and the edges along each axis. +bins+ is
    # what `histogram` takes, or a pair of that, and +range+ a pair of ranges.
    def histogram2d(y, positional_bins = 10, bins: positional_bins, range: nil, weights: nil, density: false)
      y = array_operand(y, NArray)
      unless ndim == 1 && y.shape == shape
        raise ShapeError, "histogram2d needs two vectors of one length, not the shapes #{shape} and #{y.shape}"
      end

      edges, slots = on_own_device { grid_with(y, bins, range) }
      weights &&= DFloat.cast(histogram_weights(weights))
      counts = tally_cells(slots, edges.map { |list| list.size + 1 }, weights)
      counts = counts / edges.map { |list| DFloat.cast(list).diff }.inject(:outer) / counts.sum if density
      [counts, *edges]
    end

    protected

    # The first and the last slot take what lies outside the edges.
    def edges_and_slots(bins, range)
      edges, slots = bins.is_a?(Numeric) ? even_bins(bins, range) : [checked_edges(bins)]
      [edges, slots || Cumo.where(eq(edges.slice(-1)), edges.size - 1, edges.searchsorted(self, side: "right"))]
    end

    private

    def grid_with(y, bins, range)
      raise ArgumentError, "histogram2d: range: must be a pair of ranges, not #{range}" unless range in nil | [_, _]

      bins = bins.to_a if bins.is_a?(NArray) && bins.size == 2
      [self, y].zip((bins in [_, _]) ? bins : [bins] * 2, range || []).map do |given, own_bins, limits|
        values = given.orderable("histogram2d")
        (limits ? DFloat.cast(values) : values).edges_and_slots(own_bins, limits)
      end.transpose
    end

    def tally_cells(slots, (height, width), weights)
      return on_own_device { DFloat.zeros(height - 2, width - 2) } if empty?

      cells = (Operands.index_type(height * width).cast(slots[0]) * width) + slots[1]
      DFloat.cast(cells.bincount(weights, minlength: height * width).reshape!(height, width).slice(1...-1, 1...-1)).dup
    end
  end
end
