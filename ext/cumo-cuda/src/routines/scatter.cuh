enum { SUM, GREATEST, LEAST, REPLACE };

DEVICE float added(float x, float y) { return x + y; }
DEVICE double added(double x, double y) { return x + y; }
template <class T> DEVICE T added(T x, T y) { return (T)((u64)x + (u64)y); }

DEVICE Value merged(Value x, Value y) {
  if (MERGE == SUM) return added(x, y);
  if (MERGE == REPLACE) return y;
  return x != x || (MERGE == GREATEST ? x >= y : x <= y) ? x : y;
}

// What changes nothing when it is merged after `x`.
DEVICE Value neutral_after(Value x) { return MERGE == SUM ? (Value)-0.0 : x; }

struct Sizes { u64 values, places, bins, count, inner; };

template <bool IS_WIDE> struct WordOf { using Type = u32; };
template <> struct WordOf<true> { using Type = u64; };
using Word = WordOf<sizeof(Value) == 8>::Type;
using Winner = WordOf<sizeof(Item) == 8>::Type;

// A value's place in the output.
DEVICE u64 place_of(const Sizes &sizes, const Position *positions, u64 at) {
  if (sizes.values == sizes.count) return positions[at];
  const u64 slice = at / sizes.inner, outer = slice / sizes.count;
  return (outer * sizes.bins + positions[slice - outer * sizes.count]) * sizes.inner + (at - slice * sizes.inner);
}

// Zeros of either sign, and NaNs, are told apart by their bits, so that it does not matter which comes first.
DEVICE bool beats(Value x, Value y) {
  if ((x != x) != (y != y)) return x != x;
  if (x < y || x > y) return (x > y) == (MERGE == GREATEST);
  return MERGE == GREATEST ? same_bits<Word>(x) < same_bits<Word>(y) : same_bits<Word>(x) > same_bits<Word>(y);
}

// For values as wide as a word, and no sums of floats.
KERNEL(THREADS) merge_atomically(Sizes sizes, const Position *positions, const Value *values, Word *output) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at >= sizes.values) return;
  Word *target = output + place_of(sizes, positions, at);
  const Value value = values[at];
  if (MERGE == SUM) return (void)atomicAdd(target, same_bits<Word>(value));
  for (Word seen = *(volatile Word *)target; beats(value, same_bits<Value>(seen));) {
    const Word found = atomicCAS(target, seen, same_bits<Word>(value));
    seen = found == seen ? same_bits<Word>(value) : found;
  }
}

// The winners count from 1, and start at 0.
KERNEL(THREADS) find_winners(const Position *positions, u64 count, Winner *winners) {
  const u64 item = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (item < count) atomicMax(winners + positions[item], (Winner)item + 1);
}

KERNEL(THREADS) replace(Sizes sizes, const Value *base, const Value *values, const Winner *winners, Value *output) {
  const u64 place = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (place >= sizes.places) return;
  u64 slice = place, outer = 0;
  if (sizes.places != sizes.bins) slice = place / sizes.inner, outer = slice / sizes.bins;
  const Winner winner = winners[slice - outer * sizes.bins];
  output[place] = *(winner == 0 ? base + place : values + (outer * sizes.count + winner - 1) * sizes.inner + (place - slice * sizes.inner));
}

// Positions are looked through in groups of this many.
constexpr u32 GROUP = THREADS;

DEVICE u32 mark_of_group(u32 item) { return 1u << item / GROUP % 32; }

// For a block whose warps have no bins but those of its first and its last: the marks of the groups that name either.
DEVICE u32 marks_for_block(Position bin, const Position *positions, u32 count) {
  __shared__ Position bins[2];
  __shared__ u32 marks;
  if (threadIdx.x == 0) bins[0] = bin, marks = 0;
  if (threadIdx.x == THREADS - 1) bins[1] = bin;
  __syncthreads();
  const Position first = bins[0], last = bins[1];
  u32 own = 0;
#pragma unroll 8
  for (u32 item = threadIdx.x; item < count; item += THREADS) {
    const Position position = positions[item];
    own |= position == first || position == last ? mark_of_group(item) : 0;
  }
  if (own != 0) atomicOr(&marks, own);
  __syncthreads();
  return marks;
}

