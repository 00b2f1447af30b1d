//! Work that is not a program.

mod batch;
mod bincount;
mod fft;
mod filter;
mod gemm;
mod positions;
mod scatter;
mod search;
mod small_gemm;
mod solve;
mod sort;
mod sparse;
mod sparse_algebra;

use cumo_ir::routines::Routine;
use cumo_ir::{DType, Result};

pub use fft::CUFFT;
pub(crate) use fft::FftPlans;
pub(crate) use gemm::Blas;
pub use gemm::{ALLOWS_TF32, CUBLAS};
pub(crate) use solve::Solvers;
pub use solve::{CUSOLVER, has_eig};

use crate::Gpu;
use crate::programs::{HALF_TYPES, type_name};
use crate::runtime::{Grid, Kernel, WARP};

const THREADS: usize = 256;

fn grid(threads: usize) -> Grid {
    Grid::linear(threads.div_ceil(THREADS), THREADS as u32)
}

/// # Safety
/// As for [`Gpu::call`].
pub(crate) unsafe fn call(gpu: &'static Gpu, routine: &Routine) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match routine {
            Routine::Positions(positions) => positions::run(gpu, positions),
            Routine::Search(search) => search::run(gpu, search),
            Routine::Sort(sort) => sort::run(gpu, sort),
            Routine::Bincount(bincount) => bincount::run(gpu, bincount),
            Routine::Solve(job) => gpu.without_queue(|| solve::run(gpu, job)),
            Routine::Batch(job) => batch::run(gpu, job),
            Routine::Scatter(job) => scatter::run(gpu, job),
            Routine::Filter(job) => filter::run(gpu, job),
            Routine::Fft(fft) => gpu.without_queue(|| fft::run(gpu, fft)),
            Routine::SparseProduct(product) => sparse::run(gpu, product),
            Routine::SparseAlgebra(job) => sparse_algebra::run(gpu, job),
            Routine::Gemm(gemm) if small_gemm::suits(gemm) => small_gemm::run(gpu, gemm),
            Routine::Gemm(gemm) => gemm::run(gpu, gemm),
        }
    }
}

/// A file of kernels, with the types that it leaves open. One named `Element` may be complex.
struct Source<const N: usize> {
    name: &'static str,
    text: &'static str,
    types: [(&'static str, DType); N],
}

impl<const N: usize> Source<N> {
    fn text(&self) -> String {
        let aliases: String =
            self.types.iter().map(|&(alias, dtype)| format!("using {alias} = {};\n", type_name(dtype))).collect();
        let numbers = concat!(
            include_str!("../prelude/integer.cuh"),
            include_str!("../prelude/real.cuh"),
            include_str!("../prelude/complex.cuh")
        );
        let numbers = if self.types.iter().any(|(alias, _)| *alias == "Element") { numbers } else { "" };
        let halves = if self.types.iter().any(|(_, dtype)| dtype.is_half()) { HALF_TYPES } else { "" };
        format!(
            "{}{halves}{numbers}constexpr int THREADS = {THREADS};\n{aliases}{}",
            include_str!("../prelude/basics.cuh"),
            self.text
        )
    }

    fn kernel(&self, gpu: &Gpu, name: &str) -> Result<&'static Kernel> {
        self.kernel_with(gpu, name, &[])
    }

    /// For a file that also leaves some numbers open.
    fn text_with(&self, constants: &[(&str, usize)]) -> String {
        constants.iter().map(|(name, value)| format!("constexpr int {name} = {value};\n")).collect::<String>()
            + &self.text()
    }

    fn kernel_with(&self, gpu: &Gpu, name: &str, constants: &[(&str, usize)]) -> Result<&'static Kernel> {
        let label = self.types.iter().fold(String::from(self.name), |label, (_, dtype)| label + "_" + dtype.id());
        let label = constants.iter().fold(label, |label, (_, value)| format!("{label}_{value}"));
        gpu.kernel(&label, name, || self.text_with(constants))
    }
}

/// The CUDA source of a routine's own kernels. It needs no GPU.
pub fn source_of(routine: &Routine) -> Option<String> {
    match routine {
        Routine::Positions(job) => Some(positions::source(job).text()),
        Routine::Search(job) => Some(search::source(job).text()),
        Routine::Sort(job) => Some(sort::source(job).text()),
        Routine::Bincount(job) => Some(bincount::source(job).text()),
        Routine::SparseProduct(job) => Some(sparse::source(job).text()),
        Routine::SparseAlgebra(job) => Some(sparse_algebra::source(job).text_with(&sparse_algebra::constants(job))),
        Routine::Batch(job) => Some(batch::source(job).text_with(&batch::constants(job))),
        Routine::Scatter(job) => Some(scatter::source(job).text_with(&scatter::constants(job))),
        Routine::Filter(job) => Some(filter::source(job).text_with(&filter::constants(job))),
        Routine::Solve(_) => Some(solve::PLACES.text()),
        Routine::Gemm(job) => small_gemm::suits(job).then(|| small_gemm::source(job).text()),
        Routine::Fft(_) => None,
    }
}
