//! Sparse matrices, as the kernels read them.

use std::sync::Arc;

use cumo_ir::routines::{Routine, SparseProduct};
use cumo_ir::{DType, Result, bail, extent};

use crate::array::Array;
use crate::storage::Block;

/// The parts of [`SparseProduct`], with its `slots` as the first axis of the slots' arrays.
pub struct SparseParts<'a> {
    pub shape: [usize; 2],
    /// Columns and values.
    pub slots: Option<[&'a Array; 2]>,
    pub patterns: Option<&'a Array>,
    pub starts: &'a Array,
    pub columns: &'a Array,
    pub values: &'a Array,
    /// The number of entries that it stands for.
    pub entries: usize,
}

impl Array {
    /// The product of a sparse matrix with this vector or matrix, which has its dtype.
    ///
    /// # Safety
    /// The parts have the lengths, and hold the indices, that [`SparseProduct`] describes.
    pub unsafe fn premultiplied(&self, parts: &SparseParts<'_>) -> Result<Array> {
        let ([rows, columns], dtype) = (parts.shape, self.dtype());
        let (&[len] | &[len, _]) = self.shape() else {
            bail!(Shape, "expected a vector or a matrix, not shape {:?}", self.shape())
        };
        if len != columns {
            bail!(Shape, "a sparse matrix of shape {:?} does not fit shape {:?}", parts.shape, self.shape());
        }
        let mut held: Vec<Arc<Block>> = Vec::new();
        let mut address = |part: &Array, wanted: DType| {
            self.device().check_same(part.device())?;
            if part.dtype() != wanted || !dtype.is_inexact() {
                bail!(Type, "expected {wanted}, not {}", part.dtype());
            }
            held.push(part.dense_block()?);
            Ok(held[held.len() - 1].address)
        };
        let (slots, slot_columns, slot_values) = match parts.slots {
            Some([columns, values]) => (columns.shape()[0], address(columns, DType::Int32)?, address(values, dtype)?),
            None => (0, 0, 0),
        };
        let patterns = parts.patterns.map(|patterns| address(patterns, DType::Int32)).transpose()?;
        let (starts, columns, values) = (
            address(parts.starts, DType::Int32)?,
            address(parts.columns, DType::Int32)?,
            address(parts.values, dtype)?,
        );
        let shape = [&[rows], &self.shape()[1..]].concat();
        let (dense, output) =
            (self.pinned()?, Block::uninitialised(self.device(), dtype, extent::element_count(&shape)?)?);
        if output.len > 0 {
            let (width, entries, dense) = (output.len / rows, parts.entries, dense.address());
            let product = SparseProduct {
                dtype,
                rows,
                width,
                entries,
                slots,
                slot_columns,
                slot_values,
                patterns,
                starts,
                columns,
                values,
                dense,
                output: output.address,
            };
            // SAFETY: the caller's promise; all inputs are held, and the output is new.
            unsafe { self.device().call(&Routine::SparseProduct(product))? };
        }
        Ok(Array::from_block(output, &shape))
    }
}
