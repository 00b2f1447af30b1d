// The states of folds, named as in the reduction table. Their rules are those of cumo-cpu's folds/, which explains them.
//
// Each has `start(position)`, `add(element, position)`, `merge(other)`, `combine(group)` and `result(count)`.
// A merge gives the same bits either way round, so that `combine` leaves all threads of a group with the same state.
namespace fold {

template <class T> DEVICE double component(T x, int i) {
  if constexpr (Traits<T>::DIMENSIONS == 2) return i == 0 ? x.re : x.im;
  else return x;
}

template <class T> DEVICE T from_components(const double *parts) {
  using Real = typename Traits<T>::Real;
  if constexpr (Traits<T>::DIMENSIONS == 2) return T((Real)parts[0], (Real)parts[1]);
  else return (T)parts[0];
}

template <bool SKIP_NAN, class T> DEVICE bool is_present(T x) {
  if constexpr (!SKIP_NAN) return true;
  else if constexpr (Traits<T>::DIMENSIONS == 2) return x.re == x.re && x.im == x.im;
  else return x == x;
}

template <class State> struct Merging {
  DEVICE void start(Index) { *(State *)this = State{}; }
  template <class Group> DEVICE void combine(Group group) { *(State *)this = group.merged(*(State *)this); }
};

template <int N> struct Sums : Merging<Sums<N>> {
  double parts[N];

  DEVICE void merge(const Sums &other) { EACH(i, N) parts[i] += other.parts[i]; }
};

template <class T, bool PRODUCT> struct Wrapping : Merging<Wrapping<T, PRODUCT>> {
  u64 value;

  DEVICE void start(Index) { value = PRODUCT; }
  DEVICE void add(T x, Index) { value = PRODUCT ? value * (u64)x : value + (u64)x; }
  DEVICE void merge(const Wrapping &other) { value = PRODUCT ? value * other.value : value + other.value; }
  DEVICE u64 result(double) const { return value; }
};

template <class T, bool SKIP_NAN, bool MEAN> struct Total : Sums<Traits<T>::DIMENSIONS + (MEAN && SKIP_NAN)> {
  static constexpr int D = Traits<T>::DIMENSIONS;

  DEVICE void add(T x, Index) {
    if (!is_present<SKIP_NAN>(x)) return;
    EACH(i, D) this->parts[i] += component(x, i);
    if constexpr (MEAN && SKIP_NAN) this->parts[D] += 1;
  }

  DEVICE T result(double count) const {
    if constexpr (MEAN && SKIP_NAN) count = this->parts[D];
    double parts[D];
    EACH(i, D) parts[i] = MEAN ? this->parts[i] / count : this->parts[i];
    return from_components<T>(parts);
  }
};

template <class T, bool SKIP_NAN> struct dot : Merging<dot<T, SKIP_NAN>> {
  T sum;

  DEVICE void add(T x, Index) { if (is_present<SKIP_NAN>(x)) sum += x; }
  DEVICE void merge(const dot &other) { sum += other.sum; }
  DEVICE T result(double) const { return sum; }
};

// Components and a power of two that scales them, so that no part of a product overflows by itself.
template <class T> struct Scaled {
  static constexpr int D = Traits<T>::DIMENSIONS;
  double parts[D], exponent;

  static DEVICE Scaled of(T x) {
    Scaled scaled{};
    EACH(i, D) scaled.parts[i] = component(x, i);
    return scaled.rescaled();
  }

  DEVICE Scaled rescaled() const {
    const double size = fmax(fabs(parts[0]), fabs(parts[D - 1]));
    Scaled scaled{{}, exponent + (size > 0x1p200 ? 600 : size < 0x1p-200 ? -600 : 0)};
    EACH(i, D) scaled.parts[i] = parts[i] * (size > 0x1p200 ? 0x1p-600 : size < 0x1p-200 ? 0x1p600 : 1);
    return scaled;
  }

  DEVICE Scaled operator*(const Scaled &y) const {
    Scaled product{{parts[0] * y.parts[0]}, exponent + y.exponent};
    if constexpr (D == 2) {
      product.parts[0] -= parts[1] * y.parts[1], product.parts[1] = parts[0] * y.parts[1] + parts[1] * y.parts[0];
      if (parts[0] == 1 && parts[1] == 0) EACH(i, D) product.parts[i] = y.parts[i];
      else if (y.parts[0] == 1 && y.parts[1] == 0) EACH(i, D) product.parts[i] = parts[i];
    }
    return product.rescaled();
  }

  DEVICE T value() const {
    double whole[D];
    EACH(i, D) whole[i] = exponent == 0 ? parts[i] : ldexp(parts[i], (int)fmin(fmax(exponent, -1e4), 1e4));
    return from_components<T>(whole);
  }
};

template <class T, bool SKIP_NAN> struct Product : Merging<Product<T, SKIP_NAN>> {
  Scaled<T> product;

  DEVICE void start(Index) { product = {{1}, 0}; }
  DEVICE void add(T x, Index) { if (is_present<SKIP_NAN>(x)) product = product * Scaled<T>::of(x); }
  DEVICE void merge(const Product &other) { product = product * other.product; }
  DEVICE T result(double) const { return product.value(); }
};

template <class T, bool SKIP_NAN> struct kahan_sum : Merging<kahan_sum<T, SKIP_NAN>> {
  static constexpr int D = Traits<T>::DIMENSIONS;
  double sums[D], dropped[D];

  DEVICE void add_to(int i, double y, double dropped_before) {
    const double x = sums[i], sum = x + y, taken = sum - x;
    sums[i] = sum, dropped[i] = (dropped[i] + dropped_before) + ((x - (sum - taken)) + (y - taken));
  }

  DEVICE void add(T x, Index) { if (is_present<SKIP_NAN>(x)) EACH(i, D) add_to(i, component(x, i), -0.0); }
  DEVICE void merge(const kahan_sum &other) { EACH(i, D) add_to(i, other.sums[i], other.dropped[i]); }

  DEVICE T result(double) const {
    double parts[D];
    EACH(i, D) parts[i] = isfinite(sums[i]) ? sums[i] + dropped[i] : sums[i];
    return from_components<T>(parts);
  }
};

template <class T, bool SKIP_NAN, bool ROOT> struct Moments {
  static constexpr int D = Traits<T>::DIMENSIONS;
  double squares, centres[D], sums[D];
  Index count;

  DEVICE void start(Index) { *this = Moments{}; }

  DEVICE void add(T x, Index) {
    if (!is_present<SKIP_NAN>(x)) return;
    EACH(i, D) {
      // An infinity deviates from itself by NaN, wherever it comes.
      if (count == 0 || isinf(component(x, i))) centres[i] = component(x, i);
      const double deviation = component(x, i) - centres[i];
      sums[i] += deviation, squares = __fma_rn(deviation, deviation, squares);
    }
    count += 1;
  }

  DEVICE void move_centre(int i, double centre) {
    const double shift = count == 0 ? 0 : centres[i] - centre, moved = sums[i] + count * shift;
    squares += shift * (sums[i] + moved), sums[i] = moved, centres[i] = centre;
  }

  // Only for the segments of one fold, which are merged in a fixed order.
  DEVICE void merge(Moments other) {
    if (other.count == 0) return;
    EACH(i, D) {
      const double from = count == 0 ? other.centres[i] : centres[i];
      const double centre = from + (sums[i] + other.sums[i] + other.count * (other.centres[i] - from)) / (count + other.count);
      move_centre(i, centre), other.move_centre(i, centre);
      sums[i] += other.sums[i];
    }
    squares += other.squares, count += other.count;
  }

  // The threads agree on a centre first, so that the rest is plain sums and takes one division.
  template <class Group> DEVICE void combine(Group group) {
    constexpr double HEADROOM = 0x1p-64;
    Sums<D + 1> totals;
    EACH(i, D) totals.parts[i] = centres[i] * HEADROOM * count + sums[i] * HEADROOM;
    totals.parts[D] = count;
    totals = group.merged(totals);
    const double all = totals.parts[D];
    EACH(i, D) move_centre(i, totals.parts[i] / fmax(all, 1.0) / HEADROOM);
    EACH(i, D) totals.parts[i] = sums[i];
    totals.parts[D] = squares;
    totals = group.merged(totals);
    EACH(i, D) sums[i] = totals.parts[i];
    squares = totals.parts[D], count = all;
  }

  DEVICE typename Traits<T>::Real result(double) const {
    double drift = 0;
    EACH(i, D) drift += sums[i] * (sums[i] / count);
    const double spread = isfinite(drift) ? squares - drift : squares;
    const double variance = count < 2 ? __longlong_as_double(~0ull >> 1) : (spread < 0 ? 0 : spread) / (count - 1);
    return ROOT ? sqrt(variance) : variance;
  }
};

template <class T, bool SKIP_NAN> struct rms : Sums<sizeof(typename Traits<T>::Real) == 4 ? 2 : 4> {
  static constexpr bool IS_SINGLE = sizeof(typename Traits<T>::Real) == 4;
  static constexpr double TINY = 0x1p-480, SCALE = 0x1p560;

  DEVICE void add(T element, Index) {
    if (!is_present<SKIP_NAN>(element)) return;
    this->parts[0] += 1;
    EACH(i, Traits<T>::DIMENSIONS) {
      const double x = component(element, i);
      if constexpr (IS_SINGLE) this->parts[1] += x * x;
      else if (fabs(x) < TINY) this->parts[2] += (x * SCALE) * (x * SCALE);
      else if (fabs(x) > 1 / TINY) this->parts[3] += (x / SCALE) * (x / SCALE);
      else this->parts[1] += x * x;
    }
  }

  DEVICE typename Traits<T>::Real result(double) const {
    const double count = this->parts[0], ordinary = this->parts[1];
    if constexpr (IS_SINGLE) return sqrt(ordinary / count);
    else if (this->parts[3] > 0) return sqrt((this->parts[3] + ordinary / SCALE / SCALE) / count) * SCALE;
    else if (ordinary == 0) return sqrt(this->parts[2] / count) / SCALE;
    else return sqrt((ordinary + this->parts[2] / SCALE / SCALE) / count);
  }
};

template <class T, bool SKIP_NAN, bool LARGEST, bool GIVES_POSITION>
struct Extreme : Merging<Extreme<T, SKIP_NAN, LARGEST, GIVES_POSITION>> {
  static constexpr bool IS_FLOAT = Traits<T>::IS_INEXACT, HAS_POSITION = GIVES_POSITION || IS_FLOAT;
  T value;
  Index position;

