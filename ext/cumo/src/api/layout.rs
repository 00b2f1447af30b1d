//! What an array says about itself, and its flags.

use cumo_array::Array;
use cumo_ir::{DType, Shape, extent, per_axis};
use magnus::Value;
use magnus::value::ReprValue;

use super::creation::from_shape;
use super::library::{from_device, named_device};
use crate::boundary::{Call, Outcome, boolean, compute, nil, ruby};
use crate::convert::arguments::reduce_options;
use crate::convert::numbers::{from_size, integer};
use crate::object::{Handle, Kind, Object};

pub fn define(narray: Value) {
    methods!(narray, {
        "shape" => |call| Ok(from_shape(&receiver(call)?.peek(|array| per_axis(array.shape()))?)),
        "size" | "length" | "total" => |call| receiver(call)?.peek(Array::size).map(from_size),
        "ndim" | "rank" => |call| receiver(call)?.peek(Array::ndim).map(from_size),
        "empty?" => |call| receiver(call)?.peek(|array| boolean(array.size() == 0)),
        "byte_size" => byte_size,
        "contiguous?" => |call| receiver(call)?.peek(Array::is_contiguous).map(boolean),
        "fortran_contiguous?" => |call| receiver(call)?.peek(Array::is_fortran_contiguous).map(boolean),
        "row_major?" => |call| receiver(call).map(|_| boolean(true)),
        "column_major?" => |call| receiver(call).map(|_| boolean(false)),
        "byte_swapped?" => |call| receiver(call).map(|object| boolean(object.is_byte_swapped.get())),
        "inplace?" => |call| receiver(call).map(|object| boolean(object.is_inplace.get())),
        "inplace" => inplace,
        "inplace!" => |call| set_inplace(call, true),
        "out_of_place!" | "not_inplace!" => |call| set_inplace(call, false),
        "device" => |call| receiver(call)?.peek(Array::device).map(from_device),
        "to_device" => to_device,
        "explain" => explain,
        "free" => free,
    });
    private_methods!(narray, {
        "allocated?" => |call| receiver(call)?.array().and_then(|array| compute(|| array.is_allocated())).map(boolean),
        "byte_swapped=" => set_byte_swapped,
        "check_writable" => |call| receiver(call)?.check_writable().map(|()| nil()),
        "owner" => |call| receiver(call).map(|object| object.owner()),
        "storage_size" => |call| receiver(call)?.peek(Array::storage_len).map(from_size),
        "element_offsets" => |call| receiver(call)?.array().and_then(|array| compute(|| array.offsets(DType::Int64))).map(Object::numeric),
        "reduction_axes" => reduction_axes,
        "rolled" => rolled,
    });
}

/// For a method without arguments.
#[inline]
pub fn receiver<'a>(call: Call<'a>) -> Outcome<Handle<'a>> {
    call.exactly::<0>().and_then(|_| Object::expect(call.receiver))
}

fn byte_size(call: Call<'_>) -> Outcome<Value> {
    let object = receiver(call)?;
    let size = object.peek(Array::size)?;
    match object.kind {
        Kind::Numeric(dtype) => Ok(from_size(extent::byte_count(dtype, size)?)),
        Kind::Ruby => Ok(call.receiver.class().funcall::<_, _, Value>("byte_size", ())?.funcall("*", (size,))?),
    }
}

fn inplace(call: Call<'_>) -> Outcome<Value> {
    let object = receiver(call)?;
    let view = object.wrap_view(object.array()?);
    Object::expect(view)?.is_inplace.set(true);
    Ok(view)
}

fn set_inplace(call: Call<'_>, on: bool) -> Outcome<Value> {
    let object = receiver(call)?;
    if object.is_inplace.get() != on {
        object.check_not_frozen()?;
        object.is_inplace.set(on);
    }
    Ok(call.receiver)
}

fn set_byte_swapped(call: Call<'_>) -> Outcome<Value> {
    let (object, [swapped]) = (Object::expect(call.receiver)?, call.exactly()?);
    object.check_not_frozen()?;
    object.is_byte_swapped.set(swapped.to_bool());
    Ok(swapped)
}

/// The receiver, if it is there already. Ruby's own objects stay on the host.
fn to_device(call: Call<'_>) -> Outcome<Value> {
    let (object, device) = (Object::expect(call.receiver)?, named_device(call.exactly::<1>()?[0])?);
    let array = object.array()?;
    if object.kind == Kind::Ruby || array.device() == device {
        return Ok(call.receiver);
    }
    let moved = object.wrap_sibling(compute(|| array.to_device(device))?);
    Object::expect(moved)?.is_byte_swapped.set(object.is_byte_swapped.get());
    Ok(moved)
}

fn rolled(call: Call<'_>) -> Outcome<Value> {
    let object = Object::expect(call.receiver)?;
    let places = call.arguments.iter().map(|&given| integer(given).map(|by| by as usize));
    let (array, by) = (object.numbers()?, places.collect::<Outcome<Shape>>()?);
    Ok(object.wrap_sibling(compute(|| array.rolled(&by))?))
}

fn explain(call: Call<'_>) -> Outcome<Value> {
    let array = receiver(call)?.numbers()?;
    Ok(ruby().str_new(&compute(|| array.explain())?).as_value())
}

fn free(call: Call<'_>) -> Outcome<Value> {
    let object = receiver(call)?;
    let array = object.writable()?;
    if !object.is_view() {
        compute(|| array.free())?;
    }
    Ok(call.receiver)
}

fn reduction_axes(call: Call<'_>) -> Outcome<Value> {
    let options = reduce_options(call, Object::expect(call.receiver)?.peek(Array::ndim)?)?;
    Ok(from_shape(&options.axes.iter().collect::<Vec<_>>()))
}
