//! Work that is not a [`crate::Program`]. All blocks are dense unless a field says otherwise, no extent is zero,
//! and outputs are new blocks that the routine fills completely.

use crate::solvers::{Batch, Solve};
use crate::sparse_algebra::SparseAlgebra;
use crate::{Address, DType, Scalar};

#[derive(Clone, Copy, Debug)]
pub enum Routine {
    Sort(Sort),
    Search(Search),
    Positions(Positions),
    Bincount(Bincount),
    Gemm(Gemm),
    Fft(Fft),
    Solve(Solve),
    Batch(Batch),
    Scatter(Scatter),
    Filter(Filter),
    SparseProduct(SparseProduct),
    SparseAlgebra(SparseAlgebra),
}

/// Sorts each row of `[rows, len]` integers or floats: stable, -0.0 before 0.0, NaN of either sign last.
#[derive(Clone, Copy, Debug)]
pub struct Sort {
    pub dtype: DType,
    pub rows: usize,
    pub len: usize,
    pub input: Address,
    pub output: Address,
    /// If set, the output is not the sorted elements but their positions in the row, as Int32 or Int64.
    pub positions: Option<DType>,
    /// The places `ordered[0]..ordered[1]` of a row get their elements. The others may be in any order on their side.
    pub ordered: [usize; 2],
}

/// For each of `count` values, how many of `len` sorted elements come before it. NaN comes after every number.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// An integer or a float.
    pub dtype: DType,
    pub sorted: Address,
    pub len: usize,
    pub values: Address,
    pub count: usize,
    /// Whether equal elements come before the value.
    pub after_equals: bool,
    /// Int32 or Int64.
    pub positions: DType,
    pub output: Address,
}

/// Lists, in ascending order, the positions among `len` packed Bits that equal `wanted`.
#[derive(Clone, Copy, Debug)]
pub struct Positions {
    pub bits: Address,
    pub len: usize,
    pub wanted: bool,
    /// Exactly how many there are.
    pub count: usize,
    /// Int32 or Int64.
    pub dtype: DType,
    pub output: Address,
}

/// For each row of `[rows, len]` integers, all in `0..bins`, fills a row of `[rows, bins]` with their counts or
/// with the sums of their weights. The same input gives the same bits.
#[derive(Clone, Copy, Debug)]
pub struct Bincount {
    pub values: Address,
    pub values_dtype: DType,
    pub rows: usize,
    pub len: usize,
    pub bins: usize,
    /// `[rows, len]` of `dtype`.
    pub weights: Option<Address>,
    /// UInt32 or UInt64 for counts; SFloat or DFloat with weights.
    pub dtype: DType,
    pub output: Address,
}

/// What becomes of an element and a value that is sent to its place. NaN wins a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Sum,
    Max,
    Min,
    Replace,
}

/// `base`, which is `[outer, bins, inner]`, with `[outer, count, inner]` values merged in at `count` positions of the
/// middle axis. The same input gives the same bits.
#[derive(Clone, Copy, Debug)]
pub struct Scatter {
    /// An integer, SFloat or DFloat.
    pub dtype: DType,
    pub merge: Merge,
    pub outer: usize,
    pub bins: usize,
    pub count: usize,
    pub inner: usize,
    pub base: Address,
    /// All in `0..bins`.
    pub positions: Address,
    /// Int32 or Int64.
    pub positions_dtype: DType,
    pub values: Address,
    pub output: Address,
}

/// A linear recurrence along `[rows, len]` elements, in the transposed second direct form. Each row is cut into pieces
/// of `piece` elements and a rest, and each of those starts from a state of its own.
#[derive(Clone, Copy, Debug)]
pub struct Filter {
    /// DFloat or DComplex.
    pub dtype: DType,
    pub rows: usize,
    pub len: usize,
    pub piece: usize,
    pub order: usize,
    /// `[2, order + 1]`: the numerator, and the denominator, which starts with 1.
    pub coefficients: Address,
    /// `[rows, pieces, order]`.
    pub states: Address,
    /// If set, the output is not the filtered elements but the states at the pieces' ends, with zeros after a rest.
    pub gives_states: bool,
    pub input: Address,
    pub output: Address,
}

