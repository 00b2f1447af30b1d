//! Finding where values belong in a sorted row.

use cumo_ir::Result;
use cumo_ir::routines::Search;

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::Grid;

/// As in `search.cuh`.
const PER_THREAD: usize = 16;
/// With fewer values the blocks that build a tree would not fill a GPU, and a shorter row is as quick to read in the cache.
const LEAST_VALUES_FOR_TREE: usize = 1 << 21;
const LEAST_LEN_FOR_TREE: usize = 1 << 12;

pub(super) fn source(job: &Search) -> Source<2> {
    let types = [("Element", job.dtype), ("Position", job.positions)];
    Source { name: "search", text: include_str!("search.cuh"), types }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Search) -> Result<()> {
    let has_tree = job.count >= LEAST_VALUES_FOR_TREE && job.len >= LEAST_LEN_FOR_TREE;
    let (name, per_block) = if has_tree { ("search_by_tree", THREADS * PER_THREAD) } else { ("search", THREADS) };
    let (kernel, grid) = (source(job).kernel(gpu, name)?, Grid::linear(job.count.div_ceil(per_block), THREADS as u32));
    let after_equals = u32::from(job.after_equals);
    // SAFETY: the caller's promise.
    unsafe { gpu.launch(kernel, grid, &[&job.sorted, &job.len, &job.values, &job.count, &after_equals, &job.output]) }
}
