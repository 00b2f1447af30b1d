//! Each logarithm comes from `x = 2^k (1 + f)` and `log(1 + f) = 2 atanh(f / (2 + f))`.

use super::coefficients::{LN_2, LOG, LOG2_E, LOG10_2, LOG10_E};
use crate::math::Float;

/// `k` and `m` such that a positive normal `x` is `2^k m` with `low <= m < 2 low`.
#[inline(always)]
pub(super) fn split_normal<F: Float>(x: F, low: F) -> (F, F) {
    let field = (x.bits() + (F::one().bits() - low.bits())) >> F::FRACTION_BITS;
    let k = F::with_bits(field | F::of(F::ROUNDER).bits()) - F::of(F::ROUNDER + F::BIAS);
    (k, F::with_bits(x.bits() + F::one().bits() - (field << F::FRACTION_BITS)))
}

/// As [`split_normal`], for subnormals too.
#[inline(always)]
pub(super) fn split<F: Float>(x: F, low: F) -> (F, F) {
    let subnormal = x < F::min_positive_value();
    let (k, m) = split_normal(if subnormal { x * F::epsilon().recip() } else { x }, low);
    (k - F::of(if subnormal { F::FRACTION_BITS as f64 } else { 0.0 }), m)
}

/// `result` if `x` is positive and finite, else the logarithm of `x`.
#[inline(always)]
pub(super) fn or_special<F: Float>(x: F, result: F) -> F {
    let result = if x < F::infinity() { result } else { x };
    let result = if x < F::zero() { F::nan() } else { result };
    if x.is_zero() { F::neg_infinity() } else { result }
}

/// `f - log(1 + f)`
#[inline(always)]
fn shortfall<F: Float>(f: F) -> F {
    let s = f / (F::of(2.0) + f);
    s * (f - s * s * LOG.at(s * s))
}

/// `log(2^k m) + rest`
#[inline(always)]
pub(super) fn log_of_parts<F: Float>(k: F, m: F, rest: F) -> F {
    let (f, (ln_2, ln_2_rest)) = (m - F::one(), LN_2.pieces::<F>());
    k * ln_2 + (f - (shortfall(f) - (k * ln_2_rest + rest)))
}

/// `k per_octave + log(m) factor`, carefully enough that powers of the base give whole numbers.
#[inline(always)]
fn log_in_base<F: Float>(x: F, per_octave: (F, F), (factor, factor_rest): (F, F)) -> F {
    let (k, m) = split(x, F::FRAC_1_SQRT_2());
    let f = m - F::one();
    let head = (f - shortfall(f)).head();
    let tail = (f - head) - shortfall(f);
    let (whole, part) = (k * per_octave.0, head * factor);
    let sum = whole + part;
    let rest = tail * factor + (head + tail) * factor_rest + k * per_octave.1;
    or_special(x, sum + (((whole - sum) + part) + rest))
}

/// `log(1 + x) + octaves ln 2`
#[inline(always)]
pub(super) fn log1p_plus<F: Float>(x: F, octaves: F) -> F {
    let sum = F::one() + x;
    let (k, m) = split_normal(sum, F::FRAC_1_SQRT_2());
    or_special(sum, log_of_parts(k + octaves, m, (x - (sum - F::one())) / sum))
}

#[inline(always)]
pub fn log<F: Float>(x: F) -> F {
    let (k, m) = split(x, F::FRAC_1_SQRT_2());
    or_special(x, log_of_parts(k, m, F::neg_zero()))
}

#[inline(always)]
pub fn log2<F: Float>(x: F) -> F {
    log_in_base(x, (F::one(), F::zero()), LOG2_E.pieces())
}

#[inline(always)]
pub fn log10<F: Float>(x: F) -> F {
    log_in_base(x, LOG10_2.pieces(), LOG10_E.pieces())
}

#[inline(always)]
pub fn log1p<F: Float>(x: F) -> F {
    log1p_plus(x, F::neg_zero()).copysign(x)
}
