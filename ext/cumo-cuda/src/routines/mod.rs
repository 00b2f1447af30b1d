//! Work that is not a program.

mod bincount;
mod gemm;
mod positions;
mod search;
mod sort;

use cumo_ir::routines::Routine;
use cumo_ir::{DType, Result};

pub(crate) use gemm::Blas;
pub use gemm::CUBLAS;

use crate::Gpu;
use crate::programs::type_name;
use crate::runtime::Kernel;

const THREADS: usize = 256;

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
            Routine::Gemm(gemm) => gemm::run(gpu, gemm),
        }
    }
}

/// A file of kernels, with the types that it leaves open.
struct Source<const N: usize> {
    name: &'static str,
    text: &'static str,
    types: [(&'static str, DType); N],
}

impl<const N: usize> Source<N> {
    fn text(&self) -> String {
        let aliases: String =
            self.types.iter().map(|&(alias, dtype)| format!("using {alias} = {};\n", type_name(dtype))).collect();
        format!("{}constexpr int THREADS = {THREADS};\n{aliases}{}", include_str!("../prelude/basics.cuh"), self.text)
    }

    fn kernel(&self, gpu: &Gpu, name: &str) -> Result<&'static Kernel> {
        let label = self.types.iter().fold(String::from(self.name), |label, (_, dtype)| label + "_" + dtype.id());
        gpu.kernel(&label, name, || self.text())
    }
}

/// The CUDA source of a routine's own kernels. It needs no GPU.
pub fn source_of(routine: &Routine) -> Option<String> {
    match routine {
        Routine::Positions(job) => Some(positions::source(job).text()),
        Routine::Search(job) => Some(search::source(job).text()),
        Routine::Sort(job) => Some(sort::source(job).text()),
        Routine::Bincount(job) => Some(bincount::source(job).text()),
        Routine::Gemm(_) => None,
    }
}
