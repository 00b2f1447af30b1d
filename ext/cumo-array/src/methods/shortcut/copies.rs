//! Copies out of views and into them at once.

use std::sync::Arc;

use cumo_cpu::{Line, SHORT_PATH_LIMIT};
use cumo_ir::{Address, DType, Layout, Result, Scalar, per_axis, stats};
use smallvec::SmallVec;

use super::{MOST_STREAMED, position_in};
use crate::array::{Array, Content};
use crate::storage::{Block, Held, Term, View};

const LEAST_COPIED_ROW: usize = 4;

impl Array {
    /// Where its numbers lie densely, perhaps in a copy, and the block that holds them.
    pub(super) fn run_now(&self) -> Result<Option<(Address, Arc<Block>)>> {
        if !self.is_contiguous() {
            return self.gather_up_to(MOST_STREAMED)?.map_or(Ok(None), |dense| dense.run_now());
        }
        self.dense_numbers(MOST_STREAMED)
    }

    /// A new block with its elements, cast and broadcast.
    ///
    /// # Safety
    /// It is empty, or broadcasts to the shape, which is not.
    pub(super) unsafe fn spread_now(&self, shape: &[usize], dtype: DType) -> Result<Option<Block>> {
        if self.dtype() != dtype && !self.dtype().has_kernel_to(dtype) {
            return Ok(None);
        }
        let Some(own) = self.plain_layout() else {
            // SAFETY: the caller's promise holds for the copy too.
            return self.gather_now()?.map_or(Ok(None), |dense| unsafe { dense.spread_now(shape, dtype) });
        };
        let Some(block) = self.stored_on_host(SHORT_PATH_LIMIT)? else { return Ok(None) };
        let layout = Layout { shape: per_axis(shape), strides: own.strides_over(shape), offset: own.offset };
        let output = Block::on_host(dtype, layout.size())?;
        // SAFETY: the block is held, the layout repeats one that lies in it, and the output is new.
        unsafe { cumo_cpu::copy(block.address, &layout, [self.dtype(), dtype], output.address) };
        Ok(Some(output))
    }

    pub(in crate::methods) fn cast_now(&self, dtype: DType) -> Result<Option<Array>> {
        // SAFETY: the shape is its own.
        let copy = unsafe { self.spread_now(self.shape(), dtype) }?.inspect(|_| stats::LAUNCHES.add(1));
        Ok(copy.map(|block| Array::from_block(block, self.shape())))
    }

    /// The step from each element to the next, if there is just one: in a row, a column or a dense part.
    fn step(&self) -> Option<isize> {
        self.plain_layout().filter(|_| self.dtype() != DType::Bit)?.flat_stride()
    }

    fn line_in(&self, block: &Block, step: isize) -> Line {
        Line { start: block.address_of(self.view.layout.offset as usize), step }
    }

    /// Where each element of a short view lies in its buffer.
    fn offsets_now(&self) -> Option<SmallVec<[i32; 64]>> {
        let (size, layout) = (self.size(), &self.view.layout);
        let is_short = self.is_short_on_host(SHORT_PATH_LIMIT);
        if !is_short || self.dtype() == DType::Bit || i32::try_from(self.buffer.len).is_err() {
            return None;
        }
        let (mut offsets, len) = (SmallVec::from_elem(0, size), self.shape().last().copied().unwrap_or(1));
        for (row, first) in offsets.chunks_exact_mut(len).zip((0..size).step_by(len)) {
            add_along(row, layout, first, |place| place);
            for Term { indices, layout, scale } in &self.view.terms {
                // SAFETY: a term's layout lies in its block, which is on the view's device.
                add_along(row, layout, first, |place| unsafe { position_in(indices, place) } * scale);
            }
        }
        Some(offsets)
    }

    /// Where each row of a matrix starts, if the rows are dense and not too short to copy one by one.
    fn row_starts_now(&self) -> Option<SmallVec<[i32; 64]>> {
        let View { layout, terms } = &self.view;
        let (&[rows, len], &[_, 1]) = (&layout.shape[..], &layout.strides[..]) else { return None };
        if len < LEAST_COPIED_ROW || terms.iter().any(|term| term.layout.strides[1] != 0) {
            return None;
        }
        let first_column = |layout: &Layout| (layout.offset, layout.strides[..1].into());
        self.with_view(self.view.rearranged([rows][..].into(), first_column)).offsets_now()
    }

    /// A dense copy of any small view.
    pub(in crate::methods) fn gather_now(&self) -> Result<Option<Array>> {
        self.gather_up_to(SHORT_PATH_LIMIT)
    }

