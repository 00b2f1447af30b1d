//! From nodes to the steps of a program.

use std::sync::Arc;

use cumo_ir::{Access, AccessId, DType, Fold, Layout, Op, Program, Result, Scalar, Step, StepId, StepKind, Store};
use smallvec::SmallVec;

use super::node::{Expression, Node, Value};
use super::policy;
use crate::storage::{Block, Device, View};

struct Lowered {
    node: Arc<Node>,
    step: StepId,
    uses: usize,
}

pub struct Lowering {
    pub program: Program,
    device: Device,
    /// Keeps what the program reads alive, and shared, so that nothing writes it.
    blocks: SmallVec<[Arc<Block>; 4]>,
    /// Operands before their users.
    nodes: SmallVec<[Lowered; 8]>,
    outputs: SmallVec<[(Arc<Node>, Block); 1]>,
}

impl Lowering {
    pub fn over(shape: &[usize], device: Device) -> Lowering {
        let program = Program::over(shape);
        Lowering { program, device, blocks: SmallVec::new(), nodes: SmallVec::new(), outputs: SmallVec::new() }
    }

    /// The pending nodes that have been lowered, operands first.
    pub fn into_nodes(self) -> Vec<Arc<Node>> {
        self.nodes.into_iter().map(|lowered| lowered.node).collect()
    }

    pub fn is_fused(&self) -> bool {
        self.nodes.iter().rev().skip(1).any(|lowered| lowered.node.is_published())
    }

    pub fn value(&mut self, value: &Value) -> StepId {
        match value {
            Value::Scalar(scalar) => self.program.push_scalar(*scalar),
            Value::Leaf(leaf) => self.leaf(&leaf.block, &leaf.view),
            Value::Node(node) => self.node(node),
            Value::Coordinates(layout) => {
                let access = self.coordinates(layout);
                self.push_once(DType::Int64, StepKind::Coordinate(access))
            }
            Value::Random(draws) => {
                self.program.streams.push(draws.stream);
                let (stream, position) = (self.program.streams.len() as u16 - 1, self.coordinates(&draws.positions));
                self.program.push(draws.dtype, StepKind::Random { algorithm: draws.algorithm, stream, position })
            }
        }
    }

    /// Counts a use of a value that this program is about to make needless.
    pub fn count_use(&mut self, value: &Value) {
        if let Value::Node(node) = value {
            self.nodes
                .iter_mut()
                .filter(|lowered| Arc::ptr_eq(&lowered.node, node))
                .for_each(|lowered| lowered.uses += 1);
        }
    }

    fn node(&mut self, node: &Arc<Node>) -> StepId {
        if let Some(lowered) = self.nodes.iter_mut().find(|lowered| Arc::ptr_eq(&lowered.node, node)) {
            lowered.uses += 1;
            return lowered.step;
        }
        match node.if_pending(|expression| self.expression(expression, node.dtype)) {
            Ok(step) => {
                self.nodes.push(Lowered { node: node.clone(), step, uses: 1 });
                step
            }
            Err(block) => self.leaf(&block, &View::dense(&node.shape)),
        }
    }

    fn expression(&mut self, expression: &Expression, dtype: DType) -> StepId {
        let mut inputs = [0; 3];
        inputs.iter_mut().zip(expression.values()).for_each(|(input, value)| *input = self.value(value));
        match *expression {
            Expression::Apply { op, on, .. } => self.program.push_op(op, on, &inputs),
            Expression::Cast(_) => self.cast(inputs[0], dtype),
            Expression::Fold { reduction, skip_nan, .. } => {
                self.program.push(dtype, StepKind::Fold(Fold { reduction, skip_nan, value: inputs[0] }))
            }
        }
    }

    fn cast(&mut self, step: StepId, dtype: DType) -> StepId {
        if self.program.dtype_of(step) == dtype { step } else { self.push_once(dtype, StepKind::Cast(step)) }
    }

    fn leaf(&mut self, block: &Arc<Block>, view: &View) -> StepId {
        let kind = match self.locate(block, view) {
            (access, None) => StepKind::Load(access),
            (access, Some(displacement)) => StepKind::Gather { access, displacement },
        };
        self.push_once(block.dtype, kind)
    }

