// G threads share a row, or a segment of one. Thread t takes its packs t, t + G, and so on.

// The position in the row of a tile's element.
DEVICE Index along_row(Index position, int e) { return position + e / V * G * V + e % V; }

template <int WIDTH, int PACKS, class Visit> DEVICE void visit_tile(const Parameters &p, Index start, Index position, Visit visit) {
  Tile<WIDTH, PACKS> tile;
  EACH(k, PACKS) tile.locate(p, k, start + position + k * G * V);
  visit(tile, position);
}

// Visits this thread's elements in order, from its first position in the row that begins at `start`.
template <class Visit> DEVICE void each_tile(const Parameters &p, Index start, Index position, Index end, Visit visit) {
  if constexpr (K > 1) {
#pragma unroll 1
    for (; position + (K - 1) * G * V + V <= end; position += K * G * V) visit_tile<V, K>(p, start, position, visit);
  }
#pragma unroll 1
  for (; position < end; position += G * V) {
    if (K > 0 && position + V <= end) {
      visit_tile<V, 1>(p, start, position, visit);
    } else {
#pragma unroll 1
      for (Index next = position; next < least<Index>(end, position + V); ++next) visit_tile<1, 1>(p, start, next, visit);
    }
  }
}
