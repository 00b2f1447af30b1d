//! Functions with too many cases to vectorise. They come from libm, in double precision.

use cumo_ir::Op;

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

pub fn bessel_jn<F: Float>(order: i32, x: F) -> F {
    if order.unsigned_abs() > Op::MAX_ORDER { F::nan() } else { F::of(libm::jn(order, x.widen())) }
}

pub fn bessel_yn<F: Float>(order: i32, x: F) -> F {
    if order.unsigned_abs() > Op::MAX_ORDER { F::nan() } else { F::of(libm::yn(order, x.widen())) }
}
