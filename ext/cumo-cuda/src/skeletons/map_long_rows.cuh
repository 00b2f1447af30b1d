// For fold steps on rows that are too long for registers. A block reads its row once for each depth of folds and once
// to store. There are so few blocks that the rows under way stay in the cache.
SKELETON(THREADS) {
  const Index along = p.launch.along.value, first = threadIdx.x * V;
#pragma unroll 1
  for (Index row = blockIdx.x; row < p.launch.outer; row += gridDim.x) {
    Known known{};
    find_folds(p, row * along, first, known);
    each_tile(p, row * along, first, along, [&](auto &tile, Index) { tile.run(p, known, true); });
  }
}
