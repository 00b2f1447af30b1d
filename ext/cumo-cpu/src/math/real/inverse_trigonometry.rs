//! The inverse sine, cosine and tangent.

use super::coefficients::{ASIN, ATAN, FRAC_PI_2};
use crate::math::Float;

/// `quarters pi / 2 + angle + rest`
#[inline(always)]
fn turned<F: Float>(quarters: F, angle: F, rest: F) -> F {
    let (quarter, quarter_rest) = FRAC_PI_2.pieces::<F>();
    (quarters * quarter + angle) + (quarters * quarter_rest + rest)
}

/// Whether `|x| > 1/2`, and in two parts `acos(|x|)` if so, else `asin(|x|)`.
#[inline(always)]
fn arc<F: Float>(x: F) -> (bool, F, F) {
    let steep = x.abs() > F::of(0.5);
    let square = if steep { (F::one() - x.abs()) * F::of(0.5) } else { x * x };
    let angle = if steep { square.sqrt() * F::of(2.0) } else { x.abs() };
    (steep, angle, angle * square * ASIN.at(square))
}

#[inline(always)]
pub fn asin<F: Float>(x: F) -> F {
    let (steep, angle, rest) = arc(x);
    let complement = turned(F::one(), -angle, -rest);
    (if steep { complement } else { angle + rest }).copysign(x)
}

#[inline(always)]
pub fn acos<F: Float>(x: F) -> F {
    let (steep, angle, rest) = arc(x);
    let quarters = if steep { F::one() - F::one().copysign(x) } else { F::one() };
    let sign = if steep { x } else { -x };
    turned(quarters, angle.times_sign(sign), rest.times_sign(sign))
}

/// `quarters pi / 2 + atan(slope)` for `|slope| <= 1`.
#[inline(always)]
fn turned_by_slope<F: Float>(quarters: F, slope: F) -> F {
    let (quarter, quarter_rest) = FRAC_PI_2.pieces::<F>();
    let angle = slope + (quarters * quarter_rest + slope * (slope * slope) * ATAN.at(slope * slope));
    quarters * quarter + angle
}

#[inline(always)]
pub fn atan<F: Float>(x: F) -> F {
    let steep = x.abs() > F::one();
    let slope = (if steep { -F::one() } else { x.abs() }) / x.abs().at_least(F::one());
    turned_by_slope(if steep { F::one() } else { F::zero() }, slope).copysign(x)
}

#[inline(always)]
pub fn atan2<F: Float>(ordinate: F, abscissa: F) -> F {
    let (rise, run) = (ordinate.abs(), abscissa.abs());
    let steep = rise > run;
    let ratio = (if steep { -run } else { rise }) / (if steep { rise } else { run });
    // Two zeros or two infinities have no ratio.
    let tie = if rise.is_zero() { F::zero() } else { F::one() };
    let slope = if rise == run { tie } else { ratio };
    let quarters = if steep { F::one() } else { F::one() - F::one().copysign(abscissa) };
    turned_by_slope(quarters, slope.times_sign(abscissa)).copysign(ordinate)
}
