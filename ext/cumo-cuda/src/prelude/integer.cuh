// Functions of the eight integer types. Each gives the same value as the CPU's for every input.
namespace integer {

// An unsigned type that is not promoted to int, so that arithmetic on it wraps.
template <class T> __device__ inline auto wrapping(T x) {
  if constexpr (sizeof(T) == 8) return (unsigned long long)x;
  else return (unsigned int)x;
}

template <class T> __device__ inline bool is_negative(T x) {
  if constexpr ((T)-1 < (T)1) return x < 0;
  else return false;
}

template <class T> __device__ inline bool is_minus_one(T x) { return is_negative(x) && x == (T)-1; }

template <class T> __device__ inline T div(T x, T y) {
  return y == 0 ? 0 : is_minus_one(y) ? (T)(0 - wrapping(x)) : (T)(x / y);
}

template <class T> __device__ inline T rem(T x, T y) { return y == 0 || is_minus_one(y) ? 0 : (T)(x % y); }

template <class T> __device__ inline T floor_quotient(T x, T y) {
  return (T)(div(x, y) - (is_negative(x) != is_negative(y) && rem(x, y) != 0));
}

template <class T> __device__ inline T pow(T x, T y) {
  if (is_negative(y) && x != 1 && !is_minus_one(x)) return 0;
  auto power = wrapping((T)1), square = wrapping(x);
  for (auto count = wrapping(y); count != 0; count >>= 1, square *= square)
    if (count & 1) power *= square;
  return (T)power;
}

template <class T> __device__ inline T shift_left(T x, T y) {
  return wrapping(y) < 8 * sizeof(T) ? (T)(wrapping(x) << y) : 0;
}

template <class T> __device__ inline T shift_right(T x, T y) {
  return wrapping(y) < 8 * sizeof(T) ? (T)(x >> y) : is_negative(x) ? (T)-1 : 0;
}

template <class T> __device__ inline T swap_bytes(T x) {
  const unsigned int reversed = __byte_perm((unsigned int)x, 0, 0x0123);
  if constexpr (sizeof(T) < 8) return (T)(reversed >> (32 - 8 * sizeof(T)));
  else return (T)((unsigned long long)reversed << 32 | __byte_perm((unsigned int)(x >> 32), 0, 0x0123));
}

template <class T> __device__ inline T mul_high(T x, T y) {
  if constexpr (sizeof(T) == 8) return __umul64hi(x, y);
  else return (T)((unsigned long long)x * y >> 8 * sizeof(T));
}

}  // namespace integer
