//! An array: a view of a buffer, which its views share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cumo_ir::{DType, Error, Layout, Result, Scalar, error, extent};
use parking_lot::{Mutex, MutexGuard};

use crate::backend::Device;
use crate::graph::{Handle, Node, Site};
use crate::run;
use crate::storage::{Block, Held, View, allocation_of, into_arc, lock_interruptibly, shared_size};

/// A value that has been read so often is stored for good, which makes the next reads cheaper.
const MAX_TRANSIENT_READS: u32 = 32;

/// The tag takes a word, so that moving it copies whole words and does not stall.
#[repr(u64)]
pub(crate) enum Content {
    Unallocated,
    /// Every element has this value.
    Uniform(Scalar),
    Stored(Held),
    /// It is pending or traced, or its block may yet be taken away.
    Recorded(Handle),
    /// Other code has its address, for as long as a lease shares the block. See `record/exported.rs`.
    Exported(Arc<Block>),
}

impl Content {
    pub fn is_often_read(&self) -> bool {
        matches!(self, Content::Recorded(node) if node.uses() >= MAX_TRANSIENT_READS && !node.is_traced())
    }

    #[inline(always)]
    pub fn is_traced(&self) -> bool {
        matches!(self, Content::Recorded(node) if node.is_traced())
    }

    pub fn of(node: Handle) -> Content {
        block_without(&node).map_or(Content::Recorded(node), |block| Content::Stored(Held::new(block)))
    }
}

pub(crate) struct Buffer {
    pub dtype: DType,
    pub device: Device,
    pub len: usize,
    /// A write holds the lock until it is done.
    content: Mutex<Content>,
    writes: AtomicU64,
    /// Other code has its address without a lease, and so for as long as the buffer lives.
    pub is_exported_for_good: AtomicBool,
    /// See [`Array::stands_for_number`].
    pub was_traced: AtomicBool,
    /// See [`Array::parts`].
    first_parts: [usize; 2],
}

#[derive(Clone)]
pub struct Array {
    pub(crate) buffer: Arc<Buffer>,
    pub(crate) view: View,
}

/// The block that can stand for a node from now on.
#[inline]
fn block_without(node: &Node) -> Option<Arc<Block>> {
    node.permanent_block().filter(|_| !node.is_traced())
}

#[cold]
pub(crate) fn lost_gradient() -> Error {
    error!(Gradient, "it has no gradient rule; Cumo.stop_gradient(x) gives the values of x without their gradient")
}

/// Counts a use from outside the graph, which no gradient can follow.
fn read(node: &Handle, block_of: fn(&Arc<Node>) -> Result<Arc<Block>>) -> Result<Arc<Block>> {
    if node.is_traced() {
        return Err(lost_gradient());
    }
    let site = Site::of_reader();
    node.note_use(site);
    block_of(node).inspect(|_| site.finish_reading())
}

impl Buffer {
    #[inline(always)]
    fn brought_up_to_date<'a>(&self, mut content: MutexGuard<'a, Content>) -> MutexGuard<'a, Content> {
        if let Content::Stored(block) = &mut *content {
            block.take_back();
        } else if let Content::Recorded(node) = &*content
            && let Some(block) = block_without(node)
        {
            node.note_bypassed();
            *content = Content::Stored(Held::new(block));
        } else if let Content::Exported(block) = &*content
            && !self.is_exported_for_good.load(Ordering::Relaxed)
            && block.has_only(1)
        {
            *content = Content::Stored(Held::new(block.clone()));
        }
        content
    }

    #[inline]
    pub fn content(&self) -> Result<MutexGuard<'_, Content>> {
        lock_interruptibly(&self.content).map(|content| self.brought_up_to_date(content))
    }

    /// `None` while another thread has the lock.
    #[inline]
    pub fn try_content(&self) -> Option<MutexGuard<'_, Content>> {
        self.content.try_lock().map(|content| self.brought_up_to_date(content))
    }

    #[inline]
    pub fn content_to_change(&self) -> Result<MutexGuard<'_, Content>> {
        let content = self.content()?;
        self.writes.store(self.writes.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        Ok(content)
    }

    /// The block, once the contents are stored for good.
    pub fn settle<'a>(&self, content: &'a mut Content) -> Result<&'a Arc<Block>> {
        let fresh = match content {
            Content::Stored(_) | Content::Exported(_) => None,
            Content::Uniform(value) => Some(Block::filled(self.device, *value, self.len)?.shared()),
            Content::Recorded(node) => Some(read(node, run::permanent_block_of).inspect(|_| node.note_bypassed())?),
            Content::Unallocated => return Err(self.unallocated()),
        };
        if let Some(block) = fresh {
            *content = Content::Stored(Held::new(block));
        }
        match content {
            Content::Stored(block) => Ok(block),
            Content::Exported(block) => Ok(block),
            _ => unreachable!("it has just been stored"),
        }
    }

    /// A block that will not change.
    pub fn block(&self) -> Result<Arc<Block>> {
        match &mut *self.content()? {
            Content::Exported(block) => block.copy_to(self.device).map(Block::shared),
            content => self.block_in(content),
        }
    }

    /// A block with the contents as they are now. Once it is dropped, the buffer may still give it up.
    pub fn block_in(&self, content: &mut Content) -> Result<Arc<Block>> {
        match content {
            Content::Recorded(node) if node.uses() < MAX_TRANSIENT_READS => read(node, run::block_of),
            _ => self.settle(content).cloned(),
        }
    }

    #[cold]
    pub fn unallocated(&self) -> Error {
        error!(Runtime, "can't read an unallocated {}: fill it or store into it first", self.dtype)
    }
}

