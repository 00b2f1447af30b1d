//! Convolution, pooling and batch normalisation through cuDNN, on dense SFloat or DFloat tensors.
//!
//! For every function here: each address is a live, dense block on the GPU, of the shape and dtype that go with it.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cumo_ir::{Address, DType, Result, Scalar, bail, blocking, error};

use crate::Gpu;
use crate::runtime::library::Library;
use crate::runtime::lock;

macro_rules! cudnn {
    ($name:expr, $($argument:expr),* $(,)?) => {
        $crate::cudnn::check(call_by_name!($crate::cudnn::CUDNN, $name, ($($argument),*)), $name)
    };
}

mod convolution;
mod normalization;
mod pooling;

pub use convolution::{Convolution, MAX_WORKSPACE_BYTES, Unknown};
pub use normalization::Normalization;
pub use pooling::Pooling;

pub static CUDNN: Library = Library::new(
    "cudnn",
    &[(9, 12)],
    &[c"cudnnCreate", c"cudnnGetConvolutionForwardAlgorithm_v7"],
    "install cuDNN 9, such as with `pip install nvidia-cudnn-cu13` (-cu12 for a driver of CUDA 12)",
);

/// `CUDNN_TENSOR_NCHW`.
const CHANNELS_FIRST: i32 = 0;

type Pointer = *mut c_void;

/// A GPU's handle, made on first use and never destroyed, and the algorithms that it has chosen.
pub struct Session {
    handle: Pointer,
    algorithms: HashMap<Convolution, (i32, usize)>,
}

// SAFETY: a handle may be used from any thread, one at a time.
unsafe impl Send for Session {}

fn check(status: u32, action: &CStr) -> Result<()> {
    if status != 0 {
        // SAFETY: that is the function's signature, and its texts are static and end in NUL.
        let text = unsafe {
            CStr::from_ptr(CUDNN.function::<unsafe extern "C" fn(u32) -> *const c_char>(c"cudnnGetErrorString")?(
                status,
            ))
        };
        bail!(Cudnn, "{}: {} (error={status})", action.to_string_lossy(), text.to_string_lossy());
    }
    Ok(())
}

fn with_session<T>(gpu: &Gpu, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    gpu.without_queue(|| {
        let mut slot = lock(&gpu.cudnn);
        if slot.is_none() {
            let mut handle: Pointer = ptr::null_mut();
            // SAFETY: the context is current, the types are those of cuDNN's header, and the stream is never destroyed.
            blocking::wait_for(|_| unsafe {
                cudnn!(c"cudnnCreate", &raw mut handle)?;
                cudnn!(c"cudnnSetStream", handle, gpu.stream())
            })?;
            *slot = Some(Session { handle, algorithms: HashMap::new() });
        }
        work(slot.as_mut().expect("it has just been made"))
    })
}

fn ints(numbers: &[usize]) -> Result<Vec<i32>> {
    numbers
        .iter()
        .map(|&number| i32::try_from(number).map_err(|_| error!(Range, "{number} is too large for cuDNN")))
        .collect()
}

/// `CUDNN_DATA_FLOAT` or `CUDNN_DATA_DOUBLE`.
fn data_type(dtype: DType) -> i32 {
    (dtype == DType::DFloat).into()
}

/// The factors that make an output the result alone.
fn one_and_zero(dtype: DType) -> [[u64; 2]; 2] {
    [1, 0].map(|factor| Scalar::integer(dtype, factor).words())
}

struct Descriptor {
    pointer: Pointer,
    destructor: &'static CStr,
}

impl Descriptor {
    fn new(constructor: &CStr, destructor: &'static CStr) -> Result<Descriptor> {
        let mut pointer: Pointer = ptr::null_mut();
        // SAFETY: every constructor takes a pointer to the descriptor.
        unsafe { cudnn!(constructor, &raw mut pointer).map(|()| Descriptor { pointer, destructor }) }
    }

    fn tensor(dtype: DType, shape: &[usize]) -> Result<Descriptor> {
        let (tensor, shape) =
            (Descriptor::new(c"cudnnCreateTensorDescriptor", c"cudnnDestroyTensorDescriptor")?, ints(shape)?);
        // SAFETY: the types are those of cuDNN's header, and the shape is that long.
        unsafe {
            cudnn!(
                c"cudnnSetTensorNdDescriptorEx",
                tensor.pointer,
                CHANNELS_FIRST,
                data_type(dtype),
                shape.len() as i32,
                shape.as_ptr()
            )?
        };
        Ok(tensor)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: every destructor takes the descriptor, which is not used again.
        let _ = unsafe {
            CUDNN.function::<unsafe extern "C" fn(Pointer) -> u32>(self.destructor).map(|destroy| destroy(self.pointer))
        };
    }
}

fn pointer(address: Address) -> Pointer {
    address as Pointer
}
