//! Listing the set or the clear Bits.

use cumo_ir::routines::Positions;
use cumo_ir::{DType, Reduction, Result};

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::Grid;

pub(super) fn source(job: &Positions) -> Source<1> {
    Source { name: "positions", text: include_str!("positions.cuh"), types: [("Position", job.dtype)] }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Positions) -> Result<()> {
    let (count, list) = (source(job).kernel(gpu, "count")?, source(job).kernel(gpu, "list")?);
    let blocks = job.len.div_ceil(32 * THREADS);
    let (grid, warps) = (Grid::linear(blocks, THREADS as u32), blocks * THREADS / 32);
    let (counts, ends) = (gpu.allocate(warps * size_of::<u64>())?, gpu.allocate(warps * size_of::<u64>())?);
    let flip = if job.wanted { 0 } else { u32::MAX };
    // SAFETY: the caller's promise; there is a count for each warp.
    unsafe {
        gpu.launch(count, grid, &[&job.bits, &job.len, &flip, &counts.address()])?;
        gpu.scan_dense(DType::UInt64, Reduction::Sum, [1, warps, 1], counts.address(), ends.address())?;
        gpu.launch(list, grid, &[&job.bits, &job.len, &flip, &ends.address(), &job.output])
    }
}
