//! Judges the vectorised functions against libm, over their whole domains and at C's special values.

use cumo_cpu::math::{Float, real};

const SAMPLES: usize = 200_000;
const SPECIAL: [f64; 12] = [0.0, 0.5, 1.0, 2.0, 3.0, 10.0, 1e-40, 1e-310, 3e38, 1.7e308, f64::INFINITY, f64::NAN];

/// Special values, then by turns any bit pattern, a number of moderate size, and one near 1.
fn arguments<F: Float>(seed: u64) -> impl Iterator<Item = F> {
    let specials: Vec<_> = SPECIAL.iter().flat_map(|&x| [F::of(x), F::of(-x)]).collect();
    let (count, mut state) = (specials.len(), seed);
    (0..SAMPLES).map(move |index| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (bits, unit) = (state ^ (state >> 29), (state >> 11) as f64 / (1u64 << 52) as f64 - 1.0);
        match index % 4 {
            _ if index < count * count => specials[if seed == 1 { index / count } else { index % count }],
            0 => F::with_bits(F::low_bits(bits)),
            1 => F::of(unit * 800.0),
            2 => F::of(unit * 6.0),
            _ => F::of(1.0 + unit * unit * unit),
        }
    })
}

/// Infinite where NaN, an infinity or the sign of a zero is wrong.
fn ulps<F: Float>(got: F, want: f64) -> f64 {
    let rounded = F::of(want);
    if !rounded.is_finite() || !got.is_finite() || want == 0.0 {
        let is_same = got.is_nan() && want.is_nan() || got.bits() == rounded.bits();
        return if is_same { 0.0 } else { f64::INFINITY };
    }
    let unit = rounded.abs().max(F::min_positive_value()).leading(1).widen() * F::epsilon().widen();
    (got.widen() - want).abs() / unit
}

fn check<F: Float>(name: &str, limit: f64, ours: fn(F, F) -> F, reference: fn(f64, f64) -> f64) {
    for (x, y) in arguments::<F>(1).zip(arguments(2)) {
        let (got, want) = (ours(x, y), reference(x.widen(), y.widen()));
        let (x, y, error) = (x.widen(), y.widen(), ulps(got, want));
        assert!(
            error <= limit,
            "{name}({x:e}, {y:e}) in {} bits is {:e}, not {want:e}: {error} ulp",
            F::BITS,
            got.widen()
        );
    }
}

macro_rules! within {
    ($limit:expr; $($name:ident($($argument:ident),+) = $reference:expr;)+) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            within!(@each $limit, $name, ($($argument),+), $reference);
        }
    )+};
    (@each $limit:expr, $name:ident, ($x:ident), $reference:expr) => {
        check::<f32>(stringify!($name), $limit, |x, _| real::$name(x), |$x, _| $reference);
        check::<f64>(stringify!($name), $limit, |x, _| real::$name(x), |$x, _| $reference);
    };
    (@each $limit:expr, $name:ident, ($x:ident, $y:ident), $reference:expr) => {
        check::<f32>(stringify!($name), $limit, real::$name, |$x, $y| $reference);
        check::<f64>(stringify!($name), $limit, real::$name, |$x, $y| $reference);
    };
}

within! { 4.0;
    cbrt(x) = libm::cbrt(x); log(x) = libm::log(x); log2(x) = libm::log2(x); log10(x) = libm::log10(x);
    log1p(x) = libm::log1p(x); exp(x) = libm::exp(x); exp2(x) = libm::exp2(x); exp10(x) = libm::pow(10.0, x);
    expm1(x) = libm::expm1(x); sin(x) = libm::sin(x); cos(x) = libm::cos(x); tan(x) = libm::tan(x);
    asin(x) = libm::asin(x); acos(x) = libm::acos(x); atan(x) = libm::atan(x); sinh(x) = libm::sinh(x);
    cosh(x) = libm::cosh(x); tanh(x) = libm::tanh(x); asinh(x) = libm::asinh(x);
    acosh(x) = if x < 1.0 { f64::NAN } else { libm::acosh(x) }; atanh(x) = libm::atanh(x); erf(x) = libm::erf(x);
    atan2(x, y) = libm::atan2(x, y); hypot(x, y) = libm::hypot(x, y); pow(x, y) = libm::pow(x, y);
}

within! { 8.0; erfc(x) = libm::erfc(x); }

within! { 0.0; rem(x, y) = libm::fmod(x, y); mantissa(x) = libm::frexp(x).0; }

#[test]
fn normal_draws_invert_the_distribution() {
    for word in (0..63).map(|shift| ((u64::MAX >> 1) / 3 * 2) >> shift) {
        let tail = |draw: f64| libm::erfc(draw / std::f64::consts::SQRT_2);
        let (double, single) = (real::standard_normal::<f64>(word), real::standard_normal::<f32>((word >> 32) as u32));
        assert!((tail(double) / ((word as f64 + 0.5) / 2f64.powi(63)) - 1.0).abs() < 1e-12, "{word}");
        assert!((tail(single.into()) / (((word >> 32) as f64 + 0.5) / 2f64.powi(31)) - 1.0).abs() < 2e-5, "{word}");
    }
}
