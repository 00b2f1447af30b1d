// Each thread follows one row through the exchanges of an LU factorisation.
KERNEL(THREADS) follow_rows(const int *pivots, int steps, int rows, int *places) {
  const i64 row = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (row >= rows) return;
  int place = row;
#pragma unroll 8
  for (int step = 0; step < steps; ++step) {
    const int other = pivots[step] - 1;
    place = place == step ? other : place == other ? step : place;
  }
  places[row] = place;
}