impl Array {
    /// An array without elements yet. Reading it is an error, unless it is empty.
    pub fn unallocated(dtype: DType, shape: &[usize], device: Device) -> Result<Array> {
        let is_empty = extent::element_count(shape)? == 0;
        Ok(Array::with_content(
            dtype,
            shape,
            device,
            if is_empty { Content::Uniform(Scalar::zero(dtype)) } else { Content::Unallocated },
        ))
    }

    pub fn uniform(value: Scalar, shape: &[usize], device: Device) -> Result<Array> {
        extent::element_count(shape)?;
        Ok(Array::with_content(value.dtype(), shape, device, Content::Uniform(value)))
    }

    /// An array of one number, in its dtype and on its device.
    pub(crate) fn filled_like(&self, number: i128, shape: &[usize]) -> Result<Array> {
        Array::uniform(Scalar::integer(self.dtype(), number), shape, self.device())
    }

    /// The shape must have passed [`extent::element_count`].
    #[inline(always)]
    pub(crate) fn with_content(dtype: DType, shape: &[usize], device: Device, content: Content) -> Array {
        let first_parts = match &content {
            Content::Stored(block) => [allocation_of(block), block.address as usize],
            Content::Recorded(node) => node.parts(),
            _ => [0; 2],
        };
        let (len, was_traced, content) = (shape.iter().product(), content.is_traced().into(), content.into());
        let (writes, is_exported_for_good) = (0.into(), false.into());
        let buffer = Buffer { dtype, device, len, content, writes, is_exported_for_good, was_traced, first_parts };
        Array { buffer: into_arc(buffer), view: View::dense(shape) }
    }

    #[inline(always)]
    pub(crate) fn from_block(block: Block, shape: &[usize]) -> Array {
        Array::from_shared(block.shared(), shape)
    }

    #[inline(always)]
    pub(crate) fn from_shared(block: Arc<Block>, shape: &[usize]) -> Array {
        debug_assert_eq!(block.len, shape.iter().product());
        Array::with_content(block.dtype, shape, block.device, Content::Stored(Held::new(block)))
    }

    #[inline]
    pub(crate) fn with_view(&self, view: View) -> Array {
        Array { buffer: self.buffer.clone(), view }
    }

    /// The bytes of each of its [`Array::parts`].
    pub const PART_BYTES: [usize; 3] = [shared_size::<Buffer>(), shared_size::<Block>(), 1];

    /// Where the memory lies that dropping it is likely to touch, for a [`cumo_cpu::Trail`].
    #[inline(always)]
    pub fn parts(&self) -> [usize; 3] {
        [allocation_of(&self.buffer), self.buffer.first_parts[0], self.buffer.first_parts[1]]
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.buffer.dtype
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.buffer.device
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.view.layout.size()
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.view.is_contiguous()
    }

    /// The number of elements in the buffer that it views.
    pub fn storage_len(&self) -> usize {
        self.buffer.len
    }

    pub fn is_allocated(&self) -> Result<bool> {
        Ok(!matches!(*self.buffer.content()?, Content::Unallocated))
    }

