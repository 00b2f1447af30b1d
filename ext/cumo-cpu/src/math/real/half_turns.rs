//! Trigonometry in half turns, where reducing an angle is exact.

use std::f64::consts::PI;

use super::inverse_trigonometry::{acos, asin, atan, atan2};
use super::trigonometry::sin_cos_double;
use crate::math::Float;

/// What `PI` lacks.
const PI_REST: f64 = 1.224_646_799_147_353_2e-16;

/// A zero sine has the sign of `x`, and a zero cosine none.
#[inline(always)]
fn sin_cos_pi(x: f64) -> (f64, f64) {
    let within_turn = x.abs() - 2.0 * (x.abs() * 0.5).floor();
    let (quarters, bits) = (2.0 * within_turn).nearest(0.0);
    let t = within_turn - 0.5 * quarters;
    let angle = t * PI;
    let rest = ((t.head() * PI.head() - angle) + (t - t.head()) * PI.head()) + t * ((PI - PI.head()) + PI_REST);
    let (sin, cos) = sin_cos_double(angle, rest, bits);
    ((sin + 0.0).times_sign(x), cos + 0.0)
}

#[inline(always)]
pub fn sinpi<F: Float>(x: F) -> F {
    F::of(sin_cos_pi(x.widen()).0)
}

#[inline(always)]
pub fn cospi<F: Float>(x: F) -> F {
    F::of(sin_cos_pi(x.widen()).1)
}

#[inline(always)]
pub fn tanpi<F: Float>(x: F) -> F {
    let (sin, cos) = sin_cos_pi(x.widen());
    F::of(sin / cos)
}

#[inline(always)]
pub fn asinpi<F: Float>(x: F) -> F {
    asin(x) / F::PI()
}

#[inline(always)]
pub fn acospi<F: Float>(x: F) -> F {
    acos(x) / F::PI()
}

#[inline(always)]
pub fn atanpi<F: Float>(x: F) -> F {
    atan(x) / F::PI()
}

#[inline(always)]
pub fn atan2pi<F: Float>(ordinate: F, abscissa: F) -> F {
    atan2(ordinate, abscissa) / F::PI()
}
