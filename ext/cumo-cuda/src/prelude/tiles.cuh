// What a program's generated `Tile` is built from. The generated preamble defines Index, Offset and the counts.

template <class R> struct Complex;

template <class T> struct Traits {
  using Real = T;
  static constexpr int DIMENSIONS = 1;
  static constexpr bool IS_INEXACT = (T)0.5 != (T)0 && (T)0.5 != (T)1, IS_SIGNED = (T)-1 < (T)1;
};

template <class R> struct Traits<Complex<R>> {
  using Real = R;
  static constexpr int DIMENSIONS = 2;
  static constexpr bool IS_INEXACT = true, IS_SIGNED = true;
};

template <class T> constexpr bool IS_BIT = false;
template <> constexpr bool IS_BIT<bool> = true;

template <class I> constexpr I GREATEST = (I)(~0ull >> (64 - 8 * sizeof(I) + Traits<I>::IS_SIGNED));
template <class I> constexpr I LEAST = (I)~GREATEST<I>;

template <class To, class From> DEVICE To cast(From x) {
  using Real = typename Traits<To>::Real;
  if constexpr (Traits<From>::DIMENSIONS == 2) return To((Real)x.re, (Real)x.im);
  else if constexpr (Traits<To>::DIMENSIONS == 2) return To((Real)x, 0);
  else if constexpr (IS_BIT<To>) return x != 0;
  else if constexpr (Traits<From>::IS_INEXACT && !Traits<To>::IS_INEXACT)
    return x != x ? 0 : x <= (From)LEAST<To> ? LEAST<To> : x >= (From)GREATEST<To> ? GREATEST<To> : (To)x;
  else return (To)x;
}

// Divides numbers below 2**31 by a multiplication (Granlund and Montgomery, 1994).
struct Divisor {
  u64 value;
  u32 magic, shift;

  DEVICE Index quotient(Index x) const {
    if constexpr (sizeof(Index) == 4) return (__umulhi(x, magic) + x) >> shift;
    else return x / value;
  }

  DEVICE Index remainder(Index x) const { return x - quotient(x) * (Index)value; }
};

struct Access {
  char *block;
  i64 offset, strides[AXES];
};

// programs/launch.rs writes these.
struct Launch {
  u64 size, outer;
  Divisor along, inner, segments;
  u64 segment_len, lanes;
  char *scratch;
  u32 *tickets;
  char *outputs[4];
};

struct Constant { u64 words[2]; };

struct Span { u64 by, len; };

struct Parameters {
  Launch launch;
  Divisor extents[AXES];
  Access accesses[ACCESSES];
  Constant constants[CONSTANTS];
  Span spans[SHIFTS * AXES + 1];
};

// Defines the kernel, given its launch bounds. The body follows.
#define SKELETON(...) \
  DEVICE void skeleton(const Parameters &p); \
  KERNEL(__VA_ARGS__) run(const __grid_constant__ Parameters p) { await_earlier_kernels(); skeleton(p); } \
  DEVICE void skeleton(const Parameters &p)

// One position of the iteration space.
struct Place {
  Index flat, index[AXES];
  bool is_live;

  static DEVICE Place at(const Parameters &p, Index flat, bool is_live) {
    Place place{flat, {}, is_live};
    EACH(step, AXES - 1) {
      const Divisor &extent = p.extents[AXES - 1 - step];
      place.index[AXES - 1 - step] = extent.remainder(flat);
      flat = extent.quotient(flat);
    }
    place.index[0] = flat;
    return place;
  }

  // As one of the shifts sees it. It is live if it lies inside that. MOVED and CUT have a bit for each such axis.
  template <u32 MOVED, u32 CUT> DEVICE Place shifted(const Parameters &p, int shift) const {
    Place place{flat, {}, true};
    EACH(axis, AXES) {
      const Span &span = p.spans[shift * AXES + axis];
      Index at = index[axis];
      // Of the sum and the sum less the extent, the one that is not wanted is beyond the extent or has wrapped.
      if (MOVED >> axis & 1) at += (Index)span.by, at = least<Index>(at, at - (Index)p.extents[axis].value);
      if (CUT >> axis & 1) place.is_live &= at < (Index)span.len, at = least<Index>(at, (Index)span.len - 1);
      place.index[axis] = at;
    }
    return place;
  }

  // MOVING has a bit for each axis whose stride is not zero.
  template <u32 MOVING> DEVICE Offset along(const Access &access) const {
    Offset offset = 0;
    EACH(axis, AXES) if (MOVING >> axis & 1) offset += (Offset)index[axis] * (Offset)access.strides[axis];
    return offset;
  }
};

// The places of one thread: K packs, each of V neighbours.
template <int V, int K> struct Places {
  static constexpr int COUNT = V * K;
  Place places[COUNT];

  DEVICE void locate(const Parameters &p, int pack, Index flat, bool is_live = true) {
    EACH(j, V) {
      Place &place = places[pack * V + j];
      if (j > 0 && PACKS_STAY_IN_ROWS) place = places[pack * V], place.flat += j, place.index[AXES - 1] += j;
      else place = Place::at(p, flat + j, is_live);
    }
  }

  // Places from `end` on read the first element instead, and write nothing.
  DEVICE void locate_before(const Parameters &p, int pack, Index flat, Index end) {
    if constexpr (PACKS_ARE_WHOLE) locate(p, pack, flat < end ? flat : 0, flat < end);
    else EACH(j, V) places[pack * V + j] = Place::at(p, flat + j < end ? flat + j : 0, flat + j < end);
  }
};

template <int BYTES> struct alignas(BYTES < 16 ? BYTES : 16) Chunk { u32 words[BYTES / 4]; };
template <> struct Chunk<2> { unsigned short half; };
template <> struct Chunk<1> { unsigned char byte; };

template <class T> DEVICE T load(const char *block, i64 offset) {
  if constexpr (IS_BIT<T>) return block[offset >> 3] >> (offset & 7) & 1;
  else return ((const T *)block)[offset];
}

// The offset is a multiple of V.
template <int V, class T> DEVICE void load_pack(T *values, const char *block, i64 offset) {
  if constexpr (V == 1) {
    values[0] = load<T>(block, offset);
  } else if constexpr (IS_BIT<T>) {
    const u32 bits = ((const u32 *)block)[offset >> 5] >> (offset & 31);
    EACH(j, V) values[j] = bits >> j & 1;
  } else {
    const auto chunk = *(const Chunk<V * sizeof(T)> *)((const T *)block + offset);
    memcpy(values, &chunk, sizeof(chunk));
  }
}

// The offset is a multiple of V. Bits that share a byte with another thread's are written atomically.
template <int V, class T> DEVICE void store_pack(const T *values, char *block, i64 offset) {
  if constexpr (IS_BIT<T>) {
    u32 bits = 0;
    EACH(j, V) bits |= (u32)values[j] << j;
    if constexpr (V >= 8) {
      *(Chunk<V / 8> *)(block + (offset >> 3)) = same_bits<Chunk<V / 8>>(bits);
    } else {
      u32 *word = (u32 *)block + (offset >> 5);
      const u32 cleared = ~bits & ((1u << V) - 1);
      if (bits != 0) atomicOr(word, bits << (offset & 31));
      if (cleared != 0) atomicAnd(word, ~(cleared << (offset & 31)));
    }
  } else if constexpr (V == 1) {
    ((T *)block)[offset] = values[0];
  } else {
    Chunk<V * sizeof(T)> chunk;
    memcpy(&chunk, values, sizeof(chunk));
    *(Chunk<V * sizeof(T)> *)((T *)block + offset) = chunk;
  }
}
