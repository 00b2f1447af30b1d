//! Running pending work: into a node's own block, or into a reduction or a scan.

use std::sync::Arc;

use cumo_ir::{DType, Ending, Fold, Reduced, Reduction, Result, Scan, Shape, StepId};
use smallvec::SmallVec;

use super::formula::Recipe;
use super::lowering::Lowering;
use super::node::{Expression, Node, Rows, Use, Value};
use super::{compile_budget, lone_op};
use crate::storage::{Block, Device};

/// The order in which a fold sees the axes, and which of them, in that order, it runs along.
pub struct Grouping {
    pub order: Shape,
    pub along: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
pub struct FoldRequest {
    pub reduction: Reduction,
    pub skip_nan: bool,
    pub result: DType,
}

/// The steps of a value over a shape. Pending folds stay in it only if they run over the same shape.
pub(super) fn lower(value: &Value, shape: &[usize], device: Device, rows: Option<&Rows>) -> Result<(Lowering, StepId)> {
    let rows = rows.filter(|rows| &rows.shape[..] == shape);
    if rows.is_none() {
        force_folds(value)?;
    }
    loop {
        let mut lowering = Lowering::over(shape, device);
        let step = lowering.value(value);
        if !lowering.is_fused() || compile_budget::allows(device, &lowering.program)? {
            lowering.program.along = rows.map_or(0..0, |rows| rows.first_axis..shape.len());
            return Ok((lowering, step));
        }
        let mut operands = lowering.into_nodes();
        operands.pop();
        operands.into_iter().filter(|node| node.is_published()).try_for_each(|node| force(&node).map(drop))?;
    }
}

/// Stores the pending folds that a value reads.
pub(super) fn force_folds(value: &Value) -> Result<()> {
    fn collect(value: &Value, seen: &mut Vec<*const Node>, folds: &mut Vec<Arc<Node>>) {
        let Value::Node(node) = value else { return };
        if node.rows.is_some() && !seen.contains(&Arc::as_ptr(node)) {
            seen.push(Arc::as_ptr(node));
            let _ = node.if_pending(|expression| match expression {
                Expression::Fold { .. } => folds.push(Arc::clone(node)),
                _ => expression.values().iter().for_each(|value| collect(value, seen, folds)),
            });
        }
    }

    let mut folds = Vec::new();
    collect(value, &mut Vec::new(), &mut folds);
    folds.iter().try_for_each(|fold| force(fold).map(drop))
}

/// The node's block, computed now if need be. If that fails, the node stays pending.
pub fn force(node: &Arc<Node>) -> Result<Arc<Block>> {
    let fold = node.if_pending(|expression| match *expression {
        Expression::Fold { reduction, skip_nan, ref value } => {
            Some((FoldRequest { reduction, skip_nan, result: node.dtype }, value.clone()))
        }
        _ => None,
    });
    match (fold, &node.rows) {
        (Err(block), _) => return Ok(block),
        (Ok(Some((request, value))), Some(rows)) => {
            let (mut lowering, step) = lower(&value, &rows.shape, node.device, None)?;
            lowering.count_use(&value);
            let grouping =
                Grouping { order: (0..rows.shape.len()).collect(), along: rows.first_axis..rows.shape.len() };
            let block = reduce(lowering, step, node.device, &grouping, &[request])?.remove(0);
            return Ok(node.set_block(block.shared()));
        }
        _ => {}
    }
    if let Some(block) = lone_op::run(node)? {
        return Ok(block);
    }
    let (mut lowering, _) =
        lower(&Value::Node(Use::new(node.clone())), &node.shape, node.device, node.rows.as_deref())?;
    lowering.store_node(node)?;
    if !lowering.program.stores.is_empty() {
        lowering.store_shared_nodes()?;
        // SAFETY: it writes new blocks only.
        unsafe { lowering.run(true)? };
    }
    Ok(node.block().expect("this thread or another has stored it"))
}

fn reduce(
    mut lowering: Lowering,
    value: StepId,
    device: Device,
    grouping: &Grouping,
    requests: &[FoldRequest],
) -> Result<SmallVec<[Block; 2]>> {
    lowering.store_shared_nodes()?;
    lowering.permute(&grouping.order);
    lowering.program.along = grouping.along.clone();
    let extents = lowering.program.extents();
    let new_block = |request: &FoldRequest| Block::uninitialised(device, request.result, extents.outer * extents.inner);
    let blocks = requests.iter().map(new_block).collect::<Result<SmallVec<[Block; 2]>>>()?;
    let output = |(&FoldRequest { reduction, skip_nan, result }, block): (&FoldRequest, &Block)| Reduced {
        fold: Fold { reduction, skip_nan, value },
        dtype: result,
        address: block.address,
    };
    lowering.program.ending = Ending::Reduce(requests.iter().zip(&blocks).map(output).collect());
    // SAFETY: it writes new blocks only.
    unsafe { lowering.run(true).map(|()| blocks) }
}

impl Recipe {
    pub(super) fn lower(&mut self, keeps_folds: bool) -> Result<(Lowering, StepId)> {
        if let Value::Node(node) = &self.value {
            self.formula.trim(node)?;
        }
        lower(
            &self.value,
            &self.formula.shape,
            self.formula.device,
            self.formula.rows.as_deref().filter(|_| keeps_folds),
        )
    }

    /// One or two folds of a recipe that is not empty. Each block is dense in the grouping's order.
    pub(crate) fn reduce(mut self, grouping: &Grouping, requests: &[FoldRequest]) -> Result<SmallVec<[Block; 2]>> {
        let (lowering, step) = self.lower(false)?;
        reduce(lowering, step, self.formula.device, grouping, requests)
    }

    /// A scan of a recipe that is not empty. The block is dense in the grouping's order.
    pub(crate) fn scan(mut self, grouping: &Grouping, reduction: Reduction, skip_nan: bool) -> Result<Block> {
        let (mut lowering, value) = self.lower(false)?;
        let block = Block::uninitialised(self.formula.device, self.dtype(), self.formula.size())?;
        lowering.permute(&grouping.order);
        lowering.program.along = grouping.along.clone();
        lowering.program.ending =
            Ending::Scan(Scan { fold: Fold { reduction, skip_nan, value }, address: block.address });
        // SAFETY: it writes a new block only.
        unsafe { lowering.run(true).map(|()| block) }
    }
}
