//! Functions with too many cases to vectorise. They come from libm, in double precision.

use crate::math::Float;

pub fn lgamma<F: Float>(x: F) -> F {
    F::of(libm::lgamma(x.widen()))
}

pub fn tgamma<F: Float>(x: F) -> F {
    F::of(libm::tgamma(x.widen()))
}

pub fn remainder<F: Float>(x: F, y: F) -> F {
    F::of(libm::remainder(x.widen(), y.widen()))
}

/// Orders are limited, since the time grows with them.
const MAX_ORDER: u32 = 1 << 20;

pub fn bessel_jn<F: Float>(order: i32, x: F) -> F {
    if order.unsigned_abs() > MAX_ORDER { F::nan() } else { F::of(libm::jn(order, x.widen())) }
}

pub fn bessel_yn<F: Float>(order: i32, x: F) -> F {
    if order.unsigned_abs() > MAX_ORDER { F::nan() } else { F::of(libm::yn(order, x.widen())) }
}
