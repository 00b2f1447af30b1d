//! A value that has been recorded. It never changes, and has a block, or the expression that computes it, or both.
//!
//! With both it is *transient*: its block may be taken away and reused, since the value can be computed again.

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use cumo_cpu::{Earlier, Trail};
use cumo_ir::{DType, Shape, per_axis};
use parking_lot::Mutex;

use super::liveness::History;
use super::tape::{self, Mark};
use super::{Expression, Value};
use crate::backend::Device;
use crate::storage::{Block, View, allocation_of, into_arc, shared_size};

/// A pending operand that has other users may come to be stored for them, but seldom before its own user runs.
const ODDS_AGAINST_STORING: usize = 16;

static RECORDED: AtomicU64 = AtomicU64::new(1);
static TRAIL: Trail<4> = Trail::new();

#[derive(Clone, Copy)]
pub enum Flag {
    /// It is or was an array's content, and not merely a step inside one method.
    Published = 1,
    /// It no longer counts among those that wait for its operands.
    Retired = 2,
    /// A kernel has computed a good part of it without storing it.
    Spent = 4,
    /// It was used again after that, or after its block was taken.
    Reused = 8,
    /// Its block has been taken.
    Evicted = 16,
    /// A write has given its array other content.
    Overwritten = 32,
    /// A kernel has computed some or all of it.
    Visited = 64,
    /// It was among the newest of a window, which were left for the next.
    Spared = 128,
}

struct Parts {
    expression: Option<Arc<Expression>>,
    block: Option<Arc<Block>>,
}

pub enum State {
    Stored(Arc<Block>),
    Pending(Arc<Expression>),
}

/// Apart from `parts`, its changing fields only guide choices. A stale one costs time, and never an answer.
pub struct Node {
    pub dtype: DType,
    pub device: Device,
    pub shape: Shape,
    /// Its primitive's.
    pub name: &'static str,
    /// Its place in the order of recording.
    pub serial: u64,
    /// Never held while another lock is taken, or while a kernel runs.
    parts: Mutex<Parts>,
    flags: AtomicU8,
    /// The buffers whose content it is.
    handles: AtomicU32,
    /// The operands, of nodes that have not retired, that are this one.
    waiting: AtomicU32,
    /// The longest chain of pending nodes that ends in it, as last measured.
    pub depth: AtomicU32,
    /// The bytes of the blocks that it has come to read since they were last counted. Its first user takes them over.
    pub uncounted_bytes: AtomicUsize,
    /// How many writes to small regions in a row it ends.
    pub small_writes: AtomicU8,
    pub(super) history: History,
    /// Set before anything else can reach the node.
    marks: OnceLock<Box<[Mark]>>,
    /// A node, its expression, and the views of its first two inputs.
    earlier: Earlier<4>,
}

impl Node {
    #[inline]
    pub fn new(dtype: DType, device: Device, shape: &[usize], expression: Expression) -> Arc<Node> {
        let is_traced = dtype.is_inexact() && expression.inputs.iter().any(Value::is_traced);
        let node = Node::untraced(dtype, device, shape, expression);
        if is_traced {
            node.mark(node.marks_of_inputs());
        }
        node
    }

    /// A node that no gradient flows through, unless it is marked next.
    #[inline]
    pub fn untraced(dtype: DType, device: Device, shape: &[usize], expression: Expression) -> Arc<Node> {
        let (mut depth, mut bytes) = (0, 0usize);
        for input in &expression.inputs {
            match input {
                Value::Leaf(leaf) => bytes = bytes.saturating_add(leaf.block.bytes),
                Value::Node(used) => {
                    let node = &used.node;
                    let own = match (node.depth.load(Relaxed), node.waiting.fetch_add(1, Relaxed)) {
                        (0, _) => node.bytes(),
                        (_, 0) => 0,
                        _ => node.bytes() / ODDS_AGAINST_STORING,
                    };
                    depth = depth.max(node.depth.load(Relaxed));
                    bytes = bytes.saturating_add(own.max(node.uncounted_bytes.load(Relaxed)));
                    node.uncounted_bytes.store(0, Relaxed);
                }
                _ => {}
            }
        }
        let view = |position| expression.inputs.get(position).and_then(Value::view).map(ptr::from_ref);
        let [first_view, second_view] = [0, 1].map(|position| view(position).map_or(0, |view| view as usize));
        let expression = into_arc(expression);
        let expression_at = allocation_of(&expression);
        let node = into_arc(Node {
            dtype,
            device,
            shape: per_axis(shape),
            name: expression.primitive.name(),
            serial: RECORDED.fetch_add(1, Relaxed),
            parts: Mutex::new(Parts { expression: Some(expression), block: None }),
            flags: 0.into(),
            handles: 0.into(),
            waiting: 0.into(),
            depth: (depth + 1).into(),
            uncounted_bytes: bytes.into(),
            small_writes: 0.into(),
            history: History::default(),
            marks: OnceLock::new(),
            earlier: TRAIL.earlier(),
        });
        TRAIL.add([allocation_of(&node), expression_at, first_view, second_view]);
        node
    }

    /// Enters a new node on the tapes of its inputs.
    pub fn marks_of_inputs(self: &Arc<Node>) -> Vec<Mark> {
        let State::Pending(expression) = self.state() else { unreachable!("it is new") };
        tape::record(self, &expression)
    }

