//! Reductions and scans along any axes.

use std::cmp::Reverse;

use cumo_ir::{DType, Layout, Number, Op, Reduction, Result, Scalar, Shape, bail, error};
use smallvec::SmallVec;

use super::elementwise::{Input, formula_over, value_of};
use super::promotion::common_dtype;
use crate::array::Array;
use crate::record::{FoldRequest, Formula, Grouping, Recipe, Value};
use crate::storage::lock;
use crate::views::Axes;

#[derive(Clone, Copy)]
pub struct ReduceOptions {
    pub axes: Axes,
    pub keepdims: bool,
    /// Reverses what the reduction does with NaN by default.
    pub nan: bool,
}

impl ReduceOptions {
    pub fn over_all(ndim: usize) -> ReduceOptions {
        ReduceOptions { axes: Axes::all(ndim), keepdims: false, nan: false }
    }
}

/// Brings the folded axes together, with the others before and after them as they lie in memory.
fn grouping(layout: Option<&Layout>, ndim: usize, axes: Axes, is_ordered: bool) -> Grouping {
    let mut in_memory: Shape = (0..ndim).collect();
    if let Some(Layout { shape, strides, .. }) = layout {
        // Axes that do not move through memory stay where they are. The layout's axes are the last ones.
        let missing = ndim - shape.len();
        let moving: Shape = (0..shape.len()).filter(|&axis| shape[axis] > 1 && strides[axis] != 0).collect();
        let mut sorted = moving.clone();
        sorted.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
        moving.iter().zip(sorted).for_each(|(place, axis)| in_memory[missing + place] = missing + axis);
    }
    let split = in_memory.iter().rposition(|&axis| axes.contains(axis)).unwrap_or(ndim);
    let kept = |part: &[usize]| part.iter().copied().filter(|&axis| !axes.contains(axis)).collect::<Shape>();
    let mut order = kept(&in_memory[..split]);
    let first = order.len();
    if is_ordered {
        order.extend(axes.iter());
    } else {
        order.extend(in_memory.iter().copied().filter(|&axis| axes.contains(axis)));
    }
    let along = first..order.len();
    order.extend(kept(&in_memory[split..]));
    Grouping { order, along }
}

fn check_not_empty(shape: &[usize]) -> Result<()> {
    if shape.contains(&0) {
        bail!(Shape, "can't reduce an empty array of shape {shape:?}");
    }
    Ok(())
}

/// What a reduction makes of no elements, if anything.
fn identity(reduction: Reduction) -> Option<i128> {
    match reduction {
        Reduction::Sum | Reduction::KahanSum => Some(0),
        Reduction::Prod => Some(1),
        _ => None,
    }
}

pub(super) fn request(reduction: Reduction, dtype: DType, len: usize, options: ReduceOptions) -> Result<FoldRequest> {
    let result =
        reduction.result(dtype).ok_or_else(|| error!(Type, "{} is not defined for {dtype}", reduction.name()))?;
    let skip_nan = dtype.is_inexact() && reduction.skips_nan_by_default() != options.nan;
    Ok(FoldRequest {
        reduction,
        skip_nan,
        result: if reduction.gives_position() { DType::for_positions(len) } else { result },
    })
}

