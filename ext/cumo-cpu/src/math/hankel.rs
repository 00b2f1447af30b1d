//! Hankel functions of the first kind, from the modified Bessel functions K and I in the right half plane.
//! The CUDA prelude has the same algorithm.

use std::f64::consts::{FRAC_2_PI, LN_2, PI};

use num_complex::Complex;

use super::Float;
use super::complex::{div, exp, log, sqrt};

type C = Complex<f64>;

const EULER: f64 = 0.577_215_664_901_532_9;
const ONE: C = C::new(1.0, 0.0);
/// Up to here the power series serves, and from the second on the asymptotic one.
const SMALL: f64 = 2.0;
const LARGE: f64 = 25.0;
const TERMS: usize = 20;

/// The sums of the asymptotic series of `K0` and `K1`, without their common factor.
fn asymptotic(w: C) -> [C; 2] {
    let step = div(ONE, w) * 0.125;
    [0.0, 4.0].map(|mu| {
        (1..=TERMS).rev().fold(ONE, |sum, k| ONE + step * sum * ((mu - ((2 * k - 1) * (2 * k - 1)) as f64) / k as f64))
    })
}

/// `K0` and `K1`, each times `exp(w)`.
fn scaled_k(w: C, size: f64) -> [C; 2] {
    if size <= SMALL {
        let (quarter_square, logarithm) = (w * w * 0.25, log(w) + (EULER - LN_2));
        let (mut term, mut harmonic, mut k0, mut k1) = (ONE, 0.0, C::ZERO, C::ZERO);
        for k in 1..=TERMS {
            let inverse = 1.0 / k as f64;
            k0 += term * (harmonic - logarithm);
            k1 += term * (logarithm - (harmonic + 0.5 * inverse)) * inverse;
            (term, harmonic) = (term * quarter_square * (inverse * inverse), harmonic + inverse);
        }
        return [k0, div(ONE, w) + k1 * w * 0.5].map(|k| k * exp(w));
    }
    let factor = div(C::from((PI / 2.0).sqrt()), sqrt(w));
    if size >= LARGE {
        return asymptotic(w).map(|sum| sum * factor);
    }
    // Temme's backward recurrence for the confluent hypergeometric functions whose sum normalises K0.
    let (mut ratio, mut sum) = (C::ZERO, ONE);
    for n in (1..=(20.0 + 400.0 / size) as usize).rev().map(|n| n as f64) {
        ratio = div(C::from((n - 0.5) * (n - 0.5) / n), (w + n) * 2.0 - ratio * (n + 1.0));
        sum = ONE + ratio * sum;
    }
    let k0 = div(factor, sum);
    [k0, k0 * div(w + 0.5 - ratio, w)]
}

/// `I0` and `I1`, each times `exp(-w)`, from their ratio and their Wronskian with K.
fn scaled_i(w: C, size: f64, [k0, k1]: [C; 2]) -> [C; 2] {
    if size >= LARGE {
        let ([a0, a1], factor) = (asymptotic(-w), div(C::from((2.0 * PI).sqrt().recip()), sqrt(w)));
        let turn = C::new(0.0, 1f64.copysign(w.im) / PI) * exp(-w) * exp(-w);
        return [a0 * factor + turn * k0, a1 * factor - turn * k1];
    }
    let ratio = (1..=(2.0 * size) as usize + TERMS).rev().fold(C::ZERO, |ratio, n| div(w, w * ratio + 2.0 * n as f64));
    let i0 = div(ONE, w * (k1 + ratio * k0));
    [i0, ratio * i0]
}

/// Below the real axis, `H1(z)` is the conjugate of `2 J - H1` at the conjugate of `z`.
fn hankel<F: Float>(z: Complex<F>, order: usize) -> Complex<F> {
    let (w, is_below) = (C::new(z.im.abs().widen(), -z.re.widen()), z.im.is_sign_negative());
    let size = super::real::hypot(w.re, w.im);
    let value = if size == 0.0 {
        C::new(1.0 - order as f64, f64::NEG_INFINITY)
    } else if !size.is_finite() {
        if z.re.is_nan() || z.im.is_nan() || z.im == F::neg_infinity() { C::new(f64::NAN, f64::NAN) } else { C::ZERO }
    } else {
        let k = scaled_k(w, size);
        let above = k[order] * exp(-w) * [C::new(0.0, -FRAC_2_PI), C::from(-FRAC_2_PI)][order];
        let twice_j =
            || scaled_i(w, size, k)[order] * exp(w * 0.5) * [C::from(2.0), C::new(0.0, 2.0)][order] * exp(w * 0.5);
        if is_below { (twice_j() - above).conj() } else { above }
    };
    Complex::new(F::of(value.re), F::of(value.im))
}

pub fn hankel_0<F: Float>(z: Complex<F>) -> Complex<F> {
    hankel(z, 0)
}

pub fn hankel_1<F: Float>(z: Complex<F>) -> Complex<F> {
    hankel(z, 1)
}
