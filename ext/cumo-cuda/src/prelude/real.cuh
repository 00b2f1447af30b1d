// Functions of float and double.
namespace real {

// CUDA's own, which are overloaded for both precisions.
using ::acos; using ::acosh; using ::asin; using ::asinh; using ::atan; using ::atan2; using ::atanh; using ::cbrt;
using ::cos; using ::cosh; using ::erf; using ::erfc; using ::exp; using ::exp2; using ::expm1;
using ::log; using ::log10; using ::log1p; using ::log2; using ::pow; using ::sin; using ::sinh; using ::tan;
using ::tanh;

template <class R> constexpr R EPSILON = sizeof(R) == 4 ? 0x1p-23 : 0x1p-52;
template <class R> constexpr R MIN_NORMAL = sizeof(R) == 4 ? 0x1p-126 : 0x1p-1022;
template <class R> constexpr R MAX = sizeof(R) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
constexpr double PI = 3.14159265358979323846, LN_2 = 0.69314718055994530942, LN_10 = 2.30258509299404568402;

// Beyond this exponent, repeated squaring loses more than pow does.
constexpr int SQUARING_LIMIT = 64;
// No exponent beyond this changes what ldexp gives.
constexpr int EXPONENT_LIMIT = 4096;

__device__ inline float exp10(float x) { return ::exp10f(x); }
__device__ inline double exp10(double x) { return ::exp10(x); }

template <class R> __device__ __noinline__ R scaled_hypot(R x, R y) { return ::hypot(x, y); }

// Few arguments need CUDA's scaling, which is slow to run and to compile.
template <class R> __device__ inline R hypot(R x, R y) {
  const R squares = fma(x, x, y * y);
  if (squares >= MIN_NORMAL<R> / EPSILON<R> && squares <= MAX<R> || x == 0 && y == 0) return sqrt(squares);
  return scaled_hypot(x, y);
}

template <class R> __device__ __noinline__ R long_rem(R x, R y) { return ::fmod(x, y); }

// CUDA's fmod is a loop. A rounded quotient that keeps its units is right or one too high, and what it leaves is exact.
template <class R> __device__ inline R rem(R x, R y) {
  const R whole = trunc(fabs(x / y)), rest = fma(-whole, fabs(y), fabs(x));
  if (!(whole < 1 / EPSILON<R> && fabs(y) <= MAX<R>)) return long_rem(x, y);
  return copysign(rest < 0 ? rest + fabs(y) : rest, x);
}

// The rounded quotient may have reached the next whole number, and the sign of what that leaves tells.
template <class R> __device__ inline R floor_quotient(R x, R y) {
  const R whole = floor(x / y), rest = whole == 0 ? x : fma(-whole, y, x);
  return isinf(x) && y != 0 ? x - x : (y < 0 ? rest > 0 : rest < 0) ? whole - 1 : whole;
}

template <class R> __device__ inline R sinc(R x) { return x == 0 ? 1 : sin(x) / x; }
template <class R> __device__ inline R sign(R x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }

template <class R> __device__ inline R pow_int(R x, int y) {
  if (y < -SQUARING_LIMIT || y > SQUARING_LIMIT) {
    const R magnitude = pow(fabs(x), (R)y);
    return y & 1 ? copysign(magnitude, x) : magnitude;
  }
  R power = 1;
  for (int count = y < 0 ? -y : y; count != 0; count >>= 1, x *= x)
    if (count & 1) power *= x;
  return y < 0 ? 1 / power : power;
}

template <class R> __device__ inline bool nearly_eq(R x, R y) {
  return fabs(x - y) <= (fabs(x) + fabs(y)) * EPSILON<R> * 2;
}

template <class R> __device__ inline R ldexp(R x, R y) {
  return y != y ? y : ::ldexp(x, (int)fmin(fmax(y, (R)-EXPONENT_LIMIT), (R)EXPONENT_LIMIT));
}

template <class R> __device__ inline R mantissa(R x) {
  int power;
  return frexp(x, &power);
}

template <class R> __device__ inline int exponent(R x) {
  int power;
  frexp(x, &power);
  return isfinite(x) ? power : 0;
}

using ::erfcinv; using ::erfinv; using ::logb; using ::nextafter; using ::remainder;

template <class R> __device__ inline R fmod(R x, R y) { return rem(x, y); }

// A zero sine has the sign of x, and a zero cosine none.
template <class R> __device__ inline R sinpi(R x) { return x == rint(x) && isfinite(x) ? copysign((R)0, x) : ::sinpi(x); }
template <class R> __device__ inline R cospi(R x) { return ::cospi(x) + 0; }
template <class R> __device__ inline R tanpi(R x) { return sinpi(x) / cospi(x); }

// These go through double, where CUDA's single precision would leave too few digits.
template <class R> __device__ inline R asinpi(R x) { return asin((double)x) / PI; }
template <class R> __device__ inline R acospi(R x) { return acos((double)x) / PI; }
template <class R> __device__ inline R atanpi(R x) { return atan((double)x) / PI; }
template <class R> __device__ inline R atan2pi(R x, R y) { return atan2((double)x, (double)y) / PI; }
template <class R> __device__ inline R lgamma(R x) { return ::lgamma((double)x); }
template <class R> __device__ inline R tgamma(R x) { return ::tgamma((double)x); }

template <class R> __device__ inline R sigmoid(R x) {
  const R decay = exp(-fabs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

// x times a share that goes to zero at negative infinity.
template <class R> __device__ inline R gated(R x, R share) { return (x < -MAX<R> ? -MAX<R> : x) * share; }
template <class R> __device__ inline R silu(R x) { return gated(x, sigmoid(x)); }
template <class R> __device__ inline R gelu(R x) { return gated(x, (R)0.5 * erfc(-x * (R)0.70710678118654752440)); }
template <class R> __device__ inline R gelu_tanh(R x) { return gated(x, sigmoid((R)1.5957691216057308 * x * (1 + (R)0.044715 * x * x))); }
template <class R> __device__ inline R softplus(R x) { return (x < 0 ? 0 : x) + log1p(exp(-fabs(x))); }

template <class R> __device__ inline R round_to_odd(R x) {
  constexpr unsigned long long DROPPED = (1ull << (53 - 14)) - 1;
  const unsigned long long bits = __double_as_longlong(x);
  return __longlong_as_double((bits | ((bits & DROPPED) + DROPPED)) & ~DROPPED);
}

template <class R> __device__ inline int ilogb(R x) { return isinf(x) ? 0x7fffffff : x == 0 || x != x ? ~0x7fffffff : (int)logb(x); }

__device__ inline float swap_bytes(float x) { return __int_as_float(integer::swap_bytes(__float_as_int(x))); }

__device__ inline double swap_bytes(double x) {
  return __longlong_as_double(integer::swap_bytes(__double_as_longlong(x)));
}

__device__ inline float unit_uniform(unsigned int word) { return (word >> 8) * 0x1p-24f; }
__device__ inline double unit_uniform(unsigned long long word) { return (word >> 11) * 0x1p-53; }

template <class R> __device__ __noinline__ R far_normal(R tail) { return (R)1.4142135623730951 * erfcinv(tail); }

// CUDA's erfcinv branches for one draw in 300, and so in every tenth warp. Here a polynomial takes all but one in 2,000.
// It is a minimax fit of sqrt(2) * erfinv(c) / c, in log2(1 - c * c) from -10 to 0, and errs by up to 3.4e-7 in floats.
__device__ inline float standard_normal(unsigned int word) {
  constexpr float TERMS[] = {1.64702987e-10f, 6.17497564e-09f, 5.94114198e-08f, -6.17008709e-07f, -1.58452876e-05f,
                             -5.72248282e-05f, 0.00107584195f, 0.0078293439f, -0.227438375f, 1.2533139f};
  // Each comes from the word, since subtracting one from 1 would lose the other's low bits.
  const float tail = (word << 1 | 1) * 0x1p-32f, centre = (0 - (word << 1 | 1)) * 0x1p-32f;
  float logarithm, ratio = TERMS[0];
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(fmaf(tail, centre, tail)));
#pragma unroll
  for (int term = 1; term < 10; ++term) ratio = fmaf(ratio, logarithm, TERMS[term]);
  const float magnitude = logarithm < -10 ? far_normal(tail) : ratio * centre;
  return __uint_as_float(__float_as_uint(magnitude) | (word & 0x80000000));
}

__device__ inline double standard_normal(unsigned long long word) {
  const double magnitude = 1.4142135623730951 * erfcinv((word << 1 | 1) * 0x1p-64);
  return word >> 63 ? -magnitude : magnitude;
}

}  // namespace real
