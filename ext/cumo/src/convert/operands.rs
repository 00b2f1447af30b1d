//! The other side of an operation, and where its result goes.

use std::sync::atomic::{AtomicBool, Ordering};

use cumo_array::{Array, Device, Input, Recipe};
use cumo_ir::{DType, Number, Scalar, bail};
use magnus::value::ReprValue;
use magnus::{RArray, Value};

use super::arguments::current_device;
use super::lists::{self, Survey};
use super::{class_name, numbers};
use crate::boundary::{Outcome, compute};
use crate::classes::classes;
use crate::object::{Handle, Kind, Object};

/// Whether results without axes are Ruby numbers.
pub static COMPATIBLE_MODE: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_compatible_mode() -> bool {
    COMPATIBLE_MODE.load(Ordering::Relaxed)
}

/// Whether to give the doubtful answers that Cumo's tests insist on. `docs/compatibility.md` lists them.
pub fn keeps_cumos_quirks() -> bool {
    !is_compatible_mode()
}

pub enum Operand {
    Array(Array),
    Number(Number),
}

impl Operand {
    /// A list becomes an array like `model`, or without one, of the class that suits it.
    #[inline]
    pub fn of(given: Value, model: Option<&Array>) -> Outcome<Operand> {
        if let Some(number) = numbers::plain_number(given) {
            return Ok(Operand::Number(number));
        }
        match Object::of(given) {
            Some(object) if object.kind != Kind::Ruby => Operand::of_object(object),
            _ => Operand::of_rare(given, model),
        }
    }

    #[inline]
    pub fn of_object(object: Handle<'_>) -> Outcome<Operand> {
        object.as_literal().map_or_else(|| object.numbers().map(Operand::Array), |number| Ok(Operand::Number(number)))
    }

    fn of_rare(given: Value, model: Option<&Array>) -> Outcome<Operand> {
        if let Some(number) = numbers::numeric(given)? {
            return Ok(Operand::Number(number));
        }
        let dtype = match (model.map(Array::dtype), given.is_nil()) {
            (Some(DType::Bit), _) if magnus::value::Qtrue::from_value(given).is_some() || !given.to_bool() => {
                DType::Bit
            }
            (_, true) => bail!(Type, "expected a number or an array, not nil"),
            (Some(dtype), _) => dtype,
            (None, _) => match Survey::of(given)?.kind {
                Some(Kind::Numeric(dtype)) => dtype,
                _ => DType::DFloat,
            },
        };
        let device = model.map_or_else(current_device, |model| Ok(model.device()))?;
        let array = try_cast(given, dtype, device)?;
        array
            .map(Operand::Array)
            .ok_or_else(|| cumo_ir::error!(Type, "expected a number or an array, not {}", class_name(given)).into())
    }

    #[inline]
    pub fn input(&self) -> Input<'_> {
        match self {
            Operand::Array(array) => Input::Array(array),
            Operand::Number(number) => Input::Number(*number),
        }
    }
}

/// What something is made of, if it is not ours: an array of ours, a Ruby Array, or else itself.
pub fn unwrapped(given: Value) -> Outcome<Value> {
    let is_known = match Object::of(given) {
        Some(object) => object.kind != Kind::Ruby,
        None => RArray::from_value(given).is_some() || numbers::plain_number(given).is_some(),
    };
    Ok(if is_known { given } else { classes().narray().funcall("contents_of", (given,))? })
}

/// A value as an array of a dtype. `device` is for what is not an array yet.
fn try_cast(given: Value, dtype: DType, device: Device) -> Outcome<Option<Array>> {
    let contents = unwrapped(given)?;
    if let Some(list) = RArray::from_value(contents) {
        let shape = match Object::of(given) {
            Some(object) => object.array()?.shape().into(),
            None => Survey::of(contents)?.shape,
        };
        return lists::to_array(list, dtype, &shape, device).map(Some);
    }
    if let Some(object) = Object::of(contents) {
        let array = object.numbers()?;
        return if array.dtype() == dtype { Ok(Some(array)) } else { compute(|| array.cast(dtype)).map(Some) };
    }
    let is_truth = dtype == DType::Bit && (!contents.to_bool() || magnus::value::Qtrue::from_value(contents).is_some());
    if is_truth || contents.is_nil() && dtype.is_inexact() || numbers::numeric(contents)?.is_some() {
        return Ok(Some(Array::uniform(numbers::scalar(dtype, contents)?, &[], device)?));
    }
    Ok(None)
}

pub fn cast(given: Value, dtype: DType, device: Device) -> Outcome<Array> {
    try_cast(given, dtype, device)?
        .ok_or_else(|| cumo_ir::error!(Cast, "can't cast {} to {dtype}", class_name(given)).into())
}

/// A result that is a Ruby number if it has no axes and `as_number` is set.
#[inline]
pub fn extracted(array: Array, as_number: bool) -> Outcome<Value> {
    if as_number && array.ndim() == 0 {
        element_of(&array).map(numbers::from_scalar)
    } else {
        Ok(Object::numeric(array))
    }
}

pub fn element_of(array: &Array) -> Outcome<Scalar> {
    compute(|| array.only_element())
}

/// Makes a recipe, and gives its result to the first of `candidates` that is `inplace` and fits, or to a new array.
pub fn deliver(candidates: &[Value], recipe: &dyn Fn() -> cumo_ir::Result<Recipe>) -> Outcome<Value> {
    let mut targets = Vec::new();
    for object in
        candidates.iter().filter_map(|&candidate| Object::of(candidate)).filter(|object| object.is_inplace.get())
    {
        targets.push((object.value, object.array()?, object.check_writable().is_ok()));
    }
    let outcome = compute(|| {
        let recipe = recipe()?;
        match targets.iter().find(|(_, array, _)| array.dtype() == recipe.dtype() && array.shape() == recipe.shape()) {
            Some((_, _, false)) => bail!(Runtime, "can't write into a frozen array"),
            Some((target, array, true)) => recipe.write_to(array).map(|()| Err(*target)),
            None => recipe.into_array().map(Ok),
        }
    })?;
    Ok(outcome.map_or_else(|target| target, Object::numeric))
}
