//! The algebra of sparse matrices. Each is the starts, columns and values of its rows.

use std::slice;

use cumo_ir::routines::Routine;
use cumo_ir::sparse_algebra::{Combination, Rows, SparseAlgebra, Task};
use cumo_ir::{DType, Number, Result, bail, blocking};

use super::Pinned;
use crate::array::Array;
use crate::backend::Device;
use crate::storage::Block;

const MOST_ENTRIES: i128 = i32::MAX as i128;

/// The parts of a matrix with entries, which stay where they are.
struct Parts {
    rows: Rows,
    dtype: DType,
    device: Device,
    _pinned: [Pinned; 3],
}

impl Parts {
    fn of(parts: &[Array; 3], dtype: DType, device: Device) -> Result<Parts> {
        let dtypes = parts.each_ref().map(Array::dtype);
        if dtypes != [DType::Int32, DType::Int32, dtype] || dtype.real() != DType::DFloat {
            bail!(Type, "{dtypes:?} are not the parts of a sparse matrix in double precision");
        }
        if parts.iter().any(|part| part.device() != device || part.size() == 0) || parts[1].size() != parts[2].size() {
            bail!(Argument, "expected a sparse matrix on {device} that has entries, and a value for each column");
        }
        let pinned = [parts[0].pinned()?, parts[1].pinned()?, parts[2].pinned()?];
        let [starts, columns, values] = pinned.each_ref().map(Pinned::address);
        let rows = Rows { starts, columns, values, height: parts[0].size() - 1, entries: parts[1].size() };
        Ok(Parts { rows, dtype, device, _pinned: pinned })
    }

    /// # Safety
    /// What the task names is live on the same device, and of the sizes that it describes.
    unsafe fn run(&self, task: Task) -> Result<()> {
        // SAFETY: the caller's promise, and the parts are pinned.
        unsafe { self.device.call(&Routine::SparseAlgebra(SparseAlgebra { dtype: self.dtype, left: self.rows, task })) }
    }
}

impl Array {
    /// The product, if the right matrix has `width` columns, or else the sum. `None` if it has too many entries, or
    /// rows that are too long for the device.
    pub fn sparse_combination(
        left: &[Array; 3],
        right: &[Array; 3],
        width: Option<usize>,
    ) -> Result<Option<[Array; 3]>> {
        let (dtype, device, len) = (left[2].dtype(), left[2].device(), left[0].size());
        let (left, right) = (Parts::of(left, dtype, device)?, Parts::of(right, dtype, device)?);
        let block = |dtype, len| Block::uninitialised(device, dtype, len);
        let (counted, tries) = (block(DType::Int64, len)?, if width.is_some() { usize::MAX } else { 1 });
        for &merged_rows in device.traits().merged_rows.iter().take(tries) {
            let with = Combination { right: right.rows, width, merged_rows, counted: counted.address };
            // SAFETY: the right parts are pinned, and the block has just been made that long.
            unsafe { left.run(Task::Count(with)) }?;
            let Number::Integer(count @ ..=MOST_ENTRIES) = counted.element(len - 1)?.number() else { continue };
            let count = count as usize;
            let parts = [block(DType::Int32, len)?, block(DType::Int32, count)?, block(dtype, count)?];
            // SAFETY: the blocks have just been made for what was counted.
            unsafe { left.run(Task::Fill(with, parts.each_ref().map(|part| part.address))) }?;
            return Ok(Some(parts.map(|part| {
                let len = part.len;
                Array::from_block(part, &[len])
            })));
        }
        Ok(None)
    }

    /// `count` elements that run down and to the right from a row and a column.
    pub fn sparse_diagonal(matrix: &[Array; 3], corner: [usize; 2], count: usize) -> Result<Array> {
        let (dtype, device) = (matrix[2].dtype(), matrix[2].device());
        let (parts, block) = (Parts::of(matrix, dtype, device)?, Block::uninitialised(device, dtype, count)?);
        // SAFETY: the block has just been made for that many elements.
        unsafe { parts.run(Task::Diagonal { corner, count, output: block.address }) }?;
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
            // SAFETY: the parts are pinned on the host. The block is our own, there too, and holds this many floats.
            let (rows, sides) = unsafe {
                (
                    cumo_cpu::compressed_rows(parts.rows, dtype),
                    slice::from_raw_parts_mut(block.address as *mut f64, len),
                )
            };
            cumo_cpu::solve_sparse(rows, sides, dtype.is_complex())
        })?;
        Ok(is_solved.then(|| Array::from_block(block, self.shape())))
    }
}
