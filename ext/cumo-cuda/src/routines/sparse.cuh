// `lanes` neighbouring threads share each element of the output, and take the entries of its row in turn.

struct Product {
  u64 rows, width, slots, lanes;
  const int *slot_columns, *patterns, *starts, *columns;
  const Element *slot_values, *values, *dense;
  Element *output;
};

template <class T> DEVICE void add_product(T &sum, T x, T y) { sum = fma(x, y, sum); }
template <class R> DEVICE void add_product(Complex<R> &sum, Complex<R> x, Complex<R> y) { sum = sum + x * y; }

KERNEL(THREADS) multiply(const __grid_constant__ Product p) {
  const u64 thread = (u64)blockIdx.x * THREADS + threadIdx.x, element = thread >> (__ffs(p.lanes) - 1);
  const u32 lanes = p.lanes, lane = threadIdx.x & (lanes - 1);
  const u64 row = p.width == 1 ? element : element / p.width;
  Element sum{};
  if (row < p.rows) {
    const Element *dense = p.dense + (element - row * p.width);
    for (u64 at = lane * p.rows + row; at < p.slots * p.rows; at += lanes * p.rows) {
      const int column = p.slot_columns[at];
      if (column >= 0) add_product(sum, p.slot_values[at], dense[column * p.width]);
    }
    const u64 list = p.patterns == nullptr ? row : p.patterns[row];
    if (p.patterns != nullptr) dense += row * p.width;
    for (u32 at = p.starts[list] + lane, end = p.starts[list + 1]; at < end; at += lanes)
      add_product(sum, p.values[at], dense[p.columns[at] * (i64)p.width]);
  }
  for (u32 distance = 1; distance < lanes; distance *= 2) sum = sum + from_partner(sum, distance);
  if (row < p.rows && lane == 0) p.output[element] = sum;
}

// CSR times a vector, for short rows. A block reads the entries of its rows in order, which keeps the reads dense, and
// each thread then adds up the products of one row.
KERNEL(THREADS) multiply_short_rows(const __grid_constant__ Product p) {
  constexpr u32 EACH_TAKES = 8, CHUNK = EACH_TAKES * THREADS;
  // The gaps keep rows of an even length from meeting in one bank.
  __shared__ Element products[CHUNK + CHUNK / 16];
  const u64 top = (u64)blockIdx.x * THREADS, row = least(top + threadIdx.x, p.rows);
  const u32 first = p.starts[row], last = p.starts[least(row + 1, p.rows)], end = p.starts[least(top + THREADS, p.rows)];
  Element sum{};
  for (u32 base = p.starts[top]; base < end; base += CHUNK) {
    int columns[EACH_TAKES];
    Element values[EACH_TAKES];
    EACH(k, EACH_TAKES) {
      const u32 at = least(base + k * THREADS + threadIdx.x, end - 1);
      columns[k] = p.columns[at], values[k] = p.values[at];
    }
    EACH(k, EACH_TAKES) {
      const u32 slot = k * THREADS + threadIdx.x;
      products[slot + slot / 16] = values[k] * p.dense[columns[k]];
    }
    __syncthreads();
    for (u32 at = max(first, base); at < least(last, base + CHUNK); ++at) sum = sum + products[at - base + (at - base) / 16];
    __syncthreads();
  }
  if (row < p.rows) p.output[row] = sum;
}
