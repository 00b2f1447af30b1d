//! The shape and the copying for `concatenate` and its kin.

use cumo_array::{Array, Joining};
use cumo_ir::{Shape, per_axis};
use magnus::{RArray, TryConvert, Value};

use super::creation::from_shape;
use crate::boundary::{Call, Outcome, compute, compute_part, nil, ruby};
use crate::convert::arguments::entry;
use crate::object::Object;

pub fn define(narray: Value) {
    private_methods!(narray, { "joined_shape" => joined_shape, "store_numeric_parts" => store_numeric_parts });
}

/// The receiver is one of the parts. Those with fewer axes gain leading ones. It is nil if they do not fit.
fn joined_shape(call: Call<'_>) -> Outcome<Value> {
    let [parts, axis] = call.exactly()?;
    let (parts, axis) = (RArray::try_convert(parts)?, usize::try_convert(axis)?);
    let shape_at = |index| Object::expect(entry(parts, index))?.peek(|part| per_axis(part.shape()));
    let mut shapes = (0..parts.len()).map(shape_at).collect::<Outcome<Vec<_>>>()?;
    let ndim = shapes.iter().map(|shape| shape.len()).fold(1, usize::max);
    shapes.iter_mut().for_each(|shape| shape.insert_many(0, std::iter::repeat_n(1, ndim - shape.len())));
    let fits = |first: &&Shape| {
        axis < ndim && shapes.iter().all(|shape| (0..ndim).all(|other| other == axis || shape[other] == first[other]))
    };
    let Some(mut joined) = shapes.first().filter(fits).cloned() else { return Ok(nil()) };
    joined[axis] = shapes.iter().fold(0, |sum, shape| shape[axis].saturating_add(sum));
    Ok(from_shape(&joined))
}

fn store_numeric_parts(call: Call<'_>) -> Outcome<Value> {
    let (object, [parts, axis]) = (Object::expect(call.receiver)?, call.exactly()?);
    object.check_writable()?;
    let (target, parts, axis) = (object.numbers()?, RArray::try_convert(parts)?, usize::try_convert(axis)?);
    let part_at = |index| Object::expect(entry(parts, index))?.numbers();
    let fusable = if parts.len() <= Joining::MAX_FUSED_PARTS { 0..parts.len() } else { 0..0 };
    let few = fusable.map(|index| part_at(index).map(|part| Array::clone(&part))).collect::<Outcome<Vec<_>>>()?;
    let mut joining = compute_part(|| Joining::new(target.dtype(), target.shape(), axis, target.device(), &few))?;
    for index in 0..parts.len() {
        let part = part_at(index)?;
        compute_part(|| joining.add(&part))?;
        ruby().thread_check_ints()?;
    }
    let joined = joining.finish()?;
    compute(|| target.store(&joined)).map(|()| call.receiver)
}
