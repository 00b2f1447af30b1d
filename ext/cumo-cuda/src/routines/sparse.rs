//! Products of a sparse matrix with a dense one.

use cumo_ir::Result;
use cumo_ir::routines::SparseProduct;

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::Grid;

/// A thread of a shared row takes about this many entries.
const ENTRIES_PER_LANE: usize = 4;
/// Below this many entries a row on average, the threads of a warp would have too little to share.
const SHORT_ROW: usize = 48;

pub(super) fn source(job: &SparseProduct) -> Source<1> {
    Source { name: "sparse", text: include_str!("sparse.cuh"), types: [("Element", job.dtype)] }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &Gpu, job: &SparseProduct) -> Result<()> {
    // Slots, patterns and the columns of a wide operand all read best with one thread to an element.
    let is_shared = job.slots == 0 && job.patterns.is_none() && job.width < 16;
    let has_short_rows = is_shared && job.width == 1 && job.entries / job.rows < SHORT_ROW;
    let lanes = if is_shared && !has_short_rows {
        1 << (job.entries / job.rows / ENTRIES_PER_LANE).clamp(1, 32).ilog2()
    } else {
        1
    };
    let [rows, width, slots, lanes] = [job.rows, job.width, job.slots, lanes].map(|count| count as u64);
    let product = [
        rows,
        width,
        slots,
        lanes,
        job.slot_columns,
        job.patterns.unwrap_or(0),
        job.starts,
        job.columns,
        job.slot_values,
        job.values,
        job.dense,
        job.output,
    ];
    let grid = Grid::linear(((rows * width * lanes) as usize).div_ceil(THREADS), THREADS as u32);
    // SAFETY: the caller's promise; the words are `Product` of `sparse.cuh`.
    unsafe {
        gpu.launch(
            source(job).kernel(gpu, if has_short_rows { "multiply_short_rows" } else { "multiply" })?,
            grid,
            &[&product],
        )
    }
}
