//! Folds, in an order that the extents alone decide.
//!
//! The elements of one `[along, inner]` plane are read as lines of a fixed width, and each column of the lines has
//! its own lane of state, so that every step is a vector operation. After [`accumulator::LINES_PER_BLOCK`] lines the
//! lanes are merged into totals, which keeps rounding errors from piling up, and at the end lanes that belong to one
//! result are merged by halves. Small planes are laid side by side instead, one lane to a result. Sums and extremes of rows
//! keep their lanes in registers, and take each row as a run.

pub mod accumulator;
mod dot;
mod extremes;
mod factors;
mod folder;
mod inexact;
mod integer;
mod planes;
mod product_loops;

use cumo_ir::{DType, Fold, Reduction, Result};
use num_complex::Complex;

pub use accumulator::Accumulator;
pub use factors::{Factors, ShortProduct};
use folder::Folder;
pub use folder::{MAX_LANES, RUN_LINE};
pub use planes::{SMALL_PLANE, SmallPlanes};

include!(concat!(env!("OUT_DIR"), "/folders.rs"));

/// Folds whole rows that lie in memory, exactly as a reduction does.
pub struct RowFolder {
    accumulator: Accumulator,
    small: Option<SmallPlanes>,
    row_len: usize,
}

impl RowFolder {
    pub fn new(fold: Fold, dtype: DType, result: DType, row_len: usize) -> Result<RowFolder> {
        Ok(RowFolder { accumulator: Accumulator::new(fold, dtype, result)?, small: None, row_len })
    }

    /// Readies it to fold many short rows at a time.
    pub fn for_many_rows(mut self) -> Result<RowFolder> {
        if self.row_len <= SMALL_PLANE && !self.accumulator.takes_runs(self.row_len, 1) {
            self.small = Some(SmallPlanes::new(self.accumulator.dtype, self.row_len, 1)?);
        }
        Ok(self)
    }

    /// # Safety
    /// `rows` holds `count` rows, and `results` has room for as many results.
    pub unsafe fn fold(&mut self, rows: *const u8, count: usize, results: *mut u8) {
        let (accumulator, len) = (&mut self.accumulator, self.row_len);
        let takes_runs = accumulator.takes_runs(len, 1) && len <= accumulator::LINES_PER_BLOCK * RUN_LINE;
        let batch = if takes_runs { MAX_LANES } else { self.small.as_ref().map_or(1, |_| SmallPlanes::batch(len, 1)) };
        for first in (0..count).step_by(batch) {
            // SAFETY: the caller's promise.
            unsafe {
                let (rows, count) = (rows.add(first * len * accumulator.dtype.size()), batch.min(count - first));
                if takes_runs {
                    accumulator.fold_runs(rows, count, len);
                } else if let Some(small) = &mut self.small {
                    small.begin(count);
                    small.feed(rows, 0, count * len);
                    small.end(accumulator);
                } else {
                    accumulator.fold_plane(rows, [len, 1]);
                }
                accumulator.finish(len, results.add(first * accumulator.result.size()));
            }
        }
    }
}
