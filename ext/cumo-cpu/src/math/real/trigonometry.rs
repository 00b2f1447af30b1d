//! Sine, cosine and tangent. An `f32` angle is reduced to a half turn in `f64`, an `f64` one to a quarter turn.

use super::coefficients::{COS, FRAC_1_PI, QUARTER_TURN, SIN, SIN_PI_SINGLE};
use super::polynomial::polynomial;
use crate::math::Float;

/// Up to here the count of quarter turns has the 23 bits that `QUARTER_TURN` allows.
const USUAL_ANGLE_LIMIT: f64 = 1e7;

/// `sin(pi (half_turns + rest + phase))`, accurate enough for an `f32`.
#[inline(always)]
pub(super) fn sin_pi_single(half_turns: f64, rest: f64, phase: f64) -> f64 {
    let (count, bits) = (half_turns + phase).nearest(0.0);
    let t = (half_turns - (count - phase)) + rest;
    (t * polynomial(SIN_PI_SINGLE, t * t)).times_sign(f64::with_bits(bits << 63))
}

/// The sine and cosine of `r + rest` plus as many quarter turns as `bits` ends in.
#[inline(always)]
pub(super) fn sin_cos_double(r: f64, rest: f64, bits: <f64 as Float>::Bits) -> (f64, f64) {
    let square = r * r;
    let sin = r + (rest + square * (r * polynomial(SIN, square) - 0.5 * rest));
    let cos = 1.0 - (0.5 * square - (square * square * polynomial(COS, square) - r * rest));
    let (sin, cos) = if bits.0 & 1 == 1 { (cos, -sin) } else { (sin, cos) };
    let sign = f64::with_bits(bits << 62);
    (sin.times_sign(sign), cos.times_sign(sign))
}

/// For a magnitude, so that callers can keep the sign of zero.
#[inline(always)]
fn sin_cos<F: Float>(x: F) -> (f64, f64) {
    let x = x.abs().widen();
    if F::SINGLE {
        let (half_turns, rest) = (x * FRAC_1_PI[0], x * FRAC_1_PI[1]);
        return (sin_pi_single(half_turns, rest, -0.0), sin_pi_single(half_turns, rest, 0.5));
    }
    let (count, bits) = (x * std::f64::consts::FRAC_2_PI).nearest(0.0);
    let piece = |index: usize| count * QUARTER_TURN[index];
    let first = x - piece(0);
    let second = first - piece(1);
    let third = second - piece(2);
    let rest = ((first - second) - piece(1)) + ((second - third) - piece(2)) - piece(3);
    sin_cos_double(third, rest, bits)
}

/// NaN passes, so that missing data stays on the vector path.
#[inline(always)]
pub fn is_usual_angle<F: Float>(x: F) -> bool {
    (x.abs() <= F::of(USUAL_ANGLE_LIMIT)) | x.is_nan()
}

#[inline(always)]
pub fn sin_usual<F: Float>(x: F) -> F {
    F::of(sin_cos(x).0).times_sign(x)
}

#[inline(always)]
pub fn cos_usual<F: Float>(x: F) -> F {
    F::of(sin_cos(x).1)
}

#[inline(always)]
pub fn tan_usual<F: Float>(x: F) -> F {
    let (sin, cos) = sin_cos(x);
    F::of(sin / cos).times_sign(x)
}

#[inline(always)]
pub fn sinc_usual<F: Float>(x: F) -> F {
    let ratio = F::of(sin_cos(x).0) / x.abs();
    if x.abs() < F::epsilon() { F::one() } else { ratio }
}

#[inline(never)]
pub fn sin<F: Float>(x: F) -> F {
    if is_usual_angle(x) { sin_usual(x) } else { F::of(libm::sin(x.widen())) }
}

#[inline(never)]
pub fn cos<F: Float>(x: F) -> F {
    if is_usual_angle(x) { cos_usual(x) } else { F::of(libm::cos(x.widen())) }
}

#[inline(never)]
pub fn tan<F: Float>(x: F) -> F {
    if is_usual_angle(x) { tan_usual(x) } else { F::of(libm::tan(x.widen())) }
}

#[inline(never)]
pub fn sinc<F: Float>(x: F) -> F {
    if is_usual_angle(x) { sinc_usual(x) } else { sin(x) / x }
}
