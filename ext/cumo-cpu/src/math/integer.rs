//! Functions of the eight integer types. Each gives some value for every input.

use num_traits::{AsPrimitive, PrimInt, WrappingMul, WrappingSub};

use super::Float;

pub trait Integer: PrimInt + WrappingMul + WrappingSub + AsPrimitive<u64> {
    const BITS: u32;

    /// The truncated quotient by a divisor that is not zero; `MIN / -1` wraps.
    fn quotient(self, divisor: Self) -> Self;
    /// The low bits of `value`.
    fn wrap(value: u64) -> Self;
}

macro_rules! integer {
    ($($integer:ident)+: |$x:ident, $y:ident| $quotient:expr) => {$(
        impl Integer for $integer {
            const BITS: u32 = $integer::BITS;

            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                let ($x, $y) = (self, divisor);
                $quotient as $integer
            }

            #[inline(always)]
            fn wrap(value: u64) -> Self {
                value as $integer
            }
        }
    )+};
}

// No instruction set divides vectors of integers, so narrow ones go through a float that holds them exactly.
integer!(i8 i16 u8 u16: |x, y| truncated_quotient::<f32>(x.into(), y.into()).0);
integer!(i32 u32: |x, y| truncated_quotient::<f64>(x.into(), y.into()).0);
integer!(i64 u64: |x, y| x.wrapping_div(y));

/// Bits that end in the quotient. Adding a half to `x` keeps the ratio clear of whole numbers.
#[inline(always)]
fn truncated_quotient<F: Float>(x: F, y: F) -> F::Bits {
    let ratio = (x + F::of(0.5).copysign(x)) / y;
    (ratio - F::of(0.5).copysign(ratio)).nearest(0.0).1
}

#[inline(always)]
pub fn floor_quotient<I: Integer>(x: I, y: I) -> I {
    let quotient = div(x, y);
    let is_past = !y.is_zero() & (quotient.wrapping_mul(&y) != x) & ((x < I::zero()) != (y < I::zero()));
    quotient.wrapping_sub(&I::wrap(is_past.into()))
}

#[inline(always)]
pub fn div<I: Integer>(x: I, y: I) -> I {
    let quotient = x.quotient(if y.is_zero() { I::one() } else { y });
    if y.is_zero() { y } else { quotient }
}

#[inline(always)]
pub fn rem<I: Integer>(x: I, y: I) -> I {
    let divisor = if y.is_zero() { I::one() } else { y };
    x.wrapping_sub(&x.quotient(divisor).wrapping_mul(&divisor))
}

/// Wraps. A negative exponent truncates the true power, which leaves 0 unless `x` is 1 or -1.
#[inline]
pub fn pow<I: Integer>(x: I, y: I) -> I {
    if y < I::zero() && x != I::one() && x != !I::zero() {
        return I::zero();
    }
    let (mut power, mut square, mut count) = (I::one(), x, y.as_());
    while count != 0 {
        power = if count & 1 == 1 { power.wrapping_mul(&square) } else { power };
        square = square.wrapping_mul(&square);
        count >>= 1;
    }
    power
}

#[inline(always)]
fn shift_count<I: Integer>(y: I) -> Option<usize> {
    (y & !I::wrap((I::BITS - 1).into())).is_zero().then_some(y.as_() as usize)
}

#[inline(always)]
pub fn shift_left<I: Integer>(x: I, y: I) -> I {
    shift_count(y).map_or(I::zero(), |count| x << count)
}

#[inline(always)]
pub fn shift_right<I: Integer>(x: I, y: I) -> I {
    shift_count(y).map_or(if x < I::zero() { !I::zero() } else { I::zero() }, |count| x >> count)
}

#[inline(always)]
pub fn mul_high<I: Integer>(x: I, y: I) -> I {
    I::wrap(((u128::from(x.as_()) * u128::from(y.as_())) >> I::BITS) as u64)
}
