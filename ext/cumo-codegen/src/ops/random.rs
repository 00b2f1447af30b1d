//! Ops that turn random words into draws.

use super::row::{OpRow, Type, op};
use crate::dtypes::*;

#[rustfmt::skip]
pub fn rows() -> Vec<OpRow> {
    vec![
        // Exact on both back ends: the word's top 24 or 53 bits, times 2**-24 or 2**-53.
        op("unit_uniform", 1, "A draw from [0, 1).").args(&[Type::Word]).cost(2).library(FLOAT),
        // The top bit is the sign. The other n bits, as k, give the magnitude sqrt(2) * erfcinv((k + 0.5) / 2**n).
        op("standard_normal", 1, "A normal draw, by the inverse of the distribution function.").args(&[Type::Word])
            .cost(24).library(FLOAT),
        // A small mean inverts the word. A large one takes it as the seed of candidates, until one is accepted.
        op("poisson", 2, "A Poisson draw with the mean x.").args(&[Type::Same, Type::Word]).cost(200)
            .on(FLOAT, "math::real::poisson(x, y)", "(T)poisson::draw(x, (u64)y << (64 - 8 * sizeof y))").stepwise(),
        op("mul_high", 2, "The upper half of the full product, which scales a word to a range.").cost(2)
            .library(UNSIGNED),
    ]
}
