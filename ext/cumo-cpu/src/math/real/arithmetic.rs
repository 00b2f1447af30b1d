//! Functions whose results are exact.

use super::logarithms::split;
use crate::math::Float;

#[inline(always)]
pub fn sign<F: Float>(x: F) -> F {
    let unit = if x.is_nan() { x } else { F::one().copysign(x) };
    if x.is_zero() { F::zero() } else { unit }
}

#[inline(always)]
pub fn nearly_eq<F: Float>(x: F, y: F) -> bool {
    (x - y).abs() <= (x.abs() + y.abs()) * F::epsilon() * F::of(2.0)
}

/// A quotient below this, times half an `f64` significand or a whole `f32` one, is exact.
const USUAL_QUOTIENT_LIMIT: f64 = (1 << 24) as f64;

#[inline(always)]
pub fn is_usual_quotient<F: Float>(x: F, y: F) -> bool {
    let limit = y.abs() * F::of(USUAL_QUOTIENT_LIMIT);
    ((x.abs() < limit) | x.is_nan()) & (limit < F::max_value() * F::of(0.5))
}

#[inline(always)]
pub fn rem_usual<F: Float>(x: F, y: F) -> F {
    let (dividend, divisor) = (x.abs().widen(), y.abs().widen());
    let (count, _) = (dividend / divisor).nearest(0.0);
    let head = divisor.head();
    let rest =
        if F::SINGLE { dividend - count * divisor } else { (dividend - count * head) - count * (divisor - head) };
    F::of(rest + if rest < 0.0 { divisor } else { 0.0 }).copysign(x)
}

#[inline(never)]
pub fn rem<F: Float>(x: F, y: F) -> F {
    if is_usual_quotient(x, y) { rem_usual(x, y) } else { F::of(libm::fmod(x.widen(), y.widen())) }
}

/// The rounded quotient may have reached the next whole number, and the sign of what that leaves tells.
#[inline(always)]
pub fn floor_quotient<F: Float>(x: F, y: F) -> F {
    let whole = (x / y).floor();
    let rest = if whole.is_zero() { x } else { (-whole).mul_add(y, x) };
    let is_past = if y < F::zero() { rest > F::zero() } else { rest < F::zero() };
    let lowered = if is_past { whole - F::one() } else { whole };
    if x.is_infinite() & !y.is_zero() { F::nan() } else { lowered }
}

#[inline(always)]
pub fn is_usual_exponent<F: Float>(y: F) -> bool {
    y.abs() < F::of(F::BIAS)
}

#[inline(always)]
pub fn ldexp_usual<F: Float>(x: F, y: F) -> F {
    x * F::with_exponent_field(y.trunc().nearest(F::BIAS).1)
}

#[inline(never)]
pub fn ldexp<F: Float>(x: F, y: F) -> F {
    if y.is_nan() { y } else { F::of(libm::ldexp(x.widen(), y.widen() as i32)) }
}

#[inline(always)]
pub(super) fn is_finite_nonzero<F: Float>(x: F) -> bool {
    (x.abs() > F::zero()) & (x.abs() < F::infinity())
}

/// A small whole number as an integer. `as` saturates, which does not vectorise.
#[inline(always)]
pub(super) fn to_int<F: Float>(whole: F) -> i32 {
    (whole.widen() as f32).nearest(0.0).1.0.wrapping_sub((f32::ROUNDER as f32).to_bits()) as i32
}

#[inline(always)]
pub fn mantissa<F: Float>(x: F) -> F {
    let (_, m) = split(x.abs(), F::of(0.5));
    if is_finite_nonzero(x) { m.copysign(x) } else { x }
}

#[inline(always)]
pub fn exponent<F: Float>(x: F) -> i32 {
    let (k, _) = split(x.abs(), F::of(0.5));
    to_int(if is_finite_nonzero(x) { k } else { F::zero() })
}

pub use {rem as fmod, rem_usual as fmod_usual};

#[inline(always)]
pub fn logb<F: Float>(x: F) -> F {
    let (k, _) = split(x.abs(), F::one());
    let special = if x.is_zero() { F::neg_infinity() } else { x.abs() };
    if is_finite_nonzero(x) { k } else { special }
}

#[inline(always)]
pub fn ilogb<F: Float>(x: F) -> i32 {
    let special = if x.is_infinite() { i32::MAX } else { i32::MIN };
    if is_finite_nonzero(x) { exponent(x) - 1 } else { special }
}

#[inline(always)]
pub fn nextafter<F: Float>(x: F, y: F) -> F {
    let one = F::low_bits(1);
    let moved = F::with_bits(if (x < y) == (x > F::zero()) { x.bits() + one } else { x.bits() - one });
    let moved = if x.is_zero() { F::with_bits(one).copysign(y) } else { moved };
    let moved = if x == y { y } else { moved };
    if x.is_nan() | y.is_nan() { x + y } else { moved }
}

#[inline(always)]
pub fn round_to_odd<F: Float>(x: F) -> F {
    F::of(cumo_ir::round_to_odd(x.widen()))
}
