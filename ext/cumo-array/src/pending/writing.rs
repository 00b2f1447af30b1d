//! Writing into an array. A block that others read is never changed: the buffer gets a new one instead.

use std::sync::Arc;

use cumo_ir::{DType, Layout, Result, Scalar, Store, bail};
use smallvec::smallvec;

use super::evaluate::force;
use super::formula::{Formula, Recipe};
use super::node::{Expression, Leaf, Node, Value};
use crate::array::{Array, Buffer, Content};
use crate::storage::{Block, Device, Held, View, pressure};

/// The references to a block that a recipe holds, and nothing else can reach.
#[derive(Default)]
struct OwnReads {
    count: usize,
    /// One of them reads an element other than the one being written.
    overlaps: bool,
    seen: Vec<*const Node>,
}

impl OwnReads {
    fn visit(&mut self, value: &Value, block: &Arc<Block>, target: &View) {
        match value {
            Value::Leaf(Leaf { block: read, view }) if Arc::ptr_eq(read, block) => {
                self.count += 1;
                self.overlaps |= view.layout != target.layout || !view.terms.is_empty() || !target.terms.is_empty();
            }
            Value::Node(node) if !node.is_published() && !self.seen.contains(&Arc::as_ptr(node)) => {
                self.seen.push(Arc::as_ptr(node));
                let _ = node.if_pending(|expression| {
                    expression.values().iter().for_each(|value| self.visit(value, block, target))
                });
            }
            _ => {}
        }
    }
}

/// The published nodes under a value that read a block, operands first, and how many references to it they hold.
#[derive(Default)]
struct SharedReads {
    readers: Vec<Arc<Node>>,
    count: usize,
    seen: Vec<*const Node>,
}

impl SharedReads {
    /// Returns the references that belong to the nearest published node above.
    fn visit(&mut self, value: &Value, block: &Arc<Block>) -> usize {
        match value {
            Value::Leaf(leaf) => usize::from(Arc::ptr_eq(&leaf.block, block)),
            Value::Node(node) if !self.seen.contains(&Arc::as_ptr(node)) => {
                self.seen.push(Arc::as_ptr(node));
                let below =
                    |expression: &Expression| expression.values().iter().map(|value| self.visit(value, block)).sum();
                let count = node.if_pending(below).unwrap_or(0);
                if !node.is_published() || count == 0 {
                    return count;
                }
                self.readers.push(Arc::clone(node));
                self.count += count;
                0
            }
            _ => 0,
        }
    }
}

impl Recipe {
    /// In `m[i, true] -= 1` only the right-hand side shares the block. Storing that costs less than copying the rest.
    fn store_readers_if_cheap(&self, block: &Arc<Block>) -> Result<()> {
        let mut shared = SharedReads::default();
        let own = shared.visit(&self.value, block);
        let cost = 2 * shared.readers.iter().map(|reader| reader.size()).sum::<usize>();
        if Arc::strong_count(block) == 1 + own + shared.count && cost <= block.len - self.formula.size().min(block.len)
        {
            shared.readers.iter().try_for_each(|reader| force(reader).map(drop))?;
        }
        Ok(())
    }

    /// Overwrites the elements of an array of the recipe's dtype and shape, as if all were computed first.
    pub fn write_to(mut self, target: &Array) -> Result<()> {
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
        if let Content::Exported(block) = &*content {
            // SAFETY: the buffer is locked, and a recipe reads only copies of an exported block.
            return unsafe { self.store(block, &target.view, false) };
        }
        if is_whole && (self.can_be_shared() || !matches!(*content, Content::Stored(_))) {
            *content = self.into_content()?;
            return Ok(());
        }
        if let Content::Unallocated = *content {
            return self.write_into_new(zeros_except(buffer, &target.view)?, &target.view, &mut content);
        }
        let block = buffer.settle(&mut content)?;
        if !is_whole && Arc::strong_count(block) > 1 {
            self.store_readers_if_cheap(block)?;
        }
        let mut own = OwnReads::default();
        own.visit(&self.value, block, &target.view);
        let is_shared = Arc::strong_count(block) > 1 + own.count;
        if is_whole && (is_shared || own.overlaps) {
            *content = self.into_content()?;
            return Ok(());
        }
        if is_shared {
            return self.write_into_new(copy_except(block, &target.view)?, &target.view, &mut content);
        }
        block.forget_bounds();
        if own.overlaps {
            self = self.into_stored()?;
        }
        // SAFETY: the buffer is locked, and all other references to the block read just the element being written.
        unsafe { self.store(block, &target.view, false) }
    }

    /// Whether the target can take the result without any work.
    fn can_be_shared(&self) -> bool {
        match &self.value {
            Value::Scalar(_) => true,
            Value::Node(node) => node.is_published() && node.size() == self.formula.size(),
            _ => self.as_block().is_some(),
        }
    }

