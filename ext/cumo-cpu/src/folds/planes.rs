//! Folding many small planes at once, by laying them side by side.

use cumo_ir::{DType, Result};

use super::{Accumulator, MAX_LANES};
use crate::Memory;
use crate::tiles::transfer;
use crate::tiles::walk::Walk;

/// Up to this many elements, moving a plane costs less than merging lanes of its own.
pub const SMALL_PLANE: usize = 128;
const BATCH_ELEMENTS: usize = 2048;

pub struct SmallPlanes {
    dtype: DType,
    along: usize,
    inner: usize,
    count: usize,
    /// From `[count, along, inner]` to `[along, count, inner]`.
    walk: Walk,
    rows: Memory,
}

impl SmallPlanes {
    /// The most planes at a time.
    pub fn batch(along: usize, inner: usize) -> usize {
        (BATCH_ELEMENTS / (along * inner)).min(MAX_LANES / inner)
    }

    pub fn new(dtype: DType, along: usize, inner: usize) -> Result<SmallPlanes> {
        let rows = Memory::allocate(BATCH_ELEMENTS * dtype.size())?;
        Ok(SmallPlanes { dtype, along, inner, count: 0, walk: Walk::new(&[], 0, &[]), rows })
    }

    pub fn begin(&mut self, count: usize) {
        assert!(count * self.along * self.inner <= BATCH_ELEMENTS);
        if count != self.count {
            let inner = self.inner as isize;
            self.walk = Walk::new(&[count, self.along, self.inner], 0, &[inner, count as isize * inner, 1]);
            self.count = count;
        }
    }

    /// # Safety
    /// `elements` holds those at `start..start + len` of the planes that were begun.
    pub unsafe fn feed(&mut self, elements: *const u8, start: usize, len: usize) {
        // SAFETY: the caller's promise; `begin` checked that the planes fit.
        unsafe { transfer::rearrange(self.dtype, elements, self.rows.pointer(), &self.walk, start, len) };
    }

    /// Leaves the accumulator ready to finish.
    ///
    /// # Safety
    /// All elements have been fed.
    pub unsafe fn end(&mut self, accumulator: &mut Accumulator) {
        accumulator.begin(self.count * self.inner, 1, 0);
        // SAFETY: the caller's promise.
        unsafe { accumulator.feed(self.rows.pointer(), self.count * self.along * self.inner) };
        accumulator.end();
    }
}
