// The states of a higher order would not fit in registers anyway.
constexpr int UNROLLED = ORDER <= 32 ? ORDER : 1;

// A warp moves a square of elements through shared memory, so that it reads and writes along the pieces.
KERNEL(WARP) filter(const Element *__restrict__ b, const Element *__restrict__ states, const Element *__restrict__ input,
                    u64 rows, u64 len, u64 piece_len, u32 gives_states, Element *__restrict__ output) {
  __shared__ Element tile[WARP][WARP + 1];
  __shared__ u64 starts[WARP], lens[WARP];
  const Element *a = b + ORDER + 1, zero{};
  const u32 lane = threadIdx.x;
  const u64 per_row = (len + piece_len - 1) / piece_len, piece = (u64)blockIdx.x * WARP + lane;
  const bool is_live = piece < rows * per_row;
  starts[lane] = piece / per_row * len + piece % per_row * piece_len;
  lens[lane] = is_live ? least(piece_len, len - piece % per_row * piece_len) : 0;
  Element state[ORDER + 1];
#pragma unroll UNROLLED
  for (int i = 0; i < ORDER; ++i) state[i] = is_live ? states[piece * ORDER + i] : zero;
  state[ORDER] = zero;
  __syncwarp();
  // The next square is read while this one is filtered. No read is behind a branch, so they all overlap.
  Element ahead[WARP];
  const auto read = [&](u64 at) { EACH(other, (int)WARP) ahead[other] = input[at < lens[other] ? starts[other] + at : 0]; };
  read(lane);
  for (u64 done = 0; done < piece_len; done += WARP) {
    const u64 at = done + lane;
    EACH(other, (int)WARP) tile[other][lane] = at < lens[other] ? ahead[other] : zero;
    read(at + WARP);
    __syncwarp();
    for (u32 step = 0; step < least<u64>(WARP, piece_len - done); ++step) {
      const Element x = tile[lane][step], y = state[0] + b[0] * x;
#pragma unroll UNROLLED
      for (int i = 0; i < ORDER; ++i) state[i] = state[i + 1] + b[i + 1] * x - a[i + 1] * y;
      tile[lane][step] = y;
    }
    __syncwarp();
    EACH(other, (int)WARP) if (!gives_states && at < lens[other]) output[starts[other] + at] = tile[other][lane];
  }
  if (!gives_states || !is_live) return;
#pragma unroll UNROLLED
  for (int i = 0; i < ORDER; ++i) output[piece * ORDER + i] = state[i];
}
