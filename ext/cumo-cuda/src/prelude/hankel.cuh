// Hankel functions of the first kind. They follow cumo-cpu's math/hankel.rs step by step, which explains them.
namespace hankel {

using C = Complex<double>;
using complex::div; using complex::exp; using complex::log; using complex::sqrt;

constexpr double EULER = 0.5772156649015329, SMALL = 2, LARGE = 25, PI = real::PI;
constexpr int TERMS = 20;

struct Pair { C zeroth, first; };

__device__ inline C whole(double x) { return {x, 0}; }

__device__ inline C asymptotic(C w, double mu) {
  const C step = div(whole(1), w) * 0.125;
  C sum = whole(1);
#pragma unroll 1
  for (int k = TERMS; k > 0; --k) sum = whole(1) + step * sum * ((mu - (2 * k - 1) * (2 * k - 1)) / k);
  return sum;
}

__device__ inline Pair scaled_k(C w, double size) {
  if (size <= SMALL) {
    const C quarter_square = w * w * 0.25, logarithm = log(w) + whole(EULER - real::LN_2);
    C term = whole(1), k0 = whole(0), k1 = whole(0);
    double harmonic = 0;
#pragma unroll 1
    for (int k = 1; k <= TERMS; ++k) {
      const double inverse = 1.0 / k;
      k0 = k0 + term * (whole(harmonic) - logarithm);
      k1 = k1 + term * (logarithm - whole(harmonic + 0.5 * inverse)) * inverse;
      term = term * quarter_square * (inverse * inverse), harmonic += inverse;
    }
    return {k0 * exp(w), (div(whole(1), w) + k1 * w * 0.5) * exp(w)};
  }
  const C factor = div(whole(::sqrt(PI / 2)), sqrt(w));
  if (size >= LARGE) return {asymptotic(w, 0) * factor, asymptotic(w, 4) * factor};
  C ratio = whole(0), sum = whole(1);
  for (int n = 20 + 400 / size; n > 0; --n) {
    ratio = div(whole((n - 0.5) * (n - 0.5) / n), (w + whole(n)) * 2.0 - ratio * (n + 1.0));
    sum = whole(1) + ratio * sum;
  }
  const C k0 = div(factor, sum);
  return {k0, k0 * div(w + whole(0.5) - ratio, w)};
}

__device__ inline Pair scaled_i(C w, double size, Pair k) {
  if (size >= LARGE) {
    const C factor = div(whole(1 / ::sqrt(2 * PI)), sqrt(w)), turn = C(0, copysign(1.0, w.im) / PI) * exp(-w) * exp(-w);
    return {asymptotic(-w, 0) * factor + turn * k.zeroth, asymptotic(-w, 4) * factor - turn * k.first};
  }
  C ratio = whole(0);
  for (int n = (int)(2 * size) + TERMS; n > 0; --n) ratio = div(w, w * ratio + whole(2 * n));
  const C i0 = div(whole(1), w * (k.first + ratio * k.zeroth));
  return {i0, ratio * i0};
}

__device__ __noinline__ C at(C z, int order) {
  const C w(fabs(z.im), -z.re);
  const double size = hypot(w.re, w.im), infinity = __longlong_as_double(0x7ffull << 52);
  if (size == 0) return {1.0 - order, -infinity};
  if (!isfinite(size)) return isnan(z.re) || isnan(z.im) || z.im == -infinity ? C(size - size, size - size) : whole(0);
  const Pair k = scaled_k(w, size);
  const C above = (order == 0 ? k.zeroth : k.first) * exp(-w) * (order == 0 ? C(0, -2 / PI) : whole(-2 / PI));
  if (!signbit(z.im)) return above;
  const Pair i = scaled_i(w, size, k);
  const C value = (order == 0 ? i.zeroth : i.first) * exp(w * 0.5) * (order == 0 ? whole(2) : C(0, 2)) * exp(w * 0.5) - above;
  return {value.re, -value.im};
}

}  // namespace hankel
