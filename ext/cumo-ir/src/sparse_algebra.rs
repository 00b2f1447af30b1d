//! Sums, products and diagonals of sparse matrices, in DFloat or DComplex. They are called at once, and never recorded.

use crate::{Address, DType};

/// A matrix in CSR whose columns ascend in each row. It has `height + 1` starts, which are Int32 as its columns are.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows {
    pub starts: Address,
    pub columns: Address,
    pub values: Address,
    pub height: usize,
    pub entries: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct SparseAlgebra {
    pub dtype: DType,
    pub left: Rows,
    pub task: Task,
}

#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Finds where the result's rows start. If a back end refuses a row, the last start is beyond Int32.
    Count(Combination),
    /// Writes the starts, columns and values of a result that has been counted, within Int32.
    Fill(Combination, [Address; 3]),
    /// Writes the `count` elements that run down and to the right from a row and a column.
    Diagonal { corner: [usize; 2], count: usize, output: Address },
}

/// A sum or a product.
#[derive(Clone, Copy, Debug)]
pub struct Combination {
    pub right: Rows,
    /// For the product, how many columns the right matrix has.
    pub width: Option<usize>,
    /// A back end may refuse a row of a product that merges more rows than this.
    pub merged_rows: usize,
    /// The result's starts, as Int64.
    pub counted: Address,
}

impl SparseAlgebra {
    /// In additions, if each row of a product merges few others.
    pub fn least_cost(&self) -> usize {
        const ENTRY_COST: usize = 64;
        ENTRY_COST.saturating_mul(match self.task {
            Task::Diagonal { count, .. } => count,
            Task::Count(with) | Task::Fill(with, _) if with.width.is_none() => self.left.entries + with.right.entries,
            _ => self.left.entries,
        })
    }

    /// The same if each entry meets the longest row that there can be, as in a graph with hubs.
    pub fn greatest_cost(&self) -> usize {
        let (Task::Count(with) | Task::Fill(with, _)) = self.task else { return self.least_cost() };
        let longest_row = with.width.map_or(1, |width| width.min(with.right.entries));
        self.least_cost().saturating_mul(longest_row).saturating_add(self.left.height + with.width.unwrap_or(0))
    }
}
