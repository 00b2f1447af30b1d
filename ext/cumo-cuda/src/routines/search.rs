//! Finding where values belong in a sorted row.

use cumo_ir::Result;
use cumo_ir::routines::Search;

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::Grid;

pub(super) fn source(job: &Search) -> Source<2> {
    let types = [("Element", job.dtype), ("Position", job.positions)];
    Source { name: "search", text: include_str!("search.cuh"), types }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Search) -> Result<()> {
    let (kernel, grid) =
        (source(job).kernel(gpu, "search")?, Grid::linear(job.count.div_ceil(THREADS), THREADS as u32));
    let after_equals = u32::from(job.after_equals);
    // SAFETY: the caller's promise.
    unsafe { gpu.launch(kernel, grid, &[&job.sorted, &job.len, &job.values, &job.count, &after_equals, &job.output]) }
}
