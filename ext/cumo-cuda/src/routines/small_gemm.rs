//! Products of small real matrices over a batch of two axes, in one launch. cuBLAS would need a call for each row of it.

use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{DType, Result};

use super::{Source, THREADS, WARP};
use crate::Gpu;
use crate::runtime::Grid;

/// The most multiplications, padding included, that stand in for one call of cuBLAS. A call costs the host 17 µs, in
/// which a large GPU reads the factors of about twice as many from its shared memory.
const WORK_PER_CALL: usize = 1 << 25;
/// A block goes along the inner axis alone, and waits for memory once for each square.
const LONGEST_INNER: usize = 512;

/// The squares down and across one output.
fn squares(job: &Gemm) -> [usize; 2] {
    [job.m, job.n].map(|side| side.div_ceil(WARP))
}

fn blocks(job: &Gemm) -> usize {
    job.count() * squares(job).iter().product::<usize>()
}

pub(super) fn suits(job: &Gemm) -> bool {
    let calls = job.batch[0].min(job.batch[1]);
    calls > 1
        && !job.alpha.dtype().is_complex()
        && job.k <= LONGEST_INNER
        && blocks(job) <= Grid::MAX_BLOCKS[0]
        && blocks(job) / calls * WARP * WARP * job.k.max(1).next_multiple_of(WARP) <= WORK_PER_CALL
}

pub(super) fn source(job: &Gemm) -> Source<2> {
    let dtype = job.alpha.dtype();
    let types = [("Value", dtype), ("Sum", dtype.computes_in())];
    Source { name: "small_gemm", text: include_str!("small_gemm.cuh"), types }
}

/// # Safety
/// As for [`Gpu::call`], with a job that [`suits`].
pub unsafe fn run(gpu: &'static Gpu, job: &Gemm) -> Result<()> {
    let [down, across] = squares(job);
    let sizes = [job.batch[1], job.m, job.k, job.n, down, across].map(|size| size as u32);
    let [a, b] =
        [job.a, job.b].map(|Matrices { address, batch_strides: [outer, inner], row_stride, column_stride }| {
            [address as usize, outer, inner, row_stride, column_stride]
        });
    let [alpha, beta] = [job.alpha, job.beta].map(|factor| factor.cast(DType::DFloat).get::<f64>());
    let (kernel, grid) = (source(job).kernel(gpu, "multiply")?, Grid::linear(blocks(job), THREADS as u32));
    // SAFETY: the caller's promise; the words are `Sizes` and `Matrices` of `small_gemm.cuh`, and `suits` bounds them.
    unsafe { gpu.launch(kernel, grid, &[&sizes, &a, &b, &alpha, &beta, &job.output]) }
}
