//! Work that is not a program.

mod bincount;
mod fft;
mod filter;
mod gemm;
mod half_gemm;
mod positions;
mod scatter;
mod search;
mod solve;
mod sort;
mod sparse;
mod sparse_algebra;

use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Routine;
pub use sparse_algebra::compressed_rows;

use crate::threads;

/// # Safety
/// The routine's addresses are live host blocks of the sizes that it describes.
pub unsafe fn call(routine: &Routine, interrupt: &Interrupt) -> Result<()> {
    let threads = threads::threads_for(routine.cost());
    // SAFETY: the caller's promise.
    unsafe {
        match routine {
            Routine::Sort(sort) => sort::run(sort, threads, interrupt),
            Routine::Search(search) => search::run(search, threads, interrupt),
            Routine::Positions(positions) => positions::run(positions, threads, interrupt),
            Routine::Bincount(bincount) => bincount::run(bincount, threads, interrupt),
            Routine::Solve(job) => solve::run(job, threads),
            Routine::Batch(job) => solve::run_batch(job, threads, interrupt),
            Routine::Scatter(job) => scatter::run(job, threads, interrupt),
            Routine::Filter(job) => filter::run(job, threads, interrupt),
            Routine::Fft(fft) => fft::run(fft, threads, interrupt),
            Routine::SparseProduct(product) => sparse::run(product, threads, interrupt),
            Routine::SparseAlgebra(job) => sparse_algebra::run(job, threads::threads_for(job.least_cost()), interrupt),
            Routine::Gemm(gemm) if gemm.alpha.dtype().is_half() => half_gemm::run(gemm, threads, interrupt),
            Routine::Gemm(gemm) => gemm::run(gemm, threads, interrupt),
        }
    }
}
