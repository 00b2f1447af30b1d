// Folds along the last axes. G threads share a row, or a segment of one; thread t takes its packs t, t + G, and so on.
template <int WIDTH, int PACKS> DEVICE void take(const Parameters &p, Folds &folds, Index start, Index position) {
  Tile<WIDTH, PACKS> tile;
  EACH(k, PACKS) tile.locate(p, k, start + position + k * G * V);
  tile.run(p);
  EACH(e, WIDTH * PACKS) folds.add(tile, e, position + e / WIDTH * G * V + e % WIDTH);
}

KERNEL(THREADS) run(const __grid_constant__ Parameters p) {
  const Launch &launch = p.launch;
  const Index along = launch.along.value, group = (Index)blockIdx.x * (THREADS / G) + threadIdx.x / G;
  const Index row = IS_SEGMENTED ? launch.segments.quotient(group) : group, start = row * along;
  const Index first = IS_SEGMENTED ? launch.segments.remainder(group) * (Index)launch.segment_len : 0;
  const Index end = row < launch.outer ? least<Index>(along, first + launch.segment_len) : 0;
  Index position = first + threadIdx.x % G * V;
  Folds folds;
  folds.start(position);
  if constexpr (K > 1) {
#pragma unroll 1
    for (; position + (K - 1) * G * V + V <= end; position += K * G * V) take<V, K>(p, folds, start, position);
  }
#pragma unroll 1
  for (; position < end; position += G * V) {
    if (K > 0 && position + V <= end) {
      take<V, 1>(p, folds, start, position);
    } else {
#pragma unroll 1
      for (Index next = position; next < least<Index>(end, position + V); ++next) take<1, 1>(p, folds, start, next);
    }
  }
  folds.combine(fold::Row<G>{});
  if constexpr (IS_SEGMENTED) {
    Folds *saved = (Folds *)launch.scratch;
    const u32 segments = launch.segments.value;
    if (threadIdx.x == 0) write_whole(saved + group, folds);
    if (!fold::is_last_segment(launch.tickets + row, segments)) return;
    folds.start(~(Index)0);
    for (u32 segment = threadIdx.x; segment < segments; segment += G) folds.merge(read_fresh(saved + row * segments + segment));
    folds.combine(fold::Row<G>{});
  }
  if (threadIdx.x % G == 0 && row < launch.outer) folds.write(p, row);
}
