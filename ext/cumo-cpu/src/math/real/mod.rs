//! Functions of `f32` and `f64`.

use super::Float;

macro_rules! in_double_precision {
    ($($name:ident($($argument:ident),+) = $function:path;)+) => {$(
        pub fn $name<F: Float>($($argument: F),+) -> F {
            F::of($function($($argument.widen()),+))
        }
    )+};
}

in_double_precision! {
    cbrt(x) = libm::cbrt; log(x) = libm::log; log2(x) = libm::log2; log10(x) = libm::log10; log1p(x) = libm::log1p;
    exp(x) = libm::exp; exp2(x) = libm::exp2; exp10(x) = libm::exp10; expm1(x) = libm::expm1;
    sin(x) = libm::sin; cos(x) = libm::cos; tan(x) = libm::tan;
    asin(x) = libm::asin; acos(x) = libm::acos; atan(x) = libm::atan; atan2(x, y) = libm::atan2;
    sinh(x) = libm::sinh; cosh(x) = libm::cosh; tanh(x) = libm::tanh;
    asinh(x) = libm::asinh; acosh(x) = libm::acosh; atanh(x) = libm::atanh;
    erf(x) = libm::erf; erfc(x) = libm::erfc;
    hypot(x, y) = libm::hypot; pow(x, y) = libm::pow; rem(x, y) = libm::fmod;
}

/// Beyond this exponent, repeated squaring loses more than `pow` does.
pub(super) const SQUARING_LIMIT: u32 = 64;

pub fn pow_int<F: Float>(x: F, y: i32) -> F {
    let mut count = y.unsigned_abs();
    if count > SQUARING_LIMIT {
        return F::of(libm::pow(x.widen(), y.into()));
    }
    let (mut power, mut square) = (F::one(), x);
    while count != 0 {
        power = if count & 1 == 1 { power * square } else { power };
        square = square * square;
        count >>= 1;
    }
    if y < 0 { power.recip() } else { power }
}

pub fn sinc<F: Float>(x: F) -> F {
    if x.is_zero() { F::one() } else { sin(x) / x }
}

#[inline(always)]
pub fn sign<F: Float>(x: F) -> F {
    let unit = if x.is_nan() { x } else { F::one().copysign(x) };
    if x.is_zero() { F::zero() } else { unit }
}

#[inline(always)]
pub fn nearly_eq<F: Float>(x: F, y: F) -> bool {
    (x - y).abs() <= (x.abs() + y.abs()) * F::epsilon() * F::of(2.0)
}

pub fn ldexp<F: Float>(x: F, y: F) -> F {
    if y.is_nan() { y } else { F::of(libm::ldexp(x.widen(), y.widen() as i32)) }
}

pub fn mantissa<F: Float>(x: F) -> F {
    F::of(libm::frexp(x.widen()).0)
}

pub fn exponent<F: Float>(x: F) -> i32 {
    libm::frexp(x.widen()).1
}

#[inline(always)]
pub fn unit_uniform<F: Float>(word: F::Word) -> F {
    let digits = F::FRACTION_BITS + 1;
    F::of((word.into() >> (F::BITS - digits)) as f64 / (1u64 << digits) as f64)
}

pub fn standard_normal<F: Float>(word: F::Word) -> F {
    const NEWTON_STEPS: usize = 7;
    let (word, half) = (word.into(), 1u64 << (F::BITS - 1));
    let tail = ((word % half) as f64 + 0.5) / half as f64;
    let mut root = (-libm::log(tail)).sqrt();
    for _ in 0..NEWTON_STEPS {
        let value = libm::erfc(root);
        root += libm::log(value / tail) * value * libm::exp(root * root) / std::f64::consts::FRAC_2_SQRT_PI;
    }
    F::of(if word < half { root } else { -root } * std::f64::consts::SQRT_2)
}
