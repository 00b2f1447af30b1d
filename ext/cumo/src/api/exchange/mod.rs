//! Sharing memory with other libraries.

mod dlpack;
mod export;
mod import;
mod loops;
mod pointers;

use magnus::value::ReprValue;
use magnus::{Error, IntoValue, Module, RModule, Value};

use super::layout::receiver;
use crate::boundary::{Call, Outcome, compute, ruby};
use crate::object::Object;

pub fn define(cumo: RModule, narray: Value) -> Result<(), Error> {
    export::register(narray);
    singleton_methods!(cumo.as_value(), {
        "from_memory_view" => import::from_memory_view,
        "from_dlpack" => dlpack::from_dlpack,
    });
    methods!(narray, { "to_dlpack" => dlpack::to_dlpack });
    private_methods!(narray, { "export_memory" => export_memory });
    // What `numo/narray.h` calls. Extensions outlive an upgrade of this gem, so these and their structs must stay.
    singleton_methods!(cumo.define_module("CInterface")?.as_value(), {
        "get_narray" => pointers::describe,
        "get_pointer" => pointers::pointer,
        "ndloop" => loops::run,
    });
    Ok(())
}

/// The lease, the address, and the stream of a GPU, whose context is made current and whose work is done.
fn export_memory(call: Call<'_>) -> Outcome<Value> {
    let array = receiver(call)?.numbers()?;
    let export = compute(|| array.export())?;
    compute(|| array.device().synchronize())?;
    let stream = array.device().gpu()?.map(cumo_cuda::Gpu::share_stream).transpose()?;
    Ok((Object::numeric(export.lease), export.address, stream).into_value_with(&ruby()))
}
