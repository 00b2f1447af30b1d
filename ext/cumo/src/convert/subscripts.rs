//! Subscripts.

use cumo_array::{Array, Device, Range, Subscript, checked_scalar};
use cumo_ir::{DType, Number, Result, bail};
use magnus::value::{Qfalse, Qtrue, ReprValue};
use magnus::{RArray, Symbol, Value};
use smallvec::SmallVec;

use super::{arguments, numbers, operands};
use crate::boundary::{Outcome, compute, inspect, ruby};
use crate::classes::classes;
use crate::object::{Handle, Kind, Object};

pub type Subscripts = SmallVec<[Subscript; 3]>;

/// The offset of the element that the subscripts name, if they are small Integers. See [`Array::element_offset`].
#[inline(always)]
pub fn plain_offset(array: &Array, given: &[Value]) -> Result<Option<usize>> {
    if let &[only] = given
        && let Some(offset) = numbers::fixnum(only).and_then(|position| array.offset_in_vector(position))
    {
        return Ok(Some(offset));
    }
    let mut positions = SmallVec::<[i64; 8]>::new();
    for &subscript in given {
        let Some(position) = numbers::fixnum(subscript) else { return Ok(None) };
        positions.push(position);
    }
    array.element_offset(&positions)
}

/// The view that the subscripts name, if reading them runs no Ruby code. See [`Array::plain_subscript`].
#[inline(always)]
pub fn plain_view(array: &Array, given: &[Value]) -> Option<Array> {
    array.plain_subscript(given.len(), |axis| plain_subscript(given[axis]))
}

pub fn subscripts(given: &[Value], object: Handle<'_>) -> Outcome<Subscripts> {
    if let &[only] = given
        && Qfalse::from_value(only).is_some()
        && object.peek(Array::ndim)? > 0
    {
        bail!(Index, "false is not a mask: == compares whole arrays, and eq compares their elements");
    }
    let mut all = Subscripts::new();
    for &given in given {
        all.push(subscript(given, object)?);
    }
    Ok(all)
}

/// The view that subscripts have made, with the axes that they marked.
pub fn wrap(source: Handle<'_>, view: Array, subscripts: &[Subscript], keeps_axes: bool) -> Outcome<Value> {
    let (ndim, view) = (view.ndim(), source.wrap_view(view));
    if subscripts.iter().any(|subscript| matches!(subscript, Subscript::Marked)) {
        Object::expect(view)?.marked_axes.set(Subscript::marked_axes(subscripts, keeps_axes, ndim));
    }
    Ok(view)
}

#[inline(always)]
fn plain_subscript(given: Value) -> Option<Subscript> {
    match numbers::fixnum(given) {
        Some(position) => Some(Subscript::At(position)),
        None if given.is_nil() || Qtrue::from_value(given).is_some() => Some(Subscript::Range(Range::ALL)),
        None => arguments::plain_range(given).map(Subscript::Range),
    }
}

fn subscript(given: Value, target: Handle<'_>) -> Outcome<Subscript> {
    if let Some(plain) = plain_subscript(given) {
        return Ok(plain);
    }
    if let Some(range) = arguments::range(given)? {
        return Ok(Subscript::Range(range));
    }
    if Qfalse::from_value(given).is_some() {
        return Ok(Subscript::Rest);
    }
    let mut is_list = RArray::from_value(given).is_some();
    if let Some(object) = Object::of(given) {
        let array = object.array()?;
        is_list = array.ndim() > 0;
        if object.kind == Kind::Numeric(DType::Bit) || is_list && object.kind != Kind::Ruby {
            // Elements that Ruby holds are on the host, whichever device the subscript is on.
            return Ok(if target.kind == Kind::Ruby { compute(|| array.on_host())? } else { array }.into());
        }
    }
    if is_list {
        return operands::cast(given, DType::Int64, Device::Cpu).map(Subscript::from);
    }
    if given.is_kind_of(ruby().class_enumerator()) {
        let size = numbers::from_size(target.peek(Array::size)?);
        return subscript(classes().narray().funcall("enumerated", (given, size))?, target);
    }
    let symbol = Symbol::from_value(given).map(Symbol::name).transpose()?;
    Ok(match symbol.as_deref() {
        Some("all" | "*") => Subscript::Range(Range::ALL),
        Some("reverse") => Subscript::Range(Range::REVERSE),
        Some("new" | "-") => Subscript::NewAxis,
        Some("rest" | "~") => Subscript::Rest,
        Some("reduce" | "sum" | "+") => Subscript::Marked,
        _ => match numbers::convertible_to_whole(given)? {
            Some(Number::Float(position)) if position.is_nan() => bail!(Index, "NaN is not a position"),
            Some(position) => Subscript::At(checked_scalar(DType::Int64, position)?.get()),
            None => bail!(Index, "{} is not a subscript", inspect(given)?),
        },
    })
}
