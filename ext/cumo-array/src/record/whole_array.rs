//! Recording the primitives that see more than one position at a time: reductions, scans, rolls and routines.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cumo_ir::routines::Routine;
use cumo_ir::{Address, DType, MAX_SHORT_ROW, Result, Shape, per_axis};
use smallvec::{SmallVec, smallvec};

use super::formula::{Formula, Recipe};
use crate::array::{Array, Content};
use crate::backend::Device;
use crate::graph::{Expression, FoldRequest, Handle, Node, Primitive, State, Use, Value, registry};
use crate::run;

/// The order in which a fold sees the axes, and which of them, in that order, it runs along.
pub struct Grouping {
    pub order: Shape,
    pub along: Range<usize>,
}

impl Formula {
    fn array(&self, node: Arc<Node>, at_once: bool) -> Result<Array> {
        let (dtype, shape) = (node.dtype, per_axis(&node.shape));
        Ok(Array::with_content(dtype, &shape, self.device, self.publish(node, at_once)?))
    }
}

impl Recipe {
    fn grouped(self, grouping: &Grouping) -> (Formula, Shape, Value) {
        let over = grouping.order.iter().map(|&axis| self.formula.shape[axis]).collect();
        let value = self.value.permuted(&self.formula.shape, &grouping.order);
        (self.formula, over, value)
    }

    /// Folds of a recipe that is not empty. The shape has the other axes in the grouping's order, and any of extent 1.
    pub(crate) fn reduce(
        self,
        grouping: &Grouping,
        folds: &[FoldRequest],
        shape: &[usize],
    ) -> Result<SmallVec<[Array; 2]>> {
        let (formula, over, value) = self.grouped(grouping);
        let node = |&fold: &FoldRequest| {
            let primitive = Primitive::Reduce { over: over.clone(), along: grouping.along.clone(), fold };
            Node::new(fold.result, formula.device, shape, Expression { primitive, inputs: smallvec![value.clone()] })
        };
        let nodes: SmallVec<[Arc<Node>; 2]> = folds.iter().map(node).collect();
        let handles: SmallVec<[Handle; 2]> = nodes.iter().cloned().map(Handle::new).collect();
        // One number is about to be read, and waiting for it would only keep its operands alive. One that keeps its
        // axes is about to be broadcast back instead.
        let may_be_step = formula.device.traits().defers_single_rows
            && shape.len() == over.len()
            && (2..=MAX_SHORT_ROW).contains(&formula.size());
        let at_once = nodes[0].size() == 1 && !may_be_step || formula.runs_at_once(formula.size());
        formula.publish_all(&nodes, at_once)?;
        nodes.iter().filter(|_| !at_once).for_each(registry::add_reduction);
        Ok(handles
            .into_iter()
            .map(|node| Array::with_content(node.dtype, shape, formula.device, Content::of(node)))
            .collect())
    }

    /// A scan of a recipe that is not empty, with its axes in the grouping's order.
    pub(crate) fn scan(self, grouping: &Grouping, fold: FoldRequest) -> Result<Array> {
        let (formula, over, value) = self.grouped(grouping);
        let primitive = Primitive::Scan { along: grouping.along.clone(), fold };
        formula.array(
            Node::new(fold.result, formula.device, &over, Expression { primitive, inputs: smallvec![value] }),
            true,
        )
    }

    /// Element `i` of each axis becomes the recipe's `(i + by) % extent`, where `by` is less than the extent.
    pub(crate) fn roll(mut self, mut by: Shape) -> Result<Array> {
        if let Value::Node(Use { node, view: None }) = &self.value
            && let State::Pending(expression) = node.state()
            && let Primitive::Roll { by: earlier } = &expression.primitive
            && node.shape == self.formula.shape
        {
            (0..by.len()).for_each(|axis| by[axis] = (by[axis] + earlier[axis]) % node.shape[axis]);
            self.value = expression.inputs[0].clone();
        }
        if by.iter().all(|&by| by == 0) || matches!(self.value, Value::Scalar(_)) {
            return self.into_array();
        }
        let Recipe { formula, value } = self;
        let node = formula.node(value.dtype(), Primitive::Roll { by }, smallvec![value]);
        formula.array(node, formula.runs_at_once(formula.size()))
    }
}

/// The operands of a routine.
pub struct RoutineCall {
    formula: Formula,
    inputs: SmallVec<[Value; 2]>,
}

impl RoutineCall {
    pub fn on(device: Device) -> RoutineCall {
        RoutineCall { formula: Formula::over(&[], device), inputs: SmallVec::new() }
    }

    /// What stands for the address of an array's elements in row-major order.
    pub fn dense(&mut self, array: &Array) -> Result<Address> {
        let has_address = array.dtype() != DType::Bit || array.view.layout.offset == 0;
        if array.is_contiguous() && has_address { self.strided(array) } else { self.strided(&array.dup()?) }
    }

    /// The same for its first element, with the others at the strides of its layout.
    pub fn strided(&mut self, array: &Array) -> Result<Address> {
        let is_plain = matches!(*array.buffer.content()?, Content::Stored(_) | Content::Recorded(_));
        let value = match is_plain.then(|| self.formula.read(array)).transpose()? {
            // Another thread may have changed the content meanwhile.
            Some(value @ (Value::Leaf(_) | Value::Node(_)))
                if value.view().is_none_or(|view| view.layout == array.view.layout) =>
            {
                value
            }
            _ => {
                let stored = Array::from_shared(array.buffer.block()?, &[array.buffer.len]);
                self.formula.read(&stored.with_view(array.view.clone()))?
            }
        };
        self.inputs.push(value);
        Ok(self.inputs.len() as Address - 1)
    }

    /// Runs it, unless the result is empty or it is a product that may come to run in bands. The shape must
    /// have passed [`cumo_ir::extent::element_count`].
    ///
    /// # Safety
    /// The routine's inputs are this call's operands, which have the sizes and hold the indices that it describes.
    pub unsafe fn run(self, routine: Routine, dtype: DType, shape: &[usize]) -> Result<Array> {
        let device = self.formula.device;
        if shape.contains(&0) {
            return Array::unallocated(dtype, shape, device);
        }
        let expression = Expression { primitive: Primitive::Routine(Box::new(routine)), inputs: self.inputs };
        let node = Node::new(dtype, device, shape, expression);
        let end = run::end_of_chain(&node).filter(|_| run::fusion_is_on() && !node.is_traced());
        if end == Some(run::End::First) {
            if !self.formula.operands.is_empty() {
                run::compute(&self.formula.operands)?;
            }
            // To its users it is as short and as heavy as if it were stored.
            node.depth.store(1, Relaxed);
            node.uncounted_bytes.store(node.bytes(), Relaxed);
        }
        self.formula.array(node, end.is_none())
    }
}
