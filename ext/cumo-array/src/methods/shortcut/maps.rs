//! Elementwise ops at once.

use std::sync::Arc;

use cumo_cpu::Argument;
use cumo_ir::{DType, Number, Op, Result, Scalar, stats};
use smallvec::SmallVec;

use super::widens;
use crate::array::{Array, Content};
use crate::methods::elementwise::Input;
use crate::methods::promotion::{common_dtype, holds};
use crate::storage::Block;

/// For so few additions, keeping the operands' locks costs less than sharing their blocks, and holds no one up.
const MOST_UNDER_LOCK: usize = 1024;

#[derive(Clone, Copy)]
enum Operand<B> {
    /// A block, and the offset of the first element.
    Dense(B, usize),
    Repeated(Scalar),
}

/// The result, if the op would not wait anyway and the inputs are stored and of one shape. They must also be of one
/// dtype, except in arithmetic of integers with floats.
#[inline(always)]
pub fn elementwise_now(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    match on_dense(op, inputs)? {
        None => on_copies(op, inputs),
        result => Ok(result),
    }
}

#[inline(never)]
fn on_copies(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    let arrays = || inputs.iter().filter_map(Input::array);
    let Some(first) = arrays().next().filter(|first| inputs.len() <= 2 && first.device().finds_small(first.size()))
    else {
        return Ok(None);
    };
    let dtype = common_dtype(inputs);
    let is_arithmetic = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div);
    let suits = |array: &Array| {
        array.shape() == first.shape() && (array.dtype() == dtype || is_arithmetic && widens(array.dtype(), dtype))
    };
    if !arrays().all(suits) || arrays().all(|array| array.is_contiguous() && array.dtype() == dtype) {
        return Ok(None);
    }
    let mut copies = [None, None];
    for (copy, input) in copies.iter_mut().zip(inputs) {
        let Some(array) = input.array() else { continue };
        *copy = array.dense_now(dtype)?;
        if copy.is_none() {
            return Ok(None);
        }
    }
    let dense = inputs.iter().zip(&copies).map(|(&input, copy)| copy.as_ref().map_or(input, Input::Array));
    on_dense(op, &dense.collect::<SmallVec<[_; 2]>>())
}

#[inline(always)]
fn on_dense(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    let Some(first) = inputs.iter().filter_map(Input::array).max_by_key(|array| array.ndim()) else { return Ok(None) };
    let (dtype, len, device) = (first.dtype(), first.size(), first.device());
    if !device.is_host()
        || !device.finds_small(len)
        || len == 0
        || inputs.len() > 2
        || dtype.is_integer() && op.guard().is_some()
    {
        return Ok(None);
    }
    let Some(signature) = op.signature(dtype).filter(|found| found.args.iter().all(|&arg| arg == dtype)) else {
        return Ok(None);
    };
    // The second lock is only tried, so there is no deadlock.
    let own = first.buffer.content()?;
    let other = inputs.iter().filter_map(Input::array).find(|array| !Arc::ptr_eq(&array.buffer, &first.buffer));
    let other = other.and_then(|array| array.buffer.try_content());
    let mut operands = [Operand::Repeated(Scalar::zero(dtype)); 2];
    for (input, operand) in inputs.iter().zip(&mut operands) {
        *operand = match *input {
            Input::Number(number) if fits_exactly(number, dtype) => {
                Operand::Repeated(Scalar::from_number(dtype, number))
            }
            Input::Array(array) if array.dtype() == dtype && array.device() == device && array.is_contiguous() => {
                let offset = array.view.layout.offset as usize;
                let is_single = array.ndim() == 0 && first.ndim() > 0;
                match if Arc::ptr_eq(&array.buffer, &first.buffer) { Some(&*own) } else { other.as_deref() } {
                    _ if !array.shape().iter().eq(first.shape()) && !is_single => return Ok(None),
                    Some(Content::Uniform(value)) => Operand::Repeated(*value),
                    Some(Content::Stored(block)) if is_single => Operand::Repeated(block.element(offset)?),
                    Some(Content::Stored(block)) if dtype != DType::Bit || offset == 0 => {
                        Operand::Dense(&**block, offset)
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
    }
    if operands.iter().all(|operand| matches!(operand, Operand::Repeated(_))) {
        return Ok(None);
    }
    let output = if len * op.cost() as usize <= MOST_UNDER_LOCK {
        apply(op, dtype, &operands, Block::on_host(signature.result, len)?)
    } else {
        let shared = [operands[0].shared(), operands[1].shared()];
        drop((own, other));
        apply(op, dtype, &shared, Block::on_host(signature.result, len)?)
    };
    Ok(Some(Array::from_block(output, first.shape())))
}

impl Operand<&Arc<Block>> {
    #[inline]
    fn shared(self) -> Operand<Arc<Block>> {
        match self {
            Operand::Dense(block, offset) => Operand::Dense(Arc::clone(block), offset),
            Operand::Repeated(scalar) => Operand::Repeated(scalar),
        }
    }
}

#[inline(always)]
fn apply<B: AsRef<Block>>(op: Op, dtype: DType, operands: &[Operand<B>; 2], fresh: Block) -> Block {
    let argument = |position: usize| match &operands[position] {
        Operand::Dense(block, offset) => Argument::Dense(block.as_ref().address_of(*offset)),
        Operand::Repeated(scalar) => Argument::Repeated(scalar),
    };
    // SAFETY: the arguments have the op's types, and their blocks are locked or shared, and hold as many from there.
    unsafe { cumo_cpu::apply(op, dtype, fresh.len, &[argument(0), argument(1)][..op.arity()], fresh.address) };
    stats::LAUNCHES.add(1);
    fresh
}

#[inline]
fn fits_exactly(number: Number, dtype: DType) -> bool {
    match number {
        Number::Integer(whole) => holds(dtype, whole),
        Number::Float(_) => dtype.is_inexact(),
        Number::Complex(_) => dtype.is_complex(),
    }
}
