//! What only Bit arrays do.

use cumo_array::{Array, Axes, Input, Subscript, elementwise};
use cumo_ir::{DType, Number, Op, bail};
use magnus::Value;

use super::layout::receiver;
use super::reductions::receiver_and_options;
use crate::boundary::{Call, Outcome, boolean, compute, list};
use crate::convert::operands::{extracted, is_compatible_mode};
use crate::object::{Kind, Object};

pub fn define(class: Value, dtype: DType) {
    if dtype != DType::Bit {
        return;
    }
    methods!(class, {
        "count_true" | "count_1" | "count" => |call| count(call, true, is_compatible_mode()),
        "count_false" | "count_0" => |call| count(call, false, is_compatible_mode()),
        "count_true_cpu" | "count_1_cpu" | "count_cpu" => |call| count(call, true, true),
        "count_false_cpu" | "count_0_cpu" => |call| count(call, false, true),
        "all?" => |call| test(call, false, Op::Eq),
        "any?" => |call| test(call, true, Op::Ne),
        "none?" => |call| test(call, true, Op::Eq),
        "where" => |call| positions(&receiver(call)?.array()?, true),
        "where2" => where2,
        "mask" => mask,
    });
}

fn count(call: Call<'_>, wanted: bool, as_number: bool) -> Outcome<Value> {
    let (array, options) = receiver_and_options(call)?;
    extracted(compute(|| array.count_along(wanted, options))?, as_number)
}

/// Compares with zero how many Bits equal `counted`. Without arguments, or with no axes left, it is true or false.
fn test(call: Call<'_>, counted: bool, comparison: Op) -> Outcome<Value> {
    let (array, options) = receiver_and_options(call)?;
    let leaves_no_axes = options.axes == Axes::all(array.ndim()) && (!options.keepdims || array.ndim() == 0);
    if leaves_no_axes || call.arguments.is_empty() {
        let set = compute(|| array.count_set())?;
        return Ok(boolean((if counted { set == 0 } else { set == array.size() }) == (comparison == Op::Eq)));
    }
    let compared = || {
        let counts = array.count_along(counted, options)?;
        elementwise(comparison, &[Input::Array(&counts), Input::Number(Number::Integer(0))])?.into_array()
    };
    compute(compared).map(Object::numeric)
}

fn positions(array: &Array, wanted: bool) -> Outcome<Value> {
    compute(|| array.positions_of(wanted)).map(Object::numeric)
}

fn where2(call: Call<'_>) -> Outcome<Value> {
    let array = receiver(call)?.array()?;
    Ok(list(&[positions(&array, true)?, positions(&array, false)?]))
}

/// A view of an array's elements where the receiver is set.
fn mask(call: Call<'_>) -> Outcome<Value> {
    let (mask, object) = (Object::expect(call.receiver)?.array()?, Object::expect(call.exactly::<1>()?[0])?);
    let array = object.array()?;
    if mask.shape() != array.shape() {
        bail!(Shape, "a mask of shape {:?} does not fit shape {:?}", mask.shape(), array.shape());
    }
    let is_rubys = object.kind == Kind::Ruby;
    let selected = compute(|| {
        let mask = if is_rubys { mask.on_host()? } else { mask.clone() };
        if array.size() == 0 {
            array.flatten()
        } else {
            array.flatten()?.subscript(&[Subscript::from(mask.positions_of(true)?)], false)
        }
    })?;
    Ok(object.wrap_view(selected))
}
