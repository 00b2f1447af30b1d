//! Ops of the table on arrays and numbers: their dtype, shape and guards.

use cumo_ir::{DType, Guard, Number, Op, Result, Scalar, Shape, bail, error, extent, per_axis, same_axes};
use smallvec::SmallVec;

use super::assignment::check_casts;
use super::comparisons::compare;
use super::promotion::{checked_scalar, common_dtype};
use crate::array::Array;
use crate::backend::Device;
use crate::record::{Formula, Recipe, Value};

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Array(&'a Array),
    /// It takes the dtype of the arrays that it meets, as far as its kind allows.
    Number(Number),
}

impl<'a> Input<'a> {
    #[inline]
    pub fn array(&self) -> Option<&'a Array> {
        if let Input::Array(array) = self { Some(array) } else { None }
    }
}

/// The shape that all broadcast to.
pub fn broadcast_shapes<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
    let mut shapes = shapes.into_iter();
    let mut common = per_axis(shapes.next().unwrap_or_default());
    for shape in shapes {
        if same_axes(shape, &common) {
            continue;
        }
        let mut wider = Shape::from_elem(1, shape.len().saturating_sub(common.len()));
        wider.extend_from_slice(&common);
        for (extent, &other) in wider.iter_mut().rev().zip(shape.iter().rev()) {
            match (*extent, other) {
                (1, _) => *extent = other,
                (own, _) if own == other || other == 1 => {}
                _ => bail!(Shape, "shapes {common:?} and {shape:?} do not broadcast"),
            }
        }
        extent::element_count(&wider)?;
        common = wider;
    }
    Ok(common)
}

