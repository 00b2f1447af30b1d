//! What the generic functions need to know about `f32` and `f64`.

use num_traits::FloatConst;

pub trait Float: num_traits::Float + FloatConst {
    /// The unsigned integer of the same width.
    type Word: Copy + Into<u64>;

    const BITS: u32;
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn widen(self) -> f64;
    fn swap_bytes(self) -> Self;
}

macro_rules! float {
    ($float:ident, $word:ident) => {
        impl Float for $float {
            type Word = $word;

            const BITS: u32 = $word::BITS;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn swap_bytes(self) -> Self {
                $float::from_bits(self.to_bits().swap_bytes())
            }
        }
    };
}

float!(f32, u32);
float!(f64, u64);
