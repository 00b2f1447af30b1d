using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define DEVICE __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

constexpr u32 WARP = 32, ALL_LANES = ~0u;

template <class T> DEVICE T least(T x, T y) { return y < x ? y : x; }

template <class To, class From> DEVICE To same_bits(const From &from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> struct WordsOf { u32 at[(sizeof(T) + 3) / 4]; };

// Shuffles any plain value. `shuffle` moves one word.
template <class T, class Shuffle> DEVICE T shuffled(const T &value, Shuffle shuffle) {
  auto words = same_bits<WordsOf<T>>(value);
  EACH(i, (int)sizeof(words) / 4) words.at[i] = shuffle(words.at[i]);
  return same_bits<T>(words);
}

template <class T> DEVICE T from_partner(const T &value, int mask) {
  return shuffled(value, [=](u32 word) { return __shfl_xor_sync(ALL_LANES, word, mask); });
}

template <class T> DEVICE T from_below(const T &value, int distance) {
  return shuffled(value, [=](u32 word) { return __shfl_up_sync(ALL_LANES, word, distance); });
}

template <class T> DEVICE T from_lane(const T &value, int lane) {
  return shuffled(value, [=](u32 word) { return __shfl_sync(ALL_LANES, word, lane); });
}

// Writes all that `read_fresh` will read. Zeros go first, because the compiler drops even a volatile store of padding.
template <class T> DEVICE void write_whole(T *target, const T &value) {
  const auto words = same_bits<WordsOf<T>>(value);
  EACH(i, (int)sizeof(words) / 4) ((volatile u32 *)target)[i] = 0;
  EACH(i, (int)sizeof(words) / 4) ((volatile u32 *)target)[i] = words.at[i];
}

// Reads what another block has written, which this one's L1 cache may not have.
template <class T> DEVICE T read_fresh(const T *source) {
  WordsOf<T> words;
  EACH(i, (int)sizeof(words) / 4) words.at[i] = ((const volatile u32 *)source)[i];
  return same_bits<T>(words);
}

// The sum of a value over the lanes up to this one.
template <class T> DEVICE T warp_running_sum(T value) {
  EACH(round, 5) {
    const T below = from_below(value, 1 << round);
    if (threadIdx.x % WARP >= 1u << round) value += below;
  }
  return value;
}

// Adds up the values of the lanes that have one key, in a fixed order. It is true in the first of them, which has the sum.
template <int KEY_BITS, class T> DEVICE bool sum_by_key(u32 key, T &sum) {
  const u32 lane = threadIdx.x % WARP;
  u32 peers = ALL_LANES;
  EACH(bit, KEY_BITS) peers &= __ballot_sync(ALL_LANES, key >> bit & 1) ^ (key >> bit & 1 ? 0 : ALL_LANES);
  int next = __ffs(peers & ~1u << lane) - 1;
  while (__any_sync(ALL_LANES, next >= 0)) {
    const T later = from_lane(sum, next & 31);
    const int after = from_lane(next, next & 31);
    if (next >= 0) sum += later, next = after;
  }
  return lane == __ffs(peers) - 1;
}