    fn into_stored(self) -> Result<Recipe> {
        let Recipe { formula: Formula { shape, device, rows, .. }, value } = self;
        let block = force(&Node::new(value.dtype(), device, shape.clone(), rows, Expression::Cast(value)))?;
        Ok(Formula::over(&shape, device).finish(Value::Leaf(Leaf { block, view: View::dense(&shape) })))
    }

    fn write_into_new(self, block: Block, view: &View, content: &mut Content) -> Result<()> {
        let block = block.shared();
        // SAFETY: the block is new.
        unsafe { self.store(&block, view, true)? };
        *content = Content::Stored(Held::new(block));
        Ok(())
    }

    /// # Safety
    /// Nothing else uses the block meanwhile, and the recipe reads it only through the same view.
    unsafe fn store(mut self, block: &Arc<Block>, view: &View, may_be_abandoned: bool) -> Result<()> {
        let (mut lowering, value) = self.lower(view.terms.is_empty())?;
        let (access, displacement) = lowering.locate(block, view);
        lowering.program.stores.push(Store { value, access, displacement });
        lowering.store_shared_nodes()?;
        // SAFETY: the caller's promise.
        unsafe { lowering.run(may_be_abandoned) }
    }
}

impl Array {
    /// Writes one element of the buffer without a program, if it is on the host and nothing shares it.
    #[inline]
    pub fn try_write_element(&self, offset: usize, value: Scalar) -> Result<bool> {
        if self.device() == Device::Cpu
            && let Content::Stored(block) = &*self.buffer.content_to_change()?
            && Arc::strong_count(block) == 1
        {
            block.forget_bounds();
            // SAFETY: the buffer is locked, and has the only reference to the block.
            unsafe { block.set_element(offset, value) };
            return Ok(true);
        }
        Ok(false)
    }
}

/// A copy of a block in which the elements of the view, which are about to be written, may be missing.
fn copy_except(block: &Block, view: &View) -> Result<Block> {
    let copy = Block::uninitialised(block.device, block.dtype, block.len)?;
    parts_around(view, block).iter().try_for_each(|part| block.copy_part(part, &copy)).map(|()| copy)
}

/// A new block for a buffer, with zeros at least outside the view, which is about to be written.
fn zeros_except(buffer: &Buffer, view: &View) -> Result<Block> {
    let block = Block::uninitialised(buffer.device, buffer.dtype, buffer.len)?;
    let zero = Scalar::zero(buffer.dtype);
    parts_around(view, &block).iter().try_for_each(|part| block.fill_part(part, zero)).map(|()| block)
}

/// Layouts that cover at least the elements of a block that lie outside a view.
fn parts_around(view: &View, block: &Block) -> Vec<Layout> {
    let is_worth_sparing = view.layout.size() >= block.len / 2 && block.bytes >= 16 * pressure::NOTABLE_BYTES;
    let gaps =
        (is_worth_sparing && view.terms.is_empty() && block.dtype != DType::Bit).then(|| gaps(&view.layout, block.len));
    gaps.flatten().unwrap_or_else(|| vec![Layout::contiguous(&[block.len])])
}

/// Layouts that cover all of `len` elements but those of a box whose rows are dense and in order.
fn gaps(layout: &Layout, len: usize) -> Option<Vec<Layout>> {
    let (mut gaps, mut span) = (Vec::new(), 1);
    for axis in (0..layout.shape.len()).rev().filter(|&axis| layout.shape[axis] > 1) {
        let stride =
            usize::try_from(layout.strides[axis]).ok().filter(|&stride| stride == span || stride > span && span > 1)?;
        let shape = layout.shape[..axis].iter().copied().chain([layout.shape[axis] - 1, stride - span]).collect();
        let strides = layout.strides[..=axis].iter().copied().chain([1]).collect();
        gaps.push(Layout { shape, strides, offset: layout.offset + span as isize });
        span += (layout.shape[axis] - 1) * stride;
    }
    let end = layout.offset as usize + span;
    for (first, count) in [(0, layout.offset as usize), (end, len - end)] {
        gaps.push(Layout { shape: smallvec![count], strides: smallvec![1], offset: first as isize });
    }
    gaps.retain(|gap| gap.size() > 0);
    Some(gaps)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_box_and_its_gaps_cover_the_block_once(
            axes in prop::collection::vec((0..3usize, 1..4usize, 0..3usize), 1..4),
        ) {
            let whole = Layout::contiguous(&axes.iter().map(|(before, inside, after)| before + inside + after).collect::<Vec<_>>());
            let offset = axes.iter().zip(&whole.strides).map(|(axis, stride)| axis.0 as isize * stride).sum();
            let inner = Layout { shape: axes.iter().map(|axis| axis.1).collect(), strides: whole.strides.clone(), offset };
            if let Some(gaps) = gaps(&inner, whole.size()) {
                let mut offsets: Vec<_> = gaps.iter().chain([&inner]).flat_map(Layout::offsets).collect();
                offsets.sort();
                prop_assert_eq!(offsets, whole.offsets().collect::<Vec<_>>());
            } else {
                prop_assert_eq!(inner.shape.last(), Some(&1));
            }
        }
    }
}
