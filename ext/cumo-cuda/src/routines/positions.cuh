// A warp takes 32 words of Bits. It counts them in one kernel, and lists them in another once the counts are scanned.

DEVICE u32 wanted_bits(const u32 *words, u64 len, u32 flip) {
  const u64 word = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (word * 32 >= len) return 0;
  return (words[word] ^ flip) & (len - word * 32 >= 32 ? ~0u : (1u << (len - word * 32)) - 1);
}

DEVICE u64 own_warp() { return ((u64)blockIdx.x * THREADS + threadIdx.x) / WARP; }

KERNEL(THREADS) count(const u32 *words, u64 len, u32 flip, u64 *counts) {
  const u32 total = warp_running_sum<u32>(__popc(wanted_bits(words, len, flip)));
  if (threadIdx.x % WARP == WARP - 1) counts[own_warp()] = total;
}

KERNEL(THREADS) list(const u32 *words, u64 len, u32 flip, const u64 *ends, Position *positions) {
  const u32 own = wanted_bits(words, len, flip), lane = threadIdx.x % WARP;
  if (!__any_sync(ALL_LANES, own != 0)) return;
  if (own_warp() > 0) positions += ends[own_warp() - 1];
  EACH(word, WARP) {
    const u32 bits = __shfl_sync(ALL_LANES, own, word);
    if (bits >> lane & 1) positions[__popc(bits & ((1u << lane) - 1))] = (own_warp() * WARP + word) * 32 + lane;
    positions += __popc(bits);
  }
}
