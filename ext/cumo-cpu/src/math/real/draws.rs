//! Turns random words into draws.

use super::error_functions::erfinv_ratio;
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
