//! The driver's functions that arrays need, with cudarc's types.
//!
//! cudarc's own functions open `libcuda.so`, which is often a toolkit's stub. These use the library that we chose.

use std::ffi::{CStr, c_char, c_int, c_uchar, c_uint, c_void};
use std::sync::OnceLock;

pub use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUevent_flags, CUfunction,
    CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue, CUlaunchConfig, CUmemorytype,
    CUmodule, CUresult, CUstream, CUstream_flags,
};

use super::driver::DRIVER;

const fn symbol(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(symbol) => symbol,
        Err(_) => panic!("a symbol ends in its only NUL"),
    }
}

macro_rules! driver_functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        /// A driver that lacks one is refused when it is loaded, so that none can be missing later.
        pub(super) const SYMBOLS: &[&CStr] = &[$(symbol(concat!(stringify!($name), "\0"))),*];

        $(
            /// # Safety
            /// The driver is loaded, and the arguments are as NVIDIA documents them.
            #[allow(non_snake_case, clippy::too_many_arguments)]
            #[inline]
            pub unsafe fn $name($($parameter: $type),*) -> CUresult {
                static FUNCTION: OnceLock<unsafe extern "C" fn($($type),*) -> CUresult> = OnceLock::new();
                let name = const { symbol(concat!(stringify!($name), "\0")) };
                // SAFETY: that is the function's type; the rest is the caller's promise.
                unsafe { FUNCTION.get_or_init(|| DRIVER.function(name).expect("it is loaded"))($($parameter),*) }
            }
        )*
    };
}

driver_functions! {
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, stop: CUevent);
    fn cuEventQuery(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    fn cuInit(flags: c_uint);
    fn cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void,
    );
    fn cuMemAllocHost_v2(start: *mut *mut c_void, bytes: usize);
    fn cuMemAlloc_v2(start: *mut CUdeviceptr, bytes: usize);
    fn cuMemFreeHost(start: *mut c_void);
    fn cuMemFree_v2(start: CUdeviceptr);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemHostAlloc(start: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(target: CUdeviceptr, source: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(target: *mut c_void, source: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyHtoDAsync_v2(target: CUdeviceptr, source: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemsetD8Async(target: CUdeviceptr, value: c_uchar, bytes: usize, stream: CUstream);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
}
