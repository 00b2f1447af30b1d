// Nothing that the indices say makes a kernel read outside the parts.
struct Rows {
  const u32 *starts, *columns;
  const Element *values;
  u64 height, entries;

  DEVICE u32 start(u64 row) const { return least<u64>(starts[least(row, height)], entries); }
};

// A row of a sum is the merger of a row of each matrix. That of a product merges the rows that the left one names.
constexpr bool IS_SUM = LISTS == 2;
constexpr u32 ENDED = ~0u;
// One thread would take too long over more entries. Such a row counts as more than a matrix can hold.
constexpr u64 MOST_ENTRIES = 2048, REFUSED = 1ull << 31;

// Gives each column in turn, with its value if `HAS_VALUES`. It is false for a row that it refuses.
template <bool HAS_VALUES, class Give> DEVICE bool merge_row(const Rows &left, const Rows &right, u64 row, Give give) {
  const auto owner = [&](int list) -> const Rows & { return IS_SUM && list == 0 ? left : right; };
  const u32 first = left.start(row), lists = IS_SUM ? 2 : left.start(row + 1) - first;
  if (lists > LISTS) return false;
  u32 at[LISTS], end[LISTS], heads[LISTS];
  const auto look = [&](int list) { heads[list] = at[list] < end[list] ? owner(list).columns[at[list]] : ENDED; };
  u64 entries = 0;
  EACH(list, LISTS) {
    const u64 source = IS_SUM ? row : list < lists ? left.columns[first + list] : right.height;
    at[list] = owner(list).start(source), end[list] = owner(list).start(source + 1), entries += end[list] - at[list];
    look(list);
  }
  if (entries > MOST_ENTRIES) return false;
  for (;;) {
    u32 column = ENDED;
    EACH(list, LISTS) column = least(column, heads[list]);
    if (column == ENDED) return true;
    Element sum{};
    EACH(list, LISTS) if (heads[list] == column) {
      if (HAS_VALUES) sum = sum + (IS_SUM ? owner(list).values[at[list]] : left.values[first + list] * right.values[at[list]]);
      ++at[list], look(list);
    }
    give(column, sum);
  }
}

// The counts begin with a 0, so that their running sums are the starts.
KERNEL(THREADS) count_entries(const __grid_constant__ Rows left, const __grid_constant__ Rows right, u64 *counts) {
  const u64 next = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (next > left.height) return;
  u64 count = 0;
  if (next > 0 && !merge_row<false>(left, right, next - 1, [&](u32, Element) { ++count; })) count = REFUSED;
  counts[next] = count;
}

KERNEL(THREADS) fill_entries(const __grid_constant__ Rows left, const __grid_constant__ Rows right, const u64 *wide_starts,
                             u32 *starts, u32 *columns, Element *values) {
  const u64 row = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (row > left.height) return;
  u32 at = starts[row] = wide_starts[row];
  if (row < left.height) merge_row<true>(left, right, row, [&](u32 column, Element value) { columns[at] = column, values[at++] = value; });
}

KERNEL(THREADS) diagonal(const __grid_constant__ Rows matrix, u64 top, u64 left, u64 count, Element *output) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at >= count) return;
  const u32 end = matrix.start(top + at + 1);
  u32 low = matrix.start(top + at), high = end;
  while (low < high) {
    const u32 middle = (low + high) / 2;
    if (matrix.columns[middle] < left + at) low = middle + 1;
    else high = middle;
  }
  output[at] = low < end && matrix.columns[low] == left + at ? matrix.values[low] : Element{};
}
