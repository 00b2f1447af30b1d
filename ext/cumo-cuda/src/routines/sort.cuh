// Sorts rows by unsigned keys: short ones by a bitonic network, long ones by a radix sort from the lowest byte up.

constexpr int DIGITS = 256, PER_THREAD = 16, TILE = THREADS * PER_THREAD, SHORT_TILE = 2048;

// The map from the bits of elements to keys that cumo-cpu's routines/sort/items.rs explains.
struct Order {
  u64 sign, magnitude, nans, gives_positions;

  DEVICE Key flipped(Key bits) const { return bits & (Key)sign ? bits ^ (Key)magnitude : bits; }
  DEVICE Key bits(Key key) const { return flipped((Key)(key + (Key)nans) ^ (Key)sign); }

  DEVICE Key key(Key bits) const {
    const Key key = (flipped(bits) ^ (Key)sign) - (Key)nans;
    return gives_positions && key > (Key) ~(2 * nans) ? (Key)~0ull : key;
  }
};

// Each row takes `width` slots, a power of two. The spare ones sort last, by their position.
KERNEL(THREADS) sort_short(const Key *input, void *output, u64 rows, u32 len, u32 width, Order order) {
  __shared__ Key keys[SHORT_TILE];
  __shared__ unsigned short positions[SHORT_TILE];
  const u64 first_row = (u64)blockIdx.x * (SHORT_TILE / width);
  const u32 slots = least<u64>(SHORT_TILE, (rows - first_row) * width);
  for (u32 slot = threadIdx.x; slot < slots; slot += THREADS) {
    const u32 position = slot & (width - 1);
    keys[slot] = position < len ? order.key(input[(first_row + slot / width) * len + position]) : (Key)~0ull;
    positions[slot] = position;
  }
  for (u32 run = 2; run <= width; run *= 2) {
    for (u32 gap = run / 2; gap > 0; gap /= 2) {
      __syncthreads();
      for (u32 pair = threadIdx.x; pair < slots / 2; pair += THREADS) {
        const u32 low = 2 * pair - (pair & (gap - 1)), high = gap == run / 2 ? low ^ (run - 1) : low + gap;
        const Key x = keys[low], y = keys[high];
        const unsigned short i = positions[low], j = positions[high];
        if (y < x || (y == x && j < i)) keys[low] = y, keys[high] = x, positions[low] = j, positions[high] = i;
      }
    }
  }
  __syncthreads();
  for (u32 slot = threadIdx.x; slot < slots; slot += THREADS) {
    const u64 at = (first_row + slot / width) * len + (slot & (width - 1));
    if ((slot & (width - 1)) >= len) continue;
    if (order.gives_positions) ((Cargo *)output)[at] = positions[slot];
    else ((Key *)output)[at] = order.bits(keys[slot]);
  }
}

struct Pass {
  u64 len, tiles, shift;
  Order order;

  DEVICE u64 row() const { return blockIdx.x / (u32)tiles; }
  DEVICE u32 tile() const { return blockIdx.x % (u32)tiles; }
  DEVICE u32 filled() const { return least<u64>(TILE, len - (u64)tile() * TILE); }
  DEVICE u64 start() const { return row() * len + (u64)tile() * TILE; }
  DEVICE u32 digit(Key key) const { return key >> (u32)shift & (DIGITS - 1); }
  // Each warp takes a stretch of the tile, so that the order within a digit is kept.
  DEVICE u32 slot(int turn) const { return (threadIdx.x / WARP * PER_THREAD + turn) * WARP + threadIdx.x % WARP; }

  DEVICE void load(const Key *input, Key (&keys)[PER_THREAD]) const {
    const Key *own = input + start() + slot(0);
    const int left = (int)filled() - (int)slot(0);
    EACH(turn, PER_THREAD) keys[turn] = turn * (int)WARP < left ? own[turn * WARP] : 0;
    if (shift == 0) EACH(turn, PER_THREAD) keys[turn] = order.key(keys[turn]);
    EACH(turn, PER_THREAD) if (turn * (int)WARP >= left) keys[turn] = (Key)~0ull;
  }
};

