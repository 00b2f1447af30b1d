// The Poisson draws of cumo-cpu's draws.rs, which explains them.
namespace poisson {

constexpr int SMALL_MEAN = 10, LAST_TERM = 48;

DEVICE double unit(u64 word) { return (word >> 11) * 0x1p-53; }

DEVICE int by_inversion(double mean, u64 word) {
  double term = exp(-mean), left = unit(word) - term;
  int count = 0;
  while (left >= 0 && count < LAST_TERM) term *= mean / ++count, left -= term;
  return count;
}

DEVICE double next_unit(u64 &state) {
  u64 word = state += 0x9e3779b97f4a7c15ull;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ull;
  word = (word ^ word >> 27) * 0x94d049bb133111ebull;
  return unit((word ^ word >> 31) | 1 << 11);
}

// Some lane of a warp nearly always needs the full test, so what it takes from the mean is found once.
DEVICE double by_rejection(double mean, u64 state) {
  const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b, surely_under = 0.9277 - 3.6224 / (b - 2);
  const double hat_area = 1.1239 + 1.1328 / (b - 3.4), log_of_mean = log(mean);
  for (;;) {
    const double u = next_unit(state) - 0.5, v = next_unit(state), edge = 0.5 - fabs(u);
    const double k = floor((2 * a / edge + b) * u + (mean + 0.43));
    if (edge >= 0.07 && v <= surely_under) return k;
    if (k >= 0 && (edge >= 0.013 || v <= edge)) {
      const double height = v * hat_area * (edge * edge) / (a + b * (edge * edge));
      if (log(height) <= k * log_of_mean - mean - lgamma(k + 1)) return k;
    }
  }
}

__device__ __noinline__ double draw(double mean, u64 word) {
  return mean >= SMALL_MEAN ? by_rejection(mean, word) : by_inversion(mean, word);
}

}  // namespace poisson
