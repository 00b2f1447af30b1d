//! Elementwise ops at once.

use std::sync::Arc;

use cumo_cpu::{Argument, SHORT_PATH_LIMIT};
use cumo_ir::{Address, DType, Number, Op, Result, Scalar, stats};
use smallvec::SmallVec;

use crate::array::{Array, Content};
use crate::backend::Device;
use crate::methods::elementwise::{Input, broadcast_shapes, dtype_for};
use crate::methods::promotion::holds;
use crate::storage::Block;

/// For so few additions, keeping the operands' locks costs less than sharing their blocks, and holds no one up.
const MOST_UNDER_LOCK: usize = 1024;

/// The result, if the op would not wait anyway, the inputs are stored, and it has nothing to check or refuse.
#[inline(always)]
pub fn elementwise_now(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    let (lead, other, is_first) = match inputs {
        [Input::Array(only)] => (only, None, true),
        [Input::Array(x), y] if x.ndim() > 0 || y.array().is_none() => (x, Some(y), true),
        [x, Input::Array(y)] => (y, Some(x), false),
        _ => return on_copies(op, inputs),
    };
    if !lead.is_short_on_host(SHORT_PATH_LIMIT) {
        return Ok(None);
    }
    match on_dense(op, lead, lead.size(), other, is_first)? {
        Some(output) => Ok(Some(Array::from_shared(output, lead.shape()))),
        None => on_copies(op, inputs),
    }
}

impl Array {
    /// The result of ops in a row, each with its second argument.
    pub(in crate::methods) fn after_now<'a>(
        &self,
        steps: impl Iterator<Item = (Op, Input<'a>)>,
    ) -> Result<Option<Array>> {
        let mut result = None;
        for (op, other) in steps {
            result = elementwise_now(op, &[Input::Array(result.as_ref().unwrap_or(self)), other])?;
            if result.is_none() {
                break;
            }
        }
        Ok(result)
    }
}

/// The commonest case: a dense array, alone or with a number or another of its dtype and shape.
#[inline(never)]
fn on_dense(op: Op, lead: &Array, len: usize, other: Option<&Input<'_>>, is_first: bool) -> Result<Option<Arc<Block>>> {
    let dtype = lead.dtype();
    let signature = op.signature(dtype).filter(|found| found.args.iter().all(|&arg| arg == dtype));
    let is_plain = dtype != DType::Bit && !is_guarded(op, dtype) && len * op.cost() as usize <= MOST_UNDER_LOCK;
    let Some(signature) = signature.filter(|_| is_plain && lead.is_contiguous()) else { return Ok(None) };
    let content = lead.buffer.content()?;
    let Some(own) = dense_in(&content, lead) else { return Ok(None) };
    let (scalar, its_lock);
    let its = match other {
        None => own,
        Some(&Input::Number(number)) if fits_exactly(number, dtype) => {
            scalar = Scalar::from_number(dtype, number);
            Argument::Repeated(&scalar)
        }
        Some(Input::Array(array)) if array.dtype() == dtype && array.device().is_host() => {
            // The second lock is only tried, so there is no deadlock.
            let is_shared = Arc::ptr_eq(&array.buffer, &lead.buffer);
            its_lock = if is_shared { None } else { array.buffer.try_content() };
            let found = match if is_shared { Some(&*content) } else { its_lock.as_deref() } {
                Some(Content::Uniform(value)) if array.ndim() == 0 => Some(Argument::Repeated(value)),
                Some(content) if array.shape().iter().eq(lead.shape()) && array.is_contiguous() => {
                    dense_in(content, array)
                }
                _ => None,
            };
            let Some(argument) = found else { return Ok(None) };
            argument
        }
        _ => return Ok(None),
    };
    let arguments = if is_first { [own, its] } else { [its, own] };
    // SAFETY: the arguments have the op's dtype and as many elements, and their buffers are locked.
    unsafe { apply(op, [dtype, signature.result], len, &arguments[..op.arity()]) }.map(Some)
}

#[inline(always)]
fn dense_in(content: &Content, array: &Array) -> Option<Argument<'static>> {
    let Content::Stored(block) = content else { return None };
    Some(Argument::Dense(block.address_of(array.view.layout.offset as usize)))
}

