//! Copies between blocks and tiles. Only the width of an element matters here.
//!
//! For all of them: the elements named lie in the block, and the tile has room for `len` elements of the dtype.

use std::ptr;

use cumo_ir::{Address, DType};

use super::transposition::{self, Rows};
use super::walk::{Run, Sheet, Walk};
use crate::bits;

/// One word, which vectorises better than two halves do.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Unaligned64(u64);

/// Evaluates `$body` with `$T` naming a plain type that is as wide as, and no more aligned than, the dtype.
macro_rules! with_width {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_width!($dtype.size(), $T, $body, 1 => u8, 2 => u16, 4 => u32, 8 => Unaligned64, _ => [u64; 2])
    };
    ($size:expr, $T:ident, $body:expr, $($bytes:pat => $plain:ty),+) => {
        match $size {
            $($bytes => {
                type $T = $plain;
                $body
            })+
        }
    };
}

/// Evenly spaced elements. The step counts in elements.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: Address,
    pub step: isize,
}

impl Line {
    pub fn dense(start: Address) -> Line {
        Line { start, step: 1 }
    }

    /// # Safety
    /// Both hold `len` elements of the dtype, which is not Bit, and are apart.
    pub unsafe fn copy_to(self, target: Line, dtype: DType, len: usize) {
        // SAFETY: the caller's promise.
        with_width!(dtype, T => unsafe { copy::<T>(self.start as _, self.step, target.start as _, target.step, len) })
    }
}

/// # Safety
/// Both sides hold `len` elements at their steps, and are apart or the same.
#[inline(always)]
unsafe fn copy<T: Copy>(from: *const T, from_step: isize, to: *mut T, to_step: isize, len: usize) {
    /// Bytes that one unconditional move copies faster than a call of `memmove` does.
    const PIECE: usize = 32;
    /// Shorter runs do not pay for a call.
    const SHORTEST_SHUFFLED: usize = 32;
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = len * size_of::<T>();
        match (from_step, to_step) {
            (1, 1) if (PIECE..=2 * PIECE).contains(&bytes) => copy_ends::<PIECE>(from.cast(), to.cast(), bytes),
            (1, 1) if (PIECE..=4 * PIECE).contains(&bytes) => copy_ends::<{ 2 * PIECE }>(from.cast(), to.cast(), bytes),
            (1, 1) => ptr::copy(from, to, len),
            (0, 1) => {
                let value = from.read();
                (0..len).for_each(|i| to.add(i).write(value));
            }
            (-1 | 2..=4, 1) | (1, -1) if len >= SHORTEST_SHUFFLED => {
                let shuffle = best_build!(shuffle<T: Copy>(from: *const T, step: isize, to: *mut T, len: usize));
                if to_step == -1 {
                    // Writing backwards is reading backwards from the other end.
                    shuffle(from.add(len - 1), -1, to.sub(len - 1), len)
                } else {
                    shuffle(from, from_step, to, len)
                }
            }
            _ => copy_each(from, from_step, to, to_step, len),
        }
    }
}

/// Steps that the compiler knows become vector shuffles.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn shuffle<T: Copy>(from: *const T, step: isize, to: *mut T, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match step {
            -1 => copy_each(from, -1, to, 1, len),
            2 => copy_each(from, 2, to, 1, len),
            3 => copy_each(from, 3, to, 1, len),
            4 => copy_each(from, 4, to, 1, len),
            _ => copy_each(from, step, to, 1, len),
        }
    }
}

/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn copy_each<T: Copy>(from: *const T, from_step: isize, to: *mut T, to_step: isize, len: usize) {
    // SAFETY: the caller's promise.
    (0..len as isize).for_each(|i| unsafe { to.offset(i * to_step).write(from.offset(i * from_step).read()) });
}

/// # Safety
/// Both sides hold the bytes, which are one to two pieces.
#[inline(always)]
unsafe fn copy_ends<const PIECE: usize>(from: *const [u8; PIECE], to: *mut [u8; PIECE], bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let (head, tail) = (from.read(), from.byte_add(bytes - PIECE).read());
        to.write(head);
        to.byte_add(bytes - PIECE).write(tail);
    }
}

/// The two sides of a transposed sheet, in the block and in the tile.
#[inline(always)]
fn sides<T>(Sheet { first, count, leap, .. }: Sheet, block: *const T, tile: *const T) -> [Rows<T>; 2] {
    [
        Rows { start: block.wrapping_offset(first.offset).cast_mut(), step: leap, count },
        Rows { start: tile.wrapping_add(first.place).cast_mut(), step: first.pitch as isize, count: first.len },
    ]
}

/// Makes `len` copies of one element, which may be the tile's first.
///
/// # Safety
/// See the module.
pub unsafe fn repeat(dtype: DType, element: *const u8, tile: *mut u8, len: usize) {
    #[inline(always)]
    unsafe fn fill(dtype: DType, element: *const u8, tile: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        with_width!(dtype, T => unsafe { copy::<T>(element.cast(), 0, tile.cast(), 1, len) })
    }
    let fill = best_build!(fill(dtype: DType, element: *const u8, tile: *mut u8, len: usize));
    // SAFETY: the caller's promise.
    unsafe { fill(dtype, element, tile, len) }
}

