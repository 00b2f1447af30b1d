//! Writing into an array. A block that others read is never changed: the write is recorded as a new value instead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cumo_ir::{Layout, Result, Scalar, Shape, bail};
use smallvec::{SmallVec, smallvec};

use super::exported::Writable;
use super::formula::{Formula, Recipe};
use crate::array::{Array, Content, lost_gradient};
use crate::graph::{Expression, Flag, Leaf, Node, Primitive, State, Value, registry};
use crate::run;
use crate::storage::{Block, Held, View};

/// After so many small writes in a row the array is stored, so that the next ones need no recording.
const MAX_SMALL_WRITES: u8 = 16;

/// Counts the references to a block that a value holds, and that nothing else can reach.
fn own_references(value: &Value, block: &Arc<Block>, seen: &mut SmallVec<[*const Node; 8]>) -> usize {
    match value {
        Value::Leaf(leaf) => usize::from(Arc::ptr_eq(&leaf.block, block)),
        Value::Node(used) if used.node.is(Flag::Published) || used.node.has_array() => 0,
        Value::Node(used) if !seen.contains(&Arc::as_ptr(&used.node)) => {
            seen.push(Arc::as_ptr(&used.node));
            let State::Pending(expression) = used.node.state() else { return 0 };
            expression.inputs.iter().map(|input| own_references(input, block, seen)).sum()
        }
        _ => 0,
    }
}

fn whole(block: &Arc<Block>) -> Value {
    Value::Leaf(Leaf { block: block.clone(), view: View::dense(&[block.len]).into() })
}

/// The shape of `len` dense elements of which a layout might be a box. A buffer has no shape of its own.
fn shape_around(layout: &Layout, len: usize) -> Shape {
    let spans = [len as isize].into_iter().chain(layout.strides.iter().copied());
    let extent =
        |(span, &stride): (isize, &isize)| (stride > 0 && span % stride == 0).then(|| (span / stride) as usize);
    let shape: Option<Shape> = spans.zip(&layout.strides).map(extent).collect();
    shape.filter(|_| layout.strides.last() == Some(&1)).unwrap_or_else(|| smallvec![len])
}

impl Recipe {
    /// Overwrites the elements of an array of the recipe's dtype and shape, as if all were computed first.
    pub fn write_to(self, target: &Array) -> Result<()> {
        assert!(self.dtype() == target.dtype() && self.shape() == target.shape());
        self.formula.device.check_same(target.device())?;
        if target.size() == 0 {
            return Ok(());
        }
        if target.view.repeats_elements() {
            bail!(Runtime, "can't write into a broadcast view, which repeats its elements; dup it first");
        }
        let (buffer, is_whole) = (&target.buffer, target.view.is_whole(target.buffer.len));
        let mut content = buffer.content_to_change()?;
        let most_small_writes = if target.has_notable_buffer() { MAX_SMALL_WRITES } else { 1 };
        if let Content::Recorded(node) = &*content
            && !is_whole
            && !node.is_traced()
            && (node.small_writes.load(Relaxed) >= most_small_writes || !run::fusion_is_on())
        {
            buffer.settle(&mut content)?;
        }
        let fresh = match &*content {
            Content::Exported(_) if self.value.is_traced() => return Err(lost_gradient()),
            Content::Exported(block) => {
                let written = Writable::of(block, buffer.device)?;
                // SAFETY: the buffer is locked, and a recipe reads only copies of an exported block.
                return unsafe { self.write_now(&written.0, target, false).and_then(|_| written.deliver(block)) };
            }
            _ if is_whole && self.can_be_shared() => self.into_content()?,
            Content::Stored(block) if !self.value.is_traced() && self.has_to_itself(block, is_whole)? => {
                // SAFETY: the buffer is locked, and the recipe has all other references to the block.
                Content::Stored(Held::new(unsafe { self.write_now(block, target, true) }?))
            }
            _ if is_whole => self.into_content()?,
            old => self.record_update(old, target)?,
        };
        if let Content::Recorded(old) = &*content {
            old.note_overwritten();
        }
        if fresh.is_traced() {
            buffer.was_traced.store(true, Relaxed);
        }
        *content = fresh;
        Ok(())
    }

