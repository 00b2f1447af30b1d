//! Elements on their way between arrays and the host program.

use std::fs::File;
use std::mem::MaybeUninit;
use std::slice;

use bitvec::prelude::*;
use cumo_ir::{Address, DType, Layout, Result, Scalar, Shape, bail, blocking, extent};

use crate::array::{Array, Content};
use crate::backend::Device;
use crate::run;
use crate::storage::Block;

/// Fresh pages of this many bytes take about 2 ms to clear.
const CLEARED_AT_ONCE: usize = 4 << 20;

/// Zeros on the host, to be overwritten one by one and then made an array.
pub struct HostElements {
    block: Block,
    shape: Shape,
}

impl HostElements {
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<HostElements> {
        let block = Block::on_host(dtype, extent::element_count(shape)?)?;
        let clear = |first: usize| {
            // SAFETY: the block is new, on the host, and holds these bytes.
            unsafe { (block.address as *mut u8).add(first).write_bytes(0, CLEARED_AT_ONCE.min(block.bytes - first)) }
        };
        if block.bytes <= CLEARED_AT_ONCE {
            clear(0);
        } else {
            let mut firsts = (0..block.bytes).step_by(CLEARED_AT_ONCE);
            blocking::wait_for(|interrupt| firsts.try_for_each(|first| interrupt.check().map(|()| clear(first))))?;
        }
        Ok(HostElements { block, shape: shape.into() })
    }

    /// A copy that nothing else shares.
    pub fn of(array: &Array) -> Result<HostElements> {
        Ok(HostElements { block: array.on_host()?.into_block()?, shape: array.shape().into() })
    }

    pub fn address(&self) -> Address {
        self.block.address
    }

    pub fn dtype(&self) -> DType {
        self.block.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// # Panics
    /// If the position or the dtype is wrong.
    #[inline]
    pub fn set(&mut self, position: usize, value: Scalar) {
        // SAFETY: the block is on the host, and ours alone.
        unsafe { self.block.set_element(position, value) }
    }

    /// Copies a short, stored array of its dtype to the elements from a position on. Says whether it was one.
    pub fn try_copy(&mut self, position: usize, array: &Array) -> Result<bool> {
        let Some((source, _held)) = array.bytes_now(self.dtype())? else { return Ok(false) };
        assert!(position + array.size() <= self.block.len);
        let (target, bytes) = (self.block.address_of(position), array.size() * self.dtype().size());
        // SAFETY: the source is held, and the block is on the host, ours alone, and long enough.
        unsafe { std::ptr::copy_nonoverlapping(source as *const u8, target as *mut u8, bytes) };
        Ok(true)
    }

    pub fn into_array(self) -> Array {
        Array::from_block(self.block, &self.shape)
    }
}

/// An element among the bytes that [`Array::with_host_bytes`] lends.
#[inline]
pub fn element_in(bytes: &[u8], dtype: DType, position: usize) -> Scalar {
    match dtype {
        DType::Bit => Scalar::new(bytes.view_bits::<Lsb0>()[position]),
        _ => Scalar::from_bytes(dtype, &bytes[position * dtype.size()..]),
    }
}

impl Array {
    /// From as many of the bytes as the shape takes: row-major, in host order, with Bits packed.
    pub fn from_bytes(dtype: DType, shape: &[usize], device: Device, bytes: &[u8]) -> Result<Array> {
        let len = extent::element_count(shape)?;
        if !extent::byte_count(dtype, len).is_ok_and(|needed| needed <= bytes.len()) {
            bail!(Argument, "{} bytes are too few for {dtype} of shape {shape:?}", bytes.len());
        }
        Block::from_bytes(device, dtype, len, bytes).map(|block| Array::from_block(block, shape))
    }

    /// The same on the host, from a file's bytes at an offset. `None` if they are not all there to be read.
    pub fn from_file(dtype: DType, shape: &[usize], file: &File, offset: u64) -> Result<Option<Array>> {
        blocking::wait_for(|interrupt| {
            let block = Block::on_host(dtype, extent::element_count(shape)?)?;
            // SAFETY: the block is new, on the host, and that long.
            let is_whole = unsafe { cumo_cpu::read_file(file, offset, block.address, block.bytes, interrupt) }?;
            Ok(is_whole.then(|| Array::from_block(block, shape)))
        })
    }

    /// The same without reading them. The mapping lasts as long as anything uses its elements.
    pub fn from_mapping(dtype: DType, shape: &[usize], mapping: memmap2::Mmap) -> Result<Array> {
        Block::mapped(dtype, extent::element_count(shape)?, mapping).map(|block| Array::from_shared(block, shape))
    }