    pub fn check_allocated(&self) -> Result<()> {
        if self.is_allocated()? { Ok(()) } else { Err(self.buffer.unallocated()) }
    }

    /// Goes up whenever the elements may have changed.
    #[inline]
    pub fn write_count(&self) -> u64 {
        self.buffer.writes.load(Ordering::Relaxed)
    }

    /// Stores the elements, if they are still pending.
    pub fn settle(&self) -> Result<()> {
        match &mut *self.buffer.content()? {
            Content::Recorded(node) if node.is_traced() => run::permanent_block_of(node).map(drop),
            content => self.buffer.settle(content).map(drop),
        }
    }

    /// Whether it depends on the argument of a gradient that is being taken.
    pub fn is_traced(&self) -> Result<bool> {
        Ok(self.buffer.content()?.is_traced())
    }

    /// Whether it would be a number, but for a gradient that it has or had. It then compares and promotes as one.
    #[inline]
    pub fn stands_for_number(&self) -> bool {
        self.ndim() == 0 && self.buffer.was_traced.load(Ordering::Relaxed)
    }

    /// For a new result of one that does.
    pub fn stand_for_number(&self) {
        self.buffer.was_traced.store(true, Ordering::Relaxed);
    }

    /// Spares computing them twice, for a caller that reads them twice.
    pub(crate) fn settle_if_pending(&self) -> Result<()> {
        let mut content = self.buffer.content()?;
        if let Content::Recorded(_) = *content { self.buffer.block_in(&mut content).map(drop) } else { Ok(()) }
    }

    /// The state of its buffer, and the kernels that would compute it. Nothing is run.
    pub fn explain(&self) -> Result<String> {
        let state = match &*self.buffer.content()? {
            Content::Unallocated => "unallocated".into(),
            Content::Uniform(value) => format!("every element is {value:?}, and none is stored"),
            Content::Recorded(node) if node.is_pending() => format!("pending{}", run::explain(node)),
            Content::Stored(_) | Content::Recorded(_) => "stored".into(),
            Content::Exported(_) => "exported".into(),
        };
        Ok(format!("{} {:?} on {}: {state}", self.dtype(), self.shape(), self.device()))
    }

    /// Gives an unallocated array memory, full of zeros.
    pub fn allocate(&self) -> Result<()> {
        let mut content = self.buffer.content_to_change()?;
        if let Content::Unallocated = *content {
            let block = Block::filled(self.device(), Scalar::zero(self.dtype()), self.buffer.len)?;
            *content = Content::Stored(Held::new(block.shared()));
        }
        Ok(())
    }

    /// Lets go of the elements.
    pub fn free(&self) -> Result<()> {
        let mut content = self.buffer.content_to_change()?;
        if self.buffer.len > 0 && !matches!(*content, Content::Exported(_)) {
            *content = Content::Unallocated;
        }
        Ok(())
    }

    /// A new array of this shape with the whole buffer's content, unless that is exported.
    pub(crate) fn share_content(&self) -> Result<Option<Array>> {
        let content = match &*self.buffer.content()? {
            Content::Unallocated => Content::Unallocated,
            Content::Uniform(value) => Content::Uniform(*value),
            Content::Stored(block) => Content::Stored(Held::new(Arc::clone(block))),
            Content::Exported(_) => return Ok(None),
            Content::Recorded(node) => Content::Recorded(Handle::new(Arc::clone(node))),
        };
        Ok(Some(Array::with_content(self.dtype(), self.shape(), self.device(), content)))
    }

    /// A block that holds the elements densely, from its start. It may hold more.
    pub(crate) fn dense_block(&self) -> Result<Arc<Block>> {
        if self.is_contiguous() && self.view.layout.offset == 0 {
            self.buffer.block()
        } else {
            self.dup()?.buffer.block()
        }
    }

    /// A dense block that nothing else can reach. A temporary gives up its own.
    pub(crate) fn into_block(self) -> Result<Block> {
        let (block, size) = (self.dense_block()?, self.size());
        drop(self);
        if block.len == size && !block.is_mapped() {
            Arc::try_unwrap(block).or_else(|shared| shared.copy_of_first(size))
        } else {
            block.copy_of_first(size)
        }
    }

    /// The layout, if it says all about where the elements lie.
    #[inline]
    pub(crate) fn plain_layout(&self) -> Option<&Layout> {
        self.view.terms.is_empty().then_some(&self.view.layout)
    }
}
