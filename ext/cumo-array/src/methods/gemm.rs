//! Matrix products.

use std::sync::Arc;

use cumo_ir::routines::{Gemm, Matrices, Routine};
use cumo_ir::{Address, Layout, MAX_ORDERED_SUM, Op, Reduction, Result, Scalar, Shape, bail, extent};
use smallvec::SmallVec;

use super::elementwise::Input;
use super::reductions::ReduceOptions;
use crate::array::Array;
use crate::record::{Formula, RoutineCall, Value};
use crate::views::Axes;

/// A GPU takes one axis of a batch in a call. With fewer elements than this for each call, a copy costs less.
const LEAST_ELEMENTS_PER_CALL: usize = 1 << 15;
/// With a shorter side, copying half of a symmetric product takes as long as computing it.
const LEAST_SYMMETRIC_SIDE: usize = 128;
/// A shorter stack of tiny matrices takes the library no longer than a launch, and so is not worth a compile.
const LEAST_FUSED_MATRICES: usize = 1024;

/// Axes of a batch, each with its stride in both operands.
type BatchAxes = SmallVec<[(usize, [usize; 2]); 2]>;

/// The number of matrices, and their rows and columns.
fn dimensions(array: &Array) -> Result<[usize; 3]> {
    match *array.shape() {
        [ref leading @ .., rows, columns] if array.size() > 0 => Ok([leading.iter().product(), rows, columns]),
        _ => bail!(Shape, "a matrix product needs two axes and some elements, not shape {:?}", array.shape()),
    }
}

/// The strides between rows and between columns, if the libraries can read the stack where it lies.
fn usable_strides(array: &Array) -> Option<[usize; 2]> {
    let (layout, split) = (array.plain_layout()?, array.ndim() - 2);
    if (0..split).any(|axis| layout.shape[axis] > 1 && layout.strides[axis] < 0) {
        return None;
    }
    let [(rows, down), (columns, across)] = [split, split + 1].map(|axis| (layout.shape[axis], layout.strides[axis]));
    // The stride of an axis of extent 1 means nothing, so it may be whatever suits.
    let major = |extent: usize, stride: isize, least: usize| {
        if extent == 1 { Some(least) } else { usize::try_from(stride).ok().filter(|&stride| stride >= least) }
    };
    let by_rows = major(rows, down, columns).filter(|_| columns == 1 || across == 1).map(|down| [down, 1]);
    by_rows.or_else(|| major(columns, across, rows).filter(|_| rows == 1 || down == 1).map(|across| [1, across]))
}

/// A stack's layout over the leading axes of a product.
fn spread(array: &Array, leading: &[usize]) -> Layout {
    let shape: Shape = leading.iter().chain(&array.shape()[array.ndim() - 2..]).copied().collect();
    Layout { strides: array.view.layout.strides_over(&shape), shape, offset: 0 }
}

/// The leading axes, merged where both operands step over two as over one.
fn batch_axes(operands: [&Array; 2], leading: &[usize]) -> BatchAxes {
    if leading.is_empty() {
        return BatchAxes::new();
    }
    let (layouts, mut axes) = (operands.map(|array| spread(array, leading)), BatchAxes::new());
    for (axis, &extent) in leading.iter().enumerate().filter(|(_, extent)| **extent > 1) {
        let strides = layouts.each_ref().map(|layout| layout.strides[axis] as usize);
        match axes.last_mut() {
            Some(outer) if outer.1 == strides.map(|stride| stride * extent) => *outer = (outer.0 * extent, strides),
            _ => axes.push((extent, strides)),
        }
    }
    axes
}

