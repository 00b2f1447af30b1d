//! Single numbers.

use cumo_array::checked_scalar;
use cumo_ir::{Complex, DType, Number, Scalar, bail};
use magnus::rb_sys::AsRawValue;
use magnus::value::{Qtrue, ReprValue};
use magnus::{Integer, RBignum, RComplex, TryConvert, Value};
use rb_sys::macros::{FIX2LONG, FIXABLE, FIXNUM_P, LONG2FIX, RB_FLOAT_TYPE_P};

use super::class_name;
use crate::boundary::{Outcome, compute, ruby, value};
use crate::object::{Kind, Object};

#[inline]
pub fn fixnum(given: Value) -> Option<i64> {
    // SAFETY: it is checked to be a Fixnum.
    FIXNUM_P(given.as_raw()).then(|| unsafe { FIX2LONG(given.as_raw()) })
}

/// A Fixnum or a Float, which take no call into Ruby.
#[inline]
pub fn plain_number(given: Value) -> Option<Number> {
    // SAFETY: the value is live, and is checked to be a Float.
    let float =
        || unsafe { RB_FLOAT_TYPE_P(given.as_raw()).then(|| Number::Float(rb_sys::rb_float_value(given.as_raw()))) };
    fixnum(given).map(|whole| Number::Integer(whole.into())).or_else(float)
}

/// Any Numeric. One that is not an Integer or a Complex is taken as a Float.
#[inline]
pub fn numeric(given: Value) -> Outcome<Option<Number>> {
    plain_number(given).map_or_else(|| rare_numeric(given), |number| Ok(Some(number)))
}

fn rare_numeric(given: Value) -> Outcome<Option<Number>> {
    if let Some(complex) = RComplex::from_value(given) {
        return Ok(Some(Number::Complex(Complex::new(complex.real()?, complex.imag()?))));
    }
    if RBignum::from_value(given).is_some()
        && let Some(Ok(whole)) = Integer::from_value(given).map(Integer::to_i128)
    {
        return Ok(Some(Number::Integer(whole)));
    }
    Ok(if given.is_kind_of(ruby().class_numeric()) { Some(Number::Float(f64::try_convert(given)?)) } else { None })
}

/// A Numeric, or the element of an array without axes.
#[inline]
pub fn number(given: Value) -> Outcome<Number> {
    if let Some(number) = numeric(given)? {
        return Ok(number);
    }
    match Object::of(given) {
        Some(object) if object.kind == Kind::Ruby && object.peek(|array| array.ndim())? == 0 => {
            numeric(given.funcall("extract_cpu", ())?)?
                .ok_or_else(|| cumo_ir::error!(Type, "the element is not a number").into())
        }
        Some(object) if object.peek(|array| array.ndim())? == 0 => {
            let array = object.array()?;
            compute(|| array.only_element()).map(Scalar::number)
        }
        _ => bail!(Type, "expected a number, not {}", class_name(given)),
    }
}

pub fn float(given: Value) -> Outcome<f64> {
    Ok(checked_scalar(DType::DFloat, number(given)?)?.get())
}

/// A whole number; a Float is truncated.
#[inline]
pub fn integer(given: Value) -> Outcome<i64> {
    fixnum(given).map_or_else(|| Ok(checked_scalar(DType::Int64, number(given)?)?.get()), Ok)
}

/// An element of a dtype. A Bit may be true, false or nil, and a float nil, which is NaN.
#[inline]
pub fn scalar(dtype: DType, given: Value) -> Outcome<Scalar> {
    let number = match plain_number(given) {
        Some(number) => number,
        None if dtype == DType::Bit && (!given.to_bool() || Qtrue::from_value(given).is_some()) => {
            Number::Integer(given.to_bool().into())
        }
        None if dtype.is_inexact() && given.is_nil() => Number::Float(f64::NAN),
        None => number(given)?,
    };
    Ok(checked_scalar(dtype, number)?)
}

#[inline]
pub fn from_integer(whole: i128) -> Value {
    // SAFETY: each function gets a number in its range.
    value(unsafe {
        match i64::try_from(whole) {
            Ok(small) if FIXABLE(small) => LONG2FIX(small),
            Ok(large) => rb_sys::rb_ll2inum(large),
            Err(_) => rb_sys::rb_ull2inum(whole as u64),
        }
    })
}

#[inline]
pub fn from_size(size: usize) -> Value {
    from_integer(size as i128)
}

#[inline]
pub fn from_scalar(scalar: Scalar) -> Value {
    // SAFETY: these make objects of plain numbers.
    unsafe {
        match scalar.number() {
            Number::Integer(whole) => from_integer(whole),
            Number::Float(float) => value(rb_sys::rb_float_new(float)),
            Number::Complex(complex) => value(rb_sys::rb_dbl_complex_new(complex.re, complex.im)),
        }
    }
}
