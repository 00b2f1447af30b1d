//! The pending work that some values need, with the stored values that it starts from.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::backend::Device;
use crate::graph::{Expression, Fate, Flag, Node, Primitive, State, Value};
use crate::plan::{Future, Id};
use crate::storage::Block;

/// A value that has been read this often is likely to be read again.
const MANY_USES: u32 = 16;

/// Its own references keep what it found, whatever other threads do to the nodes.
#[derive(Default)]
pub struct Item {
    /// `None` for a block that no node stands for.
    pub node: Option<Arc<Node>>,
    /// If it was pending.
    pub expression: Option<Arc<Expression>>,
    pub block: Option<Arc<Block>>,
    /// The users in the window that are counted among those waiting for it.
    waiting_here: usize,
    pub is_root: bool,
    /// It is being computed again, and is to be stored for good.
    pub is_kept: bool,
}

pub struct Window {
    pub device: Device,
    /// Stored ones first, and then the pending ones in the order in which they were recorded.
    pub items: Vec<Item>,
    /// By the address of the node or the block.
    ids: FxHashMap<usize, Id>,
}

fn key_of(value: &Value) -> Option<usize> {
    match value {
        Value::Leaf(leaf) => Some(Arc::as_ptr(&leaf.block) as usize),
        Value::Node(used) => Some(Arc::as_ptr(&used.node) as usize),
        _ => None,
    }
}

impl Item {
    fn of(node: &Arc<Node>) -> Item {
        match node.state() {
            State::Stored(block) => Item { node: Some(node.clone()), block: Some(block), ..Item::default() },
            State::Pending(expression) => {
                Item { node: Some(node.clone()), expression: Some(expression), ..Item::default() }
            }
        }
    }

    fn key(&self) -> usize {
        let block = || self.block.as_ref().map_or(0, |block| Arc::as_ptr(block) as usize);
        self.node.as_ref().map_or_else(block, |node| Arc::as_ptr(node) as usize)
    }

    pub fn pending(&self) -> Option<(&Arc<Node>, &Expression)> {
        self.node.as_ref().zip(self.expression.as_deref())
    }

    pub fn future(&self) -> Future {
        match &self.node {
            _ if self.is_root || self.is_kept => Future::Wanted,
            None => Future::Likely,
            Some(node) if node.waiting_users() > self.waiting_here => Future::Likely,
            Some(node) => match node.fate() {
                Fate::Dead => Future::Never,
                Fate::Unknown if node.uses() < MANY_USES => Future::Unknown,
                _ => Future::Likely,
            },
        }
    }
}

impl Window {
    /// The roots are on one device.
    pub fn behind(roots: &[Arc<Node>]) -> Window {
        let room = 2 * roots[0].depth.load(Relaxed) as usize + 4;
        let mut window = Window { device: roots[0].device, items: Vec::with_capacity(room), ids: FxHashMap::default() };
        window.ids.reserve(room);
        for root in roots {
            let id = window.find_or_add(Arc::as_ptr(root) as usize, || Item::of(root));
            window.items[id].is_root = true;
        }
        let mut next = 0;
        while let Some(item) = window.items.get(next) {
            next += 1;
            let Some((node, expression)) = item.node.as_ref().zip(item.expression.clone()) else { continue };
            let waits = usize::from(!node.is(Flag::Retired));
            for (input, key) in expression.inputs.iter().filter_map(|input| Some((input, key_of(input)?))) {
                let id = window.find_or_add(key, || match input {
                    Value::Leaf(leaf) => Item { block: Some(leaf.block.clone()), ..Item::default() },
                    Value::Node(used) => Item::of(&used.node),
                    _ => unreachable!("it has a key"),
                });
                window.items[id].waiting_here += waits;
            }
        }
        window.items.sort_by_key(|item| item.pending().map_or(0, |(node, _)| node.serial));
        for (id, item) in window.items.iter().enumerate() {
            *window.ids.get_mut(&item.key()).expect("it was added") = id;
        }
        window
    }

    fn find_or_add(&mut self, key: usize, item: impl FnOnce() -> Item) -> Id {
        *self.ids.entry(key).or_insert_with(|| {
            self.items.push(item());
            self.items.len() - 1
        })
    }