/// A stack of matrices, with strides in elements. Either `column_stride` is 1 and `row_stride` is at least the number
/// of columns, or the reverse. A batch stride is zero where one matrix serves all along that axis.
#[derive(Clone, Copy, Debug)]
pub struct Matrices {
    /// The first element, which may lie anywhere in a block.
    pub address: Address,
    pub batch_strides: [usize; 2],
    pub row_stride: usize,
    pub column_stride: usize,
}

/// `output = alpha × a·b + beta × output` on floats or complex numbers, in full precision.
/// Halves are summed in single precision. The output is `[batch[0], batch[1], m, n]`, and is not read when `beta` is zero.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    pub batch: [usize; 2],
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub a: Matrices,
    pub b: Matrices,
    /// Each `b` is the transpose of its `a`, so half of the output may be copied from the other half.
    pub is_symmetric: bool,
    /// Its dtype is that of everything else.
    pub alpha: Scalar,
    pub beta: Scalar,
    pub output: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Forward,
    Inverse,
    /// Forward, to the first `len / 2 + 1` frequencies of the last axis.
    FromReal,
    /// The inverse of that.
    ToReal,
}

/// Unscaled Fourier transforms of `[outer, lens..., inner]`. The CPU takes one length, and an `inner` for complex
/// transforms; a GPU takes up to three lengths, and no `inner`.
#[derive(Clone, Copy, Debug)]
pub struct Fft {
    pub transform: Transform,
    /// SComplex or DComplex.
    pub dtype: DType,
    pub outer: usize,
    /// The first `rank` are those of the real side, if there is one, and the rest are 0.
    pub lens: [usize; 3],
    pub rank: usize,
    pub inner: usize,
    pub input: Address,
    pub output: Address,
}

/// `[rows, width]` from a sparse matrix and a dense `[columns, width]`. Indices are Int32.
///
/// A row has up to `slots` entries in the `[slots, rows]` tables, where a negative column marks none, and then the
/// entries `starts[list]..starts[list + 1]` of `columns` and `values`. Its list is the one of its own number; or, with
/// `patterns`, the one that those give, whose columns count from the row's number.
#[derive(Clone, Copy, Debug)]
pub struct SparseProduct {
    pub dtype: DType,
    pub rows: usize,
    pub width: usize,
    /// How many all rows have together.
    pub entries: usize,
    pub slots: usize,
    pub slot_columns: Address,
    pub slot_values: Address,
    pub patterns: Option<Address>,
    pub starts: Address,
    pub columns: Address,
    pub values: Address,
    pub dense: Address,
    pub output: Address,
}

impl Matrices {
    /// In elements.
    #[inline]
    pub fn offset(&self, batch: [usize; 2], row: usize, column: usize) -> usize {
        let matrix = batch[0] * self.batch_strides[0] + batch[1] * self.batch_strides[1];
        matrix + row * self.row_stride + column * self.column_stride
    }
}

impl Gemm {
    /// The number of products.
    pub fn count(&self) -> usize {
        self.batch[0] * self.batch[1]
    }

    /// In additions: its arithmetic, its traffic, and a call.
    pub fn cost_of_one(&self) -> usize {
        let Gemm { m, k, n, .. } = *self;
        let arithmetic = (m * n).saturating_mul(k.div_ceil(4));
        arithmetic.saturating_add((m + n) * k + m * n + 256).saturating_mul(self.alpha.dtype().size().div_ceil(4))
    }

    pub fn outputs(&self) -> Matrices {
        let len = self.m * self.n;
        Matrices {
            address: self.output,
            batch_strides: [self.batch[1] * len, len],
            row_stride: self.n,
            column_stride: 1,
        }
    }
}

impl Fft {
    /// The bytes of one transform's input and output.
    pub fn bytes(&self) -> [usize; 2] {
        let (len, leading) =
            (self.lens[self.rank - 1], self.lens[..self.rank - 1].iter().product::<usize>() * self.dtype.size());
        let (real, half) = (leading * len / 2, leading * (len / 2 + 1));
        match self.transform {
            Transform::FromReal => [real, half],
            Transform::ToReal => [half, real],
            _ => [leading * len; 2],
        }
    }
}

