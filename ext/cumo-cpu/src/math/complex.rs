//! Functions of complex numbers, with C's branch cuts and signed zeros. The CUDA prelude has the same algorithms.
//!
//! The inverse functions and `tanh` use the formulas of W. Kahan, "Branch Cuts for Complex Elementary Functions" (1987).

use num_complex::Complex;
use num_traits::Zero;

use super::{Float, real};

#[inline(always)]
fn times_i<F: Float>(z: Complex<F>) -> Complex<F> {
    Complex::new(-z.im, z.re)
}

#[inline(always)]
fn over_i<F: Float>(z: Complex<F>) -> Complex<F> {
    Complex::new(z.im, -z.re)
}

/// The larger magnitude of the two parts, ignoring a NaN.
#[inline(always)]
fn extent<F: Float>(z: Complex<F>) -> F {
    z.re.abs().max(z.im.abs())
}

/// Whether 1 is lost beside `z`.
#[inline(always)]
fn is_large<F: Float>(z: Complex<F>) -> bool {
    extent(z) > F::epsilon().recip()
}

/// A product in which a zero `factor` wins over an infinity or a NaN.
#[inline(always)]
fn times<F: Float>(factor: F, other: F) -> F {
    factor * if factor.is_zero() { F::one().copysign(other) } else { other }
}

/// Smith's method, which never squares the divisor.
#[inline(always)]
pub fn div<F: Float>(x: Complex<F>, y: Complex<F>) -> Complex<F> {
    let (x, y) = if y.re.abs() < y.im.abs() { (over_i(x), over_i(y)) } else { (x, y) };
    let ratio = if y.im.is_zero() | y.re.is_infinite() { F::zero() } else { y.im / y.re };
    let limit = F::max_value() * F::of(0.5);
    let sums_overflow = (x.re.abs() > limit) | (x.im.abs() > limit) | (y.re.abs() > limit);
    let scale = F::of(if sums_overflow { 0.5 } else { 1.0 });
    let (x, y) = (x * scale, y * scale);
    let divisor = y.re + times(ratio, y.im);
    Complex::new((x.re + times(ratio, x.im)) / divisor, (x.im - times(ratio, x.re)) / divisor)
}

#[inline(always)]
pub fn swap_bytes<F: Float>(z: Complex<F>) -> Complex<F> {
    Complex::new(z.re.swap_bytes(), z.im.swap_bytes())
}

pub fn nearly_eq<F: Float>(x: Complex<F>, y: Complex<F>) -> bool {
    let abs = |z: Complex<F>| real::hypot(z.re, z.im);
    abs(x - y) <= (abs(x) + abs(y)) * F::epsilon() * F::of(2.0)
}

/// A power of two whose sixth power brings `z` to where its modulus neither overflows nor is subnormal.
#[inline(always)]
fn safe_scale<F: Float>(z: Complex<F>) -> F {
    if extent(z) > F::max_value() * F::of(0.25) {
        F::of(0.5)
    } else if extent(z) < F::min_positive_value() * F::of(4.0) {
        F::of(1024.0)
    } else {
        F::one()
    }
}

#[inline(always)]
fn cube<F: Float>(x: F) -> F {
    x * x * x
}

#[inline(never)]
pub fn sqrt<F: Float>(z: Complex<F>) -> Complex<F> {
    if z.im.is_infinite() {
        return Complex::new(F::infinity(), z.im);
    }
    if z.is_zero() {
        return Complex::new(F::zero(), z.im);
    }
    let scale = cube(safe_scale(z));
    let w = z * (scale * scale);
    let larger = ((w.re.abs() + real::hypot(w.re, w.im)) * F::of(0.5)).sqrt() / scale;
    let smaller = z.im.abs() / (larger + larger);
    let (re, im) = if z.re < F::zero() { (smaller, larger) } else { (larger, smaller) };
    Complex::new(re, im.copysign(z.im))
}

/// The principal root.
#[inline(never)]
pub fn cbrt<F: Float>(z: Complex<F>) -> Complex<F> {
    let scale = safe_scale(z) * safe_scale(z);
    let w = z * cube(scale);
    let (modulus, angle) = (real::cbrt(real::hypot(w.re, w.im)) / scale, real::atan2(z.im, z.re) / F::of(3.0));
    Complex::new(real::cos(angle) * modulus, times(real::sin(angle), modulus))
}

#[inline(never)]
fn log_abs<F: Float>(z: Complex<F>) -> F {
    let (larger, smaller) = if z.re.abs() < z.im.abs() { (z.im.abs(), z.re) } else { (z.re.abs(), z.im) };
    if larger > F::of(0.5) && larger < F::of(2.0) {
        return real::log1p((larger - F::one()) * (larger + F::one()) + smaller * smaller) * F::of(0.5);
    }
    let scale = cube(safe_scale(z) * safe_scale(z));
    let logarithm = real::log(real::hypot(z.re * scale, z.im * scale));
    if scale == F::one() { logarithm } else { logarithm - real::log(scale) }
}