// A warp owns a stretch of one slice of the output. It looks through all the positions, and merges its values in order.
KERNEL(THREADS) merge_by_looking(Sizes sizes, const Value *base, const Position *positions, const Value *values, Value *output) {
  constexpr int PER_LANE = STRETCH / WARP, LOOKS = GROUP / WARP, AT_ONCE = 4;
  const u32 lane = threadIdx.x % WARP, count = sizes.count;
  const u64 warp = ((u64)blockIdx.x * THREADS + threadIdx.x) / WARP, stretches = (sizes.inner + STRETCH - 1) / STRETCH;
  const u64 slice = warp / stretches, outer = slice / sizes.bins, first = (warp - slice * stretches) * STRETCH;
  const bool is_spare = slice * sizes.inner >= sizes.places;
  const Position bin = slice - outer * sizes.bins;
  const u32 last = least<u64>(STRETCH, sizes.inner - first) - 1;
  const auto column = [&](int i) { return least(i * WARP + lane, last); };
  base += slice * sizes.inner + first, output += slice * sizes.inner + first, values += outer * count * sizes.inner + first;
  Value own[PER_LANE];
  if (!is_spare) EACH(i, PER_LANE) own[i] = base[column(i)];
  // The warps of a long slice would all look for the same bin, so they share a first look.
  const u32 marks = stretches >= THREADS / WARP ? marks_for_block(bin, positions, count) : ~0u;
  if (is_spare) return;
  for (u32 start = 0; start < count; start += GROUP) {
    if (!(marks & mark_of_group(start))) continue;
    u32 hits = 0;
    EACH(look, LOOKS) hits |= (u32)(positions[least(start + look * WARP + lane, count - 1)] == bin) << look;
    for (u32 from = start; __any_sync(ALL_LANES, hits != 0); from += WARP, hits >>= 1) {
      for (u32 left = __ballot_sync(ALL_LANES, hits & 1 && from + lane < count); left != 0;) {
        // Several are read before any is merged, or a position that repeats would wait for memory each time.
        const int found = __popc(left);
        Value read[AT_ONCE][PER_LANE];
        EACH(k, AT_ONCE) {
          EACH(i, PER_LANE) if (k < found) read[k][i] = values[(from + __ffs(left) - 1) * sizes.inner + column(i)];
          left &= left - 1;
        }
        EACH(k, AT_ONCE) EACH(i, PER_LANE) if (k < found) own[i] = merged(own[i], read[k][i]);
      }
    }
  }
  EACH(i, PER_LANE) if (i * WARP + lane <= last) output[i * WARP + lane] = own[i];
}

// A warp sums its share of the values into a copy of all the places, which it keeps in shared memory.
KERNEL(WARP) sum_parts(Sizes sizes, const Position *positions, const Value *values, Value *parts) {
  constexpr int AT_ONCE = 16;
  extern __shared__ Value sums[];
  const u32 lane = threadIdx.x, places = sizes.places;
  for (u32 place = lane; place < places; place += WARP) sums[place] = neutral_after(0);
  __syncwarp();
  for (u64 first = (u64)blockIdx.x * AT_ONCE * WARP; first < sizes.values; first += (u64)gridDim.x * AT_ONCE * WARP) {
    const auto at = [&](int turn) { return least(first + turn * WARP + lane, sizes.values - 1); };
    u32 chosen[AT_ONCE];
    Value read[AT_ONCE];
    EACH(turn, AT_ONCE) read[turn] = values[at(turn)];
    // The test is outside the loops, so that their reads overlap.
    if (sizes.values == sizes.count) EACH(turn, AT_ONCE) chosen[turn] = positions[at(turn)];
    else EACH(turn, AT_ONCE) chosen[turn] = place_of(sizes, positions, at(turn));
    EACH(turn, AT_ONCE) {
      if (first + turn * WARP + lane >= sizes.values) read[turn] = neutral_after(0);
      if (sum_by_key<PLACE_BITS>(chosen[turn], read[turn])) sums[chosen[turn]] = added(sums[chosen[turn]], read[turn]);
      __syncwarp();
    }
  }
  for (u32 place = lane; place < places; place += WARP) parts[(u64)blockIdx.x * places + place] = sums[place];
}

