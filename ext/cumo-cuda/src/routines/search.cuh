// NaN comes after every number, as in a sort.
DEVICE bool comes_before(Element element, Element value, bool after_equals) {
  return after_equals ? element <= value || value != value : element < value || (value != value && element == element);
}

// Each thread takes the same number of steps, so a warp stays together.
DEVICE u64 place_among(const Element *sorted, u64 start, u64 len, Element value, bool after_equals) {
  while (len > 1) {
    const u64 half = len / 2;
    if (comes_before(sorted[start + half], value, after_equals)) start += half;
    len -= half;
  }
  return start + comes_before(sorted[start], value, after_equals);
}

KERNEL(THREADS) search(const Element *sorted, u64 len, const Element *values, u64 count, u32 after_equals, Position *output) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at < count) output[at] = place_among(sorted, 0, len, values[at], after_equals);
}

// The elements that the first steps meet lie far apart, so a block gathers them into a tree in shared memory.
KERNEL(THREADS) search_by_tree(const Element *sorted, u64 len, const Element *values, u64 count, u32 after_equals, Position *output) {
  constexpr int LEVELS = 11, PER_THREAD = 16;
  __shared__ Element tree[1 << LEVELS];
  for (u32 node = threadIdx.x + 1; node < 1 << LEVELS; node += THREADS) {
    u64 start = 0, left = len;
    for (int bit = 30 - __clz(node); bit >= 0; --bit) start += node >> bit & 1 ? left / 2 : 0, left -= left / 2;
    tree[node] = sorted[start + left / 2];
  }
  __syncthreads();
  const u64 first = (u64)blockIdx.x * THREADS * PER_THREAD, end = least(count, first + THREADS * PER_THREAD);
  for (u64 at = first + threadIdx.x; at < end; at += THREADS) {
    const Element value = values[at];
    u64 start = 0, left = len;
    u32 node = 1;
    EACH(level, LEVELS) {
      const bool goes_on = comes_before(tree[node], value, after_equals);
      start += goes_on ? left / 2 : 0, left -= left / 2, node = 2 * node + goes_on;
    }
    output[at] = place_among(sorted, start, left, value, after_equals);
  }
}
