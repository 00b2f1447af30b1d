//! `Cumo::CUDA::Runtime`, served by the driver.

use cumo_array::Device;
use cumo_cuda::runtime::{compiler, driver};
use cumo_cuda::{Gpu, direct};
use cumo_ir::{Error, ErrorKind, error};
use magnus::Value;

use super::{current_gpu, int};
use crate::boundary::{Call, Outcome, compute, nil};
use crate::convert::arguments::set_current_device;
use crate::convert::numbers::{from_integer, from_size};

pub fn define(runtime: Value) {
    singleton_methods!(runtime, {
        "cudaDriverGetVersion" => |call| call.exactly::<0>().map(|_| from_integer(driver::version().unwrap_or(0).into())),
        "cudaRuntimeGetVersion" => runtime_version,
        "cudaGetDeviceCount" => |call| call.exactly::<0>().map(|_| from_size(cumo_cuda::device_count())),
        "cudaGetDevice" => |call| call.exactly::<0>().and_then(|_| current_gpu()).map(|gpu| from_size(gpu.ordinal())),
        "cudaSetDevice" => set_device,
        "cudaDeviceGetAttributes" => attribute,
        "cudaDeviceSynchronize" => synchronize,
    });
}

/// We use no CUDA runtime library, so this is the toolkit that NVRTC is from.
fn runtime_version(call: Call<'_>) -> Outcome<Value> {
    call.exactly::<0>()?;
    let (major, minor) = compiler::version()?;
    Ok(from_integer((1000 * major + 10 * minor).into()))
}

fn set_device(call: Call<'_>) -> Outcome<Value> {
    let id = int(call.exactly::<1>()?[0])?;
    let ordinal = u16::try_from(id).map_err(|_| error!(CudaRuntime, "there is no GPU {id} (error=101)"))?;
    Gpu::get(ordinal.into())?;
    set_current_device(Device::Cuda(ordinal)).map(|()| nil())
}

fn attribute(call: Call<'_>) -> Outcome<Value> {
    let [attribute, device] = call.exactly()?;
    let value = direct::attribute(int(attribute)?, int(device)?)
        .map_err(|why| Error::new(ErrorKind::CudaRuntime, why.to_string()))?;
    Ok(from_integer(value.into()))
}

fn synchronize(call: Call<'_>) -> Outcome<Value> {
    call.exactly::<0>()?;
    let device = Device::Cuda(current_gpu()?.ordinal() as u16);
    compute(|| device.synchronize()).map(|()| nil())
}
