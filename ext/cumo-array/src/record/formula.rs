//! Building the nodes for one method call.

use std::sync::Arc;

use cumo_ir::{DType, Layout, Op, Result, Scalar, Shape, per_axis, same_axes};
use smallvec::{SmallVec, smallvec};

use super::exported;
use crate::array::{Array, Content};
use crate::backend::Device;
use crate::graph::{Expression, Leaf, Node, Primitive, Use, Value, tape};
use crate::run;
use crate::storage::{Block, Held, Term, View, pressure};

/// A view is small if it has fewer than one in this many of its buffer's elements.
const SMALL_VIEW_SHARE: usize = 32;

/// Elementwise work over one shape. Its inner steps share a kernel even with fusion off.
#[derive(Clone)]
pub struct Formula {
    pub shape: Shape,
    pub device: Device,
    /// The recorded values of the arrays that it reads.
    pub(super) operands: SmallVec<[Arc<Node>; 2]>,
    /// Left pending, it would make the next write to a large array copy all of it.
    pub(super) reads_small_view: bool,
}

/// A finished formula, which can become a new array or be written into one.
pub struct Recipe {
    pub(super) formula: Formula,
    pub(super) value: Value,
}

impl Array {
    /// A recipe that gives the array as it is.
    pub fn as_recipe(&self) -> Result<Recipe> {
        Formula::on(self).map(|(formula, value)| formula.finish(value))
    }

    /// A routine's operand, copied where [`Formula::input`] would copy a formula's.
    pub(crate) fn fit_for_tape(&self) -> Result<Array> {
        if tape::is_any_open() && self.is_small_view() { self.dup() } else { Ok(self.clone()) }
    }

    pub(crate) fn is_small_view(&self) -> bool {
        let has_shortcut = self.device().finds_small(self.size()) && !self.device().finds_small(self.buffer.len);
        self.is_small_share() && (self.has_notable_buffer() || has_shortcut)
    }

    pub(super) fn is_small_share(&self) -> bool {
        self.size() < self.buffer.len / SMALL_VIEW_SHARE
    }

    /// Whether a copy of all that it views costs more than recording an op.
    pub(super) fn has_notable_buffer(&self) -> bool {
        self.buffer.len.saturating_mul(self.dtype().size()) >= pressure::NOTABLE_BYTES
    }
}

impl Formula {
    /// The shape must have passed [`cumo_ir::extent::element_count`].
    pub fn over(shape: &[usize], device: Device) -> Formula {
        Formula { shape: per_axis(shape), device, operands: SmallVec::new(), reads_small_view: false }
    }

