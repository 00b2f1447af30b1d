// For an operand that is dense along the last axis but one. A block takes a square of 32 by 32, and a warp patches of
// 4 by 8, so that whichever way an operand lies, it is read in whole sectors and the L1 cache joins them.
SKELETON(THREADS) {
  const Index rows = p.extents[AXES - 2].value, columns = p.extents[AXES - 1].value;
  const Divisor &across = p.launch.inner, &down = p.launch.along;
  const Index band = across.quotient(blockIdx.x), plane = down.quotient(band);
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const Index column = across.remainder(blockIdx.x) * 32 + warp % 4 * 8 + lane % 8;
  const Index top = down.remainder(band) * 32 + warp / 4 * 16 + lane / 8;
  Tile<1, 4> tile;
  EACH(k, 4) {
    const bool is_live = column < columns && top + 4 * k < rows;
    tile.locate(p, k, is_live ? (plane * rows + top + 4 * k) * columns + column : 0, is_live);
  }
  tile.run(p);
}
