//! Ops of the table on arrays and numbers: their dtype, shape and guards.

use cumo_ir::{DType, Family, Guard, Number, Op, Result, Scalar, Shape, bail, error, extent};
use smallvec::SmallVec;

use super::assignment::check_casts;
use crate::array::Array;
use crate::pending::{Expression, Formula, Recipe, Value};
use crate::storage::Device;

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Array(&'a Array),
    /// It takes the dtype of the arrays that it meets, as far as its kind allows.
    Number(Number),
}

impl<'a> Input<'a> {
    #[inline]
    pub(super) fn array(&self) -> Option<&'a Array> {
        if let Input::Array(array) = self { Some(array) } else { None }
    }
}

/// The dtype in which inputs meet. Numbers alone meet in Int32, Int64, DFloat or DComplex.
#[inline]
pub fn common_dtype(inputs: &[Input<'_>]) -> DType {
    let of_arrays = inputs.iter().filter_map(Input::array).map(Array::dtype).reduce(DType::upcast);
    let is_wide = |input: &Input<'_>| matches!(input, Input::Number(Number::Integer(n)) if i32::try_from(*n).is_err());
    let of_integers = || if inputs.iter().any(is_wide) { DType::Int64 } else { DType::Int32 };
    inputs.iter().fold(of_arrays.unwrap_or_else(of_integers), |dtype, input| match *input {
        Input::Number(number) => with_number(dtype, number),
        Input::Array(_) => dtype,
    })
}

/// The dtype in which an array meets a number.
#[inline]
pub fn with_number(dtype: DType, number: Number) -> DType {
    match number {
        Number::Float(_) if !dtype.is_inexact() => DType::DFloat,
        Number::Complex(_) if !dtype.is_inexact() => DType::DComplex,
        Number::Complex(_) => dtype.upcast(DType::SComplex),
        _ => dtype,
    }
}

/// A number as an element. As in Numo, integers of up to 32 bits wrap from any 32-bit value, and wider ones from any
/// 64-bit value; an unsigned type takes negative ones too.
#[inline]
pub fn checked_scalar(dtype: DType, number: Number) -> Result<Scalar> {
    let whole = match number {
        Number::Complex(value) if !dtype.is_complex() && value.im != 0.0 => {
            bail!(Range, "can't convert {value} into {dtype}")
        }
        _ if !dtype.is_integer() => return Ok(Scalar::from_number(dtype, number)),
        Number::Integer(whole) => whole,
        Number::Float(value) | Number::Complex(cumo_ir::Complex { re: value, .. }) if value.is_nan() => {
            bail!(Range, "NaN is out of range for {dtype}")
        }
        Number::Float(value) | Number::Complex(cumo_ir::Complex { re: value, .. }) => value as i128,
    };
    let half = 1 << (dtype.bits().max(32) - 1);
    if whole < -half || whole >= if dtype.family() == Family::Signed { half } else { 2 * half } {
        let written = if let Number::Float(value) = number { format!("{value:e}") } else { whole.to_string() };
        bail!(Range, "{written} is out of range for {dtype}");
    }
    Ok(Scalar::integer(dtype, whole))
}

/// The shape that all broadcast to.
pub fn broadcast_shapes<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
    let mut shapes = shapes.into_iter();
    let mut common = Shape::from_slice(shapes.next().unwrap_or_default());
    for shape in shapes {
        if shape == &common[..] {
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

fn needs_array() -> Result<Device> {
    bail!(Type, "one of the arguments must be an array")
}

/// An op in the dtype in which the inputs meet.
pub fn elementwise(op: Op, inputs: &[Input<'_>]) -> Result<Recipe> {
    let dtype = common_dtype(if op == Op::Select { &inputs[1..] } else { inputs });
    if let Some(outcome) = foregone_comparison(op, dtype, inputs)? {
        return Ok(outcome);
    }
    math(op, dtype, inputs, &needs_array)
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
    // A value is large, and `collect` would move each several times.
    let mut args = SmallVec::new();
    for (&input, &wanted) in inputs.iter().zip(signature.args) {
        args.push(value_of(&mut formula, input, wanted)?);
    }
    let value = formula.node(signature.result, Expression::Apply { op, on: dtype, args });
    Ok(formula.finish(value))
}

/// Integers compare with a number beyond their range as zero does.
fn foregone_comparison(op: Op, dtype: DType, inputs: &[Input<'_>]) -> Result<Option<Recipe>> {
    let (Some((least, greatest)), Some(signature)) = (dtype.integer_range(), op.signature(dtype)) else {
        return Ok(None);
    };
    let is_comparison = signature.result == DType::Bit && (dtype != DType::Bit || matches!(op, Op::Eq | Op::Ne));
    let is_beyond =
        |input: &Input<'_>| matches!(input, Input::Number(Number::Integer(n)) if !(least..=greatest).contains(n));
    if !is_comparison || op == Op::Select || !inputs.iter().any(is_beyond) {
        return Ok(None);
    }
    inputs.iter().filter_map(Input::array).try_for_each(Array::check_allocated)?;
    let sign = |input: &Input<'_>| if let Input::Number(Number::Integer(n)) = input { n.signum() } else { 0 };
    let formula = formula_over(inputs, &needs_array)?;
    let value = formula.apply(
        op,
        DType::Int8,
        inputs.iter().map(|input| Value::Scalar(Scalar::integer(DType::Int8, sign(input)))),
    );
    Ok(Some(formula.finish(value)))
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

/// Limits an array from below, from above, or both. The limits are cast to its dtype.
pub fn clip(array: &Array, least: Option<Input<'_>>, greatest: Option<Input<'_>>) -> Result<Recipe> {
    let dtype = array.dtype();
    let within_range = |limit| match (limit, dtype.integer_range()) {
        (Input::Number(Number::Integer(n)), Some((low, high))) => Input::Number(Number::Integer(n.clamp(low, high))),
        (Input::Number(Number::Float(x)), Some((low, high))) if !x.is_nan() => {
            Input::Number(Number::Integer((x as i128).clamp(low, high)))
        }
        _ => limit,
    };
    let (least, greatest) = (least.map(within_range), greatest.map(within_range));
    let inputs: SmallVec<[Input<'_>; 3]> = [Some(Input::Array(array)), least, greatest].into_iter().flatten().collect();
    let mut formula = formula_over(&inputs, &needs_array)?;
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
    let mut value = formula.input(array)?;
    for (op, limit) in [(Op::ClipBelow, least), (Op::ClipAbove, greatest)] {
        if let Some(limit) = limit {
            let limit = value_of(&mut formula, limit, dtype)?;
            value = formula.binary(op, value, limit);
        }
    }
    Ok(formula.finish(value))
}