// The counts are laid out as [row, digit, tile], so that their running sums are the places in the row.
KERNEL(THREADS) count_digits(const Key *input, Position *counts, Pass pass) {
  __shared__ u32 seen[DIGITS];
  Key keys[PER_THREAD];
  seen[threadIdx.x] = 0;
  pass.load(input, keys);
  __syncthreads();
  EACH(turn, PER_THREAD) if (pass.slot(turn) < pass.filled()) atomicAdd(&seen[pass.digit(keys[turn])], 1);
  __syncthreads();
  counts[(pass.row() * DIGITS + threadIdx.x) * pass.tiles + pass.tile()] = seen[threadIdx.x];
}

// Sorts a tile by one digit in shared memory, so that it goes out in runs. The cargo moves with the keys, and without
// any coming in it is their positions.
KERNEL(THREADS) move_by_digit(const Key *input, Key *output, const Cargo *cargo_in, Cargo *cargo_out,
                              const Position *ends, Pass pass) {
  constexpr int WARPS = THREADS / WARP;
  __shared__ union { Key keys[TILE]; Cargo cargo[TILE]; } staged;
  __shared__ unsigned short places[WARPS][DIGITS];
  __shared__ u32 of_warps[WARPS];
  __shared__ Position shifts[DIGITS];
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  Key keys[PER_THREAD];
  unsigned short ranks[PER_THREAD];
  pass.load(input, keys);
  const u64 counted_before = (u64)threadIdx.x * pass.tiles + pass.tile();
  const Position place_in_row = counted_before == 0 ? 0 : ends[pass.row() * DIGITS * pass.tiles + counted_before - 1];
  EACH(other, WARPS) places[other][threadIdx.x] = 0;
  __syncthreads();

  EACH(turn, PER_THREAD) {
    const u32 digit = pass.digit(keys[turn]);
    u32 peers = ALL_LANES;
    EACH(bit, 8) {
      const u32 set = __ballot_sync(ALL_LANES, digit >> bit & 1);
      peers &= digit >> bit & 1 ? set : ~set;
    }
    const u32 earlier = __popc(peers & ((1u << lane) - 1)), before = places[warp][digit];
    __syncwarp();
    if (earlier == 0) places[warp][digit] = before + __popc(peers);
    __syncwarp();
    ranks[turn] = before + earlier;
  }
  __syncthreads();

  u32 count = 0;
  EACH(other, WARPS) count += places[other][threadIdx.x];
  u32 place = warp_running_sum(count);
  if (lane == WARP - 1) of_warps[warp] = place;
  __syncthreads();
  place -= count;
  EACH(other, WARPS) if (other < warp) place += of_warps[other];
  shifts[threadIdx.x] = place_in_row - place;
  EACH(other, WARPS) {
    const u32 own = places[other][threadIdx.x];
    places[other][threadIdx.x] = place, place += own;
  }
  __syncthreads();
  EACH(turn, PER_THREAD) ranks[turn] += places[warp][pass.digit(keys[turn])], staged.keys[ranks[turn]] = keys[turn];
  __syncthreads();

  const bool is_last = pass.shift == 8 * sizeof(Key) - 8;
  const u64 row_start = pass.row() * pass.len;
  Position targets[PER_THREAD];
  EACH(turn, PER_THREAD) {
    const u32 slot = turn * THREADS + threadIdx.x;
    const Key key = staged.keys[slot];
    targets[turn] = shifts[pass.digit(key)] + slot;
    if (slot < pass.filled() && output != nullptr) output[row_start + targets[turn]] = is_last ? pass.order.bits(key) : key;
  }
  if (cargo_out == nullptr) return;
  Cargo cargo[PER_THREAD];
  EACH(turn, PER_THREAD) {
    const u64 at = pass.start() + least(pass.slot(turn), pass.filled() - 1);
    cargo[turn] = cargo_in == nullptr ? (Cargo)(at - row_start) : cargo_in[at];
  }
  __syncthreads();
  EACH(turn, PER_THREAD) staged.cargo[ranks[turn]] = cargo[turn];
  __syncthreads();
  EACH(turn, PER_THREAD) if (turn * THREADS + threadIdx.x < pass.filled())
    cargo_out[row_start + targets[turn]] = staged.cargo[turn * THREADS + threadIdx.x];
}
