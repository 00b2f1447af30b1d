//! Turns random words into draws.

use super::error_functions::erfinv_ratio;
use super::{exp, log};
use crate::math::Float;

#[inline(always)]
pub fn unit_uniform<F: Float>(word: F::Word) -> F {
    F::of_count(word.into() >> (F::BITS - F::FRACTION_BITS - 1)) * (F::epsilon() * F::of(0.5))
}

#[inline(always)]
pub fn standard_normal<F: Float>(word: F::Word) -> F {
    let (word, count) = (word.into(), 1u64 << (F::BITS - 1));
    let midpoint = |word: u64| (F::of_count(word % count) + F::of(0.5)) * F::of(1.0 / count as f64);
    // Each comes from the word, since subtracting one from 1 would lose the other's low bits.
    let (tail, centre) = (midpoint(word), midpoint(!word));
    let magnitude = F::SQRT_2() * centre * erfinv_ratio(tail + tail * centre);
    magnitude.times_sign(F::with_bits(F::low_bits(word)))
}

/// Below this mean a count is found by adding up probabilities, of which those beyond the last term are nothing.
const SMALL_MEAN: f64 = 10.0;
const LAST_TERM: usize = 48;
const TERMS_AT_ONCE: usize = 16;
/// Of the whole numbers from 1.
static RECIPROCALS: [f64; LAST_TERM] = {
    let (mut table, mut at) = ([0.0; LAST_TERM], 0);
    while at < LAST_TERM {
        table[at] = 1.0 / (at + 1) as f64;
        at += 1;
    }
    table
};

pub fn poisson<F: Float>(mean: F, word: F::Word) -> F {
    let (mean, word) = (mean.widen(), word.into() << (64 - F::BITS));
    F::of(if mean >= SMALL_MEAN { poisson_by_rejection(mean, word) } else { poisson_by_inversion(mean, word).into() })
}

/// Terms go in groups, to spare mispredicted branches. The draw is scaled in their place, so they do not wait for `exp`.
fn poisson_by_inversion(mean: f64, word: u64) -> u32 {
    let (target, mut term, mut sum, mut count) = (unit_uniform::<f64>(word) * exp(mean), 1.0, 0.0, 0);
    for group in RECIPROCALS.chunks(TERMS_AT_ONCE) {
        for reciprocal in group {
            sum += term;
            term *= mean * reciprocal;
            count += u32::from(sum <= target);
        }
        if sum > target {
            break;
        }
    }
    count
}

/// Neither 0 nor 1, from the SplitMix64 of Steele, Lea and Flood (2014).
fn next_unit(state: &mut u64) -> f64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    unit_uniform::<f64>(word ^ word >> 31 | 1 << 11)
}

/// Hörmann, "The transformed rejection method for generating Poisson random variables" (1993).
fn poisson_by_rejection(mean: f64, mut state: u64) -> f64 {
    let b = 0.931 + 2.53 * mean.sqrt();
    let (a, surely_under) = (-0.059 + 0.02483 * b, 0.9277 - 3.6224 / (b - 2.0));
    loop {
        let (u, v) = (next_unit(&mut state) - 0.5, next_unit(&mut state));
        let edge = 0.5 - u.abs();
        let k = ((2.0 * a / edge + b) * u + (mean + 0.43)).floor();
        if edge >= 0.07 && v <= surely_under {
            return k;
        }
        if k >= 0.0 && (edge >= 0.013 || v <= edge) {
            let height = v * (1.1239 + 1.1328 / (b - 3.4)) * (edge * edge) / (a + b * (edge * edge));
            if log(height) <= k * log(mean) - mean - libm::lgamma(k + 1.0) {
                return k;
            }
        }
    }
}
