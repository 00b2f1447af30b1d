//! Sharing memory with other libraries.

mod export;
mod import;

use magnus::{IntoValue, Value};

use super::layout::receiver;
use crate::boundary::{Call, Outcome, compute, ruby};
use crate::object::Object;

pub fn define(cumo: Value, narray: Value) {
    export::register(narray);
    singleton_methods!(cumo, { "from_memory_view" => import::from_memory_view });
    private_methods!(narray, { "export_memory" => export_memory });
}

/// The lease, the address, and the stream of a GPU, whose context is made current and whose work is done.
fn export_memory(call: Call<'_>) -> Outcome<Value> {
    let array = receiver(call)?.numbers()?;
    let export = compute(|| array.export())?;
    compute(|| array.device().synchronize())?;
    let stream = array.device().gpu()?.map(|gpu| gpu.make_current().map(|()| gpu.stream() as usize)).transpose()?;
    Ok((Object::numeric(export.lease), export.address, stream).into_value_with(&ruby()))
}
