# frozen_string_literal: true

module Cumo
  # Taking arrays apart.
  class NArray
    # Views of consecutive pieces: a number of nearly equal ones, or those between the given positions.
    def split(pieces, axis: 0)
      axis = check_axis(axis)
      extent = shape[axis]
      edges = [0, *split_positions(Operands.scalar(pieces), extent), extent]
      Array.new(edges.size - 1) { along(axis, edges[_1]...edges[_1 + 1]) }
    end

    def vsplit(pieces) = split(pieces, axis: 0)

    def hsplit(pieces) = split(pieces, axis: 1)

    def dsplit(pieces) = split(pieces, axis: 2)

    # A copy without the positions that a subscript names along an axis. Without one, the receiver is flattened.
    def delete(subscript, axis = nil)
      return in_shape([size]).delete(subscript, 0) unless axis

      axis = check_axis(axis)
      kept = on_own_device { Bit.ones(shape[axis]) }
      kept[Operands.scalar(subscript)] = 0 unless subscript == []
      along(axis, kept.where).dup
    end

    private

    def split_positions(pieces, extent)
      case pieces
      when Integer
        raise ArgumentError, "can't split into #{pieces} pieces" if pieces < 1

        length, longer = extent.divmod(pieces)
        Array.new(pieces - 1) { |piece| ((piece + 1) * length) + [piece + 1, longer].min }
      when Array, NArray
        pieces.to_a.map { |cut| Integer(cut) }.map { |cut| (cut < 0 ? cut + extent : cut).clamp(0, extent) }
      else raise TypeError, "split needs an Integer or a list of positions, not #{pieces.class}"
      end
    end
  end
end
