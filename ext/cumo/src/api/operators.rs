//! Elementwise methods.

use cumo_array::{Array, Input, common_dtype, elementwise, elementwise_now, holds, integer_dtype};
use cumo_ir::{DType, ErrorKind, Family, Number, Op, bail};
use magnus::Value;
use magnus::value::ReprValue;

use super::layout::receiver;
use super::selections::{has_deferred, on_wholes};
use crate::boundary::{Call, Failure, Outcome, boolean, compute, list, value};
use crate::classes::classes;
use crate::convert::arguments::current_device;
use crate::convert::numbers;
use crate::convert::operands::{self, Operand, deliver, deliver_to_receiver};
use crate::object::{Handle, Kind, Object};

pub fn define_shared(narray: Value) {
    methods!(narray, { "==" => equals, "coerce" => coerce });
}

pub fn define(class: Value, dtype: DType) {
    if dtype == DType::Bit {
        return;
    }
    methods!(class, { "**" | "pow" => pow, "quo" => |call| apply(call, Op::Div) });
    private_methods!(class, { "swap_element_bytes" => |call| apply(call, Op::SwapBytes) });
    match dtype.family() {
        Family::Complex => private_methods!(class, { "compose_complex" => compose_complex }),
        _ => {
            methods!(class, { "divmod" => divmod, "clip" => clip });
            private_methods!(class, { "floor_quotient" => |call| apply(call, Op::FloorQuotient) });
        }
    }
    if dtype.family() == Family::Float {
        methods!(class, { "modf" => modf });
    }
}

/// If the other operand holds Ruby objects, the receiver becomes one such too and the call is made again.
pub fn with_objects(call: Call<'_>, writes_receiver: bool) -> Outcome<Option<Value>> {
    if !call.arguments.first().and_then(|&other| Object::of(other)).is_some_and(|other| other.kind == Kind::Ruby) {
        return Ok(None);
    }
    if writes_receiver && Object::expect(call.receiver)?.is_inplace.get() {
        bail!(Cast, "can't write Ruby objects into an inplace array of numbers; leave out inplace");
    }
    let objects: Value = classes().robject().funcall("cast", (call.receiver,))?;
    // SAFETY: it is the ID of the running method.
    let name = value(unsafe { rb_sys::rb_id2sym(rb_sys::rb_frame_this_func()) });
    Ok(Some(classes().narray().funcall("resend", (objects, name, list(call.arguments)))?))
}

#[inline(never)]
pub fn apply(call: Call<'_>, op: Op) -> Outcome<Value> {
    let object = Object::expect(call.receiver)?;
    if let Some(result) = at_once(op, object, call.arguments) {
        return compute(|| Ok(())).map(|()| result.into_numeric());
    }
    if has_deferred(call)
        && let Some(result) = on_wholes(call, op, &|call| apply(call, op))?
    {
        return Ok(result);
    }
    let (array, is_unary) = (object.array()?, op.arity() == 1);
    if is_unary {
        call.exactly::<0>()?;
        if array.stands_for_number() {
            return on_numbers(call, op, &[Input::Array(&array)]);
        }
        return run(op, &[Input::Array(&array)], &[call.receiver], object.is_inplace.get());
    }
    let [given] = call.exactly()?;
    let (other, is_inplace) = match Object::of(given) {
        Some(other) if other.kind == Kind::Ruby => {
            return with_objects(call, !op.compares()).map(|result| result.expect("it holds objects"));
        }
        Some(other) => (Operand::of_object(other)?, other.is_inplace.get()),
        None => (Operand::of(given, op, Some(&array))?, false),
    };
    let other = match (other, object.as_literal()) {
        (other, _) if array.dtype() == DType::Bit => beside_bits(op, other)?,
        (Operand::Array(bits), Some(number))
            if bits.dtype() == DType::Bit && matches!(op, Op::Add | Op::Sub | Op::Mul) =>
        {
            Operand::Array(compute(|| bits.cast(common_dtype(&[Input::Number(number)])))?)
        }
        (other, _) => other,
    };
    let own = own_input(object, &array, &other);
    let inputs = [own, other.input()];
    if array.ndim() == 0 && stand_for_numbers(&inputs) {
        return on_numbers(call, op, &inputs);
    }
    run(op, &inputs, &[call.receiver, given], is_inplace || object.is_inplace.get())
}

