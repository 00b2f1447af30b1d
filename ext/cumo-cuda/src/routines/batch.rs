//! Many small matrices, with a thread or a warp for each.

use cumo_ir::solvers::Batch;
use cumo_ir::{Result, bail};

use super::{Source, WARP};
use crate::Gpu;
use crate::runtime::Grid;

/// A matrix with no longer side has one thread, and a kernel that is compiled for its shape.
const THREAD_SIDE: usize = 8;
/// The shared memory of any GPU's block. A warp whose scratch fits there is a block of its own.
const SHARED_BYTES: usize = 48 << 10;
const BLOCK: usize = 128;
/// Warps take matrices in turn, so that their scratch is bounded.
const MOST_WARPS: usize = 1 << 13;

fn is_tiny(job: &Batch) -> bool {
    job.m.max(job.n).max(job.columns) <= THREAD_SIDE
}

fn scratch_bytes(job: &Batch) -> usize {
    job.scratch_len() * job.dtype.size()
}

fn has_shared_scratch(job: &Batch) -> bool {
    !is_tiny(job) && scratch_bytes(job) <= SHARED_BYTES
}

pub(super) fn source(job: &Batch) -> Source<1> {
    Source { name: "batch", text: include_str!("batch.cuh"), types: [("Element", job.dtype)] }
}

pub(super) fn constants(job: &Batch) -> [(&'static str, usize); 7] {
    let [m, n, columns, scratch] = if is_tiny(job) { [job.m, job.n, job.columns, job.scratch_len()] } else { [1; 4] };
    let group = if is_tiny(job) { 1 } else { WARP };
    let block = if has_shared_scratch(job) { WARP } else { BLOCK };
    [
        ("WORK", job.work as usize),
        ("GROUP", group),
        ("BLOCK", block),
        ("M", m),
        ("N", n),
        ("COLUMNS", columns),
        ("SCRATCH", scratch),
    ]
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Batch) -> Result<()> {
    if i32::try_from(job.scratch_len()).is_err() {
        bail!(Range, "matrices of {} × {} are too large for a batch", job.m, job.n);
    }
    let kernel = source(job).kernel_with(gpu, "solve_batch", &constants(job))?;
    let (grid, scratch) = if is_tiny(job) {
        (Grid::linear(job.count.div_ceil(BLOCK), BLOCK as u32), None)
    } else if has_shared_scratch(job) {
        (Grid { shared_bytes: scratch_bytes(job) as u32, ..Grid::linear(job.count, WARP as u32) }, None)
    } else {
        let warps = job.count.min(MOST_WARPS);
        (Grid::linear(warps.div_ceil(BLOCK / WARP), BLOCK as u32), Some(gpu.allocate(warps * scratch_bytes(job))?))
    };
    let [first, second, third, _] = job.fields();
    let sizes = [job.count, job.m, job.n, job.columns, job.scratch_len(), first, second, third];
    let blocks = [job.matrices, job.sides.unwrap_or(0), scratch.as_ref().map_or(0, crate::Memory::address), job.output];
    // SAFETY: the caller's promise; the words are `Sizes` and `Blocks` of `batch.cuh`, and each busy warp has its scratch.
    unsafe { gpu.launch(kernel, grid, &[&sizes, &blocks]) }
}
