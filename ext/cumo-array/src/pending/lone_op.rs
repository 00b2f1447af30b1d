//! A pending op that nothing was fused with, run without a program. That saves a third of its time on 8,000 elements.

use std::sync::Arc;

use cumo_cpu::Argument;
use cumo_ir::{DType, Result, stats};
use smallvec::SmallVec;

use super::node::{Expression, Leaf, Node, Value};
use crate::storage::{Block, Device};

/// The node's block, if it is one op on dense operands that one thread of the CPU would run.
pub(super) fn run(node: &Node) -> Result<Option<Arc<Block>>> {
    let len = node.size();
    let is_plain = |value: &Value| match value {
        Value::Leaf(Leaf { block, view }) => {
            view.layout.size() == len && view.is_contiguous() && (block.dtype != DType::Bit || view.layout.offset == 0)
        }
        other => matches!(other, Value::Scalar(_)),
    };
    let lone = node.if_pending(|expression| match expression {
        Expression::Apply { op, on, args } if node.device == Device::Cpu && args.iter().all(is_plain) => {
            Some((*op, *on, args.clone()))
        }
        _ => None,
    });
    let Ok(Some((op, on, values))) = lone else { return Ok(None) };
    if !cumo_cpu::is_work_for_one_thread(op, on, len) {
        return Ok(None);
    }
    let args = values.iter().map(|value| match value {
        Value::Leaf(Leaf { block, view }) => Argument::Dense(block.address_of(view.layout.offset as usize)),
        Value::Scalar(scalar) => Argument::Repeated(scalar),
        _ => unreachable!("it is plain"),
    });
    let output = Block::uninitialised(Device::Cpu, node.dtype, len)?;
    // SAFETY: a formula gives an op arguments of its types, and their blocks are held and hold `len` elements.
    unsafe { cumo_cpu::apply(op, on, len, &args.collect::<SmallVec<[_; 3]>>(), output.address) };
    stats::LAUNCHES.add(1);
    Ok(Some(node.set_block(output.shared())))
}
