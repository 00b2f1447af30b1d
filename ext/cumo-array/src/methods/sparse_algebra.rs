//! The algebra of sparse matrices. Each is the starts, columns and values of its rows.

use std::slice;

use cumo_cpu::{CompressedRows, SparsePair};
use cumo_cuda::routines::sparse_algebra::{Combination, LISTS_OF_PRODUCT, LISTS_OF_SUM, Rows};
use cumo_ir::{DType, Number, Result, bail, blocking};

use super::Pinned;
use crate::array::Array;
use crate::backend::Device;
use crate::storage::Block;

const MOST_ENTRIES: i128 = i32::MAX as i128;

/// The parts of a matrix with entries, which stay where they are.
struct Parts([(Pinned, usize); 3]);

impl Parts {
    fn of(parts: &[Array; 3], dtype: DType, device: Device) -> Result<Parts> {
        let dtypes = parts.each_ref().map(Array::dtype);
        if dtypes != [DType::Int32, DType::Int32, dtype] || dtype.real() != DType::DFloat {
            bail!(Type, "{dtypes:?} are not the parts of a sparse matrix in double precision");
        }
        if parts.iter().any(|part| part.device() != device || part.size() == 0) || parts[1].size() != parts[2].size() {
            bail!(Argument, "expected a sparse matrix on {device} that has entries, and a value for each column");
        }
        let pin = |part: &Array| part.pinned().map(|pinned| (pinned, part.size() * part.dtype().size()));
        Ok(Parts([pin(&parts[0])?, pin(&parts[1])?, pin(&parts[2])?]))
    }

    /// For parts on the host.
    fn rows(&self) -> CompressedRows<'_> {
        fn elements<T>((part, bytes): &(Pinned, usize)) -> &[T] {
            // SAFETY: the part is pinned on the host, and was checked to hold numbers as wide as `T`, or pairs of them.
            unsafe { slice::from_raw_parts(part.address() as *const T, bytes / size_of::<T>()) }
        }
        CompressedRows { starts: elements(&self.0[0]), columns: elements(&self.0[1]), values: elements(&self.0[2]) }
    }

    fn on_gpu(&self) -> Rows {
        let [starts, columns, values] = self.0.each_ref().map(|(part, _)| part.address());
        let [len, entries] = [0, 1].map(|part| self.0[part].1 / size_of::<i32>());
        Rows { starts, columns, values, height: len - 1, entries }
    }
}

fn vectors(blocks: [(Block, usize); 3]) -> [Array; 3] {
    blocks.map(|(block, len)| Array::from_block(block, &[len]))
}

impl Array {
    /// The product, if the right matrix has `width` columns, or else the sum. A GPU gives `None` for long rows.
    pub fn sparse_combination(
        left: &[Array; 3],
        right: &[Array; 3],
        width: Option<usize>,
    ) -> Result<Option<[Array; 3]>> {
        let (dtype, device, len) = (left[2].dtype(), left[2].device(), left[0].size());
        let (left, right) = (Parts::of(left, dtype, device)?, Parts::of(right, dtype, device)?);
        if let Some(gpu) = device.gpu()? {
            let counted = Block::uninitialised(device, DType::Int64, len)?;
            for &lists in if width.is_some() { &LISTS_OF_PRODUCT[..] } else { &LISTS_OF_SUM } {
                let job = Combination { dtype, left: left.on_gpu(), right: right.on_gpu(), lists };
                // SAFETY: the parts are pinned on this GPU, and the block has just been made that long.
                unsafe { job.count(gpu, counted.address) }?;
                let Number::Integer(count @ ..=MOST_ENTRIES) = counted.element(len - 1)?.number() else { continue };
                let (count, block) = (count as usize, |dtype, len| Block::uninitialised(device, dtype, len));
                let [starts, columns, values] =
                    [block(DType::Int32, len)?, block(DType::Int32, count)?, block(dtype, count)?];
                // SAFETY: the blocks have just been made for what was counted.
                unsafe { job.fill(gpu, counted.address, [starts.address, columns.address, values.address]) }?;
                return Ok(Some(vectors([(starts, len), (columns, count), (values, count)])));
            }
            return Ok(None);
        }
        let pair = SparsePair { left: left.rows(), right: right.rows(), width, is_complex: dtype.is_complex() };
        let starts = Block::on_host(DType::Int32, len)?;
        // SAFETY: the block has just been made that long.
        let count = blocking::wait_for(|interrupt| unsafe { pair.count(starts.address, interrupt) })?;
        if count > MOST_ENTRIES as usize {
            bail!(Range, "{count} entries are too many");
        }
        let (columns, values) = (Block::on_host(DType::Int32, count)?, Block::on_host(dtype, count)?);
        let addresses = [starts.address, columns.address, values.address];
        // SAFETY: the blocks have just been made for what was counted.
        blocking::wait_for(|interrupt| unsafe { pair.fill(addresses, interrupt) })?;
        Ok(Some(vectors([(starts, len), (columns, count), (values, count)])))
    }

    /// `count` elements that run down and to the right from a row and a column.
    pub fn sparse_diagonal(matrix: &[Array; 3], [top, left]: [usize; 2], count: usize) -> Result<Array> {
        let (dtype, device, line) = (matrix[2].dtype(), matrix[2].device(), [top, left, count]);
        let (parts, block) = (Parts::of(matrix, dtype, device)?, Block::uninitialised(device, dtype, count)?);
        // SAFETY: the parts are pinned on this device, and the block has just been made for that many elements.
        unsafe {
            match device.gpu()? {
                Some(gpu) => parts.on_gpu().diagonal(gpu, dtype, line, block.address),
                None => blocking::wait_for(|interrupt| {
                    cumo_cpu::sparse_diagonal(parts.rows(), line, dtype.is_complex(), block.address, interrupt)
                }),
            }
        }?;
        Ok(Array::from_block(block, &[count]))
    }

    /// The solutions for the right-hand sides in the rows of this matrix, or `None` if a step finds no pivot.
    pub fn sparse_solution(&self, matrix: &[Array; 3]) -> Result<Option<Array>> {
        let (parts, dtype) = (Parts::of(matrix, self.dtype(), Device::Cpu)?, self.dtype());
        if !self.device().is_host()
            || !matches!(*self.shape(), [count, len] if count * len > 0 && len + 1 == matrix[0].size())
        {
            bail!(Shape, "shape {:?} does not fit the sparse matrix", self.shape());
        }
        let block = self.dup()?.into_block()?;
        let len = self.size() * dtype.size() / size_of::<f64>();
        let is_solved = blocking::wait_for(|_| {
            // SAFETY: the block is our own, on the host, and holds this many floats.
            let sides = unsafe { slice::from_raw_parts_mut(block.address as *mut f64, len) };
            cumo_cpu::solve_sparse(parts.rows(), sides, dtype.is_complex())
        })?;
        Ok(is_solved.then(|| Array::from_block(block, self.shape())))
    }
}