/// A formula over the inputs' common shape, on the device of the first array or else the current one.
pub(super) fn formula_over(inputs: &[Input<'_>], current: &dyn Fn() -> Result<Device>) -> Result<Formula> {
    let arrays = || inputs.iter().filter_map(Input::array);
    let device = arrays().next().map_or_else(current, |array| Ok(array.device()))?;
    Ok(Formula::over(&broadcast_shapes(arrays().map(Array::shape))?, device))
}

pub(super) fn value_of(formula: &mut Formula, input: Input<'_>, dtype: DType) -> Result<Value> {
    match input {
        Input::Number(number) => checked_scalar(dtype, number).map(Value::Scalar),
        Input::Array(array) => {
            check_casts(array.dtype(), dtype)?;
            formula.input(array).map(|value| formula.cast(value, dtype))
        }
    }
}

pub(super) fn needs_array() -> Result<Device> {
    bail!(Type, "one of the arguments must be an array")
}

/// The dtype in which an op's inputs meet. A condition takes no part in that.
pub(super) fn dtype_for(op: Op, inputs: &[Input<'_>]) -> DType {
    common_dtype(if op == Op::Select { &inputs[1..] } else { inputs })
}

/// An op in the dtype in which the inputs meet.
pub fn elementwise(op: Op, inputs: &[Input<'_>]) -> Result<Recipe> {
    match *inputs {
        [left, right] if op.compares() => compare(op, [left, right]),
        _ => math(op, dtype_for(op, inputs), inputs, &needs_array),
    }
}

/// An op on a given dtype, to which the inputs are cast.
pub fn math(op: Op, dtype: DType, inputs: &[Input<'_>], current: &dyn Fn() -> Result<Device>) -> Result<Recipe> {
    let signature = op.signature(dtype).ok_or_else(|| error!(Type, "{} is not defined for {dtype}", op.name()))?;
    let mut formula = formula_over(inputs, current)?;
    if dtype.is_integer()
        && formula.size() > 0
        && let Some((guard, &input)) = op.guard().zip(inputs.last())
    {
        enforce(guard, input, dtype)?;
    }
    if op.has_order() {
        check_order(inputs[0])?;
    }
    // A value is large, and `collect` would move each several times.
    let mut args = SmallVec::new();
    for (&input, &wanted) in inputs.iter().zip(signature.args) {
        args.push(value_of(&mut formula, if op.wraps() { input.wrapped(wanted) } else { input }, wanted)?);
    }
    let value = formula.map(op, dtype, signature.result, args);
    Ok(formula.finish(value))
}

/// The order of a Bessel function must survive its cast to Int32, and be one that the kernels take.
fn check_order(input: Input<'_>) -> Result<()> {
    let most = f64::from(Op::MAX_ORDER);
    let is_refused = match input {
        Input::Number(number) => {
            let order: f64 = checked_scalar(DType::DFloat, number)?.get();
            order.fract() != 0.0 || order.abs() > most
        }
        Input::Array(array) => {
            let mut formula = Formula::over(array.shape(), array.device());
            let order = value_of(&mut formula, input, DType::DFloat)?;
            let size = formula.apply(Op::Abs, DType::DFloat, [order]);
            let whole = formula.apply(Op::Trunc, DType::DFloat, [size.clone()]);
            let allowed = formula.binary(Op::ClipAbove, whole, Value::Scalar(Scalar::new(most)));
            let differs = formula.binary(Op::Ne, allowed, size);
            formula.finish(differs).count()? > 0
        }
    };
    if is_refused {
        bail!(Argument, "the order must be a whole number between -{most} and {most}");
    }
    Ok(())
}

fn enforce(guard: Guard, input: Input<'_>, dtype: DType) -> Result<()> {
    let refused = match (guard, dtype.integer_range()) {
        (Guard::ZeroDivisor, _) => 0,
        (Guard::SignedMinimum, Some((least, _))) if least < 0 => least,
        (Guard::SignedMinimum, _) => return Ok(()),
    };
    let refused = Scalar::integer(dtype, refused);
    let is_there = match input {
        Input::Number(number) => checked_scalar(dtype, number)? == refused,
        Input::Array(array) => {
            array.settle_if_pending()?;
            let (formula, value) = Formula::on(array)?;
            let matches = formula.apply(Op::Eq, dtype, [value, Value::Scalar(refused)]);
            formula.finish(matches).count()? > 0
        }
    };
    match guard {
        Guard::ZeroDivisor if is_there => bail!(ZeroDivision, "divided by 0"),
        Guard::SignedMinimum if is_there => bail!(Value, "{refused:?} has no positive twin in {dtype}"),
        _ => Ok(()),
    }
}

/// Limits an array from below, from above, or both, in the dtype in which all meet.
pub fn clip(array: &Array, least: Option<Input<'_>>, greatest: Option<Input<'_>>) -> Result<Recipe> {
    let inputs: SmallVec<[Input<'_>; 3]> = [Some(Input::Array(array)), least, greatest].into_iter().flatten().collect();
    let (dtype, mut formula) = (common_dtype(&inputs), formula_over(&inputs, &needs_array)?);
    if dtype.is_complex() {
        bail!(Type, "{dtype} has no order to clip by");
    }
    // A limit that no element can pass need not fit the dtype.
    let (low, high) = dtype.integer_range().unwrap_or((i128::MIN, i128::MAX));
    let within = |limit, low, high| match limit {
        Input::Number(Number::Integer(whole)) => Input::Number(Number::Integer(whole.clamp(low, high))),
        _ => limit,
    };
    let least = least.map(|limit| within(limit, low, i128::MAX));
    let greatest = greatest.map(|limit| within(limit, i128::MIN, high));
    let is_crossed = match (least, greatest) {
        (None, None) => bail!(Argument, "at least one limit is needed"),
        (Some(Input::Number(least)), Some(Input::Number(greatest))) => {
            match (checked_scalar(dtype, least)?.number(), checked_scalar(dtype, greatest)?.number()) {
                (Number::Integer(least), Number::Integer(greatest)) => least > greatest,
                (Number::Float(least), Number::Float(greatest)) => least > greatest,
                _ => false,
            }
        }
        (Some(least), Some(greatest)) => math(Op::Gt, dtype, &[least, greatest], &needs_array)?.count()? > 0,
        _ => false,
    };
    if is_crossed {
        bail!(Operation, "the lower limit is above the upper one");
    }
    let steps = [least.map(|limit| (Op::ClipBelow, limit)), greatest.map(|limit| (Op::ClipAbove, limit))];
    // Without axes, it might not lead the promotion of each step.
    if array.dtype() == dtype
        && array.ndim() > 0
        && let Some(clipped) = array.after_now(steps.into_iter().flatten())?
    {
        return clipped.as_recipe();
    }
    let mut value = value_of(&mut formula, inputs[0], dtype)?;
    for (op, limit) in steps.into_iter().flatten() {
        let limit = value_of(&mut formula, limit, dtype)?;
        value = formula.binary(op, value, limit);
    }
    Ok(formula.finish(value))
}