  static DEVICE bool beats(T x, T y) {
    if constexpr (SKIP_NAN) return x == x && !(LARGEST ? x <= y : x >= y);
    else return y == y && !(LARGEST ? x <= y : x >= y);
  }

  DEVICE void start(Index first) {
    position = HAS_POSITION ? first : 0;
    if constexpr (!IS_FLOAT) value = LARGEST ? LEAST<T> : GREATEST<T>;
    else value = __int_as_float(SKIP_NAN ? 0x7fc00000 : LARGEST ? 0xff800000 : 0x7f800000);
  }

  DEVICE void add(T x, Index at) {
    if (beats(x, value)) value = x, position = HAS_POSITION ? at : 0;
  }

  DEVICE void merge(const Extreme &other) {
    if (beats(other.value, value) || (!beats(value, other.value) && other.position < position)) *this = other;
  }

  DEVICE auto result(double) const {
    if constexpr (GIVES_POSITION) return position;
    else return value;
  }
};

template <bool FIRST, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };
template <class T, class A, class B> using IfInexact = typename Choice<Traits<T>::IS_INEXACT, A, B>::Type;

template <class T, bool S> using sum = IfInexact<T, Total<T, S, false>, Wrapping<T, false>>;
template <class T, bool S> using prod = IfInexact<T, Product<T, S>, Wrapping<T, true>>;
template <class T, bool S> using mean = Total<T, S, true>;
template <class T, bool S> using var = Moments<T, S, false>;
template <class T, bool S> using stddev = Moments<T, S, true>;
template <class T, bool S> using min = Extreme<T, S, false, false>;
template <class T, bool S> using max = Extreme<T, S, true, false>;
template <class T, bool S> using argmin = Extreme<T, S, false, true>;
template <class T, bool S> using argmax = Extreme<T, S, true, true>;

