# frozen_string_literal: true

module Cumo
  # Arrays as sets of their elements. NaN is in none.
  class NArray
    # Integers are looked up in a table if that has at most this many bytes for each of them.
    TABLE_SHARE = 8
    # With more members than this for each place of the table, they are counted.
    REPEATS = 16
    private_constant :TABLE_SHARE, :REPEATS

    # Which elements are among those of +other+.
    def isin(other, invert: false, assume_unique: false) # rubocop:disable Lint/UnusedMethodArgument
      members = array_operand(other.is_a?(Enumerable) ? other.to_a : other, NArray)
      own, members = [self, members].map { |array| array.orderable("isin").in_shape([array.size]) }
      found = own.empty? || members.empty? ? on_own_device { Bit.zeros(size) } : own.among(members)
      (invert ? ~found : found).reshape(shape)
    end

    # The elements that both have, in order, and if asked for, where each first occurs in the two.
    def intersect1d(other, return_indices: false, assume_unique: false) # rubocop:disable Lint/UnusedMethodArgument
      other = array_operand(other, NArray)
      arrays = [self, other].each { |array| array.orderable("intersect1d") }
      (own, own_at), (theirs, their_at) = arrays.map { |array| [array.unique(return_index: return_indices)].flatten }
      shared = own.isin(theirs).where
      common = own.along(0, shared)
      values = Operands.common_type(arrays).cast(common).dup
      return values unless return_indices

      [values, own_at.along(0, shared).dup, their_at.along(0, theirs.searchsorted(common)).dup]
    end

    protected

    def among(members)
      are_whole = [self, members].all? { |array| array.respond_to?(:bincount) && !array.is_a?(UInt64) }
      least, most = members.minmax.map(&:to_i) if are_whole
      return in_table(members, least, most) if least && most - least < TABLE_SHARE * (size + members.size)

      sorted = members.sort
      eq(sorted[sorted.searchsorted(self).clip(nil, sorted.size - 1)])
    end

    private

    # The table's last place is for the elements that are out of its range. Places are stored, so they are narrow.
    def in_table(members, least, most)
      last = most - least + 1
      type = Operands.index_type(last)
      table = on_own_device { marks(least == 0 ? members : type.cast(Int64.cast(members) - least), last + 1) }
      wide = Int64.cast(self)
      table[type.cast(Cumo.where((wide >= least) & (wide <= most), wide - least, last))].ne(0)
    end

    # Threads that write to few places wait for each other, and those that count do not.
    def marks(places, count)
      return places.bincount(minlength: count) if places.size > REPEATS * count

      UInt8.zeros(count).tap { |table| table[places] = 1 }
    end
  end
end
