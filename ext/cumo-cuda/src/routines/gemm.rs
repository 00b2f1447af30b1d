//! Matrix products through cuBLAS.

use std::ptr;
use std::sync::Mutex;

use cudarc::cublas::sys::{self, cublasOperation_t, cublasStatus_t};
use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{DType, Result, bail, error, patience};

use crate::Gpu;
use crate::runtime::library::Library;
use crate::runtime::lock;

pub static CUBLAS: Library = Library::new(
    "cublas",
    &[13, 12],
    &[
        c"cublasCreate_v2",
        c"cublasSetStream_v2",
        c"cublasSgemmStridedBatched",
        c"cublasDgemmStridedBatched",
        c"cublasCgemmStridedBatched",
        c"cublasZgemmStridedBatched",
    ],
    "install the CUDA toolkit or `pip install nvidia-cublas`, or set CUDA_PATH",
)
.with_companions(&["libcublasLt.so."]);

/// A GPU's handle, made on first use and never destroyed. One thread uses it at a time.
#[derive(Default)]
pub struct Blas(Mutex<Option<usize>>);

impl Blas {
    pub(super) fn with_handle(&self, gpu: &Gpu, work: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        gpu.make_current()?;
        let mut slot = lock(&self.0);
        work(match *slot {
            Some(handle) => handle,
            None => *slot.insert(patience::wait_for(|_| create(gpu))?),
        })
    }
}

/// cuBLAS reads a DComplex factor as one aligned value.
#[repr(C, align(16))]
pub(super) struct Factor(pub [u64; 2]);

fn check(status: cublasStatus_t, action: &str) -> Result<()> {
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => bail!(DeviceOutOfMemory, "{action}: cuBLAS is out of memory"),
        _ => bail!(Cublas, "{action}: {status:?} (error={})", status as u32),
    }
}

fn create(gpu: &Gpu) -> Result<usize> {
    CUBLAS.load()?;
    let mut handle = ptr::null_mut();
    // SAFETY: the library is loaded, the context is current, and the stream is never destroyed.
    unsafe {
        check(sys::cublasCreate_v2(&mut handle), "cublasCreate")?;
        check(sys::cublasSetStream_v2(handle, gpu.stream().cast()), "cublasSetStream")?;
    }
    Ok(handle as usize)
}

/// cuBLAS reads by columns, so it sees a row-major matrix as its transpose, and computes `bᵀ·aᵀ`.
fn as_transposed(matrices: Matrices, columns: usize) -> (cublasOperation_t, usize) {
    if matrices.column_stride == 1 && matrices.row_stride >= columns {
        (cublasOperation_t::CUBLAS_OP_N, matrices.row_stride)
    } else {
        (cublasOperation_t::CUBLAS_OP_T, matrices.column_stride)
    }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &Gpu, job: &Gemm) -> Result<()> {
    // SAFETY: the caller's promise.
    gpu.blas.with_handle(gpu, |handle| unsafe { multiply(handle, job) })
}

/// # Safety
/// As for [`Gpu::call`], and the handle is locked.
unsafe fn multiply(handle: usize, job: &Gemm) -> Result<()> {
    let int = |count: usize| {
        i32::try_from(count).map_err(|_| error!(Range, "cuBLAS takes no extent or stride as large as {count}"))
    };
    let ((a_operation, a_step), (b_operation, b_step)) = (as_transposed(job.a, job.k), as_transposed(job.b, job.n));
    let (alpha, beta) = (Factor(job.alpha.words()), Factor(job.beta.words()));
    macro_rules! call {
        ($function:ident) => {
            // SAFETY: the caller's promise; the handle is locked, and the factors are of the matrices' type.
            unsafe {
                sys::$function(
                    handle as _,
                    b_operation,
                    a_operation,
                    int(job.n)?,
                    int(job.m)?,
                    int(job.k)?,
                    alpha.0.as_ptr().cast(),
                    job.b.address as _,
                    int(b_step)?,
                    job.b.batch_stride as _,
                    job.a.address as _,
                    int(a_step)?,
                    job.a.batch_stride as _,
                    beta.0.as_ptr().cast(),
                    job.output as _,
                    int(job.n)?,
                    (job.m * job.n) as _,
                    int(job.batch)?,
                )
            }
        };
    }
    let status = match job.alpha.dtype() {
        DType::SFloat => call!(cublasSgemmStridedBatched),
        DType::DFloat => call!(cublasDgemmStridedBatched),
        DType::SComplex => call!(cublasCgemmStridedBatched),
        _ => call!(cublasZgemmStridedBatched),
    };
    check(status, "multiplying matrices")
}