    /// The item that an input reads, if it reads one.
    pub fn source_of(&self, input: &Value) -> Option<Id> {
        key_of(input).map(|key| self.ids[&key])
    }

    /// # Panics
    /// If the node is not in it.
    pub fn id_of(&self, node: &Arc<Node>) -> Id {
        self.ids[&(Arc::as_ptr(node) as usize)]
    }

    pub fn pending(&self) -> impl Iterator<Item = (&Arc<Node>, &Expression)> {
        self.items.iter().filter_map(Item::pending)
    }

    /// # Panics
    /// If the item was stored from the start.
    pub fn work(&self, id: Id) -> (&Arc<Node>, &Expression) {
        self.items[id].pending().expect("a kernel computes pending items only")
    }

    /// # Panics
    /// If no kernel has stored it yet, or one has released it.
    pub fn block(&self, id: Id) -> &Arc<Block> {
        self.items[id].block.as_ref().expect("the plan stores a value before it is read")
    }

    /// The reductions among the candidates that could share a pass with one of its own: the latest that nothing else will
    /// run, and those of the same operand.
    pub fn siblings(&self, candidates: Vec<Arc<Node>>) -> SmallVec<[Arc<Node>; 2]> {
        let runs_alike = |one: &Expression, other: &Expression| match (&one.primitive, &other.primitive) {
            (Primitive::Reduce { over, along, .. }, Primitive::Reduce { over: its_over, along: its_along, .. }) => {
                (over, along) == (its_over, its_along)
            }
            _ => false,
        };
        // One that keeps them is likely to be broadcast back, and so to be a step of another kernel.
        let drops_axes = |node: &Node, own: &Expression| node.shape.len() < own.primitive.space(&node.shape).len();
        let latest = candidates.len().saturating_sub(cumo_ir::MAX_FOLDS);
        let is_sibling = |(position, node): &(usize, Arc<Node>)| {
            let State::Pending(own) = node.state() else { return false };
            let is_left_alone = *position >= latest && node.has_array() && node.waiting_users() == 0;
            let suits = |its_node: &Node, other: &Expression| {
                is_left_alone
                    || key_of(&own.inputs[0]) == key_of(&other.inputs[0])
                        && drops_axes(node, &own)
                        && drops_axes(its_node, other)
            };
            let is_outside = node.device == self.device && !self.ids.contains_key(&(Arc::as_ptr(node) as usize));
            is_outside
                && !node.is(Flag::Retired)
                && self.pending().any(|(its_node, other)| runs_alike(&own, other) && suits(its_node, other))
        };
        candidates.into_iter().enumerate().filter(is_sibling).map(|(_, node)| node).collect()
    }

    /// Whether its newest half is work that would not have been recorded on stored operands.
    pub fn is_small(&self) -> bool {
        let mut newest = self.items[self.items.len() / 2..].iter().filter_map(Item::pending);
        newest.all(|(node, own)| self.device.finds_small(own.primitive.space(&node.shape).iter().product()))
    }

    /// A rough measure of the time for all of it, in additions.
    pub fn cost(&self) -> usize {
        let cost = |(node, expression): (&Arc<Node>, &Expression)| match &expression.primitive {
            Primitive::Routine(routine) => routine.cost(),
            primitive => {
                primitive.space(&node.shape).iter().product::<usize>().saturating_mul(primitive.cost(node.dtype))
            }
        };
        self.pending().map(cost).fold(0, usize::saturating_add)
    }

    /// The bytes of the stored values that nothing needs but pending work: those that can be computed again, and the rest.
    /// Of one that other work waits for too, only its own share counts.
    pub fn hoarded_bytes(&self) -> [usize; 2] {
        let mut bytes = [0; 2];
        for (item, block) in self.items.iter().filter_map(|item| Some((item, item.block.as_ref()?))) {
            let share = |node: &Node| match node.waiting_users() {
                users if users > item.waiting_here => block.bytes / users * item.waiting_here,
                _ => block.bytes,
            };
            match &item.node {
                Some(node) if node.is_transient() => {
                    bytes[0] += if node.fate() == Fate::Dead { share(node) } else { 0 }
                }
                Some(node) if node.has_array() => {}
                _ => bytes[1] += if block.is_orphan() { block.bytes } else { 0 },
            }
        }
        bytes
    }
}
