# frozen_string_literal: true

module Cumo
  # Products of vectors and matrices. Nothing is conjugated.
  class NArray
    # The matrix product over the last two axes, with the others broadcast. A vector is a row on the left and a
    # column on the right, and leaves no axis in the result. Bits are counted, as Int64.
    def dot(given) = plain_dot(given) || general_dot(given)

    # The sum of products along an axis.
    def inner(other, axis: -1) = mulsum(other, axis: axis)

    # All products of an element along an axis (the last by default) with one along the other's.
    def outer(other, axis: nil)
      other = array_operand(other, NArray)
      count = [ndim, other.ndim, 1].max
      axis = Shapes.axis(axis || -1, count)
      with_ndim(count).expand_dims(axis + 1) * other.with_ndim(count).expand_dims(axis)
    end

    # The Kronecker product: a copy of +other+ for each element, scaled by it.
    def kron(other)
      other = array_operand(other, NArray)
      pairs = Shapes.pad(shape, other.ndim).zip(Shapes.pad(other.shape, ndim))
      blocks = in_shape(pairs.flat_map { |m, _| [m, 1] }) * other.in_shape(pairs.flat_map { |_, n| [1, n] })
      pairs.empty? ? blocks : blocks.reshape!(*pairs.map { |m, n| m * n })
    end

    protected

    def contract(other)
      own = shape
      its = other.shape
      unless own[-1] == its[its.size == 1 ? 0 : -2]
        raise ShapeError, "dot: the inner sizes of shapes #{own} and #{its} differ"
      end
      return vector_product(other) if own.size == 1 || its.size == 1
      if !respond_to?(:gemm) || empty? || other.empty?
        return expand_dims(ndim).mulsum(other.expand_dims(other.ndim - 2), axis: -2)
      end

      its.size == 2 || own[0...-2] == its[0...-2] ? gemm(other) : broadcast_gemm(other)
    end

    # gemm pairs matrices by their number alone, so batches that broadcast are brought to one shape first.
    def broadcast_gemm(other)
      batch = Shapes.broadcast(shape[0...-2], other.shape[0...-2])
      return gemm(other) unless batch

      as_batch(batch).gemm(other.as_batch(batch)).reshape!(*batch, shape[-2], other.shape[-1])
    end

    def as_batch(batch) = Shapes.count(shape[0...-2]) == 1 ? self : broadcast_to(*batch, *shape.last(2))

    private

    def general_dot(given)
      return contract(given) if given.instance_of?(self.class) && !is_a?(Bit) && ndim > 0 && given.ndim > 0

      own = is_a?(Bit) && !given.is_a?(NArray) ? Int64.cast(self) : self
      other = own.promoted_operand(given)
      type = Operands.upcast(own.class, other.class)
      type = Int64 if type <= Bit
      left = own.instance_of?(type) ? own : type.cast(own)
      right = other.instance_of?(type) ? other : type.cast(other)
      ndim == 0 || other.ndim == 0 ? (left.unflagged_view * right.unflagged_view).extract : left.contract(right)
    end

    # Floats and complex numbers have their own.
    def vector_product(other) = other.ndim == 1 ? mulsum(other, axis: -1) : expand_dims(1).mulsum(other, axis: -2)
  end
end