    pub fn mark(&self, marks: Vec<Mark>) {
        assert!(self.marks.set(marks.into()).is_ok(), "a node is marked once");
    }

    #[inline]
    pub fn marks(&self) -> &[Mark] {
        self.marks.get().map_or(&[], |marks| marks)
    }

    #[inline]
    pub fn is_traced(&self) -> bool {
        self.marks().iter().any(Mark::is_open)
    }

    /// The serial of the next node.
    pub fn next_serial() -> u64 {
        RECORDED.load(Relaxed)
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.size().saturating_mul(self.dtype.bits()).div_ceil(8)
    }

    pub fn is(&self, flag: Flag) -> bool {
        self.flags.load(Relaxed) & flag as u8 != 0
    }

    /// Returns whether it was set already.
    pub fn set(&self, flag: Flag) -> bool {
        self.flags.fetch_or(flag as u8, Relaxed) & flag as u8 != 0
    }

    pub fn has_array(&self) -> bool {
        self.handles.load(Relaxed) > 0
    }

    pub fn waiting_users(&self) -> usize {
        self.waiting.load(Relaxed) as usize
    }

    pub fn state(&self) -> State {
        let parts = self.parts.lock();
        match (&parts.block, &parts.expression) {
            (Some(block), _) => State::Stored(block.clone()),
            (None, expression) => State::Pending(expression.clone().expect("a node has one or the other")),
        }
    }

    /// Its block, if that is there for good.
    #[inline]
    pub fn permanent_block(&self) -> Option<Arc<Block>> {
        let parts = self.parts.lock();
        parts.block.as_ref().filter(|_| parts.expression.is_none()).cloned()
    }

    pub fn is_pending(&self) -> bool {
        self.parts.lock().block.is_none()
    }

    pub fn is_transient(&self) -> bool {
        let parts = self.parts.lock();
        parts.block.is_some() && parts.expression.is_some()
    }

    /// Gives it a block, and returns that. If another thread was faster, that one's block stays.
    pub fn store(&self, block: Arc<Block>, stays_transient: bool) -> Arc<Block> {
        self.depth.store(0, Relaxed);
        self.uncounted_bytes.store(0, Relaxed);
        let mut parts = self.parts.lock();
        let block = parts.block.get_or_insert(block).clone();
        let expression = if stays_transient { parts.expression.clone() } else { parts.expression.take() };
        drop(parts);
        expression.into_iter().for_each(|expression| self.retire(&expression));
        block
    }

    /// Makes it permanent, if it has a block, and so lets go of its operands.
    pub fn pin(&self) {
        let mut parts = self.parts.lock();
        let expression = if parts.block.is_some() { parts.expression.take() } else { None };
        drop(parts);
        expression.into_iter().for_each(|expression| self.retire(&expression));
    }

    /// Lets go of its block, if it is transient.
    pub fn evict(&self) -> bool {
        let mut parts = self.parts.lock();
        let block = if parts.expression.is_some() { parts.block.take() } else { None };
        drop(parts);
        block.inspect(|_| _ = self.set(Flag::Evicted)).is_some()
    }

    /// Stops waiting for the operands of its expression.
    pub fn retire(&self, expression: &Expression) {
        if !self.set(Flag::Retired) {
            expression.operands().for_each(|operand| _ = operand.waiting.fetch_sub(1, Relaxed));
        }
    }

    fn release_operands(&mut self, orphans: &mut Vec<Arc<Node>>) {
        let Some(expression) = self.parts.get_mut().expression.take() else { return };
        self.earlier.fetch([shared_size::<Node>(), shared_size::<Expression>(), size_of::<View>(), size_of::<View>()]);
        self.retire(&expression);
        for input in Arc::into_inner(expression).into_iter().flat_map(|expression| expression.inputs) {
            // Most operands have other owners, and need no place in the list.
            if let Value::Node(used) = input
                && Arc::strong_count(&used.node) == 1
            {
                orphans.push(used.node);
            }
        }
    }
}

/// A chain can be thousands of nodes long, so it is taken apart in a loop and not by recursion.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        self.release_operands(&mut orphans);
        while let Some(orphan) = orphans.pop() {
            Arc::into_inner(orphan).iter_mut().for_each(|node| node.release_operands(&mut orphans));
        }
    }
}

/// A buffer's reference to its node.
pub struct Handle(Arc<Node>);

impl Handle {
    pub fn new(node: Arc<Node>) -> Handle {
        node.handles.fetch_add(1, Relaxed);
        super::registry::add_result(&node);
        Handle(node)
    }

    /// Where the counts lie that dropping it changes.
    #[inline]
    pub fn parts(&self) -> [usize; 2] {
        [allocation_of(&self.0), self.0.handles.as_ptr() as usize]
    }
}

impl Deref for Handle {
    type Target = Arc<Node>;

    fn deref(&self) -> &Arc<Node> {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.handles.fetch_sub(1, Relaxed);
    }
}

/// A tape's reference to a node, which counts as a user that has yet to run.
pub struct Claim(Handle);

impl Claim {
    pub fn new(node: Arc<Node>) -> Claim {
        node.waiting.fetch_add(1, Relaxed);
        Claim(Handle::new(node))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}
