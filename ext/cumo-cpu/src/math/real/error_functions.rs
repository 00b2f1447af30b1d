//! The error function and its complement.

use super::coefficients::{ERF, ERF_TAIL, ERFC, ERFINV_DIVIDEND, ERFINV_DIVISOR};
use super::exponentials::{exp_of_sum, exp_shifted};
use super::logarithms::{log_of_parts, split_normal};
use crate::math::Float;

#[inline(always)]
pub fn erf<F: Float>(x: F) -> F {
    let saturation = F::by_precision(4.0, 6.0);
    let a = x.abs().at_most(saturation);
    let (near, far) = (a + a * ERF.at(a * a), F::one() - exp_shifted(ERF_TAIL.at(a - F::one()), 0.0));
    (if a < F::one() { near } else { far }).copysign(x)
}

#[inline(always)]
pub fn erfc<F: Float>(x: F) -> F {
    let underflow = F::by_precision(10.25, 27.3);
    let (a, centre) = (x.abs().at_most(underflow), F::of(4.0));
    let gaussian = exp_of_sum(-a.head() * a.head(), (a.head() - a) * (a.head() + a));
    let tail = gaussian * (ERFC.at((a - centre) / (a + centre)) / (a + F::of(0.5)));
    let far = if x < F::zero() { F::of(2.0) - tail } else { tail };
    let near = F::one() - (x + x * ERF.at(a * a));
    if a < F::of(0.5) { near } else { far }
}

/// `erfinv(x) / x`, from the `1 - x^2` of an `x` in the range of `ERFINV_DIVIDEND`.
#[inline(always)]
pub(super) fn erfinv_ratio<F: Float>(gap: F) -> F {
    let (k, m) = split_normal(gap, F::FRAC_1_SQRT_2());
    let w = -log_of_parts(k, m, F::neg_zero());
    F::of(0.886_226_925_452_758) + w * ERFINV_DIVIDEND.at(w) / (F::one() + w * ERFINV_DIVISOR.at(w))
}

/// `erfinv(x)`, given `1 - x^2` too.
#[inline(always)]
fn erfinv_with<F: Float>(x: F, gap: F) -> F {
    let edge = if gap.is_zero() { F::infinity() } else { F::nan() };
    x * if gap > F::zero() { erfinv_ratio(gap) } else { edge }
}

#[inline(always)]
pub fn erfinv<F: Float>(x: F) -> F {
    erfinv_with(x, (F::one() - x) * (F::one() + x))
}

#[inline(always)]
pub fn is_usual_tail<F: Float>(x: F) -> bool {
    !((x > F::zero()) & (x < F::by_precision(1e-9, 1e-19)))
}

#[inline(always)]
pub fn erfcinv_usual<F: Float>(x: F) -> F {
    erfinv_with(F::one() - x, x * (F::of(2.0) - x))
}

/// In the far tail, Newton's method on the logarithm of erfc, which is `-x^2` plus that of a smooth factor.
#[inline(never)]
pub fn erfcinv<F: Float>(x: F) -> F {
    if is_usual_tail(x) {
        return erfcinv_usual(x);
    }
    let logarithm = libm::log(x.widen());
    let improved = |root: f64| {
        let factor = ERFC.at((root - 4.0) / (root + 4.0)) / (root + 0.5);
        root + (libm::log(factor) - (logarithm + root * root)) * factor / std::f64::consts::FRAC_2_SQRT_PI
    };
    F::of((0..5).fold((-logarithm).sqrt(), |root, _| improved(root)))
}
