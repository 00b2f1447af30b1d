// A block computes a square of one product's output, and each of its threads a few rows of one column.
constexpr u32 SIDE = WARP, WARPS = THREADS / WARP, PER_THREAD = SIDE / WARPS;

struct Sizes { u32 inner_batch, m, k, n, down, across; };
struct Matrices { const Value *first; u64 batch_strides[2], row_stride, column_stride; };

// The spare column keeps the elements of a column in different banks.
using Square = Sum[SIDE][SIDE + 1];

// A thread's part of a square of a factor. Lanes go along the dense axis, and zeros lie beyond the edges.
struct Part {
  const Value *matrix;
  u64 row_stride, column_stride;
  u32 rows, columns;
  Sum held[PER_THREAD];

  DEVICE Part(const Matrices &stack, u32 outer, u32 inner, u32 rows, u32 columns)
      : matrix(stack.first + outer * stack.batch_strides[0] + inner * stack.batch_strides[1]),
        row_stride(stack.row_stride), column_stride(stack.column_stride), rows(rows), columns(columns) {}

  DEVICE u32 along(bool is_dense, int i) const { return is_dense ? threadIdx.x % WARP : threadIdx.x / WARP + i * WARPS; }
  DEVICE u32 row(int i) const { return along(column_stride != 1, i); }
  DEVICE u32 column(int i) const { return along(column_stride == 1, i); }

  DEVICE void read(u32 top, u32 left) {
    EACH(i, (int)PER_THREAD) {
      const u32 down = top + row(i), across = left + column(i);
      held[i] = down < rows && across < columns ? (Sum)matrix[down * row_stride + across * column_stride] : 0;
    }
  }

  DEVICE void write(Square &square) const { EACH(i, (int)PER_THREAD) square[row(i)][column(i)] = held[i]; }
};

KERNEL(THREADS) multiply(Sizes sizes, Matrices lefts, Matrices rights, double alpha, double beta, Value *output) {
  __shared__ Square left_square, right_square;
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, band = blockIdx.x / sizes.across;
  const u32 product = band / sizes.down, top = band % sizes.down * SIDE, left = blockIdx.x % sizes.across * SIDE;
  const u32 outer = product / sizes.inner_batch, inner = product % sizes.inner_batch;
  Part a(lefts, outer, inner, sizes.m, sizes.k), b(rights, outer, inner, sizes.k, sizes.n);
  Sum sums[PER_THREAD] = {};
  a.read(top, 0), b.read(0, left);
  for (u32 first = 0; first < sizes.k; first += SIDE) {
    a.write(left_square), b.write(right_square);
    __syncthreads();
    // The next squares arrive while these are multiplied.
    a.read(top, first + SIDE), b.read(first + SIDE, left);
    EACH(step, (int)SIDE) EACH(i, (int)PER_THREAD) sums[i] = fma(left_square[warp + i * WARPS][step], right_square[step][lane], sums[i]);
    __syncthreads();
  }
  EACH(i, (int)PER_THREAD) {
    const u32 row = top + warp + i * WARPS, column = left + lane;
    if (row >= sizes.m || column >= sizes.n) continue;
    Value &target = output[((u64)product * sizes.m + row) * sizes.n + column];
    target = (Value)(beta == 0 ? (Sum)alpha * sums[i] : fma((Sum)alpha, sums[i], (Sum)beta * (Sum)target));
  }
}