    /// A formula over an array's shape, and the array as its input.
    pub fn on(array: &Array) -> Result<(Formula, Value)> {
        let mut formula = Formula::over(array.shape(), array.device());
        formula.input(array).map(|value| (formula, value))
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements that an array has now. It must broadcast to the formula's shape.
    pub fn input(&mut self, array: &Array) -> Result<Value> {
        let is_repeated = array.size() < self.size() && !self.device.finds_small(self.size());
        match self.read(array)? {
            value if !array.is_small_view() || matches!(value, Value::Scalar(_)) => Ok(value),
            // A tape that kept the view would keep each state of an array that a loop writes.
            value if tape::is_any_open() => {
                self.reads_small_view = true;
                Ok(self.extracted(array, value))
            }
            Value::Node(used) if is_repeated && used.node.is_pending() => {
                if !self.device.traits().favours_writing_in_place && self.size() >= array.buffer.len / 2 {
                    return Ok(Value::Node(used));
                }
                Ok(self.extracted(array, Value::Node(used)))
            }
            _ if is_repeated => self.read(&array.dup()?),
            value => {
                self.reads_small_view = true;
                Ok(value)
            }
        }
    }

    fn extracted(&self, array: &Array, view: Value) -> Value {
        let expression = Expression { primitive: Primitive::Extract, inputs: smallvec![view] };
        Value::whole(Node::new(array.dtype(), self.device, array.shape(), expression))
    }

    pub(crate) fn read(&mut self, array: &Array) -> Result<Value> {
        self.device.check_same(array.device())?;
        match &*array.buffer.content()? {
            Content::Unallocated => Err(array.buffer.unallocated()),
            Content::Uniform(value) => Ok(Value::Scalar(*value)),
            Content::Stored(block) => {
                Ok(Value::Leaf(Leaf { block: Arc::clone(block), view: array.view.clone().into() }))
            }
            Content::Exported(block) => self.read(&exported::snapshot(block, array)?),
            Content::Recorded(node) => {
                let is_whole = same_axes(array.shape(), &node.shape) && array.view.is_whole(array.buffer.len);
                self.operands.push(Arc::clone(node));
                Ok(Value::Node(Use { node: Arc::clone(node), view: (!is_whole).then(|| Box::new(array.view.clone())) }))
            }
        }
    }

    /// Each element's position in row-major order, as Int64.
    pub fn positions(&self) -> Value {
        Value::Coordinates(Layout::contiguous(&self.shape).into())
    }

    /// What a term adds to the offsets of a view of this shape.
    pub fn term(&self, term: &Term) -> Value {
        let indices =
            Leaf { block: term.indices.clone(), view: View { layout: term.layout.clone(), terms: Vec::new() }.into() };
        self.apply(Op::Mul, DType::Int64, [Value::Leaf(indices), Value::Scalar(Scalar::new(term.scale as i64))])
    }

    #[inline]
    pub(super) fn node(&self, dtype: DType, primitive: Primitive, inputs: SmallVec<[Value; 2]>) -> Arc<Node> {
        Node::new(dtype, self.device, &self.shape, Expression { primitive, inputs })
    }

    /// An op on arguments of the dtypes that it takes.
    #[inline]
    pub(crate) fn map(&self, op: Op, on: DType, result: DType, args: SmallVec<[Value; 2]>) -> Value {
        Value::whole(self.node(result, Primitive::Map { op, on }, args))
    }

    /// The value must cast to the dtype.
    pub fn cast(&self, value: Value, dtype: DType) -> Value {
        match value {
            Value::Scalar(scalar) => Value::Scalar(scalar.cast(dtype)),
            _ if value.dtype() == dtype => value,
            _ => Value::whole(self.node(dtype, Primitive::Cast, smallvec![value])),
        }
    }

    /// Casts the arguments to what the op takes.
    ///
    /// # Panics
    /// If the op does not run on the dtype.
    pub fn apply(&self, op: Op, on: DType, args: impl IntoIterator<Item = Value>) -> Value {
        let signature = op.signature(on).unwrap_or_else(|| panic!("{} does not run on {on}", op.name()));
        let args = args.into_iter().zip(signature.args).map(|(value, &dtype)| self.cast(value, dtype)).collect();
        self.map(op, on, signature.result, args)
    }

    /// An op on two values, in the dtype of the first.
    pub fn binary(&self, op: Op, x: Value, y: Value) -> Value {
        self.apply(op, x.dtype(), [x, y])
    }

    /// An op on a value and a whole number, in the value's dtype.
    pub fn by(&self, op: Op, x: Value, y: usize) -> Value {
        let y = Value::Scalar(Scalar::integer(x.dtype(), y as i128));
        self.binary(op, x, y)
    }

    pub fn finish(self, value: Value) -> Recipe {
        Recipe { formula: self, value }
    }

    /// Whether waiting could gain nothing, or would hold a large array hostage.
    pub(super) fn runs_at_once(&self, space: usize) -> bool {
        let is_small = || self.device.finds_small(space) && !self.operands.iter().any(|node| node.is_pending());
        self.reads_small_view || !run::fusion_is_on() || is_small()
    }
}

impl Recipe {
    pub fn dtype(&self) -> DType {
        self.value.dtype()
    }

    pub fn shape(&self) -> &[usize] {
        &self.formula.shape
    }

    pub(crate) fn cast(self, dtype: DType) -> Recipe {
        let value = self.formula.cast(self.value, dtype);
        self.formula.finish(value)
    }

    pub fn into_array(self) -> Result<Array> {
        let (dtype, shape, device) = (self.dtype(), per_axis(&self.formula.shape), self.formula.device);
        Ok(Array::with_content(dtype, &shape, device, self.into_content()?))
    }

    /// The block that already holds the result, if there is one.
    pub(super) fn as_block(&self) -> Option<&Arc<Block>> {
        let Value::Leaf(Leaf { block, view }) = &self.value else { return None };
        (View::is_whole(view, block.len) && block.len == self.formula.size()).then_some(block)
    }

    pub(super) fn into_content(self) -> Result<Content> {
        if let Some(block) = self.as_block() {
            return Ok(Content::Stored(Held::new(block.clone())));
        }
        let Recipe { formula, value } = self;
        let node = match value {
            _ if formula.size() == 0 => return Ok(Content::Uniform(Scalar::zero(value.dtype()))),
            Value::Scalar(scalar) => return Ok(Content::Uniform(scalar)),
            Value::Node(Use { node, view: None }) if node.size() == formula.size() => node,
            _ => formula.node(value.dtype(), Primitive::Cast, smallvec![value]),
        };
        formula.publish(node, formula.runs_at_once(formula.size()))
    }
}
