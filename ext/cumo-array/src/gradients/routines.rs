//! The rules for routines. Solvers, filters and sparse products have theirs in the host program.

use cumo_ir::routines::{Bincount, Fft, Gemm, Matrices, Merge, Routine, Scatter, Sort, Transform};
use cumo_ir::{DType, Layout, Result, Scalar, Shape};

use super::cotangent::{Cotangent, axes_where};
use super::ops::{conj, eq, lt, or, select};
use super::rules::{Share, Step, no_rule, positions};
use super::symbols::{compose, evaluate, only};
use crate::array::Array;
use crate::storage::View;
use crate::views::{Range, Subscript};

impl Step<'_> {
    pub fn through_routine(&self, routine: &Routine, g: &Array) -> Result<Vec<Share>> {
        match routine {
            Routine::Gemm(job) => self.traced().map(|side| self.through_product(job, side, g)).collect(),
            Routine::Fft(job) => Ok(vec![self.dense_share(job.input, transposed_transform(job, g)?.into())]),
            Routine::Sort(job) => Ok(vec![self.dense_share(job.input, self.unsorted(job, g)?.into())]),
            Routine::Bincount(job) => Ok(vec![self.through_bincount(job, g)?]),
            Routine::Scatter(job) => self.through_scatter(job, g),
            Routine::Search(_) | Routine::Positions(_) => unreachable!("it gives integers"),
            Routine::Solve(_)
            | Routine::Batch(_)
            | Routine::Filter(_)
            | Routine::SparseProduct(_)
            | Routine::SparseAlgebra(_) => Err(no_rule(routine.name())),
        }
    }

    /// A recorded routine has the number of an input in place of its address.
    fn dense_share(&self, input: cumo_ir::Address, cotangent: Cotangent) -> Share {
        self.share_through(input as usize, Layout::contiguous(cotangent.values.shape()), cotangent)
    }

    fn through_product(&self, job: &Gemm, side: usize, g: &Array) -> Result<Share> {
        let long_axes = || (0..2).filter(|&axis| job.batch[axis] > 1);
        let shape = |matrix: [usize; 2]| long_axes().map(|axis| job.batch[axis]).chain(matrix).collect::<Shape>();
        let layout = |own: &Matrices, matrix| {
            let strides = long_axes().map(|axis| own.batch_strides[axis]).chain([own.row_stride, own.column_stride]);
            Layout { shape: shape(matrix), strides: strides.map(|stride| stride as isize).collect(), offset: 0 }
        };
        let layouts = [layout(&job.a, [job.m, job.k]), layout(&job.b, [job.k, job.n])];
        let (other, turned) = (self.input(1 - side)?, |array: &Array| array.swapaxes(-2, -1));
        let others = Layout { offset: other.view.layout.offset, ..layouts[1 - side].clone() };
        let other = turned(&other.with_view(View { layout: others, terms: Vec::new() }))?;
        let g = g.as_shape(&shape([job.m, job.n]))?;
        let [left, right] = if side == 0 { [&g, &other] } else { [&other, &g] };
        let product = |left: &Array, right: &Array| left.gemm(right, None, job.alpha, Scalar::zero(g.dtype()));
        // The cotangent is made in the order in which its operand lies.
        let lies_by_rows = [job.a, job.b][side].column_stride == 1;
        let values =
            if lies_by_rows { product(left, right) } else { turned(&product(&turned(right)?, &turned(left)?)?) };
        Ok(self.share_through(side, layouts[side].clone(), values?.into()))
    }

    fn unsorted(&self, job: &Sort, g: &Array) -> Result<Array> {
        let (len, along_rows) = (job.rows * job.len, axes_where(2, |axis| axis == 1));
        let order = |array: Array| {
            let flat = array.as_shape(&[job.rows, job.len])?.sort_index(along_rows)?.as_shape(&[len]);
            flat.map(|positions| [Subscript::from(positions)])
        };
        let (g, unsorted) = (g.as_shape(&[len])?, g.filled_like(0, &[len])?);
        let sorted = if job.ordered == [0, job.len] { g } else { g.subscript(&order(self.result()?)?, false)? };
        unsorted.subscript(&order(self.input(job.input as usize)?)?, false)?.store(&sorted).map(|()| unsorted)
    }

    fn through_bincount(&self, job: &Bincount, g: &Array) -> Result<Share> {
        let bins = self.input(job.values as usize)?.as_shape(&[job.rows, job.len])?;
        let values = g.as_shape(&[job.rows, job.bins])?.take_along_axis(&bins, 1)?;
        Ok(self.dense_share(job.weights.expect("counts are integers"), values.into()))
    }

    fn through_scatter(&self, job: &Scatter, g: &Array) -> Result<Vec<Share>> {
        let (dtype, inner) = (g.dtype(), g.size() / (job.outer * job.bins));
        let (table, listed) = ([job.outer, job.bins, inner], [job.outer, job.count, inner]);
        let (g, places) = (g.as_shape(&table)?, self.input(job.positions as usize)?.as_shape(&[job.count])?);
        let all = || Subscript::Range(Range::ALL);
        let taken = |table: &Array| table.subscript(&[all(), places.clone().into(), all()], false);
        let masked = |mask: &Array, values: &Array| evaluate(dtype, [mask, values], |[mask, g]| only(mask, g));
        let cotangents: [Cotangent; 2] = match job.merge {
            Merge::Sum => [g.clone().into(), taken(&g)?.into()],
            Merge::Replace => {
                let numbers = positions(&[1, job.count, 1], g.device())?;
                let last =
                    numbers.filled_like(-1, &[1, job.bins, 1])?.scattered(Merge::Replace, &places, &numbers, 1)?;
                let stays = compose(DType::Bit, [&last], |[last]| lt(last, 0.0))?;
                let wins = compose(DType::Bit, [&taken(&last)?, &numbers], |[last, own]| eq(last, own))?;
                [masked(&stays, &g)?, masked(&wins, &taken(&g)?)?]
            }
            Merge::Max | Merge::Min => {
                let equals = |input: cumo_ir::Address, shape: &[usize], result: &Array| {
                    compose(DType::Bit, [&self.input(input as usize)?.as_shape(shape)?, result], |[x, r]| eq(x, r))
                };
                let result = self.result()?.as_shape(&table)?;
                let (stays, wins) =
                    (equals(job.base, &table, &result)?, equals(job.values, &listed, &taken(&result)?)?);
                let ties = stays.cast(dtype)?.scattered(Merge::Sum, &places, &wins.cast(dtype)?, 1)?;
                let share = compose(dtype, [&g, &ties], |[g, ties]| g / ties)?;
                [masked(&stays, &share)?, masked(&wins, &taken(&share)?)?]
            }
        };
        let traced =
            [job.base, job.values].into_iter().zip(cotangents).filter(|(input, _)| self.is_traced(*input as usize));
        Ok(traced.map(|(input, cotangent)| self.dense_share(input, cotangent)).collect())
    }
}

