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

static_assert(sizeof(Published) <= 64);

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

// A warp's elements wait in shared memory, where each thread scans a stretch of neighbours. A spare slot after each
// stretch keeps the threads on different banks.
constexpr int STRETCH = V * K, WARPS = THREADS / WARP, PACKS_AT_ONCE = K < 4 ? K : 4;

DEVICE u32 slot(u32 element) { return element + element / STRETCH; }

// Runs through a thread's stretch from `running`, and hands on each value.
template <class Use> DEVICE Carry run_through(Element *stretch, Carry running, u32 row_starts, Use use) {
#pragma unroll 8
  for (int j = 0; j < STRETCH; ++j) {
    running = running.then({widened(stretch[j]), row_starts >> j & 1});
    use(stretch[j], running.value);
  }
  return running;
}

SKELETON(THREADS) {
  __shared__ Element elements[WARPS][WARP * (STRETCH + 1)];
  __shared__ WordsOf<Carry> of_warps[WARPS];
  __shared__ u32 block;
  const Launch &launch = p.launch;
  // Blocks take their places in the order in which they start, so that none waits for one that has not.
  if (threadIdx.x == 0) block = IS_SEGMENTED ? atomicInc(launch.tickets, gridDim.x - 1) : 0;
  __syncthreads();
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const Index first = ((Index)block * WARPS + warp) * WARP * STRETCH, size = launch.size;
  Element *own = elements[warp], *stretch = own + slot(lane * STRETCH);
#pragma unroll 1
  for (int done = 0; done < K; done += PACKS_AT_ONCE) {
    Tile<V, PACKS_AT_ONCE> tile;
    EACH(k, PACKS_AT_ONCE) tile.locate_before(p, k, first + ((done + k) * WARP + lane) * V, size);
    tile.run(p);
    EACH(e, V * PACKS_AT_ONCE) own[slot(((done + e / V) * WARP + lane) * V) + e % V] = scanned(tile, e);
  }
  __syncwarp();

  u32 row_starts = 0;
  if constexpr (!IS_ONE_ROW) {
    const Index along = launch.along.value, position = launch.along.remainder(first + lane * STRETCH);
    for (Index start = position == 0 ? 0 : along - position; start < STRETCH; start += along) row_starts |= 1u << start;
  }
  const Carry running = warp_running(run_through(stretch, Carry::none(), row_starts, [](Element &, Wide) {}));
  const Carry below = from_below(running, 1);
  if (lane == WARP - 1) of_warps[warp] = same_bits<WordsOf<Carry>>(running);
  __syncthreads();
  Carry before = Carry::none(), total = Carry::none();
  EACH(other, WARPS) {
    if (other == warp) before = total;
    total = total.then(same_bits<Carry>(of_warps[other]));
  }
  if constexpr (IS_SEGMENTED) before = look_back((Published *)launch.scratch, block, total).then(before);
  run_through(stretch, lane == 0 ? before : before.then(below), row_starts, [](Element &to, Wide value) { to = narrowed(value); });
  __syncwarp();

#pragma unroll 2
  for (int k = 0; k < K; ++k) {
    const u32 at = (k * WARP + lane) * V;
    Element results[V];
    EACH(j, V) results[j] = own[slot(at) + j];
    if (first + at + V <= size) store_pack<V>(results, launch.outputs[0], first + at);
    else EACH(j, V) if (first + at + j < size) store_pack<1>(results + j, launch.outputs[0], first + at + j);
  }
}
