// Bessel functions of whole order. CUDA's own lose the phase at large x, and are wrong at 0.
namespace bessel {

// Orders are limited, since the time grows with them.
constexpr int MAX_ORDER = 1 << 20;
// Up to here J is far smaller than Y, so a Hankel function would not give its digits.
constexpr double NEAR = 2;

__device__ inline double series(int order, double x) {
  double sum = 1;
#pragma unroll 1
  for (int k = 14; k > 0; --k) sum = 1 - sum * (x * x) / (4 * k * (k + order));
  return order == 0 ? sum : x / 2 * sum;
}

__device__ inline double start(int order, double x, bool is_y) {
  if (x > NEAR) return is_y ? hankel::at({x, 0}, order).im : hankel::at({x, 0}, order).re;
  return is_y ? (order == 0 ? y0(x) : y1(x)) : series(order, x);
}

// The recurrence is stable for Y, and for J up to the order x.
__device__ inline double upward(int order, double x, bool is_y) {
  if (order < 2) return start(order, x, is_y);
  double earlier = start(0, x, is_y), value = start(1, x, is_y);
  for (int n = 1; n < order && !isinf(value); ++n) {
    const double next = 2 * n / x * value - earlier;
    earlier = value, value = next;
  }
  return value;
}

// Beyond that, the ratios of neighbouring orders come from the recurrence run downward.
__device__ inline double first_kind(int order, double x) {
  if (!(order > x)) return upward(order, x, false);
  double ratio = 0, product = 1;
  for (int n = order + 30 + (int)sqrt(40.0 * order); n > (int)x; --n) {
    ratio = x / (2 * n - x * ratio);
    if (n <= order) product *= ratio;
  }
  return product * upward((int)x, x, false);
}

// An odd order turns the sign if it is negative, and that of J if x is.
__device__ __noinline__ double at(int order, double x, bool is_y) {
  if (order < -MAX_ORDER || order > MAX_ORDER) return __longlong_as_double(~0ull >> 1);
  const double value = is_y ? upward(abs(order), x, true) : first_kind(abs(order), fabs(x));
  return order & 1 && (order < 0) != (!is_y && signbit(x)) ? -value : value;
}

}  // namespace bessel
