//! Sums, products and diagonals of sparse matrices, with a thread for each row.

use cumo_ir::{Address, DType, Reduction, Result};

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::{Grid, Kernel};

/// How many rows a thread can merge: for a sum, and for a product in the order in which to try them.
pub const LISTS_OF_SUM: [usize; 1] = [2];
pub const LISTS_OF_PRODUCT: [usize; 2] = [8, 32];

/// A matrix in CSR whose columns ascend in each row, as in `sparse_algebra.cuh`. It has `height + 1` starts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows {
    pub starts: Address,
    pub columns: Address,
    pub values: Address,
    pub height: usize,
    pub entries: usize,
}

/// A sum or a product, as `lists` says.
pub struct Combination {
    pub dtype: DType,
    pub left: Rows,
    pub right: Rows,
    pub lists: usize,
}

fn source(dtype: DType) -> Source<1> {
    Source { name: "sparse_algebra", text: include_str!("sparse_algebra.cuh"), types: [("Element", dtype)] }
}

/// The CUDA source of the kernels. It needs no GPU.
pub fn source_of(dtype: DType, lists: usize) -> String {
    source(dtype).text_with(&[("LISTS", lists)])
}

fn kernel(gpu: &Gpu, name: &str, dtype: DType, lists: usize) -> Result<&'static Kernel> {
    source(dtype).kernel_with(gpu, name, &[("LISTS", lists)])
}

fn grid(threads: usize) -> Grid {
    Grid::linear(threads.div_ceil(THREADS), THREADS as u32)
}

impl Combination {
    /// Writes the starts of the result's rows as Int64. The last is beyond Int32 if a row is too much for a thread.
    ///
    /// # Safety
    /// The parts are live on this GPU, and `starts` has room for as many as the left matrix has.
    pub unsafe fn count(&self, gpu: &'static Gpu, starts: Address) -> Result<()> {
        let (kernel, len) = (kernel(gpu, "count_entries", self.dtype, self.lists)?, self.left.height + 1);
        let counts = gpu.allocate(len * size_of::<u64>())?;
        // SAFETY: the caller's promise, and there is a count for each start.
        unsafe {
            gpu.launch(kernel, grid(len), &[&self.left, &self.right, &counts.address()])?;
            gpu.scan_dense(DType::UInt64, Reduction::Sum, [1, len, 1], counts.address(), starts)
        }
    }

    /// # Safety
    /// `counted` is what [`Combination::count`] wrote, within Int32, and the parts have room for that.
    pub unsafe fn fill(&self, gpu: &Gpu, counted: Address, [starts, columns, values]: [Address; 3]) -> Result<()> {
        let (kernel, grid) = (kernel(gpu, "fill_entries", self.dtype, self.lists)?, grid(self.left.height + 1));
        // SAFETY: the caller's promise.
        unsafe { gpu.launch(kernel, grid, &[&self.left, &self.right, &counted, &starts, &columns, &values]) }
    }
}

impl Rows {
    /// Writes `count` elements that run down and to the right from a row and a column.
    ///
    /// # Safety
    /// The parts are live on this GPU, and the output has room for that many.
    pub unsafe fn diagonal(
        &self,
        gpu: &Gpu,
        dtype: DType,
        [top, left, count]: [usize; 3],
        output: Address,
    ) -> Result<()> {
        let kernel = kernel(gpu, "diagonal", dtype, LISTS_OF_SUM[0])?;
        // SAFETY: the caller's promise.
        unsafe { gpu.launch(kernel, grid(count.max(1)), &[self, &top, &left, &count, &output]) }
    }
}
