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

// Where each value's bin lies among those of all rows.
KERNEL(THREADS) place(const Value *values, u64 size, u64 len, u64 bins, u64 *places) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at < size) places[at] = at / len * bins + values[at];
}

template <class From, class To> DEVICE void convert(const From *from, u64 size, To *to) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at < size) to[at] = from[at];
}

KERNEL(THREADS) widen(const Weight *weights, u64 size, double *doubles) { convert(weights, size, doubles); }
KERNEL(THREADS) narrow(const double *doubles, u64 size, Weight *sums) { convert(doubles, size, sums); }

constexpr int WARP_BINS = 768, WARPS = THREADS / WARP;

// A block sums its share of a row. Each warp has bins of its own, and first adds up the lanes that name the same one.
KERNEL(THREADS) weigh_parts(const Value *values, const Weight *weights, u64 len, u64 parts, u64 bins, double *partials) {
  __shared__ double sums[WARPS][WARP_BINS];
  const u32 lane = threadIdx.x % WARP;
  double *own = sums[threadIdx.x / WARP];
  for (u32 bin = lane; bin < bins; bin += WARP) own[bin] = 0;
  __syncwarp();
  const u64 row = blockIdx.x / parts * len;
  for (u64 first = blockIdx.x % parts * THREADS * 4; first < len; first += parts * THREADS * 4) {
    u32 chosen[4];
    double loaded[4];
    EACH(turn, 4) {
      const u64 at = first + turn * THREADS + threadIdx.x;
      chosen[turn] = at < len ? (u32)values[row + at] : WARP_BINS;
      loaded[turn] = at < len ? (double)weights[row + at] : 0;
    }
    EACH(turn, 4) {
      if (sum_by_key<10>(chosen[turn], loaded[turn]) && chosen[turn] < WARP_BINS) own[chosen[turn]] += loaded[turn];
      __syncwarp();
    }
  }
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < bins; bin += THREADS) {
    double sum = 0;
    EACH(warp, WARPS) sum += sums[warp][bin];
    partials[(blockIdx.x / parts * bins + bin) * parts + blockIdx.x % parts] = sum;
  }
}

KERNEL(THREADS) add_parts(const double *partials, u64 results, u64 parts, Weight *sums) {
  const u64 result = ((u64)blockIdx.x * THREADS + threadIdx.x) / WARP;
  if (result >= results) return;
  double sum = 0;
  for (u64 part = threadIdx.x % WARP; part < parts; part += WARP) sum += partials[result * parts + part];
  EACH(round, 5) sum += from_partner(sum, 1 << round);
  if (threadIdx.x % WARP == 0) sums[result] = sum;
}