/// The product by a library, into a shape of its size. Each operand has the leading axes, or is one matrix.
fn by_library(a: &Array, b: &Array, leading: &[usize], alpha: Scalar, shape: &[usize]) -> Result<Array> {
    let (Some([mut down, across]), Some([b_down, b_across])) = (usable_strides(a), usable_strides(b)) else {
        let usable = |array: &Array| if usable_strides(array).is_some() { Ok(array.clone()) } else { array.dup() };
        return by_library(&usable(a)?, &usable(b)?, leading, alpha, shape);
    };
    let ([_, mut m, k], [_, _, n], mut axes) = (dimensions(a)?, dimensions(b)?, batch_axes([a, b], leading));
    // Matrices that follow each other and meet the same one are the rows of a taller matrix.
    if let Some(&(count, [leap, 0])) = axes.last()
        && across == 1
        && if m == 1 { leap >= k } else { leap == m * down }
    {
        (down, m) = (leap / m, m * count);
        axes.pop();
    }
    let is_readable = match axes[..] {
        [(outer, _), (inner, _)] => outer.max(inner).saturating_mul((m + n) * k) >= LEAST_ELEMENTS_PER_CALL,
        _ => axes.len() < 2,
    };
    if !is_readable {
        let flat =
            |array: &Array| if batch_axes([array; 2], leading).len() < 2 { Ok(array.clone()) } else { array.dup() };
        return by_library(&flat(a)?, &flat(b)?, leading, alpha, shape);
    }
    let [outer, inner] = [2, 1].map(|back| axes.len().checked_sub(back).map_or((1, [0; 2]), |axis| axes[axis]));
    let is_symmetric = Arc::ptr_eq(&a.buffer, &b.buffer)
        && (a.view.layout.offset, m, down, across) == (b.view.layout.offset, n, b_across, b_down)
        && axes.iter().all(|(_, [own, its])| own == its)
        && m.min(k) >= LEAST_SYMMETRIC_SIDE;
    let (dtype, batch) = (alpha.dtype(), [outer.0, inner.0]);
    let job = |addresses: [Address; 2], output| {
        let matrices = |side: usize, row_stride, column_stride| Matrices {
            address: addresses[side],
            batch_strides: [outer.1[side], inner.1[side]],
            row_stride,
            column_stride,
        };
        let (a, b) = (matrices(0, down, across), matrices(1, b_down, b_across));
        Gemm { batch, m, k, n, a, b, is_symmetric, alpha, beta: Scalar::zero(dtype), output }
    };
    // SAFETY: the extents and the strides are the operands' own.
    unsafe {
        if let Some(product) = a.gemm_now(b, shape, job)? {
            return Ok(product);
        }
        let mut call = RoutineCall::on(a.device());
        let operands = [call.strided(a)?, call.strided(b)?];
        call.run(Routine::Gemm(job(operands, 0)), dtype, shape)
    }
}

impl Array {
    /// The sum of products along an axis, counted from the end. It fuses as any reduction does.
    fn contracted(&self, other: &Array, back: usize, keepdims: bool) -> Result<Array> {
        let axes = Axes::default().with(-(back as i64), self.ndim().max(other.ndim()))?;
        let has_dot =
            Reduction::Dot.result(self.dtype().computes_in()).is_some() && self.size() > 0 && other.size() > 0;
        let sum = if has_dot { Reduction::Dot } else { Reduction::Sum };
        self.sum_of_products(Input::Array(other), sum, ReduceOptions { axes, keepdims, nan: false })
    }

    /// The product with an array of its dtype, where at least one of the two is a vector.
    pub fn vector_product(&self, other: &Array) -> Result<Array> {
        let (dtype, is_empty) = (self.dtype(), self.size() == 0 || other.size() == 0);
        let as_matrices = |a: &Array, b: &Array, shape: &[usize]| {
            a.gemm(b, None, Scalar::integer(dtype, 1), Scalar::zero(dtype)).map(|product| product.in_shape(shape))
        };
        match (self.shape(), other.shape()) {
            ([kept @ .., k], [len]) if k == len && (!dtype.is_complex() || is_empty || kept.is_empty()) => {
                self.contracted(other, 1, false)
            }
            ([len], [.., k, _]) if k == len && (!dtype.is_complex() || is_empty) => {
                self.expand_dims(1)?.contracted(other, 2, false)
            }
            ([kept @ .., k], [len]) if k == len => as_matrices(self, &other.expand_dims(1)?, kept),
            ([len], [batch @ .., k, n]) if k == len => {
                as_matrices(&self.expand_dims(0)?, other, &[batch, &[*n]].concat())
            }
            (own, its) => bail!(Shape, "shapes {own:?} and {its:?} do not fit a product with a vector"),
        }
    }

