//! Subscripts.

use cumo_array::{Array, Device, Range, Subscript};
use cumo_ir::{DType, bail};
use magnus::value::{Qfalse, Qtrue, ReprValue};
use magnus::{RArray, Symbol, Value};
use smallvec::SmallVec;

use super::lists::{self, Survey};
use super::operands::keeps_cumos_quirks;
use super::{arguments, numbers};
use crate::boundary::{Outcome, compute, inspect};
use crate::object::{Handle, Kind, Object};

pub type Subscripts = SmallVec<[Subscript; 3]>;

/// The positions, if all subscripts are small Integers and there are few.
#[inline]
pub fn plain_positions(given: &[Value]) -> Option<SmallVec<[i64; 8]>> {
    let mut positions = SmallVec::new();
    for &subscript in given {
        positions.push(numbers::fixnum(subscript)?);
    }
    Some(positions)
}

pub fn subscripts(given: &[Value], object: Handle<'_>) -> Outcome<Subscripts> {
    if keeps_cumos_quirks() && !given.is_empty() && object.peek(Array::size)? == 0 {
        bail!(Shape, "can't subscript an empty array");
    }
    given.iter().map(|&given| subscript(given, object.kind)).collect()
}

/// The view that subscripts have made, with the axes that they marked.
pub fn wrap(source: Handle<'_>, view: Array, subscripts: &[Subscript], keeps_axes: bool) -> Outcome<Value> {
    let marked = Subscript::marked_axes(subscripts, keeps_axes, view.ndim());
    let view = source.wrap_view(view);
    if !marked.is_empty() {
        Object::expect(view)?.marked_axes.set(marked);
    }
    Ok(view)
}

fn subscript(given: Value, kind: Kind) -> Outcome<Subscript> {
    if let Some(position) = numbers::fixnum(given) {
        return Ok(Subscript::At(position));
    }
    if given.is_nil() || Qtrue::from_value(given).is_some() {
        return Ok(Subscript::Range(Range::ALL));
    }
    if Qfalse::from_value(given).is_some() {
        return Ok(Subscript::Rest);
    }
    if let Some(object) = Object::of(given).filter(|object| object.kind != Kind::Ruby) {
        let array = object.array()?;
        // Elements that Ruby holds are on the host, whichever device the subscript is on.
        return Ok(Subscript::Array(if kind == Kind::Ruby { compute(|| array.on_host())? } else { array }));
    }
    if let Some(list) = RArray::from_value(given) {
        return Ok(Subscript::Array(lists::to_array(list, DType::Int64, &Survey::of(given)?.shape, Device::Cpu)?));
    }
    if let Some(range) = arguments::range(given)? {
        return Ok(Subscript::Range(range));
    }
    let symbol = Symbol::from_value(given).map(Symbol::name).transpose()?;
    Ok(match symbol.as_deref() {
        Some("all" | "*") => Subscript::Range(Range::ALL),
        Some("reverse") => Subscript::Range(Range::REVERSE),
        Some("new" | "-") => Subscript::NewAxis,
        Some("rest" | "~") => Subscript::Rest,
        Some("reduce" | "sum" | "+") => Subscript::Marked,
        None if numbers::numeric(given)?.is_some() => Subscript::At(numbers::integer(given)?),
        _ => bail!(Index, "{} is not a subscript", inspect(given)?),
    })
}