    /// The access and the displacement that name a view's elements.
    pub fn locate(&mut self, block: &Arc<Block>, view: &View) -> (AccessId, Option<StepId>) {
        let displacement = self.displacement(view);
        self.blocks.push(block.clone());
        (self.access_once(block.access(&view.layout, &self.program.shape)), displacement)
    }

    fn displacement(&mut self, view: &View) -> Option<StepId> {
        let mut sum = None;
        for term in &view.terms {
            let index = self.leaf(&term.indices, &View { layout: term.layout.clone(), terms: Vec::new() });
            let mut step = self.cast(index, DType::Int64);
            if term.scale != 1 {
                let scale = self.program.push_scalar(Scalar::new(term.scale as i64));
                step = self.program.push_op(Op::Mul, DType::Int64, &[step, scale]);
            }
            sum = Some(sum.map_or(step, |sum| self.program.push_op(Op::Add, DType::Int64, &[sum, step])));
        }
        sum
    }

    fn coordinates(&mut self, layout: &Layout) -> AccessId {
        let strides = layout.strides_over(&self.program.shape);
        self.access_once(Access { address: 0, len: 0, offset: layout.offset, strides })
    }

    fn access_once(&mut self, access: Access) -> AccessId {
        let known = self.program.accesses.iter().position(|other| *other == access);
        known.map_or_else(|| self.program.add_access(access), |position| position as AccessId)
    }

    fn push_once(&mut self, dtype: DType, kind: StepKind) -> StepId {
        let known = self.program.steps.iter().position(|step| *step == Step { dtype, kind });
        known.map_or_else(|| self.program.push(dtype, kind), |position| position as StepId)
    }

    /// Has the program store a node, if it is one of those lowered.
    pub fn store_node(&mut self, node: &Arc<Node>) -> Result<()> {
        let position = self.nodes.iter().position(|lowered| Arc::ptr_eq(&lowered.node, node));
        position.map_or(Ok(()), |position| self.store_lowered(position))
    }

    fn store_lowered(&mut self, position: usize) -> Result<()> {
        let Lowered { node, step, .. } = self.nodes.remove(position);
        let block = Block::uninitialised(self.device, node.dtype, node.size())?;
        let access = self.program.add_access(block.access(&Layout::contiguous(&node.shape), &self.program.shape));
        self.program.stores.push(Store { value: step, access, displacement: None });
        self.outputs.push((node, block));
        Ok(())
    }

    /// Has the program store the nodes that have users outside it too, which would otherwise compute them again.
    pub fn store_shared_nodes(&mut self) -> Result<()> {
        for position in (0..self.nodes.len()).rev() {
            let Lowered { node, uses, .. } = &self.nodes[position];
            let is_shared = node.users() > *uses && node.is_published() && node.size() == self.program.size();
            if is_shared && self.outputs.len() < policy::MAX_EXTRA_OUTPUTS {
                self.store_lowered(position)?;
            }
        }
        Ok(())
    }

    /// Puts the program's axes in another order.
    pub fn permute(&mut self, order: &[usize]) {
        if !order.is_sorted() {
            self.program.shape = order.iter().map(|&axis| self.program.shape[axis]).collect();
            for access in &mut self.program.accesses {
                access.strides = order.iter().map(|&axis| access.strides[axis]).collect();
            }
        }
    }

    /// # Safety
    /// The blocks that the caller has had it write are live, and nothing else uses them meanwhile.
    pub unsafe fn run(mut self, may_be_abandoned: bool) -> Result<()> {
        // SAFETY: the caller's promise. What it reads is held and shared, and terms have been checked against their axes.
        unsafe { self.device.run(&mut self.program, may_be_abandoned)? };
        policy::count_structure(&self.program);
        self.nodes.iter().for_each(|lowered| lowered.node.mark_spent());
        for (node, block) in self.outputs {
            node.set_block(block.shared());
        }
        Ok(())
    }
}