    /// Whether the target can take the result without any work.
    fn can_be_shared(&self) -> bool {
        match &self.value {
            Value::Scalar(_) => true,
            Value::Node(used) => {
                used.view.is_none() && used.node.is(Flag::Published) && used.node.size() == self.formula.size()
            }
            _ => self.as_block().is_some(),
        }
    }

    /// Whether only the recipe shares a buffer's block. A pending reduction of it is run, which costs less than a copy.
    fn has_to_itself(&self, block: &Arc<Block>, is_whole: bool) -> Result<bool> {
        let is_alone = || block.has_only(1 + own_references(&self.value, block, &mut SmallVec::new()));
        if is_alone() {
            return Ok(true);
        }
        let reads_block = |node: &Arc<Node>| match node.state() {
            State::Pending(expression) => own_references(&expression.inputs[0], block, &mut SmallVec::new()) > 0,
            State::Stored(_) => false,
        };
        for node in
            registry::reductions().iter().filter(|node| !is_whole && !node.is(Flag::Retired) && reads_block(node))
        {
            run::permanent_block_of(node)?;
        }
        Ok(is_alone())
    }

    fn update(self, base: Value, target: &Array) -> (Formula, Arc<Node>) {
        let shape = match &base {
            Value::Node(used) if used.node.shape.len() > 1 => used.node.shape.clone(),
            _ => shape_around(&target.view.layout, target.buffer.len),
        };
        let expression = Expression {
            primitive: Primitive::Update { region: target.view.clone().into() },
            inputs: smallvec![self.value, base],
        };
        (self.formula, Node::new(target.dtype(), target.device(), &shape, expression))
    }

    /// # Safety
    /// As for [`run::write`].
    unsafe fn write_now(self, block: &Arc<Block>, target: &Array, may_move: bool) -> Result<Arc<Block>> {
        let ((formula, update), mut written) = (self.update(whole(block), target), None);
        // SAFETY: the caller's promise.
        let write = |_| unsafe { run::write(&update, may_move) }.map(|block| written = Some(block));
        formula.counting_uses(&update, write)?.publish(&update);
        Ok(written.expect("it has succeeded"))
    }

    fn record_update(mut self, old: &Content, target: &Array) -> Result<Content> {
        let (mut small_writes, is_stored) = (0, |node: &Arc<Node>| !node.is_pending());
        let base = match old {
            Content::Recorded(node) => {
                // Storing it helps only if nothing else would share the block.
                small_writes = if Arc::strong_count(node) == 1 { node.small_writes.load(Relaxed) } else { 0 };
                Value::whole(Arc::clone(node))
            }
            Content::Stored(block) => whole(block),
            Content::Uniform(value) => Value::Scalar(*value),
            _ => Value::Scalar(Scalar::zero(target.dtype())),
        };
        // A small view of another array is copied out now, so that the other stays free to be written in place.
        let is_base = |node: &Arc<Node>| matches!(&base, Value::Node(used) if Arc::ptr_eq(&used.node, node));
        if self.formula.reads_small_view && !self.formula.operands.iter().any(|node| is_base(node) || !is_stored(node))
        {
            self = self.into_array()?.as_recipe()?;
        }
        self.formula.reads_small_view = false;
        if let Value::Node(used) = &base {
            self.formula.operands.push(used.node.clone());
        }
        let (formula, update) = self.update(base, target);
        update.small_writes.store(if target.is_small_share() { small_writes.saturating_add(1) } else { 0 }, Relaxed);
        formula.publish(update, formula.runs_at_once(target.buffer.len))
    }
}

impl Array {
    /// Writes one element of the buffer without a program, if it is on the host and nothing shares it.
    #[inline]
    pub fn try_write_element(&self, offset: usize, value: Scalar) -> Result<bool> {
        if self.device().is_host()
            && !self.view.repeats_elements()
            && let Content::Stored(block) = &*self.buffer.content_to_change()?
            && block.has_only(1)
        {
            block.forget_bounds();
            // SAFETY: the buffer is locked, and has the only reference to the block.
            unsafe { block.set_element(offset, value) };
            return Ok(true);
        }
        Ok(false)
    }
}
