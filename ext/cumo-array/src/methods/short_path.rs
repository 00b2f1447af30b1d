//! One op that is to run at once, without the cost of recording it first.

use std::sync::Arc;

use cumo_cpu::Argument;
use cumo_ir::{DType, Number, Op, Program, Result, Scalar, StepId, StepKind, Store, stats};

use super::elementwise::Input;
use crate::array::{Array, Content};
use crate::pending::{count_structure, fusion_is_on, is_small};
use crate::storage::{Block, Device};

#[derive(Clone, Copy)]
enum Operand<'a> {
    /// A block, and the offset of the first element.
    Dense(&'a Arc<Block>, usize),
    Repeated(Scalar),
}

/// The result, if the op would not wait anyway and the inputs are stored, dense, and of one shape and dtype.
#[inline]
pub fn elementwise_now(op: Op, inputs: &[Input<'_>]) -> Result<Option<Array>> {
    let Some(first) = inputs.iter().filter_map(Input::array).max_by_key(|array| array.ndim()) else { return Ok(None) };
    let (dtype, len, device) = (first.dtype(), first.size(), first.device());
    let runs_at_once = is_small(device, len) || device != Device::Cpu && !fusion_is_on();
    if !runs_at_once || len == 0 || inputs.len() > 2 || dtype.is_integer() && op.guard().is_some() {
        return Ok(None);
    }
    let Some(signature) = op.signature(dtype).filter(|found| found.args.iter().all(|&arg| arg == dtype)) else {
        return Ok(None);
    };
    // Keeping the locks is cheaper than sharing the blocks. The second is only tried, so there is no deadlock.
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
                let is_single = array.ndim() == 0 && first.ndim() > 0 && device == Device::Cpu;
                match if Arc::ptr_eq(&array.buffer, &first.buffer) { Some(&*own) } else { other.as_deref() } {
                    _ if !array.shape().iter().eq(first.shape()) && !is_single => return Ok(None),
                    Some(Content::Uniform(value)) => Operand::Repeated(*value),
                    Some(Content::Stored(block)) if is_single => Operand::Repeated(block.element(offset)?),
                    Some(Content::Stored(block)) if dtype != DType::Bit || offset == 0 => Operand::Dense(block, offset),
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
    }
    if operands.iter().all(|operand| matches!(operand, Operand::Repeated(_))) {
        return Ok(None);
    }
    if device != Device::Cpu {
        let (mut program, _held) = (Program::over(&[len]), operands.map(Operand::shared));
        let value = record(&mut program, op, dtype, &operands[..inputs.len()]);
        // A GPU may allocate or compile first, which is too long to keep the locks for.
        drop((own, other));
        // SAFETY: the blocks that it reads are held.
        return unsafe { launch(&mut program, value, first) }.map(Some);
    }
    let output = Block::uninitialised(device, signature.result, len)?;
    let args = [operands[0].argument(), operands[1].argument()];
    // SAFETY: the arguments have the op's types, and their blocks are locked and hold `len` elements from there.
    unsafe { cumo_cpu::apply(op, dtype, len, &args[..inputs.len()], output.address) };
    stats::LAUNCHES.add(1);
    Ok(Some(Array::from_block(output, first.shape())))
}

impl Operand<'_> {
    #[inline]
    fn argument(&self) -> Argument<'_> {
        match self {
            Operand::Dense(block, offset) => Argument::Dense(block.address_of(*offset)),
            Operand::Repeated(scalar) => Argument::Repeated(scalar),
        }
    }

    fn shared(self) -> Option<Arc<Block>> {
        if let Operand::Dense(block, _) = self { Some(Arc::clone(block)) } else { None }
    }
}

#[inline(never)]
fn record(program: &mut Program, op: Op, dtype: DType, operands: &[Operand<'_>]) -> StepId {
    let mut args = [0; 2];
    for (step, operand) in args.iter_mut().zip(operands) {
        *step = match operand {
            Operand::Dense(block, offset) => {
                let access = program.add_access(block.dense_access(*offset));
                program.push(dtype, StepKind::Load(access))
            }
            Operand::Repeated(scalar) => program.push_scalar(*scalar),
        };
    }
    program.push_op(op, dtype, &args[..operands.len()])
}

/// Stores a step in a new array, with the shape and the device of `like`.
///
/// # Safety
/// Nothing writes or frees what the program reads.
#[inline(never)]
unsafe fn launch(program: &mut Program, value: StepId, like: &Array) -> Result<Array> {
    let fresh = Block::uninitialised(like.device(), program.dtype_of(value), like.size())?;
    let access = program.add_access(fresh.dense_access(0));
    program.stores.push(Store { value, access, displacement: None });
    // SAFETY: the caller's promise, and it writes a new block.
    unsafe { fresh.device.run(program, true) }?;
    count_structure(program);
    Ok(Array::from_block(fresh, like.shape()))
}

#[inline]
fn fits_exactly(number: Number, dtype: DType) -> bool {
    match (number, dtype.integer_range()) {
        (Number::Integer(value), Some((least, greatest))) => (least..=greatest).contains(&value),
        (Number::Complex(_), _) => dtype.is_complex(),
        _ => dtype.is_inexact(),
    }
}
