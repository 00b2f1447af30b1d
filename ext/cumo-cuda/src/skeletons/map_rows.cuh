// For a program with fold steps: G threads hold a whole row in their registers, as reduce_rows.cuh shares it out.
// Only the last pack can lie beyond the row. Threads beyond the last row read the first, and write nothing.
// A long row gets a multiprocessor to itself; left to choose, the compiler would rather spill it.
KERNEL(THREADS, K > 8 ? 1 : 0) run(const __grid_constant__ Parameters p) {
  const Index along = p.launch.along.value, row = (Index)blockIdx.x * (THREADS / G) + threadIdx.x / G;
  const bool is_row = THREADS == G || row < p.launch.outer;
  const Index start = is_row ? row * along : 0, first = start + threadIdx.x % G * V;
  Tile<V, K> tile;
  EACH(k, K - 1) tile.locate(p, k, first + k * G * V, is_row);
  tile.locate_before(p, K - 1, first + (K - 1) * G * V, is_row ? start + along : 0);
  tile.run(p);
}
