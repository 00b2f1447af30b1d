//! Each exponential is `2^k exp(r)` for a whole `k` and `|r| <= ln(2) / 2`.

use std::f64::consts;

use super::coefficients::{EXP, EXP2, LN_2, LN_10};
use crate::math::Float;

/// Limits an argument of which `unit` doubles the result. At the lower limit [`scale`] multiplies by a true zero,
/// which is faster than an underflow.
#[inline(always)]
pub(super) fn saturate<F: Float>(x: F, unit: f64) -> F {
    x.at_least(F::of(-2.0 * F::BIAS * unit)).at_most(F::of((F::BIAS + 3.0) * unit))
}

/// `x 2^k`, where `bits` ends in `k` plus twice the bias. Two steps reach the subnormals and infinity.
#[inline(always)]
fn scale<F: Float>(x: F, bits: F::Bits) -> F {
    x * F::with_exponent_field(bits >> 1) * F::with_exponent_field(bits - (bits >> 1))
}

/// Bits that end in `k + offset`, and `r` as an exact part and a small one.
#[inline(always)]
fn reduce<F: Float>(x: F, offset: f64) -> (F::Bits, F, F) {
    let (k, bits) = (x * F::LOG2_E()).nearest(offset);
    let (ln_2, ln_2_rest) = LN_2.pieces::<F>();
    (bits, x - k * ln_2, k * -ln_2_rest)
}

/// `exp(r) - 1 - r`
#[inline(always)]
fn curvature<F: Float>(r: F) -> F {
    r * r * EXP.at(r)
}

/// `exp(x) 2^shift`, for an `x` within the limits of [`saturate`].
#[inline(always)]
pub(super) fn exp_shifted<F: Float>(x: F, shift: f64) -> F {
    let (bits, r, r_rest) = reduce(x, 2.0 * F::BIAS + shift);
    let r = r + r_rest;
    scale(F::one() + (r + curvature(r)), bits)
}

/// `exp(x + rest)` for a small `rest`. The error is below one ulp, so a result that can be exact is.
#[inline(always)]
pub(super) fn exp_of_sum<F: Float>(x: F, rest: F) -> F {
    let limited = saturate(x, consts::LN_2);
    let rest = if limited == x { rest } else { F::zero() };
    let (k, bits) = ((limited + rest) * F::LOG2_E()).nearest(2.0 * F::BIAS);
    let (ln_2, ln_2_rest) = LN_2.pieces::<F>();
    let (r, r_rest) = (limited - k * ln_2, rest - k * ln_2_rest);
    let rounded = r + r_rest;
    let sum = F::one() + rounded;
    let dropped = ((F::one() - sum) + r) + r_rest;
    scale(sum + (dropped + curvature(rounded)), bits)
}

/// `(exp(x) - 1) 2^shift`, for an `x` whose `2^(k + shift)` is a normal number.
#[inline(always)]
pub(super) fn expm1_shifted<F: Float>(x: F, shift: f64) -> F {
    let (bits, r, r_rest) = reduce(x, F::BIAS + shift);
    let power = F::with_exponent_field(bits);
    ((power - F::with_exponent_field(F::low_bits((F::BIAS + shift) as u64))) + power * r)
        + power * (r_rest + curvature(r + r_rest))
}

#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    exp_shifted(saturate(x, consts::LN_2), 0.0)
}

#[inline(always)]
pub fn exp2<F: Float>(x: F) -> F {
    let x = saturate(x, 1.0);
    let (k, bits) = x.nearest(2.0 * F::BIAS);
    scale(F::one() + (x - k) * EXP2.at(x - k), bits)
}

#[inline(always)]
pub fn exp10<F: Float>(x: F) -> F {
    let (ln_10, ln_10_rest) = LN_10.pieces::<F>();
    exp_of_sum(x.head() * ln_10, (x - x.head()) * ln_10 + x * ln_10_rest)
}

#[inline(always)]
pub fn expm1<F: Float>(x: F) -> F {
    let limited = x.at_least(F::of(-(F::BITS as f64))).at_most(F::of((F::BIAS + 1.25) * consts::LN_2));
    let result = expm1_shifted(limited, -1.0) * F::of(2.0);
    if x.abs() < F::epsilon() * F::of(0.5) { x } else { result }
}

#[inline(always)]
pub fn sigmoid<F: Float>(x: F) -> F {
    let decay = exp(-x.abs());
    (if x < F::zero() { decay } else { F::one() }) / (F::one() + decay)
}