/// Whether none has axes, and one would be a Ruby number but for a gradient.
fn stand_for_numbers(inputs: &[Input<'_>]) -> bool {
    let arrays = || inputs.iter().filter_map(Input::array);
    arrays().all(|array| array.ndim() == 0) && arrays().any(Array::stands_for_number)
}

/// Gives the value that the same code gives on Floats.
#[cold]
fn on_numbers(call: Call<'_>, op: Op, inputs: &[Input<'_>]) -> Outcome<Value> {
    if op.compares() {
        return compute(|| elementwise(op, inputs)?.into_array()?.count_set()).map(|count| boolean(count == 1));
    }
    let differs = matches!(op, Op::Rem | Op::Quotient | Op::Floor | Op::Ceil | Op::Round);
    if differs && operands::is_compatible_mode() && !common_dtype(inputs).is_complex() {
        let method = if op == Op::Quotient { "divmod" } else { op.name() };
        return Ok(classes().cumo().funcall("as_for_floats", (method, call.receiver, list(call.arguments)))?);
    }
    let candidates: Vec<Value> = [call.receiver].into_iter().chain(call.arguments.iter().copied()).collect();
    let is_inplace = candidates.iter().filter_map(|&given| Object::of(given)).any(|object| object.is_inplace.get());
    let result = run(op, inputs, &candidates, is_inplace)?;
    Object::expect(result)?.peek(|array| array.dtype().is_inexact().then(|| array.stand_for_number())).map(|_| result)
}

/// The receiver, or the Integer that it stands for.
#[inline]
fn own_input<'a>(object: Handle<'_>, array: &'a Array, other: &Operand) -> Input<'a> {
    object.as_literal().filter(|_| matches!(other, Operand::Array(_))).map_or(Input::Array(array), Input::Number)
}

/// The commonest small ops, on the arrays where they lie. Whatever fails here fails again, and properly, later.
#[inline]
fn at_once(op: Op, object: Handle<'_>, arguments: &[Value]) -> Option<Box<Object>> {
    let is_plain = |object: &Handle<'_>| {
        matches!(object.kind, Kind::Numeric(dtype) if dtype != DType::Bit)
            && !object.is_inplace.get()
            && object.literal.get().is_none()
            && !object.is_deferred()
    };
    let with = |array: &Array| match (op.arity(), arguments) {
        _ if array.stands_for_number() => None,
        (1, []) => boxed_now(op, &[Input::Array(array)]),
        (2, &[given]) => match numbers::plain_number(given) {
            Some(number) => boxed_now(op, &[Input::Array(array), Input::Number(number)]),
            None => Object::of(given)
                .filter(is_plain)?
                .peek(|other| {
                    (!other.stands_for_number()).then(|| boxed_now(op, &[Input::Array(array), Input::Array(other)]))
                })
                .ok()??,
        },
        _ => None,
    };
    is_plain(&object).then(|| object.peek(with).ok().flatten())?
}

