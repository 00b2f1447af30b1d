//! Dense linear algebra, through cuSOLVER and cuBLAS.

use std::ffi::CString;
use std::sync::Mutex;

use cumo_ir::solvers::{Solve, Solver};
use cumo_ir::{Address, DType, Result, bail, error, heap, patience};

use super::{CUBLAS, Source, THREADS};
use crate::Gpu;
use crate::runtime::library::Library;
use crate::runtime::{Grid, lock};

pub static CUSOLVER: Library = Library::new(
    "cusolver",
    &[(12, 13), (11, 12)],
    &[c"cusolverDnCreate", c"cusolverDnSetStream"],
    "install the CUDA toolkit or `pip install nvidia-cusolver` (with -cu12 for a driver of CUDA 12), or set CUDA_PATH",
)
.with_companions(&["libnvJitLink.so.", "libcusparse.so."]);

pub(super) const PLACES: Source<0> = Source { name: "places", text: include_str!("places.cuh"), types: [] };

const ALLOC_FAILED: u32 = 2;
const NONE: Address = 0;
const LOWER: i32 = 0;

/// A GPU's handle and options, made on first use and never destroyed. One thread uses them at a time.
#[derive(Default)]
pub struct Solvers(Mutex<Option<[usize; 2]>>);

macro_rules! cusolver {
    ($name:expr, $($argument:expr),*) => {{
        let name = CString::new(format!("cusolverDn{}", $name)).expect("the name holds no NUL");
        match call_by_name!(CUSOLVER, &name, ($($argument),*)) {
            0 => Ok(()),
            ALLOC_FAILED => Err(error!(DeviceOutOfMemory, "cuSOLVER is out of memory")),
            status => Err(error!(CudaRuntime, "{} failed (error={status})", name.to_string_lossy())),
        }
    }};
}

/// The letter in the names of a dtype's routines, and its `cudaDataType`.
fn codes(dtype: DType) -> (char, i32) {
    match dtype {
        DType::SFloat => ('S', 0),
        DType::DFloat => ('D', 1),
        DType::SComplex => ('C', 4),
        _ => ('Z', 5),
    }
}

/// Whether right eigenvectors of a general matrix can be had, as they can from CUDA 12.6 on.
pub fn has_eig() -> Result<bool> {
    // SAFETY: the function is not called.
    CUSOLVER.load().map(|_| unsafe { CUSOLVER.function::<usize>(c"cusolverDnXgeev") }.is_ok())
}

fn create(gpu: &Gpu) -> Result<[usize; 2]> {
    CUBLAS.load()?;
    let (mut handle, mut options) = (0usize, 0usize);
    // SAFETY: the context is current, the stream is never destroyed, and the types are those of cuSOLVER's header.
    unsafe {
        cusolver!("Create", &raw mut handle)?;
        cusolver!("SetStream", handle, gpu.stream())?;
        cusolver!("CreateParams", &raw mut options)?;
    }
    Ok([handle, options])
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Solve) -> Result<()> {
    gpu.make_current()?;
    let widest = match job.solver {
        Solver::Substitution { count: columns, .. }
        | Solver::Qr { q_columns: columns, .. }
        | Solver::Svd { u_columns: columns, .. } => columns,
        _ => 0,
    };
    if job.m.saturating_mul(job.n.max(widest)) > i32::MAX as usize {
        bail!(Range, "cuSOLVER takes no matrix as large as {} × {}", job.m, job.n.max(widest));
    }
    // SAFETY: the caller's promise.
    unsafe {
        if let Solver::Substitution { is_lower, has_unit_diagonal, sides, count } = job.solver {
            return substitute(gpu, job, [!is_lower, has_unit_diagonal].map(i32::from), sides, count as i32);
        }
        // Many of cuSOLVER's routines wait for the GPU between their steps.
        patience::wait_for(|_| {
            let mut slot = lock(&gpu.solvers.0);
            let handles = match *slot {
                Some(handles) => handles,
                None => *slot.insert(create(gpu)?),
            };
            decompose(gpu, job, handles)
        })
    }
}

/// # Safety
/// As for [`Gpu::call`].
unsafe fn substitute(gpu: &Gpu, job: &Solve, [fill, diagonal]: [i32; 2], sides: Address, count: i32) -> Result<()> {
    let (n, one) = (job.n as i32, super::gemm::Factor(cumo_ir::Scalar::integer(job.dtype, 1).words()));
    let name =
        |routine| CString::new(format!("cublas{}{routine}_v2", codes(job.dtype).0)).expect("the name holds no NUL");
    gpu.blas.with_handle(gpu, |handle| {
        // SAFETY: the caller's promise; the types are those of cuBLAS's header, where 0 means left and untransposed.
        let status = unsafe {
            if count == 1 {
                call_by_name!(CUBLAS, &name("trsv"), (handle, fill, 0i32, diagonal, n, job.matrix, n, sides, 1i32))
            } else {
                call_by_name!(
                    CUBLAS,
                    &name("trsm"),
                    (handle, 0i32, fill, 0i32, diagonal, n, count, &raw const one, job.matrix, n, sides, n)
                )
            }
        };
        super::gemm::check(status, "solving a triangular system")
    })
}

