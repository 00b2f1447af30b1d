// Each thread computes and stores K packs. The block at the end, which may be short, goes an element at a time.
SKELETON(THREADS) {
  constexpr Index BLOCK_LEN = THREADS * V * K;
  // Blocks take turns among `along` stretches of `inner` blocks, which read the same broadcast elements.
  const Index turn = p.launch.along.quotient(blockIdx.x), stretch = blockIdx.x - turn * p.launch.along.value;
  const Index first = (stretch * p.launch.inner.value + turn) * BLOCK_LEN, size = p.launch.size;
  if (V * K > 1 && first + BLOCK_LEN <= size) {
    Tile<V, K> tile;
    EACH(k, K) tile.locate(p, k, first + (k * THREADS + threadIdx.x) * V);
    tile.run(p);
    return;
  }
#pragma unroll 1
  for (Index flat = first + threadIdx.x; flat < least(size, first + BLOCK_LEN); flat += THREADS) {
    Tile<1, 1> tile;
    tile.locate(p, 0, flat);
    tile.run(p);
  }
}