/// The matrix of a complex transform is symmetric. In half of a spectrum, all but the ends stand for two frequencies.
fn transposed_transform(job: &Fft, g: &Array) -> Result<Array> {
    let (real_len, axes) = (job.lens[job.rank - 1], (1..=job.rank).collect::<Shape>());
    let mut shape: Shape =
        [&[job.outer], &job.lens[..job.rank], &[job.inner][..usize::from(job.inner > 1)]].concat().into();
    let weighted = |half: &Array, inner_weight: f64| {
        let mut column = Shape::from_elem(1, half.ndim() - job.rank);
        column[0] = real_len / 2 + 1;
        compose(job.dtype, [half, &positions(&column, g.device())?], |[half, frequency]| {
            let is_end = or(eq(frequency, 0.0), eq(frequency, real_len.div_ceil(2) as f64));
            conj(select(is_end, half, half * inner_weight))
        })
    };
    match job.transform {
        Transform::Forward | Transform::Inverse => g.as_shape(&shape)?.fourier(job.transform, &axes, 0),
        Transform::ToReal => weighted(&g.as_shape(&shape)?.fourier(Transform::FromReal, &axes, 0)?, 2.0),
        Transform::FromReal => {
            shape[job.rank] = real_len / 2 + 1;
            weighted(&g.as_shape(&shape)?, 0.5)?.fourier(Transform::ToReal, &axes, real_len)
        }
    }
}
