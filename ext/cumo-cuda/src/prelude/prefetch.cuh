// Brings a dense row into the cache: the row whose block will start about when this one ends.
template <class T> DEVICE void prefetch_later_row(const Parameters &p, const Access &access) {
#if __CUDA_ARCH__ >= 900
  u32 multiprocessors;
  asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
  const u64 row = (u64)blockIdx.x + multiprocessors, along = p.launch.along.value;
  if (threadIdx.x > 0 || row >= p.launch.outer) return;
  // The instruction takes whole chunks of 16 bytes.
  const u64 start = (u64)((const T *)access.block + access.offset + row * along), first = start + 15 & ~15ull;
  const u32 bytes = start + along * sizeof(T) - first & ~15ull;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
#endif
}
