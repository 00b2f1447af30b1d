//! Vectors of unsigned 32-bit or 64-bit keys, in AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::items::Key;
use crate::bits::SET_BITS;

/// # Safety
/// For every method: the machine has the instruction set, and a pointer covers the lanes that it is used for.
pub trait Lanes: Copy {
    type Key: Key;
    const LEN: usize;

    unsafe fn splat(key: Self::Key) -> Self;
    unsafe fn load(from: *const Self::Key) -> Self;
    /// The lanes from `count` on hold the greatest key.
    unsafe fn load_first(from: *const Self::Key, count: usize) -> Self;
    unsafe fn store_first(self, to: *mut Self::Key, count: usize);
    /// The lesser and the greater of each pair.
    unsafe fn ordered(self, other: Self) -> [Self; 2];
    /// Lane `i` takes lane `i ^ mask`.
    unsafe fn swapped(self, mask: usize) -> Self;
    /// The lanes whose number has this bit come from `other`.
    unsafe fn blended(self, other: Self, bit: usize) -> Self;
    /// Writes the keys below the pivot from `left` on and the others up to `right`, and counts the first. It may write
    /// a whole vector on each side, so those two must be the same or apart.
    unsafe fn distribute(self, pivot: Self, left: *mut Self::Key, right: *mut Self::Key) -> usize;
}

/// The 32-bit words of a key. Shuffles and masks count in those, so that they serve both widths.
const fn words<K>() -> usize {
    size_of::<K>() / 4
}

/// Picks the intrinsic for the width of `K`.
macro_rules! by_width {
    ($narrow:expr, $wide:expr) => {
        if words::<K>() == 1 { $narrow } else { $wide }
    };
}

#[derive(Clone, Copy)]
pub struct Avx512<K>(__m512i, PhantomData<K>);

impl<K> Avx512<K> {
    #[inline(always)]
    fn of(vector: __m512i) -> Self {
        Self(vector, PhantomData)
    }

    #[inline(always)]
    fn first(count: usize) -> __mmask16 {
        ((1u32 << (count * words::<K>())) - 1) as __mmask16
    }

    /// # Safety
    /// As for [`Lanes`].
    #[inline(always)]
    unsafe fn word_numbers() -> __m512i {
        // SAFETY: the caller's promise.
        unsafe { _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) }
    }
}

// Each body rests on the trait's promise alone.
#[allow(unsafe_op_in_unsafe_fn)]
impl<K: Key> Lanes for Avx512<K> {
    type Key = K;
    const LEN: usize = 16 / words::<K>();

    #[inline(always)]
    unsafe fn splat(key: K) -> Self {
        Self::of(by_width!(_mm512_set1_epi32(key.as_() as i32), _mm512_set1_epi64(key.as_() as i64)))
    }

    #[inline(always)]
    unsafe fn load(from: *const K) -> Self {
        Self::of(_mm512_loadu_epi32(from.cast()))
    }

    #[inline(always)]
    unsafe fn load_first(from: *const K, count: usize) -> Self {
        Self::of(_mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), Self::first(count), from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut K, count: usize) {
        _mm512_mask_storeu_epi32(to.cast(), Self::first(count), self.0);
    }

    #[inline(always)]
    unsafe fn ordered(self, Self(other, _): Self) -> [Self; 2] {
        [
            Self::of(by_width!(_mm512_min_epu32(self.0, other), _mm512_min_epu64(self.0, other))),
            Self::of(by_width!(_mm512_max_epu32(self.0, other), _mm512_max_epu64(self.0, other))),
        ]
    }

