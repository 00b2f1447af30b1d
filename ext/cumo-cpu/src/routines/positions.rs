//! Listing the set or the clear Bits.

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Positions;
use cumo_ir::{DType, Result};
use num_traits::AsPrimitive;

use crate::{bits, threads};

const UNIT_BITS: usize = 1 << 18;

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
        // SAFETY: the caller's promise; the unit has just the counted number of positions to write.
        unsafe {
            match job.dtype {
                DType::Int32 => list(job, unit * UNIT_BITS, (job.output as *mut i32).add(start)),
                _ => list(job, unit * UNIT_BITS, (job.output as *mut i64).add(start)),
            }
        }
    })
}

/// # Safety
/// As for [`super::call`]; `output` has room for the positions of the unit that starts at `first`.
unsafe fn list<I: Copy + 'static>(job: &Positions, first: usize, mut output: *mut I)
where
    usize: AsPrimitive<I>,
{
    for start in (first..job.len.min(first + UNIT_BITS)).step_by(64) {
        // SAFETY: the caller's promise; a block is padded to whole words.
        unsafe {
            let word = (job.bits as *const u64).add(start / 64).read();
            let mut left = if job.wanted { word } else { !word } & u64::MAX >> (start + 64).saturating_sub(job.len);
            if left == u64::MAX {
                (0..64).for_each(|bit| output.add(bit).write((start + bit).as_()));
                (output, left) = (output.add(64), 0);
            }
            while left != 0 {
                output.write((start + left.trailing_zeros() as usize).as_());
                (output, left) = (output.add(1), left & (left - 1));
            }
        }
    }
}
