// The counter-based generators of cumo-cpu's random.rs.

struct Words { u32 at[4]; };

struct Philox4x32 {
  static DEVICE Words block(Words x, Words key) {
    EACH(round, 10) {
      const u64 low = (u64)x.at[0] * 0xd2511f53u, high = (u64)x.at[2] * 0xcd9e8d57u;
      x = {{(u32)(high >> 32) ^ x.at[1] ^ key.at[0], (u32)high, (u32)(low >> 32) ^ x.at[3] ^ key.at[1], (u32)low}};
      key.at[0] += 0x9e3779b9u, key.at[1] += 0xbb67ae85u;
    }
    return x;
  }
};

struct Threefry4x32 {
  static DEVICE Words block(Words x, Words key) {
    constexpr int ROTATIONS[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5}, {6, 20}, {17, 11}, {25, 10}, {18, 20}};
    const u32 *k = key.at, keys[5] = {k[0], k[1], k[2], k[3], 0x1bd11bdau ^ k[0] ^ k[1] ^ k[2] ^ k[3]};
    EACH(lane, 4) x.at[lane] += keys[lane];
    EACH(round, 20) {
      const u32 a = x.at[0] + x.at[1], b = x.at[2] + x.at[3];
      const u32 first = __funnelshift_l(x.at[1], x.at[1], ROTATIONS[round % 8][0]);
      x = {{a, __funnelshift_l(x.at[3], x.at[3], ROTATIONS[round % 8][1]) ^ b, b, first ^ a}};
      if (round % 4 == 3) {
        EACH(lane, 4) x.at[lane] += keys[(round / 4 + 1 + lane) % 5];
        x.at[3] += round / 4 + 1;
      }
    }
    return x;
  }
};

// `stream` is the key and then the counter. The position is a multiple of V.
template <class Algorithm, int V, class T> DEVICE void draw(T *values, const Constant *stream, u64 position) {
  constexpr int PER_BLOCK = 16 / sizeof(T);
  struct Drawn { T at[PER_BLOCK]; };
  EACH(j, V) {
    const u64 ahead = position / PER_BLOCK + j / PER_BLOCK, low = stream[1].words[0] + ahead;
    const Constant counter{{low, stream[1].words[1] + (low < ahead)}};
    const auto drawn = same_bits<Drawn>(Algorithm::block(same_bits<Words>(counter), same_bits<Words>(stream[0])));
    const int wanted = V >= PER_BLOCK ? j % PER_BLOCK : position % PER_BLOCK + j;
    values[j] = drawn.at[0];
    EACH(lane, PER_BLOCK) if (lane == wanted) values[j] = drawn.at[lane];
  }
}
