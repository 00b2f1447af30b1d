//! Making arrays, and the class methods that describe them.

use cumo_array::{Array, Device};
use cumo_ir::{DType, Scalar, bail};
use magnus::value::ReprValue;
use magnus::{RArray, RHash, Value};

use crate::boundary::{Call, Outcome, compute, list, nil, ruby};
use crate::classes::classes;
use crate::convert::arguments::{self, current_device};
use crate::convert::lists::Survey;
use crate::convert::numbers::from_size;
use crate::convert::{class_name, operands};
use crate::object::{Kind, Object};

pub fn define_shared(narray: Value) {
    private_methods!(narray, {
        "initialize" => initialize,
        "initialize_copy" => initialize_copy,
    });
    methods!(narray, { "new_narray" => new_narray });
    singleton_methods!(narray, {
        "cast" => |call| cast_to_fit(call.exactly::<1>()?[0]),
        "[]" => |call| cast_to_fit(list(call.arguments)),
        "array_type" => |call| Ok(class_for(Survey::of(call.exactly::<1>()?[0])?.kind)),
        "array_shape" => |call| Ok(from_shape(&Survey::of(call.exactly::<1>()?[0])?.shape)),
        "upcast" => upcast,
        "byte_size" => |call| call.exactly::<0>().and_then(|_| Ok(call.receiver.funcall("const_get", ("ELEMENT_BYTE_SIZE",))?)),
    });
}

pub fn from_shape(shape: &[usize]) -> Value {
    let mut extents = [nil(); cumo_ir::extent::MAX_AXES];
    extents.iter_mut().zip(shape).for_each(|(item, &extent)| *item = from_size(extent));
    list(&extents[..shape.len()])
}

fn blank(kind: Kind, shape: &[usize], device: impl FnOnce() -> Outcome<Device>) -> Outcome<Array> {
    Ok(match kind {
        Kind::Numeric(dtype) => Array::unallocated(dtype, shape, device()?)?,
        Kind::Ruby => Array::uniform(Scalar::zero(DType::Bit), shape, Device::Cpu)?,
    })
}

fn initialize(call: Call<'_>) -> Outcome<Value> {
    let object = Object::expect(call.receiver)?;
    object.replace(blank(object.kind, &arguments::shape(call.arguments)?, current_device)?, true).map(|()| nil())
}

fn initialize_copy(call: Call<'_>) -> Outcome<Value> {
    let (object, source) = (Object::expect(call.receiver)?, Object::expect(call.exactly::<1>()?[0])?);
    if source.kind != object.kind {
        bail!(Type, "can't copy {} into {}", class_name(source.value), class_name(object.value));
    }
    let array = source.array()?;
    object.replace(compute(|| array.dup())?, true)?;
    object.is_byte_swapped.set(source.is_byte_swapped.get());
    Ok(call.receiver)
}

fn new_narray(call: Call<'_>) -> Outcome<Value> {
    call.exactly::<0>()?;
    let object = Object::expect(call.receiver)?;
    let array = object.array()?;
    Ok(object.wrap_sibling(blank(object.kind, array.shape(), || Ok(array.device()))?))
}

fn cast_value(given: Value, dtype: DType) -> Outcome<Value> {
    match Object::of(given) {
        Some(object) if object.kind == Kind::Numeric(dtype) => Ok(given),
        _ => operands::cast(given, dtype, current_device()?).map(Object::numeric),
    }
}

pub fn cast(call: Call<'_>, dtype: DType) -> Outcome<Value> {
    cast_value(call.exactly::<1>()?[0], dtype)
}

pub fn from_arguments(call: Call<'_>, dtype: DType) -> Outcome<Value> {
    cast_value(list(call.arguments), dtype)
}

fn class_for(kind: Option<Kind>) -> Value {
    match kind {
        Some(Kind::Numeric(dtype)) => classes().of(dtype),
        Some(Kind::Ruby) => classes().robject(),
        None => classes().of(DType::Int32),
    }
}

fn cast_to_fit(given: Value) -> Outcome<Value> {
    let contents = if Object::of(given).is_some() { given } else { operands::unwrapped(given)? };
    if Object::of(contents).is_some() {
        return Ok(contents);
    }
    if RArray::from_value(contents).is_none() && !contents.is_kind_of(ruby().class_numeric()) {
        bail!(Type, "can't make an array of {}", class_name(given));
    }
    match Survey::of(contents)?.kind.unwrap_or(Kind::Numeric(DType::Int32)) {
        Kind::Numeric(dtype) => cast_value(contents, dtype),
        Kind::Ruby => Ok(classes().robject().funcall("cast", (contents,))?),
    }
}

/// Either class may have the entry.
fn upcast(call: Call<'_>) -> Outcome<Value> {
    let [other] = call.exactly()?;
    let entry = |class: Value, key: Value| -> Outcome<Value> {
        let has_table =
            class.respond_to("upcast", false)? && class.funcall::<_, _, bool>("const_defined?", ("UPCAST",))?;
        Ok(if has_table { class.funcall::<_, _, RHash>("const_get", ("UPCAST",))?.lookup(key)? } else { nil() })
    };
    match entry(call.receiver, other)? {
        _ if call.receiver.eql(other)? => Ok(other),
        found if found.is_nil() => entry(other, call.receiver),
        found => Ok(found),
    }
}
