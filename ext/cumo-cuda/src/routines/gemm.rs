//! Matrix products through cuBLAS.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{Address, DType, Result, bail, blocking, error};

use crate::Gpu;
use crate::runtime::library::Library;
use crate::runtime::{Command, lock};

pub static CUBLAS: Library = Library::new(
    "cublas",
    &[(13, 13), (12, 12)],
    &[c"cublasCreate_v2", c"cublasGemmStridedBatchedEx"],
    "install the CUDA toolkit or `pip install nvidia-cublas` (with -cu12 for a driver of CUDA 12), or set CUDA_PATH",
)
.with_companions(&["libcublasLt.so."]);

/// Whether `CUMO_ALLOW_TF32` lets products cut single-precision factors to 11 digits.
pub static ALLOWS_TF32: AtomicBool = AtomicBool::new(false);

/// `CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION`: the partial sums of halves stay in single precision too.
const WIDE_PARTIAL_SUMS: i32 = 16;
const NOT_SUPPORTED: u32 = 15;
const OLDEST_WITH_BFLOAT: u32 = 80;
const DEFAULT_ALGORITHM: i32 = -1;

/// A GPU's handle, made on first use and never destroyed. One thread uses it at a time.
#[derive(Default)]
pub struct Blas {
    handle: Mutex<Option<usize>>,
    has_multiplied: AtomicBool,
}

impl Blas {
    /// The context is current.
    pub(super) fn with_handle(&self, gpu: &Gpu, work: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.handle);
        work(match *slot {
            Some(handle) => handle,
            None => *slot.insert(blocking::wait_for(|_| create(gpu))?),
        })
    }
}

/// cuBLAS reads a DComplex factor as one aligned value.
#[repr(C, align(16))]
pub(super) struct Factor(pub [u64; 2]);

pub(super) fn check(status: u32, action: &str) -> Result<()> {
    let why = match status {
        0 => return Ok(()),
        3 => bail!(DeviceOutOfMemory, "{action}: cuBLAS is out of memory"),
        1 => "NOT_INITIALIZED",
        7 => "INVALID_VALUE",
        8 => "ARCH_MISMATCH",
        13 => "EXECUTION_FAILED",
        NOT_SUPPORTED => "NOT_SUPPORTED",
        _ => "INTERNAL_ERROR",
    };
    bail!(Cublas, "{action}: CUBLAS_STATUS_{why} (error={status})")
}

fn create(gpu: &Gpu) -> Result<usize> {
    let mut handle = 0usize;
    // SAFETY: the context is current, the stream is never destroyed, and the types are those of cuBLAS's header.
    unsafe {
        check(call_by_name!(CUBLAS, c"cublasCreate_v2", (&raw mut handle)), "cublasCreate")?;
        check(call_by_name!(CUBLAS, c"cublasSetStream_v2", (handle, gpu.stream())), "cublasSetStream")?;
        check(call_by_name!(CUBLAS, c"cublasSetMathMode", (handle, WIDE_PARTIAL_SUMS)), "cublasSetMathMode")?;
    }
    Ok(handle)
}

/// The `cudaDataType` and the `cublasComputeType_t`.
fn type_codes(dtype: DType) -> [i32; 2] {
    const SINGLE: i32 = 68;
    const DOUBLE: i32 = 70;
    const TF32: i32 = 77;
    let single = if ALLOWS_TF32.load(Ordering::Relaxed) { TF32 } else { SINGLE };
    match dtype {
        DType::SFloat => [0, single],
        DType::DFloat => [1, DOUBLE],
        DType::HFloat => [2, SINGLE],
        DType::SComplex => [4, single],
        DType::DComplex => [5, DOUBLE],
        DType::BFloat => [14, SINGLE],
        _ => unreachable!("{dtype} has no matrix product"),
    }
}

/// cuBLAS reads by columns, so it sees a row-major matrix as its transpose, and computes `bᵀ·aᵀ`. This gives whether it
/// must transpose what it sees, and the step between its columns.
fn as_transposed(matrices: Matrices, columns: usize) -> (bool, usize) {
    if matrices.column_stride == 1 && matrices.row_stride >= columns {
        (false, matrices.row_stride)
    } else {
        (true, matrices.column_stride)
    }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &Gpu, job: &Gemm) -> Result<()> {
    // cuBLAS takes one axis of a batch, so the shorter one is a loop here.
    let looped = usize::from(job.batch[1] < job.batch[0]);
    let at = |index: usize, stack: Matrices| Matrices {
        address: stack.address + (index * stack.batch_strides[looped] * job.alpha.dtype().size()) as Address,
        batch_strides: [0, stack.batch_strides[1 - looped]],
        ..stack
    };
    let is_slow = !gpu.blas.has_multiplied.load(Ordering::Relaxed);
    if is_slow {
        CUBLAS.load()?;
    }
    // A command that can never succeed would hold up all later ones.
    if job.alpha.dtype() == DType::BFloat && gpu.properties().capability < OLDEST_WITH_BFLOAT {
        return check(NOT_SUPPORTED, "multiplying matrices of BFloat");
    }
    (0..job.batch[looped]).try_for_each(|index| {
        let part = Gemm { batch: [1, job.batch[1 - looped]], a: at(index, job.a), b: at(index, job.b), ..*job };
        // SAFETY: the caller's promise.
        let multiply = unsafe { multiplication(part, at(index, job.outputs())) }?;
        let work = Box::new(move |gpu: &Gpu| {
            gpu.blas.with_handle(gpu, &multiply).map(|()| gpu.blas.has_multiplied.store(true, Ordering::Relaxed))
        });
        gpu.submit(Command::Call { work, is_slow })
    })
}

/// The call of cuBLAS, given its locked handle.
///
/// # Safety
/// As for [`Gpu::call`]. The batch has only its last axis.
unsafe fn multiplication(job: Gemm, outputs: Matrices) -> Result<impl Fn(usize) -> Result<()>> {
    let int = |count: usize| {
        i32::try_from(count).map_err(|_| error!(Range, "cuBLAS takes no extent or stride as large as {count}"))
    };
    let ((a_is_turned, a_step), (b_is_turned, b_step)) = (as_transposed(job.a, job.k), as_transposed(job.b, job.n));
    let [alpha, beta] = [job.alpha, job.beta].map(|factor| Factor(factor.cast(factor.dtype().computes_in()).words()));
    let [data_type, compute_type] = type_codes(job.alpha.dtype());
    let [n, m, k, b_step, a_step, count] = [job.n, job.m, job.k, b_step, a_step, job.batch[1]].map(int);
    let [n, m, k, b_step, a_step, count] = [n?, m?, k?, b_step?, a_step?, count?];
    Ok(move |handle| {
        // SAFETY: the caller's promise; the factors are of the compute type, and the types are those of cuBLAS's header.
        let status = unsafe {
            call_by_name!(
                CUBLAS,
                c"cublasGemmStridedBatchedEx",
                (
                    handle,
                    i32::from(b_is_turned),
                    i32::from(a_is_turned),
                    n,
                    m,
                    k,
                    &raw const alpha,
                    job.b.address,
                    data_type,
                    b_step,
                    job.b.batch_strides[1] as i64,
                    job.a.address,
                    data_type,
                    a_step,
                    job.a.batch_strides[1] as i64,
                    &raw const beta,
                    outputs.address,
                    data_type,
                    n,
                    outputs.batch_strides[1] as i64,
                    count,
                    compute_type,
                    DEFAULT_ALGORITHM,
                )
            )
        };
        check(status, "multiplying matrices")
    })
}
