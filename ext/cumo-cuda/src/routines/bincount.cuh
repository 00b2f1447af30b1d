constexpr int PER_THREAD = 32, SHARED_BINS = 4096;

// Adds to counts that start at zero. A block that lies in one row of few bins counts in shared memory first.
KERNEL(THREADS) count(const Value *values, u64 size, u64 len, u64 bins, Count *counts) {
  __shared__ u32 seen[SHARED_BINS];
  const u64 first = (u64)blockIdx.x * THREADS * PER_THREAD, end = least<u64>(size, first + THREADS * PER_THREAD);
  if (bins > SHARED_BINS || first / len != (end - 1) / len) {
    for (u64 at = first + threadIdx.x; at < end; at += THREADS) atomicAdd(counts + at / len * bins + values[at], (Count)1);
    return;
  }
  for (u32 bin = threadIdx.x; bin < bins; bin += THREADS) seen[bin] = 0;
  __syncthreads();
  for (u64 at = first + threadIdx.x; at < end; at += THREADS) atomicAdd(seen + values[at], 1);
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < bins; bin += THREADS)
    if (seen[bin] > 0) atomicAdd(counts + first / len * bins + bin, (Count)seen[bin]);
}

// A warp adds up the weights of one bin, which a stable sort has brought together, so no float is added atomically.
KERNEL(THREADS) weigh(const Weight *weights, const u64 *order, const Count *ends, u64 results, u64 len, u64 bins, Weight *sums) {
  const u64 result = ((u64)blockIdx.x * THREADS + threadIdx.x) / WARP;
  if (result >= results) return;
  const Weight *row = weights + result / bins * len;
  double sum = 0;
  for (u64 at = (result == 0 ? 0 : ends[result - 1]) + threadIdx.x % WARP; at < ends[result]; at += WARP) sum += row[order[at]];
  EACH(round, 5) sum += from_partner(sum, 1 << round);
  if (threadIdx.x % WARP == 0) sums[result] = sum;
}
