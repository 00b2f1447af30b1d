//! Listing the set or the clear Bits.

use std::ops::Add;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Positions;
use cumo_ir::{DType, Result};
use num_traits::FromPrimitive;

use crate::bits::{self, SET_BITS};
use crate::threads;

const UNIT_BITS: usize = 1 << 18;
/// Up to this many in a word, going from bit to bit beats writing eight positions for each byte.
const FEW_BITS: u32 = 8;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Positions, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let mut ends = Vec::new();
    for first in (0..job.len).step_by(UNIT_BITS) {
        let len = UNIT_BITS.min(job.len - first);
        // SAFETY: the caller's promise.
        let set = unsafe { bits::count(job.bits as _, first, len) };
        ends.push(ends.last().unwrap_or(&0) + if job.wanted { set } else { len - set });
    }
    assert_eq!(ends.last(), Some(&job.count));
    threads::for_each(ends.len(), threads, interrupt, &|unit| {
        let start = unit.checked_sub(1).map_or(0, |earlier| ends[earlier]);
        let (first, count) = (unit * UNIT_BITS, ends[unit] - start);
        // SAFETY: the caller's promise; the unit has just the counted number of positions to write.
        unsafe {
            match job.dtype {
                DType::Int32 => list(job, first, (job.output as *mut i32).add(start), count),
                _ => list(job, first, (job.output as *mut i64).add(start), count),
            }
        }
    })
}

trait Position: Copy + From<u8> + Add<Output = Self> + FromPrimitive {}
impl<I: Copy + From<u8> + Add<Output = I> + FromPrimitive> Position for I {}

/// # Safety
/// As for [`super::call`]; the unit that starts at `first` has `count` positions, and `output` has room for them.
unsafe fn list<I: Position>(job: &Positions, first: usize, output: *mut I, count: usize) {
    let build = best_build!(list_words<I: Position>(job: &Positions, first: usize, output: *mut I, count: usize));
    // SAFETY: the caller's promise, and the build suits the machine.
    unsafe { build(job, first, output, count) }
}

/// # Safety
/// As for [`list`].
#[inline(always)]
unsafe fn list_words<I: Position>(job: &Positions, first: usize, output: *mut I, count: usize) {
    let mut done = 0;
    for start in (first..job.len.min(first + UNIT_BITS)).step_by(64) {
        let origin = I::from_usize(start).expect("the dtype holds every position");
        // SAFETY: the caller's promise; a block is padded to whole words, and eights are written only where 64 fit.
        unsafe {
            let word = (job.bits as *const u64).add(start / 64).read();
            let mut left = if job.wanted { word } else { !word } & u64::MAX >> (start + 64).saturating_sub(job.len);
            if left.count_ones() > FEW_BITS && count - done >= 64 {
                for (byte, shift) in left.to_le_bytes().into_iter().zip((0..64).step_by(8)) {
                    let eight = SET_BITS[usize::from(byte)].map(|bit| origin + I::from(shift) + I::from(bit));
                    output.add(done).cast::<[I; 8]>().write(eight);
                    done += byte.count_ones() as usize;
                }
                continue;
            }
            while left != 0 {
                output.add(done).write(origin + I::from(left.trailing_zeros() as u8));
                (done, left) = (done + 1, left & (left - 1));
            }
        }
    }
}
