//! Folds, scans, counts and lookups of small stored arrays, where planning is most of the work.
//!
//! Each gives `None` where it does not apply, and otherwise just what a program would.

use std::slice;
use std::sync::Arc;

use cumo_ir::{DType, Ending, Fold, Program, Reduced, Reduction, Result, StepKind, stats};
use smallvec::smallvec;

use super::reductions::{ReduceOptions, request};
use crate::array::{Array, Content};
use crate::pending::{FoldRequest, count_structure, is_small};
use crate::storage::{Block, Device, Term};
use crate::views::Axes;

/// One thread counts this many Bits in 0.1 ms.
const MAX_COUNTED_BITS: usize = 1 << 24;

/// The set ones among `len` Bits of a block that nothing writes.
pub(super) fn count_in(bits: &Block, first: usize, len: usize) -> Option<usize> {
    assert!(bits.dtype == DType::Bit && first + len <= bits.len);
    (bits.device == Device::Cpu && len <= MAX_COUNTED_BITS).then(|| {
        stats::LAUNCHES.add(1);
        // SAFETY: the Bits lie in the block, as was just checked.
        unsafe { cumo_cpu::count_bits(bits.address as _, first, len) }
    })
}

/// The fold's value is the program's first step.
#[inline(never)]
fn launch_fold(fold: Fold, block: &Block, first: usize, len: usize, fresh: &Block) -> Result<()> {
    let mut program = Program::over(&[len]);
    let access = program.add_access(block.dense_access(first));
    program.push(block.dtype, StepKind::Load(access));
    program.along = 0..1;
    program.ending = Ending::Reduce(smallvec![Reduced { fold, dtype: fresh.dtype, address: fresh.address }]);
    // SAFETY: it reads a block that is held, and writes a new one.
    unsafe { fresh.device.run(&mut program, true) }?;
    count_structure(&program);
    Ok(())
}

impl Array {
    /// Its block, which no one writes while it is shared.
    fn stored_on(&self, device: Device, limit: usize) -> Result<Option<Arc<Block>>> {
        if self.device() != device || !(1..=limit).contains(&self.size()) {
            return Ok(None);
        }
        Ok(if let Content::Stored(block) = &*self.buffer.content()? { Some(Arc::clone(block)) } else { None })
    }

    /// The first element and its block, if the axes are all of a dense array of numbers.
    fn whole_run(&self, device: Device, axes: Axes, limit: usize) -> Result<Option<(usize, Arc<Block>)>> {
        if self.dtype() == DType::Bit || axes != Axes::all(self.ndim()) || !self.is_contiguous() {
            return Ok(None);
        }
        Ok(self.stored_on(device, limit)?.map(|block| (self.view.layout.offset as usize, block)))
    }

    pub(super) fn reduce_now(&self, reduction: Reduction, options: ReduceOptions) -> Result<Option<Array>> {
        let (dtype, len, device) = (self.dtype(), self.size(), self.device());
        let run = self.whole_run(device, options.axes, cumo_cpu::SHORT_FOLD_LIMIT)?;
        let (Some((first, block)), Some(_)) = (run, reduction.result(dtype)) else { return Ok(None) };
        let FoldRequest { skip_nan, result, .. } = request(reduction, dtype, len, options)?;
        let (fold, output) = (Fold { reduction, skip_nan, value: 0 }, Block::uninitialised(device, result, 1)?);
        if device == Device::Cpu {
            // SAFETY: the block is held and has the elements from there, and the output is new.
            unsafe { cumo_cpu::fold(fold, [dtype, result], block.address_of(first), len, output.address)? };
            stats::LAUNCHES.add(1);
        } else {
            launch_fold(fold, &block, first, len, &output)?;
        }
        Ok(Some(Array::from_block(output, &options.axes.reduced(self.shape(), options.keepdims))))
    }

    pub(super) fn scan_now(&self, reduction: Reduction, axes: Axes, skip_nan: bool) -> Result<Option<Array>> {
        let Some((first, block)) = self.whole_run(Device::Cpu, axes, cumo_cpu::SHORT_SCAN_LIMIT)? else {
            return Ok(None);
        };
        let (input, output) = (block.address_of(first), Block::uninitialised(Device::Cpu, self.dtype(), self.size())?);
        // SAFETY: the block is held and has the elements from there, and the output is new.
        unsafe {
            cumo_cpu::scan(Fold { reduction, skip_nan, value: 0 }, self.dtype(), input, self.size(), output.address)
        };
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, self.shape())))
    }

    pub(super) fn count_now(&self) -> Result<Option<usize>> {
        let is_run = self.dtype() == DType::Bit && self.is_contiguous();
        let bits = if is_run { self.stored_on(Device::Cpu, MAX_COUNTED_BITS)? } else { None };
        Ok(bits.and_then(|bits| count_in(&bits, self.view.layout.offset as usize, self.size())))
    }

    /// A copy of what one dense list of positions names.
    pub(super) fn gather_now(&self) -> Result<Option<Array>> {
        let ([Term { indices, layout: list, scale }], layout) = (&self.view.terms[..], &self.view.layout) else {
            return Ok(None);
        };
        let is_plain = indices.dtype == DType::Int32 && list.is_contiguous() && self.dtype() != DType::Bit;
        if !is_plain || layout.strides.iter().any(|&stride| stride != 0) || !is_small(self.device(), self.size()) {
            return Ok(None);
        }
        let Some(block) = self.stored_on(Device::Cpu, usize::MAX)? else { return Ok(None) };
        let output = Block::uninitialised(Device::Cpu, self.dtype(), self.size())?;
        // SAFETY: both blocks are held, a term's positions have been checked against their axis, and the output is new.
        unsafe {
            let positions = slice::from_raw_parts(indices.address_of(list.offset as usize) as *const i32, self.size());
            let origin = block.address_of(layout.offset as usize);
            cumo_cpu::take(self.dtype(), origin as _, *scale, positions, output.address as _);
        }
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, self.shape())))
    }
}