/// Reductions of one value in one pass. `layout` is that of the array that the value is, if it is one.
fn fold(
    formula: Formula,
    value: Value,
    layout: Option<&Layout>,
    reductions: &[Reduction],
    options: ReduceOptions,
) -> Result<SmallVec<[Array; 2]>> {
    let (shape, first, own) = (formula.shape.clone(), reductions[0], value.dtype());
    if own.is_half() {
        let value = formula.cast(value, own.computes_in());
        let rounded = |wide: Array| if first.gives_position() { Ok(wide) } else { wide.cast(own) };
        return fold(formula, value, layout, reductions, options)?.into_iter().map(rounded).collect();
    }
    if let (true, Some(identity), Some(dtype)) = (shape.contains(&0), identity(first), first.result(value.dtype())) {
        let left = options.axes.reduced(&shape, options.keepdims);
        return Ok([Array::uniform(Scalar::integer(dtype, identity), &left, formula.device)?].into_iter().collect());
    }
    check_not_empty(&shape)?;
    let averages_integers =
        !value.dtype().is_inexact() && first.result(DType::DFloat).is_some() && first.result(DType::Int64).is_none();
    let value = if averages_integers { formula.cast(value, DType::DFloat) } else { value };
    let (dtype, len) = (value.dtype(), options.axes.extents(&shape).iter().product());
    let requests = reductions
        .iter()
        .map(|&each| request(each, dtype, len, options))
        .collect::<Result<SmallVec<[FoldRequest; 2]>>>()?;
    let grouping = grouping(layout, shape.len(), options.axes, first.gives_position());
    let kept: Shape = grouping.order.iter().copied().filter(|&axis| !options.axes.contains(axis)).collect();
    let (recipe, reduced) = (formula.finish(value), options.axes.reduced(&shape, options.keepdims));
    if kept.iter().filter(|&&axis| shape[axis] > 1).is_sorted() {
        return recipe.reduce(&grouping, &requests, &reduced);
    }
    let results = recipe.reduce(&grouping, &requests, &kept.iter().map(|&axis| shape[axis]).collect::<Shape>())?;
    results.into_iter().map(|result| Ok(result.unpermuted(&kept)?.in_shape(&reduced))).collect()
}

impl Array {
    fn folded(&self, reductions: &[Reduction], options: ReduceOptions) -> Result<SmallVec<[Array; 2]>> {
        let (formula, value) = Formula::on(self)?;
        fold(formula, value, self.plain_layout(), reductions, options)
    }

    /// Means and spreads of integers and Bits are DFloat.
    pub fn reduce(&self, reduction: Reduction, options: ReduceOptions) -> Result<Array> {
        self.reduce_now(reduction, options)?.map_or_else(|| Ok(self.folded(&[reduction], options)?.remove(0)), Ok)
    }

    pub fn minmax(&self, options: ReduceOptions) -> Result<[Array; 2]> {
        let both = self.folded(&[Reduction::Min, Reduction::Max], options)?;
        Ok(both.into_inner().ok().expect("there are two"))
    }

    /// The least and the greatest of some integers.
    fn integer_bounds(&self) -> Result<[i128; 2]> {
        if let Some(bounds) = self.bounds_now()? {
            return Ok(bounds);
        }
        let whole = |array: &Array| match array.only_element()?.number() {
            Number::Integer(value) => Ok(value),
            _ => bail!(Type, "{} does not hold integers", array.dtype()),
        };
        let [least, greatest] = self.minmax(ReduceOptions::over_all(self.ndim()))?;
        Ok([whole(&least)?, whole(&greatest)?])
    }

    /// [`Array::integer_bounds`] of a dense copy. An index array tends to be used again, so its block remembers them.
    pub(crate) fn remembered_bounds(&self) -> Result<[i128; 2]> {
        let block = self.buffer.block()?;
        if let Some(known) = *lock(&block.bounds) {
            return Ok(known.map(i128::from));
        }
        let bounds = self.integer_bounds()?;
        if let [Ok(least), Ok(greatest)] = bounds.map(i64::try_from)
            && block.keeps_bounds()
        {
            *lock(&block.bounds) = Some([least, greatest]);
        }
        Ok(bounds)
    }

    /// Like `Argmin` and `Argmax`, but counting through the whole array.
    pub fn flat_index(&self, reduction: Reduction, options: ReduceOptions) -> Result<Array> {
        let along = self.reduce(reduction, options)?;
        let strides = Layout::dense_strides(self.shape());
        let starts = (0..self.ndim()).filter_map(|axis| {
            if options.axes.contains(axis) { options.keepdims.then_some(0) } else { Some(strides[axis]) }
        });
        along.in_flat_positions(self.shape(), options.axes, starts.collect())
    }