impl Routine {
    /// A recorded routine holds the number of an operand in place of each input's address. This puts the addresses in.
    ///
    /// # Panics
    /// For one that is never recorded: a solver, which works in place, or one whose result has several parts.
    pub fn bound(mut self, operands: &[Address], result: Address) -> Routine {
        let bind = |output: &mut Address, inputs: &mut [Option<&mut Address>]| {
            *output = result;
            inputs.iter_mut().flatten().for_each(|input| **input = operands[**input as usize]);
        };
        match &mut self {
            Routine::Sort(job) => bind(&mut job.output, &mut [Some(&mut job.input)]),
            Routine::Search(job) => bind(&mut job.output, &mut [&mut job.sorted, &mut job.values].map(Some)),
            Routine::Positions(job) => bind(&mut job.output, &mut [Some(&mut job.bits)]),
            Routine::Bincount(job) => bind(&mut job.output, &mut [Some(&mut job.values), job.weights.as_mut()]),
            Routine::Gemm(job) => bind(&mut job.output, &mut [&mut job.a.address, &mut job.b.address].map(Some)),
            Routine::Fft(job) => bind(&mut job.output, &mut [Some(&mut job.input)]),
            Routine::SparseProduct(job) => {
                let SparseProduct { slot_columns, slot_values, starts, columns, values, dense, .. } = job;
                bind(&mut job.output, &mut [slot_columns, slot_values, starts, columns, values, dense].map(Some));
                bind(&mut job.output, &mut [job.patterns.as_mut()]);
            }
            Routine::Batch(job) => bind(&mut job.output, &mut [Some(&mut job.matrices), job.sides.as_mut()]),
            Routine::Scatter(job) => {
                bind(&mut job.output, &mut [&mut job.base, &mut job.positions, &mut job.values].map(Some))
            }
            Routine::Filter(job) => {
                bind(&mut job.output, &mut [&mut job.coefficients, &mut job.states, &mut job.input].map(Some))
            }
            Routine::Solve(_) | Routine::SparseAlgebra(_) => unreachable!("it is not recorded"),
        }
        self
    }

    pub fn name(&self) -> &'static str {
        match self {
            Routine::Sort(_) => "sort",
            Routine::Search(_) => "search",
            Routine::Positions(_) => "positions",
            Routine::Bincount(_) => "bincount",
            Routine::Gemm(_) => "matrix product",
            Routine::Fft(_) => "fft",
            Routine::Solve(_) => "solver",
            Routine::Batch(_) => "batch of matrices",
            Routine::Scatter(_) => "scatter",
            Routine::Filter(_) => "filter",
            Routine::SparseProduct(_) => "sparse product",
            Routine::SparseAlgebra(_) => "sparse algebra",
        }
    }

    /// A rough measure of the time, in additions.
    pub fn cost(&self) -> usize {
        match *self {
            Routine::Sort(sort) => (sort.rows * sort.len).saturating_mul(64),
            Routine::Search(search) => search.count.saturating_mul(8 * (search.len.ilog2() as usize + 2)),
            Routine::Positions(positions) => positions.len.saturating_mul(2),
            Routine::Bincount(count) => count.rows.saturating_mul(count.len.saturating_mul(8).max(count.bins)),
            Routine::Solve(solve) => solve.cost(),
            Routine::Batch(batch) => batch.count.saturating_mul(batch.cost_of_one()),
            Routine::Scatter(job) => (job.outer * job.inner).saturating_mul(2 * job.bins + 8 * job.count),
            Routine::Filter(filter) => (filter.rows * filter.len).saturating_mul(8 + 4 * filter.order),
            Routine::Fft(fft) => (fft.outer * fft.inner * fft.bytes()[0]).saturating_mul(8),
            Routine::SparseProduct(product) => (product.entries + product.rows).saturating_mul(8 * product.width),
            Routine::SparseAlgebra(job) => job.greatest_cost(),
            Routine::Gemm(gemm) => gemm.cost_of_one().saturating_mul(gemm.count()),
        }
    }
}