// G neighbouring threads. All threads of the block that are still running call `merged` together.
template <int G> struct Row {
  template <class State> DEVICE State merged(State state) const {
    EACH(round, 5) if (1 << round < G) state.merge(from_partner(state, 1 << round));
    if constexpr (G > WARP) {
      __shared__ WordsOf<State> of_warps[WARP];
      constexpr u32 WARPS = G / WARP;
      const u32 warp = threadIdx.x / WARP;
      __syncthreads();
      if (threadIdx.x % WARP == 0) of_warps[warp] = same_bits<WordsOf<State>>(state);
      __syncthreads();
      state = same_bits<State>(of_warps[warp / WARPS * WARPS + threadIdx.x % WARPS]);
      EACH(round, 5) if (1 << round < WARPS) state.merge(from_partner(state, 1 << round));
    }
    return state;
  }
};

// The threads of a block that are a multiple of `lanes` apart. All threads of the block call `merged` together.
struct Column {
  u32 lanes;

  template <class State> DEVICE State merged(State state) const {
    __shared__ WordsOf<State> of_threads[THREADS];
    for (u32 distance = lanes; distance < WARP; distance *= 2) state.merge(from_partner(state, distance));
    const u32 apart = lanes < WARP ? WARP : lanes, first = threadIdx.x & (apart - 1);
    __syncthreads();
    of_threads[threadIdx.x] = same_bits<WordsOf<State>>(state);
    __syncthreads();
    state = same_bits<State>(of_threads[first]);
    for (u32 other = first + apart; other < THREADS; other += apart) state.merge(same_bits<State>(of_threads[other]));
    return state;
  }
};

// Whether this block is the last of a fold's segments to have saved its state. It leaves the ticket zero for the next kernel.
DEVICE bool is_last_segment(u32 *ticket, u32 segments) {
  __threadfence();
  __syncthreads();
  const bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(ticket, segments - 1) == segments - 1);
  if (is_last) __threadfence();
  return is_last;
}

}  // namespace fold

// Starts bringing an element into the L2 cache.
DEVICE void prefetch(const void *element) { asm volatile("prefetch.global.L2 [%0];" ::"l"(element)); }