/// Fills each row of a tile with one of the elements, which lie apart from it.
///
/// # Safety
/// See the module.
pub unsafe fn spread(dtype: DType, elements: *const u8, tile: *mut u8, shape: [usize; 2]) {
    #[inline(always)]
    unsafe fn fill(dtype: DType, elements: *const u8, tile: *mut u8, shape: [usize; 2]) {
        with_width!(dtype, T => for row in 0..shape[0] {
            // SAFETY: the caller's promise.
            unsafe { copy::<T>(elements.cast::<T>().add(row), 0, tile.cast::<T>().add(row * shape[1]), 1, shape[1]) }
        })
    }
    let fill = best_build!(fill(dtype: DType, elements: *const u8, tile: *mut u8, shape: [usize; 2]));
    // SAFETY: the caller's promise.
    unsafe { fill(dtype, elements, tile, shape) }
}

/// # Safety
/// See the module.
pub unsafe fn load(dtype: DType, block: *const u8, walk: &Walk, start: usize, len: usize, tile: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if dtype == DType::Bit {
            return walk.for_each_run(start, len, |Run { offset, stride, place, pitch, len }| match (stride, pitch) {
                (1, 1) => bits::unpack(block, offset as usize, len, tile.add(place)),
                _ => {
                    (0..len).for_each(|i| *tile.add(place + i * pitch) = bits::get(block, offset + i as isize * stride))
                }
            });
        }
        with_width!(dtype, T => walk.for_each_sheet(start, len, |sheet| {
            let (block, tile) = (block.cast::<T>(), tile.cast::<T>());
            let [from, to] = sides(sheet, block, tile);
            if !(sheet.is_transposed() && transposition::in_vectors(from, to)) {
                for Run { offset, stride, place, pitch, len } in sheet.runs() {
                    copy(block.offset(offset), stride, tile.add(place), pitch as isize, len);
                }
            }
        }))
    }
}

/// # Safety
/// See the module.
pub unsafe fn store(dtype: DType, tile: *const u8, block: *mut u8, walk: &Walk, start: usize, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if dtype == DType::Bit {
            return walk.for_each_run(start, len, |Run { offset, stride, place, pitch, len }| match (stride, pitch) {
                (1, 1) => bits::pack(tile.add(place), len, block, offset as usize),
                (_, 1) if stride != 0 && walk.is_one_run() => {
                    bits::set_spaced(tile.add(place), len, block, offset, stride)
                }
                _ => {
                    (0..len).for_each(|i| bits::set(block, offset + i as isize * stride, *tile.add(place + i * pitch)))
                }
            });
        }
        rearrange(dtype, tile, block, walk, start, len);
    }
}

/// [`store`] into memory that holds Bits as a tile does.
///
/// # Safety
/// See the module.
pub unsafe fn rearrange(dtype: DType, tile: *const u8, target: *mut u8, walk: &Walk, start: usize, len: usize) {
    // SAFETY: the caller's promise.
    with_width!(dtype, T => walk.for_each_sheet(start, len, |sheet| unsafe {
        let (target, tile) = (target.cast::<T>(), tile.cast::<T>());
        let [to, from] = sides(sheet, target, tile);
        if !(sheet.is_transposed() && transposition::in_vectors(from, to)) {
            for Run { offset, stride, place, pitch, len } in sheet.runs() {
                copy(tile.add(place), pitch as isize, target.offset(offset), stride, len);
            }
        }
    }))
}

/// Writes the offsets of a walk.
pub fn coordinates(walk: &Walk, start: usize, tile: &mut [i64]) {
    walk.for_each_run(start, tile.len(), |Run { offset, stride, place, pitch, len }| {
        let offsets = (0..len as isize).map(|i| (offset + i * stride) as i64);
        if pitch == 1 {
            tile[place..][..len].iter_mut().zip(offsets).for_each(|(slot, offset)| *slot = offset);
        } else {
            tile[place..].iter_mut().step_by(pitch).zip(offsets).for_each(|(slot, offset)| *slot = offset);
        }
    });
}

/// # Safety
/// See the module; the elements are those at `base` plus each offset.
pub unsafe fn gather(dtype: DType, block: *const u8, base: isize, offsets: &[i64], tile: *mut u8) {
    let places = offsets.iter().map(|&offset| base + offset as isize).enumerate();
    // SAFETY: the caller's promise.
    unsafe {
        if dtype == DType::Bit {
            return places.for_each(|(i, offset)| *tile.add(i) = bits::get(block, offset));
        }
        with_width!(dtype, T => places.for_each(|(i, offset)| *tile.cast::<T>().add(i) = *block.cast::<T>().offset(offset)))
    }
}

/// [`gather`] for short positions, from a dtype other than Bit.
///
/// # Safety
/// See the module; the elements are those at `scale` times each position from `origin`.
pub unsafe fn take(dtype: DType, origin: *const u8, scale: isize, positions: &[i32], tile: *mut u8) {
    let places = positions.iter().map(|&position| position as isize * scale).enumerate();
    // SAFETY: the caller's promise.
    with_width!(dtype, T => places.for_each(|(i, offset)| unsafe { *tile.cast::<T>().add(i) = *origin.cast::<T>().offset(offset) }))
}

/// # Safety
/// As for [`gather`].
pub unsafe fn scatter(dtype: DType, tile: *const u8, block: *mut u8, base: isize, offsets: &[i64]) {
    let places = offsets.iter().map(|&offset| base + offset as isize).enumerate();
    // SAFETY: the caller's promise.
    unsafe {
        if dtype == DType::Bit {
            return places.for_each(|(i, offset)| bits::set(block, offset, *tile.add(i)));
        }
        with_width!(dtype, T => places.for_each(|(i, offset)| *block.cast::<T>().offset(offset) = *tile.cast::<T>().add(i)))
    }
}
