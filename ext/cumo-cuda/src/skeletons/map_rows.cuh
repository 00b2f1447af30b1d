// For a program with fold steps: G threads hold a whole row in their registers, as reduce_rows.cuh shares it out.
KERNEL(THREADS) run(const __grid_constant__ Parameters p) {
  const Index along = p.launch.along.value, row = (Index)blockIdx.x * (THREADS / G) + threadIdx.x / G;
  const Index start = row < p.launch.outer ? row * along : 0, end = row < p.launch.outer ? start + along : 0;
  Tile<V, K> tile;
  EACH(k, K) tile.locate_before(p, k, start + (k * G + threadIdx.x % G) * V, end);
  tile.run(p);
}
