//! Transposing in squares of one vector a side.

/// Dense rows, `step` elements apart. Each is as long as the other side of a transposition has rows.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Rows<T> {
    pub start: *mut T,
    pub step: isize,
    pub count: usize,
}

/// Returns false, and does nothing, if no square fits or the machine has no such vectors.
///
/// # Safety
/// Both sides hold their rows, and are apart.
#[inline(always)]
pub unsafe fn in_vectors<T>(_from: Rows<T>, _to: Rows<T>) -> bool {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise; that many elements fill a vector.
    unsafe {
        match size_of::<T>() {
            1 => sse2::in_squares::<T, 16>(_from, _to),
            2 => sse2::in_squares::<T, 8>(_from, _to),
            4 => sse2::in_squares::<T, 4>(_from, _to),
            8 => sse2::in_squares::<T, 2>(_from, _to),
            _ => false,
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    use super::Rows;

    /// # Safety
    /// As for [`super::in_vectors`], and `SIDE` elements fill a vector.
    #[inline(always)]
    pub unsafe fn in_squares<T, const SIDE: usize>(from: Rows<T>, to: Rows<T>) -> bool {
        if from.count < SIDE || to.count < SIDE {
            return false;
        }
        // The last square overlaps the one before it, so that nothing is left over.
        let corners = |count: usize| (0..count.div_ceil(SIDE)).map(move |square| (square * SIDE).min(count - SIDE));
        let place = |rows: &Rows<T>, row: usize, column: usize| {
            rows.start.wrapping_offset(row as isize * rows.step).wrapping_add(column).cast::<__m128i>()
        };
        for row in corners(from.count) {
            for column in corners(to.count) {
                // SAFETY: the caller's promise; the square lies within both sides, and every x86-64 has SSE2.
                unsafe {
                    let mut square = [_mm_setzero_si128(); SIDE];
                    (0..SIDE).for_each(|i| square[i] = place(&from, row + i, column).read_unaligned());
                    (0..SIDE.ilog2()).for_each(|_| square = riffled(square));
                    (0..SIDE).for_each(|i| place(&to, column + i, row).write_unaligned(square[i]));
                }
            }
        }
        true
    }

    /// Interleaves the two halves of a square, which rotates the bits of each element's position by one.
    #[inline]
    #[target_feature(enable = "sse2")]
    fn riffled<const SIDE: usize>(square: [__m128i; SIDE]) -> [__m128i; SIDE] {
        let mut mixed = square;
        for i in 0..SIDE / 2 {
            let (x, y) = (square[i], square[i + SIDE / 2]);
            (mixed[2 * i], mixed[2 * i + 1]) = match SIDE {
                16 => (_mm_unpacklo_epi8(x, y), _mm_unpackhi_epi8(x, y)),
                8 => (_mm_unpacklo_epi16(x, y), _mm_unpackhi_epi16(x, y)),
                4 => (_mm_unpacklo_epi32(x, y), _mm_unpackhi_epi32(x, y)),
                _ => (_mm_unpacklo_epi64(x, y), _mm_unpackhi_epi64(x, y)),
            };
        }
        mixed
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// Each row is followed by an element that must stay as it is. The source's rows run backwards.
    fn check<T: Copy + PartialEq + std::fmt::Debug>(element: fn(usize) -> T) {
        for (height, width) in (1..36).flat_map(|height| (1..36).map(move |width| (height, width))) {
            let mut source: Vec<T> = (1..=height * (width + 1)).map(element).collect();
            let mut target = vec![element(0); width * (height + 1)];
            let mut expected = target.clone();
            let last_row = source.as_mut_ptr().wrapping_add((height - 1) * (width + 1));
            let from = Rows { start: last_row, step: -(width as isize + 1), count: height };
            let to = Rows { start: target.as_mut_ptr(), step: height as isize + 1, count: width };
            // SAFETY: the vectors hold those rows.
            let is_done = unsafe { in_vectors(from, to) };
            assert_eq!(is_done, height.min(width) * size_of::<T>() >= 16);
            for (row, column) in (0..height * width).map(|i| (i / width, i % width)).filter(|_| is_done) {
                expected[column * (height + 1) + row] = source[(height - 1 - row) * (width + 1) + column];
            }
            assert_eq!(target, expected);
        }
    }

    #[test]
    fn every_width_and_extent_is_transposed_within_its_rows() {
        check(|i| (i % 251) as u8);
        check(|i| i as u16);
        check(|i| i as u32);
        check(|i| [i as u32, !i as u32]);
    }
}
