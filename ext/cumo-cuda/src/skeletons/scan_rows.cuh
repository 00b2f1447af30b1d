// Scans along the last axes in one pass, as one run that starts afresh at each row.
//
// Blocks publish their totals in a tree with 32 children to a node, and each adds up the earlier siblings of itself and
// of its ancestors. Unlike the usual look-back, that is the same sum however the blocks are timed.

struct Carry {
  Wide value;
  u32 has_row_start;

  static DEVICE Carry none() { return {neutral(), 0}; }
  DEVICE Carry then(Carry later) const { return later.has_row_start ? later : Carry{join(value, later.value), has_row_start}; }
};

struct alignas(32) Published {
  Carry carry;
  u32 is_ready;
};

DEVICE Carry warp_running(Carry carry) {
  EACH(round, 5) {
    const Carry below = from_below(carry, 1 << round);
    if (threadIdx.x % WARP >= 1u << round) carry = below.then(carry);
  }
  return carry;
}

DEVICE void publish(Published *node, Carry carry) {
  node->carry = carry;
  __threadfence();
  *(volatile u32 *)&node->is_ready = 1;
}

DEVICE Published *level_of(Published *tree, int level) {
  for (int below = 0; below < level; ++below) tree += (gridDim.x >> 5 * below) + 1;
  return tree;
}

// What the blocks before this one come to.
DEVICE Carry look_back(Published *tree, u32 block, Carry total) {
  constexpr int LEVELS = 7;
  __shared__ WordsOf<Carry> of_levels[LEVELS];
  const u32 level = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (threadIdx.x == 0) publish(tree + block, total);
  if (level < LEVELS) {
    const u32 node = block >> 5 * level, siblings = node % WARP;
    Carry carry = Carry::none();
    if (lane < siblings) {
      const Published *sibling = level_of(tree, level) + (node - siblings + lane);
      while (*(const volatile u32 *)&sibling->is_ready == 0) {}
      __threadfence();
      carry = read_fresh(&sibling->carry);
    }
    if (siblings > 0) carry = warp_running(carry);
    if (lane == WARP - 1) of_levels[level] = same_bits<WordsOf<Carry>>(carry);
    if (lane == WARP - 1 && level == 0 && siblings == WARP - 1) publish(level_of(tree, 1) + block / WARP, carry.then(total));
  }
  __syncthreads();
  Carry before = Carry::none();
  for (int level = 0; level < LEVELS && block >> 5 * level != 0; ++level) {
    before = same_bits<Carry>(of_levels[level]).then(before);
    const u64 span = (u64)WARP << 5 * level;
    if (threadIdx.x == 0 && level > 0 && (block + 1) % span == 0) publish(level_of(tree, level + 1) + block / span, before.then(total));
  }
  return before;
}

KERNEL(THREADS) run(const __grid_constant__ Parameters p) {
  constexpr int WARPS = THREADS / WARP;
  __shared__ WordsOf<Carry> of_warps[WARPS];
  __shared__ u32 block;
  const Launch &launch = p.launch;
  // Blocks take their places in the order in which they start, so that none waits for one that has not.
  if (threadIdx.x == 0) block = gridDim.x == 1 ? 0 : atomicInc(launch.tickets, gridDim.x - 1);
  __syncthreads();
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const Index first = (((Index)block * WARPS + warp) * K * WARP + lane) * V, size = launch.size;
  Tile<V, K> tile;
  EACH(k, K) tile.locate_before(p, k, first + k * WARP * V, size);
  tile.run(p);

  u32 row_starts = 0;
  Carry before_packs[K], in_warp = Carry::none();
  EACH(k, K) {
    Carry pack = Carry::none();
    Index position = IS_ONE_ROW ? 1 : launch.along.remainder(first + k * WARP * V);
    EACH(j, V) {
      const bool is_row_start = !IS_ONE_ROW && position == 0;
      position = position + 1 == (Index)launch.along.value ? 0 : position + 1;
      row_starts |= (u32)is_row_start << (k * V + j);
      pack = pack.then({widened(scanned(tile, k * V + j)), is_row_start});
    }
    const Carry running = warp_running(pack), below = from_below(running, 1);
    before_packs[k] = lane == 0 ? in_warp : in_warp.then(below);
    in_warp = in_warp.then(from_lane(running, WARP - 1));
  }
  if (lane == 0) of_warps[warp] = same_bits<WordsOf<Carry>>(in_warp);
  __syncthreads();
  Carry before = Carry::none(), total = Carry::none();
  EACH(other, WARPS) {
    if (other == warp) before = total;
    total = total.then(same_bits<Carry>(of_warps[other]));
  }
  if (gridDim.x > 1) before = look_back((Published *)launch.scratch, block, total).then(before);

  EACH(k, K) {
    Carry running = before.then(before_packs[k]);
    Element results[V];
    EACH(j, V) {
      running = running.then({widened(scanned(tile, k * V + j)), row_starts >> (k * V + j) & 1});
      results[j] = cast<Element>(running.value);
    }
    const Index flat = first + k * WARP * V;
    if (flat + V <= size) store_pack<V>(results, launch.outputs[0], flat);
    else EACH(j, V) if (flat + j < size) store_pack<1>(results + j, launch.outputs[0], flat + j);
  }
}
