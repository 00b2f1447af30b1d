// What the scan skeletons share. The generated code defines Element, Wide, IS_PRODUCT, SKIP_NAN and `scanned`.

template <class W> struct Running {
  static DEVICE W of(Element x) { return cast<W>(x); }
  static DEVICE Element value(W running) { return cast<Element>(running); }
};

template <class T> struct Running<fold::Scaled<T>> {
  static DEVICE fold::Scaled<T> of(T x) { return fold::Scaled<T>::of(x); }
  static DEVICE T value(fold::Scaled<T> running) { return running.value(); }
};

DEVICE Wide widened(Element x) { return Running<Wide>::of(fold::is_present<SKIP_NAN>(x) ? x : cast<Element>((int)IS_PRODUCT)); }
DEVICE Element narrowed(Wide running) { return Running<Wide>::value(running); }

// Leaves any value as it is, -0.0 too.
DEVICE Wide neutral() { return Running<Wide>::of(IS_PRODUCT ? cast<Element>(1) : (Element)-cast<Element>(0)); }

template <class W> DEVICE W join(W x, W y) {
  if constexpr (IS_PRODUCT) return x * y;
  else return x + y;
}
