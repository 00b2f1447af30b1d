//! Reductions, products and scans at once.

use cumo_cpu::{SHORT_PATH_LIMIT, ShortProduct};
use cumo_ir::routines::{Gemm, Routine};
use cumo_ir::{Address, DType, Extents, Reduction, Result, stats};

use super::{MOST_STREAMED, position_in};
use crate::array::Array;
use crate::methods::reductions::{ReduceOptions, request};
use crate::record::FoldRequest;
use crate::storage::Block;
use crate::views::Axes;

/// One thread counts this many Bits in 0.1 ms.
const MAX_COUNTED_BITS: usize = 1 << 24;

/// The set ones among `len` Bits of a block that nothing writes.
pub(in crate::methods) fn count_in(bits: &Block, first: usize, len: usize) -> Option<usize> {
    assert!(bits.dtype == DType::Bit && first + len <= bits.len);
    (bits.device.is_host() && len <= MAX_COUNTED_BITS).then(|| {
        stats::LAUNCHES.add(1);
        // SAFETY: the Bits lie in the block, as was just checked.
        unsafe { cumo_cpu::count_bits(bits.address as _, first, len) }
    })
}

impl Array {
    /// For the first axes of a dense array, or its last.
    pub(in crate::methods) fn reduce_now(&self, reduction: Reduction, options: ReduceOptions) -> Result<Option<Array>> {
        let (dtype, shape) = (self.dtype(), self.shape());
        let is_folded = |axis: &usize| options.axes.contains(*axis);
        let first = (0..shape.len()).find(is_folded).unwrap_or(0);
        let along = first..first + (first..shape.len()).take_while(is_folded).count();
        let extents = Extents::of(shape, &along);
        let results = extents.outer * extents.inner;
        if along.len() != options.axes.iter().count()
            || extents.outer.min(extents.inner) > 1
            || extents.inner > cumo_cpu::SHORT_FOLD_COLUMNS
            || reduction.result(dtype).is_none()
        {
            return Ok(None);
        }
        let limit = if results == 1 { cumo_cpu::SHORT_FOLD_LIMIT } else { SHORT_PATH_LIMIT };
        let Some((input, _held)) = self.dense_numbers(limit)? else { return Ok(None) };
        let fold = request(reduction, dtype, extents.along, options)?;
        let output = Block::on_host(fold.result, results)?;
        // SAFETY: the block is held and has the elements from there, and the output is new.
        unsafe { cumo_cpu::fold(fold.of(0), [dtype, fold.result], input, extents, output.address)? };
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, &options.axes.reduced(self.shape(), options.keepdims))))
    }

    /// The sums of products along one axis of a matrix or a vector, where the other operand is a vector along that.
    pub(in crate::methods) fn products_now(
        &self,
        other: &Array,
        sum: Reduction,
        options: ReduceOptions,
    ) -> Result<Option<Array>> {
        let (matrix, vector) = if other.size() > self.size() { (other, self) } else { (self, other) };
        let (dtype, mut axes) = (matrix.dtype(), options.axes.iter());
        let suits = matrix.device().is_host() && matrix.size() <= MOST_STREAMED && vector.dtype() == dtype;
        let (true, false, Some(axis), None) = (suits, options.nan, axes.next(), axes.next()) else { return Ok(None) };
        let (shape, axis) = match (matrix.shape(), vector.shape(), axis) {
            (&[len], &[own], 0) if own == len => ([1, len], 1),
            (&[rows, len], &[own] | &[1, own], 1) if own == len => ([rows, len], 1),
            (&[len, columns], &[own, 1], 0) if own == len => ([len, columns], 0),
            _ => return Ok(None),
        };
        // The order of a sum follows that of the axes in memory.
        let is_by_columns = matrix.plain_layout().is_some_and(|layout| {
            matches!(layout.strides[..], [down, across] if shape[0].min(shape[1]) > 1 && (1..across.abs()).contains(&down.abs()))
        });
        let (shape, axis) = if is_by_columns { ([shape[1], shape[0]], 1 - axis) } else { (shape, axis) };
        let fold = FoldRequest { reduction: sum, skip_nan: false, result: dtype };
        let Some(product) = ShortProduct::of(fold.of(0), dtype, shape, axis) else { return Ok(None) };
        let Some(factors) = vector.run_now()? else { return Ok(None) };
        let weights = if is_by_columns { matrix.permuted(&[1, 0]).run_now()? } else { matrix.run_now()? };
        let Some(weights) = weights else { return Ok(None) };
        let output = Block::on_host(dtype, shape[1 - axis])?;
        // SAFETY: both are held and dense, and the output is new.
        unsafe { product.run(weights.0, factors.0, output.address)? };
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, &options.axes.reduced(matrix.shape(), options.keepdims))))
    }

    /// A small matrix product, whose job takes the addresses of both operands and of the result.
    ///
    /// # Safety
    /// The job's extents and strides are those of the operands and of the shape.
    pub(in crate::methods) unsafe fn gemm_now(
        &self,
        other: &Array,
        shape: &[usize],
        job: impl FnOnce([Address; 2], Address) -> Gemm,
    ) -> Result<Option<Array>> {
        let len = shape.iter().product();
        let own = if self.device().finds_small(len) { self.stored_on_host(MOST_STREAMED)? } else { None };
        let Some(own) = own else { return Ok(None) };
        let Some(its) = other.stored_on_host(MOST_STREAMED)? else { return Ok(None) };
        let operands =
            [(self, &own), (other, &its)].map(|(array, block)| block.address_of(array.view.layout.offset as usize));
        let output = Block::on_host(self.dtype(), len)?;
        // SAFETY: the caller's promise. Both blocks are held, and the output is new.
        unsafe { self.device().call(&Routine::Gemm(job(operands, output.address))) }?;
        Ok(Some(Array::from_block(output, shape)))
    }

    pub(in crate::methods) fn scan_now(
        &self,
        reduction: Reduction,
        axes: Axes,
        skip_nan: bool,
    ) -> Result<Option<Array>> {
        let run = if axes == Axes::all(self.ndim()) { self.dense_numbers(cumo_cpu::SHORT_SCAN_LIMIT)? } else { None };
        let Some((input, _held)) = run else { return Ok(None) };
        let output = Block::on_host(self.dtype(), self.size())?;
        // SAFETY: the block is held and has the elements from there, and the output is new.
        unsafe {
            cumo_cpu::scan(
                FoldRequest { reduction, skip_nan, result: self.dtype() }.of(0),
                self.dtype(),
                input,
                self.size(),
                output.address,
            )
        };
        stats::LAUNCHES.add(1);
        Ok(Some(Array::from_block(output, self.shape())))
    }

    pub(in crate::methods) fn count_now(&self) -> Result<Option<usize>> {
        let is_run = self.dtype() == DType::Bit && self.is_contiguous();
        let bits = if is_run { self.stored_on_host(MAX_COUNTED_BITS)? } else { None };
        Ok(bits.and_then(|bits| count_in(&bits, self.view.layout.offset as usize, self.size())))
    }

    /// The least and the greatest of dense positions.
    pub(in crate::methods) fn bounds_now(&self) -> Result<Option<[i128; 2]>> {
        let is_list = matches!(self.dtype(), DType::Int32 | DType::Int64) && self.is_contiguous();
        let Some(block) = (if is_list { self.stored_on_host(SHORT_PATH_LIMIT)? } else { None }) else {
            return Ok(None);
        };
        let places = (0..self.size() as isize).map(|index| self.view.layout.offset + index);
        // SAFETY: the block is held, and the view lies in it.
        let positions = places.map(|place| unsafe { position_in(&block, place) });
        let bounds =
            positions.fold([isize::MAX, isize::MIN], |[least, greatest], at| [least.min(at), greatest.max(at)]);
        Ok(Some(bounds.map(|bound| bound as i128)))
    }
}
