//! The one way past recording: small stored arrays on the host, where planning would be most of the work.
//!
//! Each function gives `None` where it does not apply, and otherwise just what a kernel would.

mod copies;
mod folds;
mod maps;

use std::sync::Arc;

use cumo_ir::{Address, DType, Result};
pub(super) use folds::count_in;
pub use maps::elementwise_now;

use crate::array::{Array, Content};
use crate::storage::Block;

/// Vector loops pass over this many elements in about the time that it takes to plan a kernel: copies of whole rows, and
/// products with a vector.
const MOST_STREAMED: usize = 1 << 14;

impl Array {
    /// Whether the host has its elements, and they are at least one and within the limit.
    #[inline(always)]
    fn is_short_on_host(&self, limit: usize) -> bool {
        self.device().is_host() && (1..=limit).contains(&self.size())
    }

    /// Its block, which no one writes while it is shared.
    fn stored_on_host(&self, limit: usize) -> Result<Option<Arc<Block>>> {
        if !self.is_short_on_host(limit) {
            return Ok(None);
        }
        match &mut *self.buffer.content()? {
            Content::Stored(block) => Ok(Some(Arc::clone(block))),
            content if content.is_often_read() => self.buffer.settle(content).cloned().map(Some),
            _ => Ok(None),
        }
    }

    /// Its first element and the block that holds it, if it is a dense array of numbers.
    fn dense_numbers(&self, limit: usize) -> Result<Option<(Address, Arc<Block>)>> {
        let block = if self.dtype() != DType::Bit && self.is_contiguous() { self.stored_on_host(limit)? } else { None };
        Ok(block.map(|block| (block.address_of(self.view.layout.offset as usize), block)))
    }
}

/// # Safety
/// The block is on the host, holds Int32 or Int64, and has an element at the place.
#[inline(always)]
unsafe fn position_in(block: &Block, place: isize) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        if block.dtype == DType::Int32 {
            *(block.address as *const i32).offset(place) as isize
        } else {
            *(block.address as *const i64).offset(place) as isize
        }
    }
}
