template <class R> struct alignas(2 * sizeof(R)) Complex {
  R re, im;

  Complex() = default;
  __device__ constexpr Complex(R re, R im) : re(re), im(im) {}

  __device__ Complex operator-() const { return {-re, -im}; }
  __device__ Complex operator+(Complex y) const { return {re + y.re, im + y.im}; }
  __device__ Complex operator-(Complex y) const { return {re - y.re, im - y.im}; }
  __device__ Complex operator*(Complex y) const { return {re * y.re - im * y.im, re * y.im + im * y.re}; }
  __device__ Complex operator*(R y) const { return {re * y, im * y}; }
};

// Functions of complex numbers. They follow cumo-cpu's math/complex.rs step by step, which explains them.
namespace complex {

#define FUNCTION template <class R> __device__ inline

constexpr int TANH_SATURATION = 20;

FUNCTION Complex<R> times_i(Complex<R> z) { return {-z.im, z.re}; }
FUNCTION Complex<R> over_i(Complex<R> z) { return {z.im, -z.re}; }
FUNCTION R extent(Complex<R> z) { return fmax(fabs(z.re), fabs(z.im)); }
FUNCTION R abs(Complex<R> z) { return real::hypot(z.re, z.im); }
FUNCTION bool is_zero(Complex<R> z) { return z.re == 0 && z.im == 0; }
FUNCTION bool is_large(Complex<R> z) { return extent(z) > 1 / real::EPSILON<R>; }
FUNCTION R times(R factor, R other) { return factor * (factor == 0 ? copysign((R)1, other) : other); }
FUNCTION R cube(R x) { return x * x * x; }

FUNCTION Complex<R> div(Complex<R> x, Complex<R> y) {
  if (fabs(y.re) < fabs(y.im)) x = over_i(x), y = over_i(y);
  const R ratio = y.im == 0 || isinf(y.re) ? 0 : y.im / y.re;
  if (fmax(extent(x), fabs(y.re)) > real::MAX<R> / 2) x = x * (R)0.5, y = y * (R)0.5;
  const R divisor = y.re + times(ratio, y.im);
  return {(x.re + times(ratio, x.im)) / divisor, (x.im - times(ratio, x.re)) / divisor};
}

FUNCTION Complex<R> swap_bytes(Complex<R> z) { return {real::swap_bytes(z.re), real::swap_bytes(z.im)}; }

FUNCTION bool nearly_eq(Complex<R> x, Complex<R> y) { return abs(x - y) <= (abs(x) + abs(y)) * real::EPSILON<R> * 2; }

FUNCTION R safe_scale(Complex<R> z) {
  return extent(z) > real::MAX<R> / 4 ? (R)0.5 : extent(z) < real::MIN_NORMAL<R> * 4 ? 1024 : 1;
}

FUNCTION Complex<R> sqrt(Complex<R> z) {
  if (isinf(z.im)) return {fabs(z.im), z.im};
  if (is_zero(z)) return {0, z.im};
  const R scale = cube(safe_scale(z));
  const Complex<R> w = z * (scale * scale);
  const R larger = ::sqrt((fabs(w.re) + abs(w)) / 2) / scale, smaller = fabs(z.im) / (larger + larger);
  return {z.re < 0 ? smaller : larger, copysign(z.re < 0 ? larger : smaller, z.im)};
}

FUNCTION Complex<R> cbrt(Complex<R> z) {
  const R scale = safe_scale(z) * safe_scale(z);
  const R modulus = real::cbrt(abs(z * cube(scale))) / scale, angle = real::atan2(z.im, z.re) / 3;
  return {real::cos(angle) * modulus, times(real::sin(angle), modulus)};
}

FUNCTION R log_abs(Complex<R> z) {
  const bool steep = fabs(z.re) < fabs(z.im);
  const R larger = fabs(steep ? z.im : z.re), smaller = steep ? z.re : z.im;
  if (larger > (R)0.5 && larger < 2) return real::log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2;
  const R scale = cube(safe_scale(z) * safe_scale(z)), logarithm = real::log(abs(z * scale));
  return scale == 1 ? logarithm : logarithm - real::log(scale);
}

FUNCTION Complex<R> log(Complex<R> z) { return {log_abs(z), real::atan2(z.im, z.re)}; }
FUNCTION Complex<R> log2(Complex<R> z) { return log(z) * (R)(1 / real::LN_2); }
FUNCTION Complex<R> log10(Complex<R> z) { return log(z) * (R)0.43429448190325182765; }

template <class R, class Power> __device__ inline Complex<R> polar(Power power, R exponent, R angle) {
  const R modulus = power(exponent);
  if (angle == 0) return {modulus, angle};
  if (isinf(exponent) && !isfinite(angle)) return {modulus, modulus * 0};
  const Complex<R> direction(real::cos(angle), real::sin(angle));
  if (isfinite(modulus)) return direction * modulus;
  const R root = power(exponent / 2);
  return direction * root * root;
}

FUNCTION Complex<R> exp(Complex<R> z) { return polar([](R x) { return real::exp(x); }, z.re, z.im); }

template <class R, class Power> __device__ inline Complex<R> power_of(Power power, double logarithm, double rest, Complex<R> z) {
  const R high = z.im * (R)logarithm, low = fma((double)z.im, logarithm, -(double)high) + z.im * rest;
  const Complex<R> rough = polar(power, z.re, high);
  return isfinite(rough.re) && isfinite(rough.im) && low != 0 ? rough * Complex<R>(real::cos(low), real::sin(low)) : rough;
}

FUNCTION Complex<R> exp2(Complex<R> z) {
  return power_of([](R x) { return real::exp2(x); }, real::LN_2, 2.3190468138462996e-17, z);
}

FUNCTION Complex<R> exp10(Complex<R> z) {
  return power_of([](R x) { return real::exp10(x); }, real::LN_10, -2.1707562233822494e-16, z);
}

FUNCTION Complex<R> by_squaring(Complex<R> x, int y) {
  Complex<R> power(1, 0);
  bool started = false;
  for (int count = y < 0 ? -y : y; count != 0; count >>= 1, x = x * x)
    if (count & 1) power = started ? power * x : x, started = true;
  return y < 0 ? div(Complex<R>(1, 0), power) : power;
}

FUNCTION Complex<R> pow(Complex<R> x, Complex<R> y) {
  if (y.im == 0 && y.re == trunc(y.re) && fabs(y.re) <= real::SQUARING_LIMIT) return by_squaring(x, (int)y.re);
  if (is_zero(x) && y.re > 0) return {0, 0};
  const Complex<R> logarithm = log(x);
  return exp(y.im == 0 ? logarithm * y.re : logarithm * y);
}

FUNCTION Complex<R> pow_int(Complex<R> x, int y) { return pow(x, Complex<R>((R)y, 0)); }

// (a * sinh(x), b * cosh(x))
FUNCTION Complex<R> hyperbolic(R x, R a, R b) {
  const R cosh = real::cosh(x);
  if (!isinf(cosh)) return {x == 0 ? times(x, a) : times(a, real::sinh(x)), times(b, cosh)};
  const R root = real::exp(fabs(x) / 2);
  return {times(times(x < 0 ? -a : a, root) / 2, root), times(times(b, root) / 2, root)};
}

FUNCTION Complex<R> sinh(Complex<R> z) {
  const Complex<R> w = hyperbolic(z.re, real::cos(z.im), real::sin(z.im));
  return {isinf(z.re) && isnan(w.re) ? z.re : w.re, w.im};
}

FUNCTION Complex<R> cosh(Complex<R> z) {
  const Complex<R> w = hyperbolic(z.re, real::sin(z.im), real::cos(z.im));
  return {isinf(z.re) && isnan(w.im) ? fabs(z.re) : w.im, w.re};
}

FUNCTION Complex<R> tanh(Complex<R> z) {
  if (fabs(z.re) > TANH_SATURATION) {
    const R decay = real::exp(-fabs(z.re)), angle = isinf(z.re) && !isfinite(z.im) ? 0 : z.im;
    return {copysign((R)1, z.re), 4 * real::sin(angle) * real::cos(angle) * decay * decay};
  }
  const R tan = real::tan(z.im), sinh = real::sinh(z.re);
  const R secant_squared = 1 + tan * tan, divisor = 1 + secant_squared * sinh * sinh;
  return {z.re == 0 ? z.re : secant_squared * ::sqrt(1 + sinh * sinh) * sinh / divisor, z.im == 0 ? z.im : tan / divisor};
}

FUNCTION Complex<R> sin(Complex<R> z) { return over_i(sinh(times_i(z))); }
FUNCTION Complex<R> cos(Complex<R> z) { return cosh(times_i(z)); }
FUNCTION Complex<R> tan(Complex<R> z) { return over_i(tanh(times_i(z))); }

FUNCTION Complex<R> sinc(Complex<R> z) {
  const R shift = fabs(z.im) > 64 ? copysign((R)16, z.im) : 0;
  return is_zero(z) ? Complex<R>(1, 0) : div(sin(Complex<R>(z.re, z.im - shift)), z) * real::exp(fabs(shift));
}

// The imaginary part of asin(z), with sqrt(1 - z) and sqrt(1 + z).
FUNCTION R arc(Complex<R> z, Complex<R> &below, Complex<R> &above) {
  below = sqrt(Complex<R>(1 - z.re, -z.im)), above = sqrt(Complex<R>(1 + z.re, z.im));
  return copysign(is_large(z) ? log_abs(z) + (R)real::LN_2 : real::asinh(below.re * above.im - below.im * above.re), z.im);
}

FUNCTION Complex<R> asin(Complex<R> z) {
  Complex<R> below, above;
  const R height = arc(z, below, above);
  return {z.re == 0 ? z.re : real::atan2(z.re, is_large(z) ? fabs(z.im) : (below * above).re), height};
}

FUNCTION Complex<R> acos(Complex<R> z) {
  Complex<R> below, above;
  const R height = arc(z, below, above);
  const R re = is_large(z) ? real::atan2(fabs(z.im), z.re) : 2 * real::atan2(below.re, above.re);
  return {z.re == 0 ? (R)(real::PI / 2) : re, -height};
}

FUNCTION Complex<R> asinh(Complex<R> z) { return over_i(asin(times_i(z))); }

FUNCTION Complex<R> acosh(Complex<R> z) {
  const Complex<R> w = acos(z);
  return {fabs(w.im), copysign(w.re, z.im)};
}

FUNCTION Complex<R> atanh(Complex<R> z) {
  const R a = fabs(z.re), b = z.im;
  if (is_large(z)) {
    const R re = isinf(extent(z)) ? 0 : div(Complex<R>(1, 0), z).re;
    return {copysign(re, z.re), isnan(b) ? b : copysign((R)(real::PI / 2), b)};
  }
  const R re = a == 1 && fabs(b) < real::EPSILON<R> ? ((R)real::LN_2 - real::log(fabs(b))) / 2
                                                    : real::log1p(4 * a / ((1 - a) * (1 - a) + b * b)) / 4;
  return {a == 0 ? z.re : copysign(re, z.re), real::atan2(b + b, (1 - a) * (1 + a) - b * b) / 2};
}

FUNCTION Complex<R> atan(Complex<R> z) { return over_i(atanh(times_i(z))); }

#undef FUNCTION

}  // namespace complex