/// Boxed at once, since moving an array from frame to frame takes a tenth of a small op's time.
#[inline(never)]
fn boxed_now(op: Op, inputs: &[Input<'_>]) -> Option<Box<Object>> {
    match elementwise_now(op, inputs) {
        Ok(Some(result)) => Some(Object::boxed(result)),
        _ => None,
    }
}

/// Logic takes any real number for a Bit, and a comparison takes it as it is.
fn beside_bits(op: Op, other: Operand) -> Outcome<Operand> {
    let is_comparison = op.compares();
    Ok(match other {
        Operand::Array(array) if array.dtype().is_complex() || array.dtype() != DType::Bit && !is_comparison => {
            Operand::Array(compute(|| array.cast(DType::Bit))?)
        }
        Operand::Number(number) if !is_comparison => {
            Operand::Number(cumo_array::checked_scalar(DType::Bit, number)?.number())
        }
        other => other,
    })
}

#[inline]
pub fn run(op: Op, inputs: &[Input<'_>], candidates: &[Value], is_inplace: bool) -> Outcome<Value> {
    let small_result = compute(|| elementwise_now(op, inputs))?;
    if !is_inplace {
        return small_result.map_or_else(|| deliver(&[], &|| elementwise(op, inputs)), |now| Ok(Object::numeric(now)));
    }
    if let Some(result) = &small_result
        && let Some(receiver) = Object::of(candidates[0]).filter(|object| object.is_inplace.get())
        && receiver.kind == Kind::Numeric(result.dtype())
        && receiver.check_writable().is_ok()
        && let target = receiver.array()?
        && target.shape() == result.shape()
    {
        return compute(|| target.store(result)).map(|()| receiver.value);
    }
    let recipe = || small_result.as_ref().map_or_else(|| elementwise(op, inputs), Array::as_recipe);
    // A test or a part of a complex number is of another class by its nature, and was not meant to be written.
    let dtype = common_dtype(inputs);
    let is_arithmetic = !op.compares() && op.signature(dtype).is_some_and(|signature| signature.result == dtype);
    if is_arithmetic { deliver_to_receiver(candidates, &recipe) } else { deliver(candidates, &recipe) }
}

/// For a method with one operand, which holds numbers.
fn both_sides(call: Call<'_>, op: Op) -> Outcome<(Array, Operand)> {
    let array = Object::expect(call.receiver)?.numbers()?;
    Operand::of(call.exactly::<1>()?[0], op, Some(&array)).map(|other| (array, other))
}

fn pow(call: Call<'_>) -> Outcome<Value> {
    if let Some(result) = with_objects(call, true)? {
        return Ok(result);
    }
    let is_product =
        matches!(call.arguments, &[exponent] if numbers::fixnum(exponent).is_some_and(|whole| whole.abs() <= 8));
    if has_deferred(call)
        && let Some(result) = on_wholes(call, if is_product { Op::Mul } else { Op::Pow }, &pow)?
    {
        return Ok(result);
    }
    let (object, (base, exponent)) = (Object::expect(call.receiver)?, both_sides(call, Op::Pow)?);
    if matches!(exponent, Operand::Number(Number::Integer(2))) {
        return run(Op::Square, &[Input::Array(&base)], &[call.receiver], object.is_inplace.get());
    }
    let own = own_input(object, &base, &exponent);
    deliver_to_receiver(&[call.receiver, call.arguments[0]], &|| match own {
        Input::Array(base) => cumo_array::pow(base, exponent.input()),
        Input::Number(_) => elementwise(Op::Pow, &[own, exponent.input()]),
    })
}

fn divmod(call: Call<'_>) -> Outcome<Value> {
    if let Some(result) = with_objects(call, false)? {
        return Ok(result);
    }
    let (array, divisor) = both_sides(call, Op::Quotient)?;
    let inputs = [own_input(Object::expect(call.receiver)?, &array, &divisor), divisor.input()];
    if stand_for_numbers(&inputs) && operands::is_compatible_mode() {
        return on_numbers(call, Op::Quotient, &inputs);
    }
    let part = |op| deliver(&[], &|| elementwise(op, &inputs));
    Ok(list(&[part(Op::Quotient)?, part(Op::Rem)?]))
}

fn modf(call: Call<'_>) -> Outcome<Value> {
    let array = receiver(call)?.array()?;
    let part = |op| deliver(&[], &|| elementwise(op, &[Input::Array(&array)]));
    Ok(list(&[part(Op::Fraction)?, part(Op::Trunc)?]))
}

fn clip(call: Call<'_>) -> Outcome<Value> {
    let (array, [least, greatest]) = (Object::expect(call.receiver)?.array()?, call.exactly()?);
    let limit = |given: Value, op| (!given.is_nil()).then(|| Operand::of(given, op, Some(&array))).transpose();
    let (least, greatest) = (limit(least, Op::ClipBelow)?, limit(greatest, Op::ClipAbove)?);
    deliver_to_receiver(&[call.receiver], &|| {
        cumo_array::clip(&array, least.as_ref().map(Operand::input), greatest.as_ref().map(Operand::input))
    })
}

fn compose_complex(call: Call<'_>) -> Outcome<Value> {
    let (array, [re, im]) = (Object::expect(call.receiver)?.array()?, call.exactly()?);
    let (re, im) = (Operand::of(re, Op::Complex, None)?, Operand::of(im, Op::Complex, None)?);
    deliver(&[], &|| cumo_array::math(Op::Complex, array.dtype(), &[re.input(), im.input()], &|| Ok(array.device())))
}

/// `maximum` and `minimum` of a class. `ops` are for a NaN that loses, and for one that wins.
pub fn extremum(call: Call<'_>, dtype: DType, ops: [Op; 2]) -> Outcome<Value> {
    let (call, [nan]) = call.keywords(["nan"])?;
    let (given, device) = (call.exactly::<2>()?, current_device()?);
    let placed =
        given.iter().find_map(|&side| Object::of(side)).map(|object| object.peek(Array::device)).transpose()?;
    let [left, right] = given.map(|side| operands::cast(side, dtype, placed.unwrap_or(device)));
    let (left, right, op) = (left?, right?, ops[usize::from(dtype.is_inexact() && nan.is_some_and(Value::to_bool))]);
    let inputs = [Input::Array(&left), Input::Array(&right)];
    if given.iter().filter_map(|&side| Object::of(side)).any(|object| object.is_inplace.get()) {
        return deliver(&given, &|| elementwise(op, &inputs));
    }
    run(op, &inputs, &[], false)
}

/// What is neither numbers nor an array of them is unequal. As in Numo, Bits refuse a complex array.
fn equals(call: Call<'_>) -> Outcome<Value> {
    if let Some(result) = with_objects(call, false)? {
        return Ok(result);
    }
    const NOT_NUMBERS: [ErrorKind; 4] = [ErrorKind::Type, ErrorKind::Cast, ErrorKind::Range, ErrorKind::Dimension];
    match both_sides(call, Op::Eq) {
        Ok((bits, Operand::Array(other))) if bits.dtype() == DType::Bit && other.dtype().is_complex() => {
            bail!(Cast, "can't compare Bit with {}", other.dtype())
        }
        Ok((array, other)) => compute(|| array.equals(other.input())).map(boolean),
        Err(Failure::Ours(error)) if NOT_NUMBERS.contains(&error.kind()) => Ok(boolean(false)),
        Err(failure) => Err(failure),
    }
}

/// An Integer that the receiver's dtype can't hold keeps its value, and the op that follows decides about it.
fn coerce(call: Call<'_>) -> Outcome<Value> {
    let selection = Object::expect(call.receiver)?.selection();
    let (array, other) = match selection.zip(numbers::plain_number(call.exactly::<1>()?[0])) {
        Some((selection, number)) => (selection.whole().clone(), Operand::Number(number)),
        None => both_sides(call, Op::Div)?,
    };
    let dtype = common_dtype(&[Input::Array(&array), other.input()]);
    let without_axes = |dtype, number| -> Outcome<Value> {
        Ok(Object::numeric(Array::uniform(cumo_array::checked_scalar(dtype, number)?, &[], array.device())?))
    };
    let coerced = match other {
        Operand::Array(_) if Object::of(call.arguments[0]).is_some_and(|other| other.kind == Kind::Numeric(dtype)) => {
            call.arguments[0]
        }
        Operand::Array(other) => Object::numeric(compute(|| other.cast(dtype))?),
        Operand::Number(number @ Number::Integer(whole)) if !holds(dtype, whole) => {
            let coerced = without_axes(integer_dtype([whole; 2]).unwrap_or(DType::DFloat), number)?;
            Object::expect(coerced)?.literal.set(Some(whole));
            coerced
        }
        Operand::Number(number) => without_axes(dtype, number)?,
    };
    Ok(list(&[coerced, call.receiver]))
}
