// Folds along other axes than the last. A block takes `lanes` neighbouring results and a segment of their rows,
// which its threads share out in turn.
template <int ROWS> DEVICE void take(const Parameters &p, Folds &folds, Index start, Index row, Index step) {
  Tile<1, ROWS> tile;
  EACH(k, ROWS) tile.locate(p, k, start + (row + k * step) * (Index)p.launch.inner.value);
  tile.run(p);
  EACH(k, ROWS) folds.add(tile, k, row + k * step);
}

KERNEL(THREADS) run(const __grid_constant__ Parameters p) {
  const Launch &launch = p.launch;
  const u32 lanes = launch.lanes, step = THREADS / lanes, segments = launch.segments.value;
  const Index along = launch.along.value, inner = launch.inner.value, results = launch.outer * inner;
  // Neighbouring blocks take neighbouring columns, so that together they read whole rows.
  const Index strip = blockIdx.x, segment = blockIdx.y, result = strip * lanes + threadIdx.x % lanes;
  const Index start = launch.inner.quotient(result) * along * inner + launch.inner.remainder(result);
  const Index first = segment * (Index)launch.segment_len;
  const Index end = result < results ? least<Index>(along, first + launch.segment_len) : 0;
  Index row = first + threadIdx.x / lanes;
  Folds folds;
  folds.start(row);
  if constexpr (K > 1) {
#pragma unroll 1
    for (; row + (K - 1) * step < end; row += K * step) take<K>(p, folds, start, row, step);
  }
#pragma unroll 1
  for (; row < end; row += step) take<1>(p, folds, start, row, step);
  if (step > 1) folds.combine(fold::Column{lanes});
  if constexpr (IS_SEGMENTED) {
    Folds *saved = (Folds *)launch.scratch + (u64)strip * segments * lanes + threadIdx.x % lanes;
    if (threadIdx.x < lanes) write_whole(saved + segment * lanes, folds);
    if (!fold::is_last_segment(launch.tickets + strip, segments)) return;
    folds.start(~(Index)0);
    for (u32 other = threadIdx.x / lanes; other < segments; other += step) folds.merge(read_fresh(saved + other * lanes));
    if (step > 1) folds.combine(fold::Column{lanes});
  }
  if (threadIdx.x < lanes && result < results) folds.write(p, result);
}