enum Operand {
    Repeated(Scalar),
    Shared(Address, #[allow(dead_code, reason = "it holds the elements")] Arc<Block>),
    Copied(Block),
}

/// Operands that are strided, broadcast or of another dtype are copied first.
#[inline(never)]
fn on_copies(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    let arrays = || inputs.iter().filter_map(Input::array);
    if arrays().next().is_none() || !arrays().all(|array| array.is_short_on_host(SHORT_PATH_LIMIT)) {
        return Ok(None);
    }
    let dtype = dtype_for(op, inputs);
    // A comparison must not round either side.
    let is_plain = !is_guarded(op, dtype) && (!op.compares() || arrays().all(|array| array.dtype() == dtype));
    let (Some(signature), true, Ok(shape)) =
        (op.signature(dtype), is_plain, broadcast_shapes(arrays().map(Array::shape)))
    else {
        return Ok(None);
    };
    let len = shape.iter().product();
    if len > SHORT_PATH_LIMIT {
        return Ok(None);
    }
    let mut operands = SmallVec::<[Operand; 3]>::new();
    for (&input, &wanted) in inputs.iter().zip(signature.args) {
        // SAFETY: it is the shape that all broadcast to, and none is empty.
        let Some(operand) = unsafe { operand(input, &shape, len, wanted) }? else { return Ok(None) };
        operands.push(operand);
    }
    if let Operand::Repeated(first) = operands[0]
        && operands.iter().all(|operand| matches!(operand, Operand::Repeated(_)))
    {
        operands[0] = Operand::Copied(Block::filled(Device::Cpu, first, len)?);
    }
    let mut arguments = [Argument::Dense(0); 3];
    for (argument, operand) in arguments.iter_mut().zip(&operands) {
        *argument = match operand {
            Operand::Repeated(scalar) => Argument::Repeated(scalar),
            Operand::Shared(address, _) => Argument::Dense(*address),
            Operand::Copied(block) => Argument::Dense(block.address),
        };
    }
    // SAFETY: the arguments have the op's dtypes and as many elements, and the operands hold them.
    let output = unsafe { apply(op, [dtype, signature.result], len, &arguments[..operands.len()]) }?;
    Ok(Some(Array::from_shared(output, &shape)))
}

/// # Safety
/// The input broadcasts to the shape, which has `len` elements and is not empty.
#[inline]
unsafe fn operand(input: Input<'_>, shape: &[usize], len: usize, dtype: DType) -> Result<Option<Operand>> {
    let array = match input {
        Input::Array(array) => array,
        Input::Number(number) => {
            return Ok(fits_exactly(number, dtype).then(|| Operand::Repeated(Scalar::from_number(dtype, number))));
        }
    };
    let (offset, is_cast) = (array.view.layout.offset as usize, array.dtype() != dtype);
    match &*array.buffer.content()? {
        Content::Uniform(value) if array.dtype().casts_to(dtype) => {
            return Ok(Some(Operand::Repeated(value.cast(dtype))));
        }
        Content::Stored(block) if !is_cast && array.is_contiguous() => match array.size() {
            size if size == len && (dtype != DType::Bit || offset == 0) => {
                return Ok(Some(Operand::Shared(block.address_of(offset), Arc::clone(block))));
            }
            1 => return block.element(offset).map(|value| Some(Operand::Repeated(value))),
            _ => {}
        },
        _ => {}
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { array.spread_now(shape, dtype) }?.map(Operand::Copied))
}

/// # Safety
/// As for [`cumo_cpu::apply`].
#[inline(never)]
unsafe fn apply(op: Op, [on, result]: [DType; 2], len: usize, arguments: &[Argument<'_>]) -> Result<Arc<Block>> {
    let output = Block::on_host(result, len)?.shared();
    // SAFETY: the caller's promise, and nothing else has seen the output.
    unsafe { cumo_cpu::apply(op, on, len, arguments, output.address) };
    stats::LAUNCHES.add(1);
    Ok(output)
}

/// Whether it looks at its arguments first, and may refuse them.
#[inline]
fn is_guarded(op: Op, dtype: DType) -> bool {
    dtype.is_integer() && op.guard().is_some() || op.has_order()
}

#[inline]
fn fits_exactly(number: Number, dtype: DType) -> bool {
    match number {
        Number::Integer(whole) => holds(dtype, whole),
        Number::Float(_) => dtype.is_inexact(),
        Number::Complex(_) => dtype.is_complex(),
    }
}
