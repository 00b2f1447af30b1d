//! Work that is not a program.

use cumo_ir::routines::Routine;
use cumo_ir::{Result, bail};

use crate::Gpu;

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn call(_gpu: &'static Gpu, routine: &Routine) -> Result<()> {
    match routine {
        Routine::Positions(_) => bail!(CudaRuntime, "positions do not run on a GPU yet"),

        Routine::Sort(_) => bail!(CudaRuntime, "sort does not run on a GPU yet"),
        Routine::Bincount(_) => bail!(CudaRuntime, "bincount does not run on a GPU yet"),
        Routine::Gemm(_) => bail!(CudaRuntime, "gemm does not run on a GPU yet"),
    }
}
