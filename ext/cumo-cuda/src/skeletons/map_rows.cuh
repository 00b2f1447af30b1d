// For a program with fold steps: G threads hold a whole row in their registers, as reduce_rows.cuh shares it out.
// A long row gets a multiprocessor to itself; left to choose, the compiler would rather spill it.
SKELETON(THREADS, K > 8 ? 1 : 0) {
  const Index along = p.launch.along.value, row = (Index)blockIdx.x * (THREADS / G) + threadIdx.x / G;
  // Shuffles and barriers do not wait for threads that have left, and no row reads another's.
  if (THREADS > G && row >= p.launch.outer) return;
  const Index start = row * along, first = start + threadIdx.x % G * V;
  // Only the last pack can lie beyond the row. The others' stores take no branch, so the GPU merges them.
  Tile<V, K> tile;
  EACH(k, K - 1) tile.locate(p, k, first + k * G * V);
  tile.locate_before(p, K - 1, first + (K - 1) * G * V, start + along);
  tile.run(p);
}
