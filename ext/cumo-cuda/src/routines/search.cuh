// NaN comes after every number, as in a sort.
DEVICE bool comes_before(Element element, Element value, bool after_equals) {
  return after_equals ? element <= value || value != value : element < value || (value != value && element == element);
}

// Each thread takes the same number of steps, so a warp stays together.
KERNEL(THREADS) search(const Element *sorted, u64 len, const Element *values, u64 count, u32 after_equals, Position *output) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at >= count) return;
  const Element value = values[at];
  u64 start = 0;
  while (len > 1) {
    const u64 half = len / 2;
    if (comes_before(sorted[start + half], value, after_equals)) start += half;
    len -= half;
  }
  output[at] = start + comes_before(sorted[start], value, after_equals);
}