    fn gather_up_to(&self, limit: usize) -> Result<Option<Array>> {
        let Some(block) = self.stored_on_host(limit)? else { return Ok(None) };
        let (dtype, new) = (self.dtype(), || Block::on_host(self.dtype(), self.size()));
        // SAFETY: the block is held, the view lies in it, and the output is new.
        let output = unsafe {
            if let Some(step) = self.step() {
                new().inspect(|output| {
                    self.line_in(&block, step).copy_to(Line::dense(output.address), dtype, output.len)
                })
            } else if let Some(layout) = self.plain_layout().filter(|_| dtype != DType::Bit) {
                new().inspect(|output| cumo_cpu::copy(block.address, layout, [dtype; 2], output.address))
            } else if let Some(starts) = self.row_starts_now() {
                let bytes = self.shape()[1] * dtype.size();
                new().inspect(|output| {
                    for (row, &start) in starts.iter().enumerate() {
                        let from = block.address_of(start as usize) as *const u8;
                        from.copy_to_nonoverlapping((output.address as *mut u8).add(row * bytes), bytes);
                    }
                })
            } else if let Some(offsets) = self.offsets_now() {
                new().inspect(|output| cumo_cpu::take(dtype, block.address as _, 1, &offsets, output.address as _))
            } else {
                return Ok(None);
            }
        }?;
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, self.shape())))
    }

    /// Stores an array of its shape in a part of a buffer that is small, or that nothing shares. Says whether it could.
    pub(in crate::methods) fn store_now(&self, source: &Array) -> Result<bool> {
        let dtype = self.dtype();
        if source.shape() != self.shape() || !self.is_short_part() {
            return Ok(false);
        }
        // A source in the same buffer may overlap the part, and holding its block would forbid the write.
        let is_beside = Arc::ptr_eq(&source.buffer, &self.buffer);
        let dense = match source {
            _ if source.dtype() != dtype => source.cast_now(dtype)?,
            _ if is_beside || !source.is_contiguous() => source.gather_up_to(SHORT_PATH_LIMIT)?,
            _ => Some(source.clone()),
        };
        let Some((start, _held)) = dense.map_or(Ok(None), |dense| dense.bytes_now(dtype))? else { return Ok(false) };
        // SAFETY: the source is held, and has so many elements.
        unsafe { self.write_now(Line::dense(start)) }
    }

    /// The same for one value of its dtype.
    pub(in crate::methods) fn fill_now(&self, value: Scalar) -> Result<bool> {
        let words = value.words();
        // SAFETY: the words are the element, and outlive the call.
        Ok(self.is_short_part() && unsafe { self.write_now(Line { start: words.as_ptr() as Address, step: 0 }) }?)
    }

    fn is_short_part(&self) -> bool {
        self.is_short_on_host(SHORT_PATH_LIMIT) && !self.view.is_whole(self.buffer.len) && !self.view.repeats_elements()
    }

    /// # Safety
    /// It is a short part, and the source has as many elements of its dtype, outside its buffer.
    unsafe fn write_now(&self, source: Line) -> Result<bool> {
        let (dtype, buffer, step) = (self.dtype(), &self.buffer, self.step());
        let layout = self.plain_layout().filter(|_| source.step == 1 && dtype != DType::Bit);
        let offsets = if step.is_some() || layout.is_some() { Some(SmallVec::new()) } else { self.offsets_now() };
        let Some(offsets) = offsets else { return Ok(false) };
        let mut content = buffer.content_to_change()?;
        match &*content {
            _ if !self.device().finds_small(buffer.len) => {}
            Content::Uniform(_) => _ = buffer.settle(&mut content)?,
            Content::Stored(block) if !block.has_only(1) => {
                *content = Content::Stored(Held::new(block.copy_of_first(block.len)?.shared()));
            }
            _ => {}
        }
        let Content::Stored(block) = &*content else { return Ok(false) };
        if !block.has_only(1) {
            return Ok(false);
        }
        block.forget_bounds();
        // SAFETY: the caller's promise. The buffer is locked and has the only reference to the block, where the view lies.
        unsafe {
            match (step, layout) {
                (Some(step), _) => source.copy_to(self.line_in(block, step), dtype, self.size()),
                (_, Some(layout)) => cumo_cpu::place(source.start, dtype, block.address, layout),
                _ => cumo_ir::with_element!(dtype, T => for (index, &offset) in (0..).zip(&offsets) {
                    let element = *(source.start as *const T).offset(index * source.step);
                    *(block.address as *mut T).offset(offset as isize) = element;
                }),
            }
        }
        stats::LAUNCHES.add(1);
        Ok(true)
    }

    /// Its bytes and the block that holds them, if they are dense and few.
    pub(in crate::methods) fn bytes_now(&self, dtype: DType) -> Result<Option<(Address, Arc<Block>)>> {
        if self.dtype() == dtype { self.dense_numbers(SHORT_PATH_LIMIT) } else { Ok(None) }
    }
}

/// Only the sum over a layout and its terms need fit an offset, so the parts wrap.
#[inline(always)]
fn add_along(row: &mut [i32], layout: &Layout, first: usize, part_at: impl Fn(isize) -> isize) {
    let (start, step) = (layout.offset_at(first), layout.strides.last().copied().unwrap_or(0));
    for (index, offset) in row.iter_mut().enumerate() {
        *offset = offset.wrapping_add(part_at(start + index as isize * step) as i32);
    }
}
