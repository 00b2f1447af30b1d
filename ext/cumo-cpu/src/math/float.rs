//! What the generic functions need to know about `f32` and `f64`, and the bit tricks that vectorise everywhere.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

use num_traits::FloatConst;

pub trait Float: num_traits::Float + FloatConst {
    /// The unsigned integer of the same width.
    type Word: Copy + Into<u64>;
    type Bits: Copy
        + PartialEq
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;

    const BITS: usize;
    /// The stored bits of the significand.
    const FRACTION_BITS: usize;
    /// The exponent field of 1, which is also the largest exponent.
    const BIAS: f64;
    const SINGLE: bool = Self::BITS == 32;
    /// Adding this rounds a number of magnitude below a third of it to a whole one, held in the sum's low bits.
    const ROUNDER: f64 = (3u64 << (Self::FRACTION_BITS - 1)) as f64;

    /// The nearest value.
    fn of(value: f64) -> Self;
    /// The nearest value to a number below `2^(BITS - 1)`.
    fn of_count(count: u64) -> Self;
    fn widen(self) -> f64;
    fn swap_bytes(self) -> Self;
    fn bits(self) -> Self::Bits;
    fn with_bits(bits: Self::Bits) -> Self;
    fn low_bits(value: u64) -> Self::Bits;

    #[inline(always)]
    fn by_precision(single: f64, double: f64) -> Self {
        Self::of(if Self::SINGLE { single } else { double })
    }

    /// Unlike `min`, this keeps a NaN and is one instruction.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if limit < self { limit } else { self }
    }

    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        if limit > self { limit } else { self }
    }

    /// Negated if the sign bit of `other` is set.
    #[inline(always)]
    fn times_sign(self, other: Self) -> Self {
        Self::with_bits(self.bits() ^ (other.bits() & Self::neg_zero().bits()))
    }

    /// Cut to the leading `count` bits of the significand.
    #[inline(always)]
    fn leading(self, count: usize) -> Self {
        Self::with_bits(self.bits() & Self::low_bits(u64::MAX << (Self::FRACTION_BITS + 1 - count)))
    }

    /// Cut to half a significand, so that the product of two such is exact.
    #[inline(always)]
    fn head(self) -> Self {
        self.leading(Self::FRACTION_BITS.div_ceil(2))
    }

    /// The nearest whole number, and bits that end in it plus `offset`. See [`Self::ROUNDER`] for the range.
    #[inline(always)]
    fn nearest(self, offset: f64) -> (Self, Self::Bits) {
        let rounder = Self::of(Self::ROUNDER + offset);
        let sum = self + rounder;
        (sum - rounder, sum.bits())
    }

    /// The power of two whose exponent field is the low end of `bits`.
    #[inline(always)]
    fn with_exponent_field(bits: Self::Bits) -> Self {
        Self::with_bits(bits << Self::FRACTION_BITS)
    }
}

macro_rules! float {
    ($float:ident, $word:ident, $signed:ident) => {
        impl Float for $float {
            type Word = $word;
            type Bits = Wrapping<$word>;

            const BITS: usize = $word::BITS as usize;
            const FRACTION_BITS: usize = $float::MANTISSA_DIGITS as usize - 1;
            const BIAS: f64 = ($float::MAX_EXP - 1) as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn of_count(count: u64) -> Self {
                count as $signed as $float
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn swap_bytes(self) -> Self {
                $float::from_bits(self.to_bits().swap_bytes())
            }

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits())
            }

            #[inline(always)]
            fn with_bits(bits: Self::Bits) -> Self {
                $float::from_bits(bits.0)
            }

            #[inline(always)]
            fn low_bits(value: u64) -> Self::Bits {
                Wrapping(value as $word)
            }
        }
    };
}

float!(f32, u32, i32);
float!(f64, u64, u64);
