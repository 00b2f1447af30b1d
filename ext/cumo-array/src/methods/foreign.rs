//! Lending arrays' memory to code that works on addresses.

use std::mem::MaybeUninit;
use std::sync::Arc;

use cumo_ir::{Address, DType, Result, extent};

use crate::array::Array;
use crate::storage::{Block, Device};

/// Dense elements that stay where and as they are while this lives.
pub struct Pinned {
    block: Arc<Block>,
    offset: usize,
}

impl Pinned {
    pub fn address(&self) -> Address {
        self.block.address + (self.offset * self.block.dtype.size()) as Address
    }

    /// Copies the first bytes to the host.
    pub(super) fn read(&self, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.block.read(self.offset * self.block.dtype.size(), target)
    }
}

impl Array {
    /// A snapshot of the elements, in row-major order.
    pub fn pinned(&self) -> Result<Pinned> {
        if self.is_contiguous() && self.dtype() != DType::Bit {
            self.pinned_in_place()
        } else {
            Ok(Pinned { block: self.dense_block()?, offset: 0 })
        }
    }

    /// A snapshot whose address is that of the first element, with the others at the layout's strides from it.
    pub(super) fn pinned_in_place(&self) -> Result<Pinned> {
        Ok(Pinned { block: self.buffer.block()?, offset: self.view.layout.offset as usize })
    }

    /// New arrays that `write` fills, given their addresses.
    ///
    /// # Safety
    /// If `write` succeeds, it has written every element, or has queued that on the device.
    pub unsafe fn written_by(
        dtype: DType,
        shapes: &[&[usize]],
        device: Device,
        write: impl FnOnce(&[Address]) -> Result<()>,
    ) -> Result<Vec<Array>> {
        let blocks = shapes.iter().map(|shape| Block::uninitialised(device, dtype, extent::element_count(shape)?));
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        write(&blocks.iter().map(|block| block.address).collect::<Vec<_>>())?;
        Ok(blocks.into_iter().zip(shapes).map(|(block, shape)| Array::from_block(block, shape)).collect())
    }
}
