// What the scan skeletons share. The generated code defines Element, Wide, IS_PRODUCT, SKIP_NAN and `scanned`.

// Leaves any value as it is, -0.0 too.
DEVICE Wide neutral() {
  using Real = typename Traits<Wide>::Real;
  if constexpr (IS_PRODUCT || !Traits<Wide>::IS_INEXACT) return cast<Wide>((int)IS_PRODUCT);
  else return -cast<Wide>((Real)0);
}

template <class W> DEVICE W join(W x, W y) {
  if constexpr (!IS_PRODUCT) return x + y;
  // A complex 1 would turn an infinity into NaN.
  else if constexpr (Traits<W>::DIMENSIONS == 2) return x.re == 1 && x.im == 0 ? y : y.re == 1 && y.im == 0 ? x : x * y;
  else return x * y;
}

DEVICE Wide widened(Element x) { return fold::is_present<SKIP_NAN>(x) ? cast<Wide>(x) : cast<Wide>((int)IS_PRODUCT); }
