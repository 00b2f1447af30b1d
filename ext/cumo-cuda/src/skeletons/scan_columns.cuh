// Scans along other axes than the last: a thread to each segment of each column. With several segments it runs twice.
// The first run has no output and leaves each segment's total in the scratch; the second finds them there, scanned.
template <int ROWS> DEVICE void take(const Parameters &p, Wide &running, Index flat) {
  const Index inner = p.launch.inner.value;
  Tile<1, ROWS> tile;
  EACH(k, ROWS) tile.locate(p, k, flat + k * inner);
  tile.run(p);
  EACH(k, ROWS) {
    running = join(running, widened(scanned(tile, k)));
    if (p.launch.outputs[0] != nullptr) ((Element *)p.launch.outputs[0])[flat + k * inner] = narrowed(running);
  }
}

SKELETON(THREADS) {
  const Launch &launch = p.launch;
  const Index along = launch.along.value, inner = launch.inner.value, thread = (Index)blockIdx.x * THREADS + threadIdx.x;
  const Index band = launch.inner.quotient(thread), plane = launch.segments.quotient(band);
  if (plane >= launch.outer) return;
  const Index first = launch.segments.remainder(band) * (Index)launch.segment_len;
  Wide *totals = (Wide *)launch.scratch, running = neutral();
  if (launch.outputs[0] != nullptr && first > 0) running = totals[thread - inner];
  Index flat = (plane * along + first) * inner + launch.inner.remainder(thread);
  Index left = least<Index>(along - first, launch.segment_len);
  if constexpr (K > 1) {
#pragma unroll 1
    for (; left >= K; left -= K, flat += K * inner) take<K>(p, running, flat);
  }
#pragma unroll 1
  for (; left > 0; --left, flat += inner) take<1>(p, running, flat);
  if (launch.outputs[0] == nullptr) totals[thread] = running;
}
