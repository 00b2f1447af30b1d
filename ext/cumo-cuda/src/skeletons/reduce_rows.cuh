// Folds along the last axes.
SKELETON(THREADS) {
  const Launch &launch = p.launch;
  const Index along = launch.along.value, group = (Index)blockIdx.x * (THREADS / G) + threadIdx.x / G;
  const Index row = IS_SEGMENTED ? launch.segments.quotient(group) : group, start = row * along;
  const Index first = IS_SEGMENTED ? launch.segments.remainder(group) * (Index)launch.segment_len : 0;
  const Index end = row < launch.outer ? least<Index>(along, first + launch.segment_len) : 0;
  const Index own = first + threadIdx.x % G * V;
  const bool writes = threadIdx.x % G == 0 && row < launch.outer;
  if constexpr (HAS_EPILOGUE) if (writes) Epilogue(p, start).prefetch_operands(p);
  Folds folds;
  folds.start(own);
  each_tile(p, start, own, end, [&](auto &tile, Index position) {
    tile.run(p);
    EACH(e, tile.COUNT) folds.add(tile, e, along_row(position, e));
  });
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
  if (!writes) return;
  if constexpr (HAS_EPILOGUE) Epilogue(p, start).run(p, folds);
  folds.write(p, row);
}