    /// Turns positions among some axes of `shape` into positions in all of it. `starts` are the strides, over this
    /// array's own axes, of where each run begins.
    pub(super) fn in_flat_positions(&self, shape: &[usize], axes: Axes, starts: cumo_ir::Strides) -> Result<Array> {
        let (dtype, strides) = (DType::for_positions(shape.iter().product()), Layout::dense_strides(shape));
        if axes == Axes::all(shape.len()) {
            return self.cast(dtype);
        }
        let (formula, positions) = Formula::on(self)?;
        let mut rest = formula.cast(positions, DType::Int64);
        let mut sum = Value::Coordinates(Layout { shape: self.shape().into(), strides: starts, offset: 0 }.into());
        let mut remaining = axes.iter().rev().peekable();
        while let Some(last) = remaining.next() {
            let (mut first, mut extent) = (last, shape[last]);
            while let Some(earlier) = remaining.next_if(|&earlier| earlier + 1 == first) {
                (first, extent) = (earlier, extent * shape[earlier]);
            }
            let mut position = rest.clone();
            if remaining.peek().is_some() {
                (position, rest) = (formula.by(Op::Rem, position, extent), formula.by(Op::Div, rest, extent));
            }
            sum = formula.binary(Op::Add, sum, formula.by(Op::Mul, position, strides[last] as usize));
        }
        let sum = formula.cast(sum, dtype);
        formula.finish(sum).into_array()
    }

    /// The sum of products, in the dtype in which the two meet. `options` follows from the number of axes they have.
    pub fn mulsum(&self, other: Input<'_>, options: ReduceOptions) -> Result<Array> {
        self.sum_of_products(other, Reduction::Sum, options)
    }

    pub(crate) fn sum_of_products(&self, other: Input<'_>, sum: Reduction, options: ReduceOptions) -> Result<Array> {
        if let Some(sums) = other.array().map_or(Ok(None), |other| self.products_now(other, sum, options))? {
            return Ok(sums);
        }
        let inputs = [Input::Array(self), other];
        let (dtype, mut formula) = (common_dtype(&inputs), formula_over(&inputs, &|| Ok(self.device()))?);
        let [x, y] = [value_of(&mut formula, inputs[0], dtype)?, value_of(&mut formula, other.wrapped(dtype), dtype)?];
        let wide = dtype.computes_in();
        let mut product = formula.apply(Op::Mul, wide, [x.clone(), y.clone()]);
        if options.nan && dtype.is_inexact() {
            let [x, y] = [x, y].map(|side| formula.apply(Op::Isnan, dtype, [side]));
            let zero = Value::Scalar(Scalar::zero(wide));
            product = formula.apply(Op::Select, wide, [formula.binary(Op::Or, x, y), zero, product]);
        } else {
            drop((x, y));
        }
        // The larger operand is read in the order in which it lies.
        let largest = inputs.iter().rev().filter_map(Input::array).max_by_key(|array| array.size());
        let layout = largest.and_then(Array::plain_layout);
        let sum = fold(formula, product, layout, &[sum], ReduceOptions { nan: false, ..options })?.remove(0);
        if sum.dtype() == dtype { Ok(sum) } else { sum.cast(dtype) }
    }

    /// Running sums or products through the given axes, in row-major order and in the dtype of the whole one.
    pub fn scan(&self, reduction: Reduction, axes: Axes, skip_nan: bool) -> Result<Array> {
        check_not_empty(self.shape())?;
        if self.dtype().is_half() {
            return self.cast(self.dtype().computes_in())?.scan(reduction, axes, skip_nan)?.cast(self.dtype());
        }
        let skip_nan = skip_nan && self.dtype().is_inexact();
        let dtype = reduction.result(self.dtype()).unwrap_or(self.dtype());
        if dtype == self.dtype()
            && let Some(running) = self.scan_now(reduction, axes, skip_nan)?
        {
            return Ok(running);
        }
        let grouping = grouping(self.plain_layout(), self.ndim(), axes, true);
        let fold = FoldRequest { reduction, skip_nan, result: dtype };
        self.as_recipe()?.cast(dtype).scan(&grouping, fold)?.unpermuted(&grouping.order)
    }
}

impl Recipe {
    /// How many of its Bits are set. It waits for the device.
    pub(crate) fn count(self) -> Result<usize> {
        if self.shape().contains(&0) {
            return Ok(0);
        }
        let ndim = self.shape().len();
        let request = FoldRequest { reduction: Reduction::Sum, skip_nan: false, result: DType::Int64 };
        let counts = self.reduce(&Grouping { order: (0..ndim).collect(), along: 0..ndim }, &[request], &[])?;
        Ok(counts[0].only_element()?.get::<i64>() as usize)
    }
}