    /// `alpha × self·b`, for stacks whose shapes fit.
    fn product(&self, b: &Array, leading: &[usize], alpha: Scalar, shape: &[usize]) -> Result<Array> {
        let ([a_count, m, k], [b_count, _, n], dtype) = (dimensions(self)?, dimensions(b)?, self.dtype());
        let aligned = |array: &Array, count: usize| {
            let (own, matrix) = array.shape().split_at(array.ndim() - 2);
            match count {
                _ if own == leading => Ok(array.clone()),
                1 => Ok(array.with_view(
                    array.view.rearranged(matrix.into(), |layout| (layout.offset, layout.strides[own.len()..].into())),
                )),
                _ => array.dup().map(|dense| dense.in_shape(&[leading, matrix].concat())),
            }
        };
        let (a, b, turned) = (aligned(self, a_count)?, aligned(b, b_count)?, |array: &Array| array.swapaxes(-2, -1));
        let are_tiny = a_count.min(b_count) >= LEAST_FUSED_MATRICES
            && k <= MAX_ORDERED_SUM
            && (m * n).saturating_mul(k) <= self.device().traits().fused_product_size
            && a.ndim() < extent::MAX_AXES;
        // Many vectors that meet one matrix are a matrix themselves.
        let product = match (m, n) {
            (_, 1) if a_count < b_count && m > 1 => {
                return by_library(&turned(&b)?, &turned(&a)?, leading, alpha, shape);
            }
            _ if are_tiny => {
                let (rows, columns) = (a.expand_dims(-1)?, b.expand_dims(-3)?);
                let axes = Axes::default().with(-2, rows.ndim())?;
                let options = ReduceOptions { axes, keepdims: false, nan: false };
                rows.sum_of_products(Input::Array(&columns), Reduction::Sum, options)?
            }
            _ if dtype.is_complex() => return by_library(&a, &b, leading, alpha, shape),
            (_, 1) => a.contracted(&turned(&b)?, 1, true)?,
            (1, _) if b_count >= a_count => turned(&a)?.contracted(&b, 2, true)?,
            _ => return by_library(&a, &b, leading, alpha, shape),
        };
        let product = if product.shape() == shape { product } else { product.in_shape(shape) };
        if alpha == Scalar::integer(dtype, 1) {
            return Ok(product);
        }
        let (formula, value) = Formula::on(&product)?;
        let scaled = formula.binary(Op::Mul, value, Value::Scalar(alpha));
        formula.finish(scaled).into_array()
    }

    /// `alpha × self·b + beta × c` over the last two axes, all of one dtype. Leading axes count by their product.
    pub fn gemm(&self, b: &Array, c: Option<&Array>, alpha: Scalar, beta: Scalar) -> Result<Array> {
        let ([a_count, m, k], [b_count, b_rows, n]) = (dimensions(self)?, dimensions(b)?);
        if k != b_rows || a_count != b_count && a_count.min(b_count) != 1 {
            bail!(Shape, "shapes {:?} and {:?} do not fit a matrix product", self.shape(), b.shape());
        }
        let (batch, leader) = if b_count > a_count { (b_count, b) } else { (a_count, self) };
        let leading = &leader.shape()[..leader.ndim() - 2];
        let mut shape: Shape = leading.iter().copied().chain([m, n]).collect();
        if let Some(c) = c {
            if dimensions(c)? != [batch, m, n] {
                bail!(Shape, "c has shape {:?}, and the product {shape:?}", c.shape());
            }
            shape = c.shape().into();
        }
        [Some(b), c].into_iter().flatten().try_for_each(|other| self.device().check_same(other.device()))?;
        extent::element_count(&shape)?;
        let product = self.fit_for_tape()?.product(&b.fit_for_tape()?, leading, alpha, &shape)?;
        let zero = Scalar::zero(self.dtype());
        let Some(c) = c.filter(|_| beta.number() != zero.number()) else { return Ok(product) };
        let (mut formula, product) = Formula::on(&product)?;
        let c = formula.input(c)?;
        let scaled =
            if beta == Scalar::integer(self.dtype(), 1) { c } else { formula.binary(Op::Mul, c, Value::Scalar(beta)) };
        let sum = formula.binary(Op::Add, product, scaled);
        formula.finish(sum).into_array()
    }
}
