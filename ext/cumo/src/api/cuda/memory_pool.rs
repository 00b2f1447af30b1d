//! `Cumo::CUDA::MemoryPool`. Before a GPU is in use, its pool is empty.

use cumo_array::Device;
use cumo_cuda::Gpu;
use cumo_cuda::runtime::pool::{self, Usage};
use magnus::Value;

use crate::boundary::{Call, Outcome, boolean, nil};
use crate::convert::arguments::current_device;
use crate::convert::numbers::from_size;

pub fn define(module: Value) {
    singleton_methods!(module, {
        "enable" => |call| call.exactly::<0>().map(|_| boolean(pool::set_enabled(true))),
        "disable" => |call| call.exactly::<0>().map(|_| boolean(pool::set_enabled(false))),
        "enabled?" => |call| call.exactly::<0>().map(|_| boolean(pool::is_enabled())),
        "free_all_blocks" => |call| call.at_most::<1>(0).map(|_| cumo_array::pressure::release_free_blocks()).map(|()| nil()),
        "n_free_blocks" => |call| usage(call).map(|usage| from_size(usage.free_blocks)),
        "used_bytes" => |call| usage(call).map(|usage| from_size(usage.used_bytes)),
        "free_bytes" => |call| usage(call).map(|usage| from_size(usage.free_bytes)),
        "total_bytes" => |call| usage(call).map(|usage| from_size(usage.total_bytes())),
    });
    // Reads CUMO_MEMORY_POOL now, as the other switches are.
    pool::is_enabled();
}

fn usage(call: Call<'_>) -> Outcome<Usage> {
    call.exactly::<0>()?;
    let ordinal = if let Device::Cuda(ordinal) = current_device()? { ordinal.into() } else { 0 };
    Ok(Gpu::if_started(ordinal).map(Gpu::pool_usage).unwrap_or_default())
}
