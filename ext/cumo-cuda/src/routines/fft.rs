//! Fourier transforms of the last axes, through cuFFT.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Mutex;

use cumo_ir::routines::{Fft, Transform};
use cumo_ir::{Address, DType, Result, bail, blocking};

use crate::Gpu;
use crate::runtime::library::Library;
use crate::runtime::lock;

pub static CUFFT: Library = Library::new(
    "cufft",
    &[(12, 13), (11, 12)],
    &[c"cufftMakePlanMany64", c"cufftXtExec"],
    "install the CUDA toolkit or `pip install nvidia-cufft` (with -cu12 for a driver of CUDA 12), or set CUDA_PATH",
);

const MAX_PLANS: usize = 32;
const ALLOC_FAILED: u32 = 2;

macro_rules! cufft {
    ($name:expr, $($argument:expr),*) => {
        check(call_by_name!(CUFFT, $name, ($($argument),*)), $name)
    };
}

/// A `cufftType`, the lengths, and the batch.
type Key = (i32, [usize; 3], usize);

/// A GPU's plans with the bytes of work area that each needs, the least recently used first.
#[derive(Default)]
pub struct FftPlans(Mutex<Vec<(Key, i32, usize)>>);

fn check(status: u32, action: &CStr) -> Result<()> {
    match status {
        0 => Ok(()),
        ALLOC_FAILED => bail!(DeviceOutOfMemory, "cuFFT is out of memory"),
        _ => bail!(CudaRuntime, "{} failed (error={status})", action.to_string_lossy()),
    }
}

fn make_plan(gpu: &Gpu, key @ (kind, lens, batch): Key, rank: usize) -> Result<(Key, i32, usize)> {
    let (mut plan, mut bytes, mut lens, dense) = (0i32, 0usize, lens.map(|len| len as i64), ptr::null_mut::<i64>());
    // SAFETY: the context is current, and the types are those of cuFFT's header.
    unsafe {
        cufft!(c"cufftCreate", &raw mut plan)?;
        let mut prepare = || {
            cufft!(c"cufftSetAutoAllocation", plan, 0i32)?;
            cufft!(
                c"cufftMakePlanMany64",
                plan,
                rank as i32,
                lens.as_mut_ptr(),
                dense,
                1i64,
                0i64,
                dense,
                1i64,
                0i64,
                kind,
                batch as i64,
                &raw mut bytes
            )?;
            cufft!(c"cufftSetStream", plan, gpu.stream())
        };
        if let Err(why) = prepare() {
            return cufft!(c"cufftDestroy", plan).and(Err(why));
        }
    }
    Ok((key, plan, bytes))
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Fft) -> Result<()> {
    assert_eq!(job.inner, 1);
    let (kind, direction) = match job.transform {
        Transform::Forward => (0x29, -1i32),
        Transform::Inverse => (0x29, 1),
        Transform::FromReal => (0x2a, -1),
        Transform::ToReal => (0x2c, 1),
    };
    let key = (kind + if job.dtype == DType::DComplex { 0x40 } else { 0 }, job.lens, job.outer);
    gpu.make_current()?;
    let mut plans = lock(&gpu.fft_plans.0);
    let entry @ (_, plan, bytes) = match plans.iter().position(|entry| entry.0 == key) {
        Some(position) => plans.remove(position),
        None => blocking::wait_for(|_| make_plan(gpu, key, job.rank))?,
    };
    plans.push(entry);
    let work_area = gpu.allocate(bytes)?;
    // A transform to real numbers overwrites its input, and even a real input must be aligned as a complex element is.
    let needs_copy = job.transform == Transform::ToReal || !job.input.is_multiple_of(job.dtype.size() as Address);
    let input_bytes = job.outer * job.bytes()[0];
    let copy = needs_copy.then(|| gpu.allocate(input_bytes)).transpose()?;
    // SAFETY: the caller's promise; the types are those of cuFFT's header, and the plans are locked.
    unsafe {
        if plans.len() > MAX_PLANS {
            gpu.wait()?;
            cufft!(c"cufftDestroy", plans.remove(0).1)?;
        }
        let input = match &copy {
            Some(copy) => gpu.copy(job.input, copy.address(), input_bytes).map(|()| copy.address())?,
            None => job.input,
        };
        cufft!(c"cufftSetWorkArea", plan, work_area.address() as *mut c_void)?;
        cufft!(c"cufftXtExec", plan, input as *mut c_void, job.output as *mut c_void, direction)
    }
}
