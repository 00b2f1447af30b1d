//! Between packed Bits and tiles, which hold one Bit to a byte.

use std::sync::atomic::{AtomicU8, Ordering};

const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// For each byte, the numbers of its set bits and then those of the others.
pub static SET_BITS: [[u8; 8]; 256] = {
    let (mut table, mut entry) = ([[0; 8]; 256], 0);
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8usize, entry % 8);
        let set_before = (byte & ((1 << bit) - 1)).count_ones() as usize;
        let place = if byte >> bit & 1 == 1 { set_before } else { byte.count_ones() as usize + bit - set_before };
        table[byte][place] = bit as u8;
        entry += 1;
    }
    table
};

/// # Safety
/// Bit `position` lies in the block.
#[inline(always)]
pub unsafe fn get(block: *const u8, position: isize) -> u8 {
    // SAFETY: the caller's promise.
    (unsafe { block.offset(position >> 3).read() } >> (position & 7)) & 1
}

/// Atomic, since other threads may be writing the byte's other bits.
///
/// # Safety
/// Bit `position` lies in the block.
#[inline(always)]
pub unsafe fn set(block: *mut u8, position: isize, bit: u8) {
    // SAFETY: the caller's promise.
    let (byte, mask) = (unsafe { AtomicU8::from_ptr(block.offset(position >> 3)) }, 1 << (position & 7));
    if bit == 0 {
        byte.fetch_and(!mask, Ordering::Relaxed)
    } else {
        byte.fetch_or(mask, Ordering::Relaxed)
    };
}

/// Sets evenly spaced Bits from a tile. Only the first and the last byte need atomics.
///
/// # Safety
/// The Bits lie in the block, and no other thread writes any between the first and the last. The stride is not zero.
pub unsafe fn set_spaced(tile: *const u8, len: usize, block: *mut u8, first: isize, stride: isize) {
    let edge = (8 / stride.unsigned_abs() + 1).min(len);
    let inner = edge..(len - edge).max(edge);
    // SAFETY: the caller's promise. The inner ones are over a byte away from both ends.
    unsafe {
        (0..inner.start).chain(inner.end..len).for_each(|i| set(block, first + i as isize * stride, *tile.add(i)));
        for i in inner {
            let position = first + i as isize * stride;
            let byte = block.offset(position >> 3);
            *byte = *byte & !(1 << (position & 7)) | *tile.add(i) << (position & 7);
        }
    }
}

/// # Safety
/// The byte is live.
#[inline(always)]
unsafe fn merge(byte: *mut u8, mask: u8, bits: u8) {
    // SAFETY: the caller's promise.
    let byte = unsafe { AtomicU8::from_ptr(byte) };
    byte.fetch_and(!mask, Ordering::Relaxed);
    byte.fetch_or(bits, Ordering::Relaxed);
}

/// # Safety
/// The `len` bits from `first` lie in the block, and `tile` has room for them.
pub unsafe fn unpack(block: *const u8, first: usize, len: usize, tile: *mut u8) {
    let head = (first.wrapping_neg() % 8).min(len);
    let bytes = (len - head) / 8;
    // SAFETY: the caller's promise.
    unsafe {
        let whole = block.add(first.div_ceil(8));
        for index in 0..bytes {
            let spread = (u64::from(whole.add(index).read()) * LOW_BITS) & 0x8040_2010_0804_0201;
            tile.add(head + 8 * index).cast::<u64>().write_unaligned(((spread + 0x7f * LOW_BITS) >> 7) & LOW_BITS);
        }
        for index in (0..head).chain(head + 8 * bytes..len) {
            tile.add(index).write(get(block, (first + index) as isize));
        }
    }
}

/// # Safety
/// The `len` bits from `first` lie in the block, and `tile` holds as many bytes that are 0 or 1.
pub unsafe fn pack(tile: *const u8, len: usize, block: *mut u8, first: usize) {
    let head = (first.wrapping_neg() % 8).min(len);
    let bytes = (len - head) / 8;
    // SAFETY: the caller's promise.
    unsafe {
        let part = |start: usize, count: usize| {
            if count > 0 {
                let bits = (0..count).fold(0, |bits, index| bits | tile.add(start + index).read() << index);
                let shift = (first + start) % 8;
                merge(block.add((first + start) / 8), ((1 << count) - 1) << shift, bits << shift);
            }
        };
        part(0, head);
        pack_bytes(tile.add(head), block.add(first.div_ceil(8)), bytes);
        part(head + 8 * bytes, len - head - 8 * bytes);
    }
}

/// # Safety
/// `tile` holds `8 × count` bytes that are 0 or 1, and `packed` has room for `count`.
unsafe fn pack_bytes(tile: *const u8, packed: *mut u8, count: usize) {
    let mut done = 0;
    // SAFETY: the caller's promise. Every x86-64 has SSE2.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        while done + 2 <= count {
            use std::arch::x86_64::*;
            let signs = _mm_slli_epi16::<7>(_mm_loadu_si128(tile.add(8 * done).cast()));
            packed.add(done).cast::<u16>().write_unaligned(_mm_movemask_epi8(signs) as u16);
            done += 2;
        }
        while done < count {
            let eight = tile.add(8 * done).cast::<u64>().read_unaligned();
            packed.add(done).write((eight.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8);
            done += 1;
        }
    }
}

#[inline(always)]
fn count_ones(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// The set bits among the `len` from `first`.
///
/// # Safety
/// They lie in the block, which is aligned and padded to whole words.
pub unsafe fn count(block: *const u64, first: usize, len: usize) -> usize {
    if len == 0 {
        return 0;
    }
    let end = first + len;
    // SAFETY: the caller's promise, and the build suits the machine.
    unsafe {
        let words = std::slice::from_raw_parts(block.add(first / 64), end.div_ceil(64) - first / 64);
        let masked = |index: usize| {
            let from = if index == 0 { u64::MAX << (first % 64) } else { u64::MAX };
            let until = if index == words.len() - 1 { u64::MAX >> (end.wrapping_neg() % 64) } else { u64::MAX };
            (words[index] & from & until).count_ones() as usize
        };
        match words {
            [_, inner @ .., _] => {
                masked(0) + best_build!(count_ones(words: &[u64]) -> usize)(inner) + masked(words.len() - 1)
            }
            _ => masked(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn packing_agrees_with_bitvec(words: [u64; 4], tile in prop::collection::vec(0..2u8, 0..150), first in 0..100usize) {
            let (mut packed, mut expected) = (words, words);
            for (index, &bit) in tile.iter().enumerate() {
                expected.view_bits_mut::<Lsb0>().set(first + index, bit == 1);
            }
            let mut unpacked = vec![9; tile.len()];
            // SAFETY: all bits lie inside the four words.
            let counted = unsafe {
                pack(tile.as_ptr(), tile.len(), packed.as_mut_ptr().cast(), first);
                unpack(packed.as_ptr().cast(), first, tile.len(), unpacked.as_mut_ptr());
                count(packed.as_ptr(), first, tile.len())
            };
            prop_assert_eq!(packed, expected);
            prop_assert_eq!(counted, tile.iter().filter(|&&bit| bit == 1).count());
            prop_assert_eq!(unpacked, tile);
        }
    }
}
