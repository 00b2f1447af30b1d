//! One op that is to run at once, without the cost of recording it first.

use std::sync::Arc;

use cumo_cpu::Argument;
use cumo_ir::{DType, Number, Op, Program, Result, Scalar, StepKind, Store, stats};

use super::elementwise::Input;
use crate::array::{Array, Content};
use crate::pending::{count_structure, fusion_is_on, is_small};
use crate::storage::{Block, Device};

enum Operand {
    /// A block, and the offset of the first element.
    Dense(Arc<Block>, usize),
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
    let Some(signature) = op.signature(dtype) else { return Ok(None) };
    let mut operands = [Operand::Repeated(Scalar::zero(dtype)), Operand::Repeated(Scalar::zero(dtype))];
    for ((input, operand), &wanted) in inputs.iter().zip(&mut operands).zip(signature.args) {
        *operand = match *input {
            _ if wanted != dtype => return Ok(None),
            Input::Number(number) if fits_exactly(number, dtype) => {
                Operand::Repeated(Scalar::from_number(dtype, number))
            }
            Input::Array(array) if array.dtype() == dtype && array.device() == device && array.is_contiguous() => {
                let offset = array.view.layout.offset as usize;
                let is_single = array.ndim() == 0 && first.ndim() > 0 && device == Device::Cpu;
                match &*array.buffer.content()? {
                    _ if !array.shape().iter().eq(first.shape()) && !is_single => return Ok(None),
                    Content::Uniform(value) => Operand::Repeated(*value),
                    Content::Stored(block) if is_single => Operand::Repeated(block.element(offset)?),
                    Content::Stored(block) if dtype != DType::Bit || offset == 0 => {
                        Operand::Dense(Arc::clone(block), offset)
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
    let output = Block::uninitialised(device, signature.result, len)?;
    if device == Device::Cpu {
        let args = operands.each_ref().map(|operand| match operand {
            Operand::Dense(block, offset) => Argument::Dense(block.address_of(*offset)),
            Operand::Repeated(scalar) => Argument::Repeated(scalar),
        });
        // SAFETY: the arguments have the op's types, and their blocks are held and hold `len` elements from there.
        unsafe { cumo_cpu::apply(op, dtype, len, &args[..inputs.len()], output.address) };
        stats::LAUNCHES.add(1);
    } else {
        launch(op, dtype, &operands[..inputs.len()], &output)?;
    }
    Ok(Some(Array::from_block(output, first.shape())))
}

#[inline(never)]
fn launch(op: Op, dtype: DType, operands: &[Operand], fresh: &Block) -> Result<()> {
    let (mut program, mut args) = (Program::over(&[fresh.len]), [0; 2]);
    for (step, operand) in args.iter_mut().zip(operands) {
        *step = match operand {
            Operand::Dense(block, offset) => {
                let access = program.add_access(block.dense_access(*offset));
                program.push(dtype, StepKind::Load(access))
            }
            Operand::Repeated(scalar) => program.push_scalar(*scalar),
        };
    }
    let (value, access) =
        (program.push_op(op, dtype, &args[..operands.len()]), program.add_access(fresh.dense_access(0)));
    program.stores.push(Store { value, access, displacement: None });
    // SAFETY: it reads blocks that are held, and writes a new one.
    unsafe { fresh.device.run(&mut program, true) }?;
    count_structure(&program);
    Ok(())
}

#[inline]
fn fits_exactly(number: Number, dtype: DType) -> bool {
    match (number, dtype.integer_range()) {
        (Number::Integer(value), Some((least, greatest))) => (least..=greatest).contains(&value),
        (Number::Complex(_), _) => dtype.is_complex(),
        _ => dtype.is_inexact(),
    }
}
