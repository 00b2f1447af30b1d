//! Sums, products and diagonals of sparse matrices, with a thread for each row.

use cumo_ir::sparse_algebra::{Combination, SparseAlgebra, Task};
use cumo_ir::{DType, Reduction, Result};

use super::{Source, grid};
use crate::Gpu;

/// The rows that a row of a sum merges. The kernels know a sum by this.
const LISTS_OF_SUM: usize = 2;

pub(super) fn source(job: &SparseAlgebra) -> Source<1> {
    Source { name: "sparse_algebra", text: include_str!("sparse_algebra.cuh"), types: [("Element", job.dtype)] }
}

pub(super) fn constants(job: &SparseAlgebra) -> [(&'static str, usize); 1] {
    let lists = match job.task {
        Task::Count(with) | Task::Fill(with, _) if with.width.is_some() => with.merged_rows.max(LISTS_OF_SUM + 1),
        _ => LISTS_OF_SUM,
    };
    [("LISTS", lists)]
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &SparseAlgebra) -> Result<()> {
    let (kernel, len) = (|name| source(job).kernel_with(gpu, name, &constants(job)), job.left.height + 1);
    // SAFETY: the caller's promise, and there is a count for each start.
    unsafe {
        match job.task {
            Task::Count(Combination { right, counted, .. }) => {
                let counts = gpu.allocate(len * size_of::<u64>())?;
                gpu.launch(kernel("count_entries")?, grid(len), &[&job.left, &right, &counts.address()])?;
                gpu.scan_dense(DType::UInt64, Reduction::Sum, [1, len, 1], counts.address(), counted)
            }
            Task::Fill(Combination { right, counted, .. }, [starts, columns, values]) => gpu.launch(
                kernel("fill_entries")?,
                grid(len),
                &[&job.left, &right, &counted, &starts, &columns, &values],
            ),
            Task::Diagonal { corner: [top, left], count, output } => {
                gpu.launch(kernel("diagonal")?, grid(count.max(1)), &[&job.left, &top, &left, &count, &output])
            }
        }
    }
}
