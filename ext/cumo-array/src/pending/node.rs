//! The pending graph. A node is an op whose result has not been stored; its leaves are snapshots of arrays.

use std::ops::{Add, Deref};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cumo_ir::{Algorithm, DType, Layout, Op, Reduction, Scalar, Shape, Stream};
use smallvec::SmallVec;

use crate::storage::{Block, Device, View, lock};

/// A block as it was, since a write never changes a block that is shared.
#[derive(Clone)]
pub struct Leaf {
    pub block: Arc<Block>,
    pub view: View,
}

#[derive(Clone)]
pub struct Draws {
    /// UInt32 or UInt64.
    pub dtype: DType,
    pub algorithm: Algorithm,
    pub stream: Stream,
    pub positions: Layout,
}

/// An operand. It broadcasts to the shape of its user.
#[derive(Clone)]
pub enum Value {
    Scalar(Scalar),
    Leaf(Leaf),
    Node(Use),
    /// The offsets of a layout, as Int64.
    Coordinates(Layout),
    Random(Box<Draws>),
}

/// A reference to a node that counts among its users.
pub struct Use(Arc<Node>);

pub enum Expression {
    Apply {
        op: Op,
        on: DType,
        args: SmallVec<[Value; 2]>,
    },
    /// To the node's dtype, which may be the value's own.
    Cast(Value),
    /// Along the node's [`Rows`].
    Fold {
        reduction: Reduction,
        skip_nan: bool,
        value: Value,
    },
}

/// The shape over which the pending folds of an expression run, along its axes from `first_axis` on.
#[derive(PartialEq)]
pub struct Rows {
    pub shape: Shape,
    pub first_axis: usize,
}

/// An upper bound on the size of an expression.
#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub ops: usize,
    pub leaves: usize,
    pub bytes: usize,
}

// Every node starts out pending, so a box would only add an allocation.
#[allow(clippy::large_enum_variant)]
enum State {
    Pending(Expression, Weight),
    Stored(Arc<Block>),
}

pub struct Node {
    pub dtype: DType,
    pub device: Device,
    pub shape: Shape,
    pub rows: Option<Arc<Rows>>,
    /// Locks are taken from users to operands, and never held while a kernel runs.
    state: Mutex<State>,
    users: AtomicUsize,
    /// A kernel has computed it without storing it.
    spent: AtomicBool,
    /// It is or was an array's content, and not merely a part of one method's formula.
    published: AtomicBool,
}

impl Value {
    pub fn dtype(&self) -> DType {
        match self {
            Value::Scalar(scalar) => scalar.dtype(),
            Value::Leaf(leaf) => leaf.block.dtype,
            Value::Node(node) => node.dtype,
            Value::Coordinates(_) => DType::Int64,
            Value::Random(draws) => draws.dtype,
        }
    }

    fn weight(&self) -> Weight {
        match self {
            Value::Scalar(_) => Weight::default(),
            Value::Leaf(leaf) => Weight { ops: 0, leaves: 1 + leaf.view.terms.len(), bytes: leaf.block.bytes },
            Value::Node(node) => node.weight(),
            Value::Coordinates(_) | Value::Random(_) => Weight { ops: 0, leaves: 1, bytes: 0 },
        }
    }
}

impl Use {
    pub fn new(node: Arc<Node>) -> Use {
        node.users.fetch_add(1, Relaxed);
        Use(node)
    }
}

impl Clone for Use {
    fn clone(&self) -> Use {
        Use::new(self.0.clone())
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Relaxed);
    }
}

impl Deref for Use {
    type Target = Arc<Node>;

    fn deref(&self) -> &Arc<Node> {
        &self.0
    }
}

impl Expression {
    pub fn values(&self) -> &[Value] {
        match self {
            Expression::Apply { args, .. } => args,
            Expression::Cast(value) | Expression::Fold { value, .. } => std::slice::from_ref(value),
        }
    }
}

impl Add for Weight {
    type Output = Weight;

    fn add(self, other: Weight) -> Weight {
        Weight {
            ops: self.ops + other.ops,
            leaves: self.leaves + other.leaves,
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl Node {
    #[inline]
    pub fn new(
        dtype: DType,
        device: Device,
        shape: Shape,
        rows: Option<Arc<Rows>>,
        expression: Expression,
    ) -> Arc<Node> {
        let weight =
            expression.values().iter().map(Value::weight).fold(Weight { ops: 1, ..Weight::default() }, Weight::add);
        let state = Mutex::new(State::Pending(expression, weight));
        Arc::new(Node {
            dtype,
            device,
            shape,
            rows,
            state,
            users: 0.into(),
            spent: false.into(),
            published: false.into(),
        })
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn block(&self) -> Option<Arc<Block>> {
        self.if_pending(|_| ()).err()
    }

    /// Looks at the expression, or gives the block that has taken its place.
    #[inline]
    pub fn if_pending<T>(&self, look: impl FnOnce(&Expression) -> T) -> Result<T, Arc<Block>> {
        match &*lock(&self.state) {
            State::Pending(expression, _) => Ok(look(expression)),
            State::Stored(block) => Err(block.clone()),
        }
    }

    /// Lets go of the operands. If another thread was faster, its block stays.
    pub fn set_block(&self, block: Arc<Block>) -> Arc<Block> {
        let mut state = lock(&self.state);
        match &*state {
            State::Stored(earlier) => return earlier.clone(),
            State::Pending(..) => *state = State::Stored(block.clone()),
        }
        block
    }

    pub fn weight(&self) -> Weight {
        match &*lock(&self.state) {
            State::Pending(_, weight) => *weight,
            State::Stored(block) => Weight { ops: 0, leaves: 1, bytes: block.bytes },
        }
    }

    pub fn set_weight(&self, measured: Weight) {
        if let State::Pending(_, weight) = &mut *lock(&self.state) {
            *weight = measured;
        }
    }

    pub fn users(&self) -> usize {
        self.users.load(Relaxed)
    }

    /// Whether something other than a user refers to it.
    pub fn has_array(self: &Arc<Node>) -> bool {
        Arc::strong_count(self) > self.users()
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Relaxed)
    }

    pub fn mark_spent(&self) {
        self.spent.store(true, Relaxed);
    }

    pub fn is_published(&self) -> bool {
        self.published.load(Relaxed)
    }

    pub fn publish(&self) {
        self.published.store(true, Relaxed);
    }
}
