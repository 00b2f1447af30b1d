//! Powers and roots.

use super::arithmetic::is_finite_nonzero;
use super::coefficients::{CBRT_CORRECTION, CBRT_SEED, EXP2, LN_2, POW_LOG_DOUBLE, POW_LOG_SINGLE, TWO_THIRDS};
use super::exponentials::{exp_of_sum, saturate};
use super::logarithms::{split, split_normal};
use super::polynomial::polynomial;
use crate::math::Float;

/// Beyond this exponent, repeated squaring loses more than `pow` does.
pub const SQUARING_LIMIT: u32 = 64;

/// A positive finite `f32` to a power, in `f64`.
#[inline(always)]
fn pow_single(x: f64, y: f64) -> f64 {
    let (k, m) = split_normal(x, std::f64::consts::FRAC_1_SQRT_2);
    let s = (m - 1.0) / (m + 1.0);
    let octaves = saturate(y * (k + s * polynomial(POW_LOG_SINGLE, s * s)), 0.25);
    let (whole, bits) = octaves.nearest(f64::BIAS);
    (1.0 + (octaves - whole) * polynomial(EXP2.single, octaves - whole)) * f64::with_exponent_field(bits)
}

/// The logarithm of a positive finite number as half a significand and a rest, together good to about 64 bits.
#[inline(always)]
fn long_log(x: f64) -> (f64, f64) {
    let (k, m) = split(x, std::f64::consts::FRAC_1_SQRT_2);
    let (f, inverse) = (m - 1.0, 1.0 / (m + 1.0));
    // s = f / (2 + f) = high + low, where high is so short that its cube is exact.
    let high = (f * inverse).leading(17);
    let low = (((f - 2.0 * high) - high * f.head()) - high * (f - f.head())) * inverse;
    let s = high + low;
    let (square, cube) = (s * s, high * high * high);
    let small = low * (3.0 + (square + high * (s + high))) + square * square * s * polynomial(POW_LOG_DOUBLE, square);
    // 3 atanh(s) = head + tail
    let head = (3.0 * high + cube + small).head();
    let tail = ((3.0 * high - head) + cube) + small;
    let ((ln_2, ln_2_rest), (factor, factor_rest)) = (LN_2.pieces::<f64>(), TWO_THIRDS.pieces::<f64>());
    let rest = head * factor_rest + tail * (2.0 / 3.0) + k * ln_2_rest;
    let logarithm = (k * ln_2 + head * factor + rest).head();
    (logarithm, ((k * ln_2 - logarithm) + head * factor) + rest)
}

#[inline(always)]
fn pow_double(x: f64, y: f64) -> f64 {
    let (logarithm, rest) = long_log(x);
    exp_of_sum(y.head() * logarithm, (y - y.head()) * logarithm + y * rest)
}

/// An even exponent that takes every base but 1 and -1 to zero or infinity.
const SATURATING_EXPONENT: f64 = 1e20;

#[inline(always)]
fn is_whole<F: Float>(x: F) -> bool {
    let (a, all_whole) = (x.abs(), F::epsilon().recip());
    (a >= all_whole) | ((a + all_whole) - all_whole == a)
}

#[inline(always)]
pub fn pow<F: Float>(x: F, y: F) -> F {
    let (a, y) = (x.abs(), y.at_most(F::of(SATURATING_EXPONENT)).at_least(F::of(-SATURATING_EXPONENT)));
    let power = F::of(if F::SINGLE { pow_single(a.widen(), y.widen()) } else { pow_double(a.widen(), y.widen()) });
    let regular = is_finite_nonzero(x);
    let extreme = if (a > F::one()) == (y > F::zero()) { F::infinity() } else { F::zero() };
    let power = if regular { power } else { extreme };
    let odd = is_whole(y) & !is_whole(y * F::of(0.5));
    let power = power.times_sign(if odd { x } else { F::zero() });
    let undefined = x.is_nan() | y.is_nan() | (regular & (x < F::zero()) & !is_whole(y));
    let power = if undefined { F::nan() } else { power };
    if (x == F::one()) | y.is_zero() { F::one() } else { power }
}

#[inline(always)]
pub fn is_usual_whole_exponent(y: i32) -> bool {
    y.unsigned_abs() <= SQUARING_LIMIT
}

/// Squares from the exponent's top bit down, so that no step overflows before the result does.
#[inline(always)]
pub fn pow_int_usual<F: Float>(x: F, y: i32) -> F {
    let mut power = F::one();
    for bit in (0..=SQUARING_LIMIT.ilog2()).rev() {
        power = power * power * if y.unsigned_abs() >> bit & 1 == 1 { x } else { F::one() };
    }
    if y < 0 { power.recip() } else { power }
}

#[inline(never)]
pub fn pow_int<F: Float>(x: F, y: i32) -> F {
    if is_usual_whole_exponent(y) { pow_int_usual(x, y) } else { F::of(pow(x.widen(), y.into())) }
}

#[inline(always)]
pub fn cbrt<F: Float>(x: F) -> F {
    const CBRT_2: f64 = 1.259_921_049_894_873_2;
    let (k, m) = split(x.abs(), F::FRAC_1_SQRT_2());
    let (third, bits) = (k * F::of(1.0 / 3.0)).nearest(F::BIAS);
    let left = k - F::of(3.0) * third;
    // The parabola through base^-1, 1 and base.
    let power_of = |base: f64| {
        F::one() + left * (F::of((base - 1.0 / base) / 2.0) + left * F::of((base + 1.0 / base) / 2.0 - 1.0))
    };
    let seed = (CBRT_SEED.at(m - F::one()) * power_of(CBRT_2)).leading((F::FRACTION_BITS + 1) / 3);
    let exact_cube = seed * seed * seed;
    let excess = (m * power_of(2.0) - exact_cube) / exact_cube;
    let root = (seed + seed * excess * CBRT_CORRECTION.at(excess)) * F::with_exponent_field(bits);
    if is_finite_nonzero(x) { root.copysign(x) } else { x }
}

#[inline(always)]
pub fn hypot<F: Float>(x: F, y: F) -> F {
    let length = if F::SINGLE {
        (x.widen() * x.widen() + y.widen() * y.widen()).sqrt()
    } else {
        // The power of two of the larger, limited to where its reciprocal is a normal number.
        let larger = x.abs().at_least(y.abs()).widen();
        let unit = larger.at_least(f64::MIN_POSITIVE).at_most(f64::MAX / 2.0).leading(1);
        let inverse = f64::with_bits((1f64.bits() << 1) - unit.bits());
        let (x, y) = (x.widen() * inverse, y.widen() * inverse);
        (x * x + y * y).sqrt() * unit
    };
    if x.is_infinite() | y.is_infinite() { F::infinity() } else { F::of(length) }
}