    /// Overwrites the buffer's bytes from the `first` on. Nothing may share its block.
    pub fn write_bytes(&self, first: usize, bytes: &[u8]) -> Result<()> {
        let content = self.buffer.content_to_change()?;
        let Content::Stored(block) = &*content else { bail!(Runtime, "the array is not stored") };
        if !block.has_only(1) || first.checked_add(bytes.len()).is_none_or(|end| end > block.bytes) {
            bail!(Runtime, "the array is shared, or too short for {} bytes from byte {first} on", bytes.len());
        }
        block.forget_bounds();
        // SAFETY: the buffer is locked and has the only reference to the block, in which the bytes fit.
        unsafe { block.write(first, bytes) }
    }

    /// A dense snapshot on a device, which may be the array's own.
    pub fn to_device(&self, device: Device) -> Result<Array> {
        if device == self.device() {
            return self.dup();
        }
        match *self.buffer.content()? {
            Content::Unallocated => return Array::unallocated(self.dtype(), self.shape(), device),
            Content::Uniform(value) => return Array::uniform(value, self.shape(), device),
            _ => {}
        }
        let host = self.on_host()?;
        if device.is_host() {
            Ok(host)
        } else {
            host.with_host_bytes(|bytes| Array::from_bytes(self.dtype(), self.shape(), device, bytes))?
        }
    }

    /// A dense, stored snapshot on the CPU.
    pub fn on_host(&self) -> Result<Array> {
        self.check_allocated()?;
        if self.device().is_host() {
            let copy = self.dup()?;
            return copy.settle().map(|()| copy);
        }
        let (dense, copy) = (self.pinned()?, Block::on_host(self.dtype(), self.size())?);
        // SAFETY: the block is new, on the host, and that long.
        dense.read(unsafe { slice::from_raw_parts_mut(copy.address as *mut MaybeUninit<u8>, copy.bytes) })?;
        Ok(Array::from_block(copy, self.shape()))
    }

    /// Lends the bytes of an array that [`Array::on_host`] gave. The bits after the last of a Bit array mean nothing.
    pub fn with_host_bytes<T>(&self, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let block = self.buffer.block()?;
        assert!(block.device.is_host() && self.view.is_whole(block.len));
        // SAFETY: the block is on the host, that long, and not written while it is shared.
        Ok(look(unsafe { slice::from_raw_parts(block.address as *const u8, block.bytes) }))
    }

    /// The element at an offset that [`Array::element_offset`] gave, if it is stored on the host.
    #[inline]
    pub fn stored_element(&self, offset: usize) -> Result<Option<Scalar>> {
        match &*self.buffer.content()? {
            Content::Stored(block) if block.device.is_host() => block.element(offset).map(Some),
            Content::Exported(block) if block.device.is_host() => block.element(offset).map(Some),
            _ => Ok(None),
        }
    }

    /// It waits for the device.
    fn element(&self, offset: usize) -> Result<Scalar> {
        let mut content = self.buffer.content()?;
        if let Content::Uniform(value) = *content {
            return Ok(value);
        }
        if let Content::Exported(block) = &*content {
            return block.element(offset);
        }
        let block = self.buffer.block_in(&mut content)?;
        drop(content);
        block.element_during(offset, &|| run::keep_busy(self.device()))
    }

    /// The element of an array that has one.
    pub fn only_element(&self) -> Result<Scalar> {
        assert_eq!(self.size(), 1);
        match self.plain_layout() {
            Some(layout) => self.element(layout.offset as usize),
            None => self.dup()?.element(0),
        }
    }

    /// A view of the elements from a flat position on: at least one, and at most `limit`.
    pub fn run_from(&self, position: usize, limit: usize) -> Array {
        assert!(position < self.size() && limit > 0);
        let (shape, spans) = (self.shape(), Layout::dense_strides(self.shape()));
        let fits = |&axis: &usize| spans[axis] as usize <= limit && position.is_multiple_of(spans[axis] as usize);
        let Some(axis) = (0..self.ndim()).find(fits) else { return self.clone() };
        let (span, mut part) = (spans[axis] as usize, Shape::from_slice(&shape[axis..]));
        part[0] = (limit / span).min(shape[axis] - position / span % shape[axis]);
        self.with_view(self.view.rearranged(part, |layout| (layout.offset_at(position), layout.strides[axis..].into())))
    }
}