#[inline(never)]
pub fn log<F: Float>(z: Complex<F>) -> Complex<F> {
    Complex::new(log_abs(z), real::atan2(z.im, z.re))
}

pub fn log2<F: Float>(z: Complex<F>) -> Complex<F> {
    log(z) * F::LOG2_E()
}

pub fn log10<F: Float>(z: Complex<F>) -> Complex<F> {
    log(z) * F::LOG10_E()
}

/// The number of modulus `power(exponent)` at `angle`, whose parts may be finite when the modulus is not.
#[inline(never)]
fn polar<F: Float>(power: fn(F) -> F, exponent: F, angle: F) -> Complex<F> {
    let modulus = power(exponent);
    if angle.is_zero() {
        return Complex::new(modulus, angle);
    }
    if exponent.is_infinite() && !angle.is_finite() {
        return Complex::new(modulus, modulus * F::zero());
    }
    let direction = Complex::new(real::cos(angle), real::sin(angle));
    if modulus.is_finite() {
        return direction * modulus;
    }
    let root = power(exponent * F::of(0.5));
    direction * root * root
}

pub fn exp<F: Float>(z: Complex<F>) -> Complex<F> {
    polar(real::exp, z.re, z.im)
}

/// Whether the modulus is finite, and the angle an ordinary one.
#[inline(always)]
pub fn is_usual_exponent<F: Float>(z: Complex<F>) -> bool {
    (z.re <= F::of(F::BIAS * std::f64::consts::LN_2)) & real::is_usual_angle(z.im) & !z.im.is_nan()
}

#[inline(always)]
pub fn exp_usual<F: Float>(z: Complex<F>) -> Complex<F> {
    Complex::new(real::cos_usual(z.im), real::sin_usual(z.im)) * real::exp(z.re)
}

/// `logarithm` is the base's, as a sum. The angle's rounding error becomes a second, small turn.
fn power_of<F: Float>(power: fn(F) -> F, logarithm: [f64; 2], z: Complex<F>) -> Complex<F> {
    let (high, im) = (z.im * F::of(logarithm[0]), z.im.widen());
    let (rough, low) = (polar(power, z.re, high), F::of(im.mul_add(logarithm[0], -high.widen()) + im * logarithm[1]));
    if rough.re.is_finite() && rough.im.is_finite() && !low.is_zero() {
        rough * Complex::new(real::cos(low), real::sin(low))
    } else {
        rough
    }
}

pub fn exp2<F: Float>(z: Complex<F>) -> Complex<F> {
    power_of(real::exp2, [std::f64::consts::LN_2, 2.319_046_813_846_299_6e-17], z)
}

pub fn exp10<F: Float>(z: Complex<F>) -> Complex<F> {
    power_of(real::exp10, [std::f64::consts::LN_10, -2.170_756_223_382_249_4e-16], z)
}

#[inline(always)]
fn by_squaring<F: Float>(x: Complex<F>, y: i32) -> Complex<F> {
    let one = Complex::new(F::one(), F::zero());
    let (mut power, mut square, mut count) = (None, x, y.unsigned_abs());
    while count != 0 {
        if count & 1 == 1 {
            power = Some(power.map_or(square, |power| power * square));
        }
        square = square * square;
        count >>= 1;
    }
    let power = power.unwrap_or(one);
    if y < 0 { div(one, power) } else { power }
}

#[inline(never)]
pub fn pow<F: Float>(x: Complex<F>, y: Complex<F>) -> Complex<F> {
    let whole = y.re.widen() as i32;
    if y.im.is_zero() && F::of(whole.into()) == y.re && whole.unsigned_abs() <= real::SQUARING_LIMIT {
        return by_squaring(x, whole);
    }
    if x.is_zero() && y.re > F::zero() {
        return Complex::zero();
    }
    let logarithm = log(x);
    if y.im.is_zero() { exp(logarithm * y.re) } else { exp(logarithm * y) }
}

#[inline]
pub fn pow_int<F: Float>(x: Complex<F>, y: i32) -> Complex<F> {
    if y.unsigned_abs() <= real::SQUARING_LIMIT { by_squaring(x, y) } else { pow(x, F::of(y.into()).into()) }
}

/// `(a * sinh(x), b * cosh(x))`, which may be finite when the hyperbolic functions are not.
#[inline(never)]
fn hyperbolic<F: Float>(x: F, a: F, b: F) -> (F, F) {
    let cosh = real::cosh(x);
    if cosh.is_infinite() {
        let root = real::exp(x.abs() * F::of(0.5));
        let grow = |factor: F| times(times(factor, root) * F::of(0.5), root);
        return (grow(a * F::one().copysign(x)), grow(b));
    }
    (if x.is_zero() { times(x, a) } else { times(a, real::sinh(x)) }, times(b, cosh))
}