/// # Safety
/// As for [`Gpu::call`], and the handles are locked.
unsafe fn decompose(gpu: &'static Gpu, job: &Solve, [handle, options]: [usize; 2]) -> Result<()> {
    let (Solve { dtype, matrix, status, .. }, m, n) = (*job, job.m as i32, job.n as i32);
    let named =
        |real: &str, complex: &str| format!("{}{}", codes(dtype).0, if dtype.is_complex() { complex } else { real });
    // Asks a routine how many elements of scratch it needs, and gives that and their number.
    macro_rules! scratch {
        ($name:expr, $($argument:expr),*) => {{
            let mut len = 0i32;
            cusolver!(format!("{}_bufferSize", $name), handle, $($argument),*, &raw mut len)?;
            if len < 0 {
                bail!(Range, "cuSOLVER takes no matrix as large as {m} × {n}");
            }
            (gpu.allocate_for_loose_reads(len.max(1) as usize * dtype.size())?, len)
        }};
    }
    // The usual form of a call: the arguments that sized the scratch, the scratch, and the status.
    macro_rules! with_scratch {
        ($name:expr, $($argument:expr),*) => {{
            let (work, len) = scratch!($name, $($argument),*);
            cusolver!($name, handle, $($argument),*, work.address(), len, status)
        }};
    }
    // SAFETY: the caller's promise; the types are those of cuSOLVER's header.
    unsafe {
        match job.solver {
            Solver::Lu { pivots, places } => {
                let name = named("getrf", "getrf");
                let (work, _) = scratch!(name, m, n, matrix, m);
                cusolver!(name, handle, m, n, matrix, m, work.address(), pivots, status)?;
                let grid = Grid::linear(job.m.div_ceil(THREADS), THREADS as u32);
                gpu.launch(PLACES.kernel(gpu, "follow_rows")?, grid, &[&pivots, &m.min(n), &m, &places])
            }
            Solver::Cholesky => with_scratch!(named("potrf", "potrf"), LOWER, n, matrix, n),
            Solver::Qr { scales, q, q_columns } => {
                let name = named("geqrf", "geqrf");
                let (work, len) = scratch!(name, m, n, matrix, m);
                cusolver!(name, handle, m, n, matrix, m, scales, work.address(), len, status)?;
                if q_columns == 0 {
                    return Ok(());
                }
                gpu.copy(matrix, q, job.m * job.m.min(job.n) * dtype.size())?;
                with_scratch!(named("orgqr", "ungqr"), m, q_columns as i32, m.min(n), q, m, scales)
            }
            Solver::Eigh { values, has_vectors } => {
                with_scratch!(named("syevd", "heevd"), i32::from(has_vectors), LOWER, n, matrix, n, values)
            }
            Solver::Svd { values, u, u_columns, vt } => {
                let name = named("gesvd", "gesvd");
                let part = if u_columns == 0 {
                    b'N'
                } else if u_columns == job.m {
                    b'A'
                } else {
                    b'S'
                } as i8;
                let ((work, len), rest) = (scratch!(name, m, n), gpu.allocate(5 * job.n * dtype.size())?);
                cusolver!(
                    name,
                    handle,
                    part,
                    part,
                    m,
                    n,
                    matrix,
                    m,
                    values,
                    u,
                    m,
                    vt,
                    n,
                    work.address(),
                    len,
                    rest.address(),
                    status
                )
            }
            Solver::Eig { values, left: None, right } => {
                let (n, kind, complex) = (job.n as i64, codes(dtype).1, codes(dtype.upcast(DType::SComplex)).1);
                let (has_right, right) = (i32::from(right.is_some()), right.unwrap_or(NONE));
                macro_rules! geev {
                    ($name:expr, $($rest:expr),*) => {
                        cusolver!($name, handle, options, 0i32, has_right, n, kind, matrix, n, complex, values, kind, NONE, n, kind, right, n, kind, $($rest),*)
                    };
                }
                let (mut device_bytes, mut host_bytes) = (0usize, 0usize);
                geev!("Xgeev_bufferSize", &raw mut device_bytes, &raw mut host_bytes)?;
                let (work, mut host) = (gpu.allocate_for_loose_reads(device_bytes)?, Vec::<u128>::new());
                host.try_reserve_exact(host_bytes.div_ceil(16) + 1).map_err(|_| heap::out_of_memory(host_bytes))?;
                // The host's scratch has to outlive the work.
                geev!("Xgeev", work.address(), device_bytes, host.as_mut_ptr(), host_bytes, status).and(gpu.wait())
            }
            Solver::Eig { .. } | Solver::Substitution { .. } => unreachable!("cuSOLVER has no routine for {job:?}"),
        }
    }
}
