# frozen_string_literal: true

module Cumo
  # Diagonals and triangles of the last two axes. +k+ counts diagonals upward from the main one.
  class NArray
    class << self
      # Flat indices of the elements on and above a diagonal.
      def triu_indices(rows, columns, k = 0) = diagonal_mask(rows, columns, :>=, k).where

      # Flat indices of the elements on and below a diagonal.
      def tril_indices(rows, columns, k = 0) = diagonal_mask(rows, columns, :<=, k).where

      # Flat indices of a diagonal.
      def diag_indices(rows, columns, k = 0)
        count = [rows + [k, 0].min, columns - [k, 0].max].min
        type = Operands.index_type(rows * columns)
        if count > 0
          type.new(count).seq(k < 0 ? -k * columns : k, columns + 1)
        else
          type.zeros(0)
        end
      end

      private

      def diagonal_mask(rows, columns, comparison, k)
        Int64.new(columns).seq.public_send(comparison, Int64.new(rows, 1).seq(Integer(k).clamp(-rows, columns)))
      end
    end

    def triu_indices(k = 0) = on_own_device { NArray.triu_indices(*matrix_shape(:triu_indices), k) }

    def tril_indices(k = 0) = on_own_device { NArray.tril_indices(*matrix_shape(:tril_indices), k) }

    def diag_indices(k = 0) = on_own_device { NArray.diag_indices(*matrix_shape(:diag_indices), k) }

    # A copy with zeros below a diagonal.
    def triu(k = 0) = dup.triu!(k)

    # A copy with zeros above a diagonal.
    def tril(k = 0) = dup.tril!(k)

    def triu!(k = 0) = clear_triangle(matrix_shape(:triu), :<, k)

    def tril!(k = 0) = clear_triangle(matrix_shape(:tril), :>, k)

    # Square matrices with the last axis on a diagonal, and zeros elsewhere.
    def diag(k = 0)
      *batch, length = Shapes.pad(shape, 1)
      side = length + k.abs
      blank([*batch, side, side]).fill(0).tap { |result| result.diagonal(k).store(self) unless empty? }
    end

    # The sum of a diagonal, over the last two axes or the two given.
    def trace(offset = nil, axes = nil, nan: false)
      elements = axes ? diagonal(offset || 0, axes) : diagonal(offset || 0)
      return elements.count_true(axis: -1) if is_a?(Bit)

      nan && respond_to?(:isnan) ? elements.sum(axis: -1, nan: true) : elements.sum(axis: -1)
    end

    private

    def matrix_shape(operation)
      raise ShapeError, "#{operation} needs at least two axes, not shape #{shape}" if ndim < 2

      shape.last(2)
    end

    def clear_triangle(extents, comparison, k)
      on_own_device { clear_where(NArray.send(:diagonal_mask, *extents, comparison, k)) } unless empty?
      self
    end

    def clear_where(mask) = store(Cumo.where(mask, Operands.dtype(self.class).cast(0), unflagged_view))
  end
end
