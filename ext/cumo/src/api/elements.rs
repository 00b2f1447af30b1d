//! Reading and writing elements.

use cumo_array::{Array, Subscript};
use cumo_ir::{DType, ErrorKind};
use magnus::Value;

use super::layout::receiver;
use crate::boundary::{Call, Outcome, compute, nil};
use crate::convert::lists;
use crate::convert::numbers::{self, from_scalar};
use crate::convert::operands::{self, element_of, is_compatible_mode};
use crate::convert::subscripts::{plain_offset, plain_view, subscripts, wrap};
use crate::object::{Handle, Kind, Object};

pub fn define(class: Value, dtype: DType) {
    methods!(class, {
        "[]" => |call| read(call, is_compatible_mode(), operands::is_number),
        "aref_cpu" => |call| read(call, true, has_no_axes),
        "[]=" => write,
        "extract_cpu" => |call| extract(call, true, has_no_axes),
        "to_a" => |call| lists::from_array(&receiver(call)?.array()?),
        "allocate" => allocate,
        "fill" => fill,
        "store" => |call| store(&Object::expect(call.receiver)?.writable()?, call.exactly::<1>()?[0]).map(|()| call.receiver),
        "coerce_cast" => |call| call.exactly::<1>().map(|_| nil()),
    });
    if dtype == DType::Bit {
        methods!(class, { "extract" => |call| extract(call, true, has_no_axes) });
    } else {
        methods!(class, { "extract" => |call| extract(call, is_compatible_mode(), operands::is_number) });
    }
}

/// The outcome of work that is nearly always instant, unless it needs all that [`compute`] can do for it.
#[inline]
fn if_instant<T>(outcome: cumo_ir::Result<Option<T>>) -> Outcome<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Index => Err(error.into()),
        _ => Ok(outcome.ok().flatten()),
    }
}

fn has_no_axes(array: &Array) -> Outcome<bool> {
    Ok(array.ndim() == 0)
}

#[inline]
fn read(call: Call<'_>, as_number: bool, is_number: fn(&Array) -> Outcome<bool>) -> Outcome<Value> {
    let object = Object::expect(call.receiver)?;
    let stored = |array: &Array| plain_offset(array, call.arguments)?.map_or(Ok(None), |at| array.stored_element(at));
    if let Some(element) = if_instant(object.peek(stored)?)? {
        if as_number {
            return Ok(from_scalar(element));
        }
        return Ok(object.wrap_sibling(Array::uniform(element, &[], object.peek(Array::device)?)?));
    }
    read_view(call, object, as_number, is_number)
}

#[inline(never)]
fn read_view(
    call: Call<'_>,
    object: Handle<'_>,
    as_number: bool,
    is_number: fn(&Array) -> Outcome<bool>,
) -> Outcome<Value> {
    let plain = |array: &Array| plain_view(array, call.arguments).filter(|_| matches!(array.is_allocated(), Ok(true)));
    if let Some(view) = object.peek(plain)? {
        return Ok(object.wrap_view(view));
    }
    let (subscripts, array) = (subscripts(call.arguments, object)?, object.array()?);
    if let [Subscript::Array(mask)] = &subscripts[..]
        && !object.is_byte_swapped.get()
        && let Some(selection) = compute(|| array.selection(mask))?
    {
        return Ok(Object::deferred(object.class(), selection, object.owner()));
    }
    let view = compute(|| array.subscript(&subscripts, false).and_then(|view| array.check_allocated().map(|()| view)))?;
    match subscripts[..] {
        _ if as_number && is_number(&view)? => element_of(&view).map(from_scalar),
        // An element is a value: it neither follows later writes nor keeps its array alive.
        _ if view.ndim() == 0 => Ok(object.wrap_sibling(compute(|| settled_copy(&view))?)),
        // Numo reshapes what a nested list picks, which copies it.
        [Subscript::Array(_)] if view.ndim() > 1 => Ok(object.wrap_sibling(compute(|| view.dup())?)),
        _ => wrap(object, view, &subscripts, false),
    }
}

fn settled_copy(array: &Array) -> cumo_ir::Result<Array> {
    array.dup().and_then(|copy| copy.settle().map(|()| copy))
}

fn write(call: Call<'_>) -> Outcome<Value> {
    let Some((&source, given)) = call.arguments.split_last() else { return Err(call.wrong_count(1, usize::MAX)) };
    let object = Object::expect(call.receiver)?;
    object.check_writable()?;
    let number = numbers::plain_number(source);
    if let (Some(number), Kind::Numeric(dtype)) = (number, object.kind)
        && given.iter().all(|&subscript| numbers::fixnum(subscript).is_some())
    {
        let element = cumo_array::checked_scalar(dtype, number)?;
        let written = |array: &Array| {
            plain_offset(array, given)?.map(|offset| array.try_write_element(offset, element)).transpose()
        };
        if if_instant(object.peek(written)?)? == Some(true) {
            return Ok(source);
        }
    }
    if let Some(view) = object.peek(|array| plain_view(array, given))? {
        return store(&view, source).map(|()| source);
    }
    let (subscripts, array) = (subscripts(given, object)?, object.array()?);
    if let [Subscript::Array(mask)] = &subscripts[..]
        && mask.dtype() == DType::Bit
        && store_where(&array, mask, source)?
    {
        return Ok(source);
    }
    store(&compute(|| array.subscript(&subscripts, false))?, source).map(|()| source)
}

/// Says whether it could store the source without listing the mask's positions.
fn store_where(array: &Array, mask: &Array, source: Value) -> Outcome<bool> {
    if let Some(selection) = Object::of(source).and_then(|source| source.selection()) {
        return compute(|| array.store_where(mask, &selection));
    }
    if numbers::plain_number(source).is_none() {
        return Ok(false);
    }
    let element = numbers::scalar(array.dtype(), source)?;
    compute(|| array.fill_where(mask, element))
}

fn extract(call: Call<'_>, as_number: bool, is_number: fn(&Array) -> Outcome<bool>) -> Outcome<Value> {
    let array = receiver(call)?.array()?;
    if as_number && is_number(&array)? { element_of(&array).map(from_scalar) } else { Ok(call.receiver) }
}

fn allocate(call: Call<'_>) -> Outcome<Value> {
    let object = receiver(call)?;
    let array = object.array()?;
    if !compute(|| array.is_allocated())? {
        object.check_writable()?;
        compute(|| array.allocate())?;
    }
    Ok(call.receiver)
}

fn fill(call: Call<'_>) -> Outcome<Value> {
    let (array, [given]) = (Object::expect(call.receiver)?.writable()?, call.exactly()?);
    if let Some(source) = Object::of(given)
        && source.peek(Array::ndim)? == 0
    {
        return store(&array, given).map(|()| call.receiver);
    }
    let element = numbers::scalar(array.dtype(), given)?;
    compute(|| array.fill(element)).map(|()| call.receiver)
}

/// An array broadcasts, and so does the one that anything else casts to.
fn store(target: &Array, given: Value) -> Outcome<()> {
    if numbers::plain_number(given).is_some() {
        let element = numbers::scalar(target.dtype(), given)?;
        return compute(|| target.fill(element));
    }
    let source = match Object::of(given) {
        Some(object) if object.kind != Kind::Ruby => object.array()?,
        _ => operands::cast(given, target.dtype(), target.device())?,
    };
    // The Array of an empty array has lost its other axes.
    if target.size() == 0 && source.shape() == [0] {
        return Ok(());
    }
    compute(|| target.store(&source))
}
