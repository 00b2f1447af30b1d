//! Linear recurrences, with a thread for each piece.

use cumo_ir::Result;
use cumo_ir::routines::Filter;

use super::{Source, WARP};
use crate::Gpu;
use crate::runtime::Grid;

pub(super) fn source(job: &Filter) -> Source<1> {
    Source { name: "filter", text: include_str!("filter.cuh"), types: [("Element", job.dtype)] }
}

pub(super) fn constants(job: &Filter) -> [(&'static str, usize); 1] {
    [("ORDER", job.order)]
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &Gpu, job: &Filter) -> Result<()> {
    let kernel = source(job).kernel_with(gpu, "filter", &constants(job))?;
    let grid = Grid::linear((job.rows * job.len.div_ceil(job.piece)).div_ceil(WARP), WARP as u32);
    let Filter { coefficients, states, input, rows, len, piece, output, .. } = job;
    // SAFETY: the caller's promise.
    unsafe {
        gpu.launch(kernel, grid, &[coefficients, states, input, rows, len, piece, &u32::from(job.gives_states), output])
    }
}
