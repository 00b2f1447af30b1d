//! The hyperbolic functions and their inverses, through `expm1` and `log1p`.

use std::f64::consts::LN_2;

use super::exponentials::{exp_shifted, expm1_shifted};
use super::logarithms::log1p_plus;
use crate::math::Float;

/// Beyond this, `tanh` rounds to 1 in either precision.
pub const TANH_SATURATION: f64 = 20.0;

/// The magnitude, limited to just beyond where `exp(x) / 2` overflows.
#[inline(always)]
fn limited<F: Float>(x: F) -> F {
    x.abs().at_most(F::of((F::BIAS + 2.25) * LN_2))
}

#[inline(always)]
pub fn sinh<F: Float>(x: F) -> F {
    let quarter = expm1_shifted(limited(x), -2.0);
    let result = (quarter + quarter) + F::of(0.5) * (quarter / (quarter + F::of(0.25)));
    if x.abs() < F::epsilon() { x } else { result.copysign(x) }
}

#[inline(always)]
pub fn cosh<F: Float>(x: F) -> F {
    let half = exp_shifted(limited(x), -1.0);
    half + F::of(0.25) / half
}

#[inline(always)]
pub fn tanh<F: Float>(x: F) -> F {
    let excess = expm1_shifted(x.abs().at_most(F::of(TANH_SATURATION)) * F::of(2.0), 0.0);
    (excess / (excess + F::of(2.0))).copysign(x)
}

/// `log(1 + excess)`, or `log(2 x)` where `x` is so large that its square could overflow in `excess`.
#[inline(always)]
fn inverse<F: Float>(x: F, excess: F) -> F {
    let large = x > F::epsilon().recip();
    log1p_plus(if large { x } else { excess }, if large { F::one() } else { F::zero() })
}

#[inline(always)]
pub fn asinh<F: Float>(x: F) -> F {
    inverse(x.abs(), x.abs() + x * x / (F::one() + (F::one() + x * x).sqrt())).copysign(x)
}

#[inline(always)]
pub fn acosh<F: Float>(x: F) -> F {
    let above = x - F::one();
    let result = inverse(x, above + ((above + above) + above * above).sqrt());
    if x < F::one() { F::nan() } else { result }
}

#[inline(always)]
pub fn atanh<F: Float>(x: F) -> F {
    let a = x.abs();
    // Below one half, 1 - a is rounded, so only a small term may depend on it.
    let small = a < F::of(0.5);
    let ratio = (if small { a * a } else { a }) / (F::one() - a);
    let half_excess = (if small { a } else { F::zero() }) + ratio;
    (F::of(0.5) * log1p_plus(half_excess + half_excess, F::neg_zero())).copysign(x)
}
