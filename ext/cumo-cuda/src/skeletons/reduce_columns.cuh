// Folds along other axes than the last. A block takes `lanes` neighbouring packs of results and a segment of their
// rows, which its threads share out in turn.
struct Pack {
  Folds at[V];

  DEVICE void merge(const Pack &other) { EACH(j, V) at[j].merge(other.at[j]); }

  // States as small as these combine by merging alone, so they can all pass the same barriers.
  DEVICE void combine(fold::Column column) {
    if constexpr (sizeof(Folds) <= 8) *this = column.merged(*this);
    else EACH(j, V) at[j].combine(column);
  }
};

// Left to choose, the compiler saves registers by waiting for each row's loads in turn. One round of blocks cannot hide that.
SKELETON(THREADS, PREFETCHES ? 2 : 0) {
  const Launch &launch = p.launch;
  const u32 lanes = launch.lanes, step = THREADS / lanes, lane = threadIdx.x & (lanes - 1), turn = threadIdx.x / lanes;
  const Index along = launch.along.value, inner = launch.inner.value, results = launch.outer * inner;
  // Neighbouring blocks take neighbouring columns, so that together they read whole rows.
  const Index strip = blockIdx.x, segment = blockIdx.y, result = (strip * lanes + lane) * V;
  const Index start = launch.inner.quotient(result) * along * inner + launch.inner.remainder(result);
  const Index first = segment * (Index)launch.segment_len;
  const Index end = result < results ? least<Index>(along, first + launch.segment_len) : 0;
  if constexpr (PREFETCHES) {
#pragma unroll 1
    for (Index row = first + turn; row < end; row += step) prefetch_operands(p, start + row * inner);
  }
  if constexpr (HAS_EPILOGUE) if (turn == 0 && result < results) Epilogue(p, start).prefetch_operands(p);
  Pack folds;
  EACH(j, V) folds.at[j].start(first + turn);
#pragma unroll 1
  for (Index row = first + turn; row < end; row += K * step) {
    // Rows beyond the end read the first one again, so that a thread's last loads are under way together too.
    Tile<V, K> tile;
    EACH(k, K) tile.locate(p, k, start + (row + k * step < end ? row + k * step : row) * inner, row + k * step < end);
    tile.run(p);
    EACH(k, K) if (row + k * step < end) EACH(j, V) folds.at[j].add(tile, k * V + j, row + k * step);
  }
  if (step > 1) folds.combine({lanes});
  if constexpr (IS_SEGMENTED) {
    const u32 segments = launch.segments.value;
    Pack *saved = (Pack *)launch.scratch + (u64)strip * segments * lanes + lane;
    if (turn == 0) EACH(j, V) write_whole(saved[segment * lanes].at + j, folds.at[j]);
    if (!fold::is_last_segment(launch.tickets + strip, segments)) return;
    EACH(j, V) folds.at[j].start(~(Index)0);
    // Small states are read several at a time, since this block works alone.
    constexpr int AT_ONCE = sizeof(Pack) <= 32 ? 4 : 1;
#pragma unroll 1
    for (u32 other = turn; other < segments; other += AT_ONCE * step) {
      Pack theirs[AT_ONCE];
      EACH(k, AT_ONCE) theirs[k] = read_fresh(saved + least(other + k * step, segments - 1) * lanes);
      EACH(k, AT_ONCE) if (other + k * step < segments) folds.merge(theirs[k]);
    }
    if (step > 1) folds.combine({lanes});
  }
  if (result >= results) return;
  if (turn == 0) EACH(j, V) folds.at[j].write(p, result + j);
  if constexpr (HAS_EPILOGUE) {
    // All threads of a column have its pack by now, so they share out the elements.
#pragma unroll 1
    for (u32 own = turn; own < V; own += step) {
      Folds chosen = folds.at[0];
      EACH(j, V) if (j == own) chosen = folds.at[j];
      Epilogue(p, start + own).run(p, chosen);
    }
  }
}