    #[inline(always)]
    unsafe fn swapped(self, mask: usize) -> Self {
        let sources = _mm512_xor_si512(Self::word_numbers(), _mm512_set1_epi32((mask * words::<K>()) as i32));
        Self::of(_mm512_permutexvar_epi32(sources, self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        let chosen = _mm512_test_epi32_mask(Self::word_numbers(), _mm512_set1_epi32(bit as i32));
        Self::of(by_width!(
            _mm512_mask_blend_epi32(chosen, self.0, other.0),
            _mm512_mask_blend_epi64(chosen as __mmask8, self.0, other.0)
        ))
    }

    #[inline(always)]
    unsafe fn distribute(self, pivot: Self, left: *mut K, right: *mut K) -> usize {
        let is_low =
            by_width!(_mm512_cmplt_epu32_mask(self.0, pivot.0), _mm512_cmplt_epu64_mask(self.0, pivot.0).into());
        let count = is_low.count_ones() as usize;
        // Not the compressing store, which is microcode on AMD's Zen 4, and not the zeroing form, which waits there
        // for the register that it overwrites.
        let [lows, highs] = by_width!(
            [_mm512_mask_compress_epi32(self.0, is_low, self.0), _mm512_mask_compress_epi32(self.0, !is_low, self.0)],
            [
                _mm512_mask_compress_epi64(self.0, is_low as __mmask8, self.0),
                _mm512_mask_compress_epi64(self.0, !is_low as __mmask8, self.0),
            ]
        );
        _mm512_storeu_epi32(left.cast(), lows);
        Self::of(highs).store_first(right.sub(Self::LEN - count), Self::LEN - count);
        count
    }
}

/// AVX2 compares only signed numbers, so in a register each key has its top bit flipped.
#[derive(Clone, Copy)]
pub struct Avx2<K>(__m256i, PhantomData<K>);

// Each body rests on the trait's promise alone.
#[allow(unsafe_op_in_unsafe_fn)]
impl<K> Avx2<K> {
    #[inline(always)]
    fn of(vector: __m256i) -> Self {
        Self(vector, PhantomData)
    }

    #[inline(always)]
    unsafe fn flipped(vector: __m256i) -> __m256i {
        _mm256_xor_si256(vector, by_width!(_mm256_set1_epi32(i32::MIN), _mm256_set1_epi64x(i64::MIN)))
    }

    #[inline(always)]
    unsafe fn word_numbers() -> __m256i {
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
    }

    #[inline(always)]
    unsafe fn first(count: usize) -> __m256i {
        _mm256_cmpgt_epi32(_mm256_set1_epi32((count * words::<K>()) as i32), Self::word_numbers())
    }

    #[inline(always)]
    unsafe fn exceeds(self, other: Self) -> __m256i {
        by_width!(_mm256_cmpgt_epi32(self.0, other.0), _mm256_cmpgt_epi64(self.0, other.0))
    }
}

// Each body rests on the trait's promise alone.
#[allow(unsafe_op_in_unsafe_fn)]
impl<K: Key> Lanes for Avx2<K> {
    type Key = K;
    const LEN: usize = 8 / words::<K>();

    #[inline(always)]
    unsafe fn splat(key: K) -> Self {
        Self::of(Self::flipped(by_width!(_mm256_set1_epi32(key.as_() as i32), _mm256_set1_epi64x(key.as_() as i64))))
    }

    #[inline(always)]
    unsafe fn load(from: *const K) -> Self {
        Self::of(Self::flipped(_mm256_loadu_si256(from.cast())))
    }

    #[inline(always)]
    unsafe fn load_first(from: *const K, count: usize) -> Self {
        let (first, ones) = (Self::first(count), _mm256_set1_epi32(-1));
        Self::of(Self::flipped(_mm256_blendv_epi8(ones, _mm256_maskload_epi32(from.cast(), first), first)))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut K, count: usize) {
        // A masked store takes some twenty cycles on AMD.
        if count == Self::LEN {
            _mm256_storeu_si256(to.cast(), Self::flipped(self.0));
        } else if count > 0 {
            _mm256_maskstore_epi32(to.cast(), Self::first(count), Self::flipped(self.0));
        }
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        by_width!([Self::of(_mm256_min_epi32(self.0, other.0)), Self::of(_mm256_max_epi32(self.0, other.0))], {
            let change = _mm256_and_si256(_mm256_xor_si256(self.0, other.0), self.exceeds(other));
            [Self::of(_mm256_xor_si256(self.0, change)), Self::of(_mm256_xor_si256(other.0, change))]
        })
    }

    #[inline(always)]
    unsafe fn swapped(self, mask: usize) -> Self {
        let sources = _mm256_xor_si256(Self::word_numbers(), _mm256_set1_epi32((mask * words::<K>()) as i32));
        Self::of(_mm256_permutevar8x32_epi32(self.0, sources))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        let bit = _mm256_set1_epi32((bit * words::<K>()) as i32);
        let chosen = _mm256_cmpeq_epi32(_mm256_and_si256(Self::word_numbers(), bit), bit);
        Self::of(_mm256_blendv_epi8(self.0, other.0, chosen))
    }

    #[inline(always)]
    unsafe fn distribute(self, pivot: Self, left: *mut K, right: *mut K) -> usize {
        let is_low = _mm256_movemask_ps(_mm256_castsi256_ps(pivot.exceeds(self))) as u8;
        let sources = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(SET_BITS[usize::from(is_low)])));
        let lows_first = Self::flipped(_mm256_permutevar8x32_epi32(self.0, sources));
        _mm256_storeu_si256(left.cast(), lows_first);
        _mm256_storeu_si256(right.sub(Self::LEN).cast(), lows_first);
        is_low.count_ones() as usize / words::<K>()
    }
}