KERNEL(THREADS) add_parts(u64 places, u64 count, const Value *base, const Value *parts, Value *output) {
  const u64 place = ((u64)blockIdx.x * THREADS + threadIdx.x) / WARP;
  if (place >= places) return;
  Value sum = neutral_after(0);
  for (u32 part = threadIdx.x % WARP; part < count; part += WARP) sum = added(sum, parts[part * places + place]);
  EACH(round, 5) sum = added(sum, from_partner(sum, 1 << round));
  if (threadIdx.x % WARP == 0) output[place] = added(base[place], sum);
}

KERNEL(THREADS) narrow(const Position *positions, u64 count, Key *keys) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (at < count) keys[at] = (Key)positions[at];
}

// Sorted keys, in chunks. The first and the last run of a chunk may go on in others, so they are left to the next level,
// unless it is the only chunk.
struct Level {
  u64 outer, bins, inner, count, chunks;
  const Key *keys;
  const Value *values;
  const Item *order;
  Key *next_keys;
  Value *next_values, *output;
};

struct Chunk {
  const Level &level;
  u64 outer, number, column;
  Key first_key;

  DEVICE Value &target(Key key) const { return level.output[(outer * level.bins + key) * level.inner + column]; }

  DEVICE void leave(int side, Key key, Value value) const {
    if (outer == 0 && column == 0) level.next_keys[2 * number + side] = key;
    level.next_values[((outer * level.chunks + number) * 2 + side) * level.inner + column] = value;
  }

  // `old` is what the target holds.
  DEVICE void finish(Key key, Value old, Value run, bool is_last) const {
    const bool is_first = key == first_key;
    if (level.chunks == 1 || !(is_first || is_last)) return (void)(target(key) = merged(old, run));
    if (is_first) leave(0, key, run);
    if (is_last) leave(1, key, is_first ? neutral_after(run) : run);
  }
};

// A thread has a chunk of one column.
KERNEL(THREADS) merge_runs(const __grid_constant__ Level level) {
  const u64 thread = (u64)blockIdx.x * THREADS + threadIdx.x, slice = thread / level.inner;
  Chunk chunk{level, slice / level.chunks, slice % level.chunks, thread % level.inner};
  if (chunk.outer >= level.outer) return;
  const int len = least<u64>(CHUNK, level.count - chunk.number * CHUNK);
  Key keys[CHUNK];
  Value values[CHUNK], olds[CHUNK];
  EACH(i, CHUNK) {
    const u64 place = chunk.number * CHUNK + least(i, len - 1), item = level.order ? level.order[place] : place;
    keys[i] = level.keys[place], olds[i] = chunk.target(keys[i]);
    values[i] = level.values[(chunk.outer * level.count + item) * level.inner + chunk.column];
  }
  chunk.first_key = keys[0];
  Value run = values[0];
  EACH(i, CHUNK - 1) {
    if (keys[i + 1] != keys[i]) chunk.finish(keys[i], olds[i], run, false), run = values[i + 1];
    else if (i + 1 < len) run = merged(run, values[i + 1]);
  }
  chunk.finish(keys[CHUNK - 1], olds[CHUNK - 1], run, true);
}

// For a vector whose values lie in sorted order. A warp has a chunk.
KERNEL(THREADS) merge_vector_runs(const __grid_constant__ Level level) {
  const u64 at = (u64)blockIdx.x * THREADS + threadIdx.x, place = least(at, level.count - 1);
  if (at / WARP >= level.chunks) return;
  const u32 lane = threadIdx.x % WARP;
  const Key key = level.keys[place];
  Value run = at == place ? level.values[place] : neutral_after(level.values[place]);
  const Chunk chunk{level, 0, at / WARP, 0, from_lane(key, 0)};
  const Value old = chunk.target(key);
  EACH(round, 5) {
    const Value below = from_below(run, 1 << round);
    if (from_below(key, 1 << round) == key && lane >= 1u << round) run = merged(below, run);
  }
  if (from_lane(key, (lane + 1) % WARP) != key || lane == WARP - 1) chunk.finish(key, old, run, lane == WARP - 1);
}