#[inline(never)]
pub fn sinh<F: Float>(z: Complex<F>) -> Complex<F> {
    let (re, im) = hyperbolic(z.re, real::cos(z.im), real::sin(z.im));
    Complex::new(if z.re.is_infinite() && re.is_nan() { z.re } else { re }, im)
}

#[inline(never)]
pub fn cosh<F: Float>(z: Complex<F>) -> Complex<F> {
    let (im, re) = hyperbolic(z.re, real::sin(z.im), real::cos(z.im));
    Complex::new(if z.re.is_infinite() && re.is_nan() { F::infinity() } else { re }, im)
}

#[inline(never)]
pub fn tanh<F: Float>(z: Complex<F>) -> Complex<F> {
    let one = F::one();
    if z.re.abs() > F::of(real::TANH_SATURATION) {
        let decay = real::exp(-z.re.abs());
        let angle = if z.re.is_infinite() && !z.im.is_finite() { F::zero() } else { z.im };
        return Complex::new(one.copysign(z.re), F::of(4.0) * real::sin(angle) * real::cos(angle) * decay * decay);
    }
    let (tan, sinh) = (real::tan(z.im), real::sinh(z.re));
    let secant_squared = one + tan * tan;
    let divisor = one + secant_squared * sinh * sinh;
    let re = secant_squared * (one + sinh * sinh).sqrt() * sinh / divisor;
    Complex::new(if z.re.is_zero() { z.re } else { re }, if z.im.is_zero() { z.im } else { tan / divisor })
}

pub fn sin<F: Float>(z: Complex<F>) -> Complex<F> {
    over_i(sinh(times_i(z)))
}

pub fn cos<F: Float>(z: Complex<F>) -> Complex<F> {
    cosh(times_i(z))
}

pub fn tan<F: Float>(z: Complex<F>) -> Complex<F> {
    over_i(tanh(times_i(z)))
}

pub fn sinc<F: Float>(z: Complex<F>) -> Complex<F> {
    // Far from the real axis the sine grows exponentially, and would overflow before the quotient does.
    let shift = if z.im.abs() > F::of(64.0) { F::of(16.0).copysign(z.im) } else { F::zero() };
    if z.is_zero() { F::one().into() } else { div(sin(Complex::new(z.re, z.im - shift)), z) * real::exp(shift.abs()) }
}

/// `sqrt(1 - z)`, `sqrt(1 + z)` and the imaginary part of `asin(z)`.
#[inline(never)]
fn arc<F: Float>(z: Complex<F>) -> (Complex<F>, Complex<F>, F) {
    let (below, above) = (sqrt(Complex::new(F::one() - z.re, -z.im)), sqrt(Complex::new(F::one() + z.re, z.im)));
    let height =
        if is_large(z) { log_abs(z) + F::LN_2() } else { real::asinh(below.re * above.im - below.im * above.re) };
    (below, above, height.copysign(z.im))
}

#[inline(never)]
pub fn asin<F: Float>(z: Complex<F>) -> Complex<F> {
    let (below, above, height) = arc(z);
    let abscissa = if is_large(z) { z.im.abs() } else { (below * above).re };
    let re = if z.re.is_zero() { z.re } else { real::atan2(z.re, abscissa) };
    Complex::new(re, height)
}

#[inline(never)]
pub fn acos<F: Float>(z: Complex<F>) -> Complex<F> {
    let (below, above, height) = arc(z);
    let re = if is_large(z) { real::atan2(z.im.abs(), z.re) } else { F::of(2.0) * real::atan2(below.re, above.re) };
    Complex::new(if z.re.is_zero() { F::FRAC_PI_2() } else { re }, -height)
}

pub fn asinh<F: Float>(z: Complex<F>) -> Complex<F> {
    over_i(asin(times_i(z)))
}

pub fn acosh<F: Float>(z: Complex<F>) -> Complex<F> {
    let w = acos(z);
    Complex::new(w.im.abs(), w.re.copysign(z.im))
}

#[inline(never)]
pub fn atanh<F: Float>(z: Complex<F>) -> Complex<F> {
    let (one, a, b) = (F::one(), z.re.abs(), z.im);
    if is_large(z) {
        let re = if extent(z).is_infinite() { F::zero() } else { div(one.into(), z).re };
        return Complex::new(re.copysign(z.re), if b.is_nan() { b } else { F::FRAC_PI_2().copysign(b) });
    }
    let re = if a == one && b.abs() < F::epsilon() {
        (F::LN_2() - real::log(b.abs())) * F::of(0.5)
    } else {
        real::log1p(F::of(4.0) * a / ((one - a) * (one - a) + b * b)) * F::of(0.25)
    };
    let im = real::atan2(b + b, (one - a) * (one + a) - b * b) * F::of(0.5);
    Complex::new(if a.is_zero() { z.re } else { re.copysign(z.re) }, im)
}

pub fn atan<F: Float>(z: Complex<F>) -> Complex<F> {
    over_i(atanh(times_i(z)))
}
