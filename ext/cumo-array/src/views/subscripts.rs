//! Subscripts, and the views that they make.

use std::sync::Arc;

use cumo_ir::{DType, ErrorKind, INLINE_AXES, Layout, Op, Result, Shape, Strides, bail, error, extent};
use smallvec::SmallVec;

use super::Axes;
use crate::array::Array;
use crate::graph::registry;
use crate::methods::{Input, elementwise};
use crate::record::Formula;
use crate::storage::{Block, Term, View};

/// Negative ends count from the end of the axis, and a missing one is as far as the step goes.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub first: Option<i64>,
    pub last: Option<i64>,
    pub excludes_last: bool,
    pub step: i64,
}

#[derive(Clone)]
pub enum Subscript {
    At(i64),
    Range(Range),
    /// A whole axis, which reductions of the view then run along unless they are told otherwise.
    Marked,
    NewAxis,
    /// As many whole axes as the other subscripts leave.
    Rest,
    /// Positions or a mask. One that is on the CPU may subscript an array on any device.
    Array(Box<Array>),
}

/// What a subscript comes to on its axis.
pub(super) enum Choice {
    /// `len` is `None` where the axis is dropped.
    Run {
        first: usize,
        step: isize,
        len: Option<usize>,
    },
    /// Checked positions, dense in `shape`.
    Listed {
        positions: Arc<Block>,
        shape: Shape,
    },
    NewAxis,
}

impl Range {
    pub const ALL: Range = Range { first: None, last: None, excludes_last: false, step: 1 };
    pub const REVERSE: Range = Range { step: -1, ..Range::ALL };

    /// How many positions it names on an axis, if it fits.
    pub(super) fn len(self, extent: usize) -> Option<usize> {
        if let Ok(Choice::Run { len, .. }) = self.resolve(extent) { len } else { None }
    }

    pub(super) fn resolve(self, extent: usize) -> Result<Choice> {
        if self.step == 0 {
            bail!(Argument, "the step of a subscript can't be 0");
        }
        let Some((first, len)) = self.first_and_len(extent) else {
            let [first, last] = [self.first, self.last].map(|end| end.map_or(String::new(), |end| end.to_string()));
            let dots = if self.excludes_last { "..." } else { ".." };
            bail!(Range, "{first}{dots}{last} is out of range for an axis of {extent}");
        };
        Ok(Choice::Run { first, step: self.step_among(len), len: Some(len) })
    }

    /// A step that is never taken may be too long to multiply.
    #[inline(always)]
    fn step_among(self, len: usize) -> isize {
        if len > 1 { self.step as isize } else { 1 }
    }

    /// If it fits the axis. The step is not 0.
    #[inline(always)]
    fn first_and_len(self, extent: usize) -> Option<(usize, usize)> {
        let (size, step) = (extent as i64, self.step);
        let from_end = |end: i64| end + if end < 0 { size } else { 0 };
        let ends = if step > 0 { [0, size - 1] } else { [size - 1, 0] };
        let first = self.first.map_or(ends[0], from_end);
        let excluded = if self.excludes_last { step.signum() } else { 0 };
        let last = self.last.map_or(ends[1], |last| from_end(last).saturating_sub(excluded));
        let is_inside = |position: i64| (0..size).contains(&position);
        let is_all_of_nothing = extent == 0 && matches!((self.first, self.last), (None | Some(0), None | Some(-1)));
        let names_nothing = self.excludes_last && self.last.map(from_end) == Some(first) && (0..=size).contains(&first);
        if is_all_of_nothing || names_nothing {
            return Some((0, 0));
        }
        if !is_inside(first) || !is_inside(last) {
            return None;
        }
        Some(match (last - first) * step.signum() {
            ..0 => (0, 0),
            distance => (first as usize, distance as usize / step.unsigned_abs() as usize + 1),
        })
    }
}

#[inline]
fn checked_position(position: i128, extent: usize) -> Result<usize> {
    let from_start = if position < 0 { position + extent as i128 } else { position };
    if !(0..extent as i128).contains(&from_start) {
        bail!(Index, "index {position} is out of range for an axis of {extent}");
    }
    Ok(from_start as usize)
}

impl From<Array> for Subscript {
    fn from(list: Array) -> Subscript {
        Subscript::Array(Box::new(list))
    }
}

impl Subscript {
    /// The axes of a view, of `ndim` in all, that come from [`Subscript::Marked`].
    pub fn marked_axes(subscripts: &[Subscript], keeps_axes: bool, ndim: usize) -> Axes {
        let width = |subscript: &Subscript| match subscript {
            Subscript::At(_) => usize::from(keeps_axes),
            Subscript::Array(list) if list.dtype() != DType::Bit => list.ndim(),
            Subscript::Rest => 0,
            _ => 1,
        };
        let (rest, mut next) = (ndim.saturating_sub(subscripts.iter().map(width).sum()), 0);
        subscripts.iter().fold(Axes::default(), |axes, subscript| {
            next += if matches!(subscript, Subscript::Rest) { rest } else { width(subscript) };
            if matches!(subscript, Subscript::Marked) { axes.with(next as i64 - 1, ndim).unwrap_or(axes) } else { axes }
        })
    }
}

#[inline]
fn offset_in(layout: &Layout, positions: &[i64]) -> Result<Option<isize>> {
    if positions.len() != layout.shape.len() {
        let &[position] = positions else { return Ok(None) };
        return Ok(Some(layout.offset_at(checked_position(position.into(), layout.size())?)));
    }
    let mut offset = layout.offset;
    for ((&position, &extent), &stride) in positions.iter().zip(&layout.shape).zip(&layout.strides) {
        offset += checked_position(position.into(), extent)? as isize * stride;
    }
    Ok(Some(offset))
}

impl Array {
    /// [`Array::element_offset`] in the commonest case: a position that is inside a plain vector.
    #[inline(always)]
    pub fn offset_in_vector(&self, position: i64) -> Option<usize> {
        let Layout { shape, strides, offset } = self.plain_layout()?;
        let (&[len], &[stride]) = (&shape[..], &strides[..]) else { return None };
        ((position as u64) < len as u64).then(|| (offset + position as isize * stride) as usize)
    }

    /// The offset of the element that one flat position, or one position for each axis, names. `None` for any
    /// other number of positions, and where index lists are not on the host.
    #[inline]
    pub fn element_offset(&self, positions: &[i64]) -> Result<Option<usize>> {
        if self.size() == 0 || !(self.view.terms.is_empty() || self.device().is_host()) {
            return Ok(None);
        }
        let Some(mut offset) = offset_in(&self.view.layout, positions)? else { return Ok(None) };
        for term in &self.view.terms {
            let place = offset_in(&term.layout, positions)?.expect("a term has the view's shape");
            offset += term.indices.element(place as usize)?.cast(DType::Int64).get::<i64>() as isize * term.scale;
        }
        Ok(Some(offset as usize))
    }

    /// [`Array::subscript`] in the commonest case: a position or a range for each of a few axes, which name a plain view
    /// with axes and elements. It is built in registers, since moving its parts about would take most of the time.
    #[inline(always)]
    pub fn plain_subscript(&self, count: usize, subscript_at: impl Fn(usize) -> Option<Subscript>) -> Option<Array> {
        let layout = self.plain_layout().filter(|_| count == self.ndim() && count <= INLINE_AXES)?;
        let (mut offset, mut shape, mut strides, mut ndim) = (layout.offset, [0; INLINE_AXES], [0; INLINE_AXES], 0);
        for (axis, (&extent, &stride)) in layout.shape.iter().zip(&layout.strides).enumerate() {
            let first = match subscript_at(axis)? {
                Subscript::At(position) => checked_position(position.into(), extent).ok()?,
                Subscript::Range(range) if range.step != 0 => {
                    let (first, len) = range.first_and_len(extent).filter(|&(_, len)| len > 0)?;
                    (shape[ndim], strides[ndim], ndim) = (len, stride * range.step_among(len), ndim + 1);
                    first
                }
                _ => return None,
            };
            offset += first as isize * stride;
        }
        (ndim > 0).then(|| {
            let buffer = self.buffer.clone();
            let (shape, strides) = (Shape::from_buf_and_len(shape, ndim), Strides::from_buf_and_len(strides, ndim));
            Array { buffer, view: View { layout: Layout { shape, strides, offset }, terms: Vec::new() } }
        })
    }

    /// The view that subscripts name. A single one counts through all elements. Lists on several axes give every
    /// combination. With `keeps_axes`, a position leaves an axis of extent 1.
    pub fn subscript(&self, subscripts: &[Subscript], keeps_axes: bool) -> Result<Array> {
        self.subscript_if_inside(subscripts, keeps_axes).map_err(|why| match why.kind() {
            ErrorKind::Index | ErrorKind::Range if self.size() == 0 => {
                error!(Shape, "shape {:?} is empty: {why}", self.shape())
            }
            _ => why,
        })
    }

    fn subscript_if_inside(&self, subscripts: &[Subscript], keeps_axes: bool) -> Result<Array> {
        let takes_axis = |subscript: &&Subscript| !matches!(subscript, Subscript::NewAxis | Subscript::Rest);
        let taken = subscripts.iter().filter(takes_axis).count();
        let rests = subscripts.iter().filter(|subscript| matches!(subscript, Subscript::Rest)).count();
        match subscripts {
            [] => return Ok(self.clone()),
            [Subscript::Array(mask)] if mask.dtype() == DType::Bit && mask.shape() != self.shape() => {
                bail!(Shape, "a mask of shape {:?} does not fit shape {:?}", mask.shape(), self.shape());
            }
            [Subscript::Array(mask)] if mask.dtype() == DType::Bit && self.ndim() != 1 => {
                return self.flatten()?.subscript(&[mask.dup()?.in_shape(&[mask.size()]).into()], keeps_axes);
            }
            &[Subscript::At(position)] if self.ndim() > 1 && !keeps_axes => return self.at_flat_position(position),
            [only] if self.are_few_flat_positions(only) => return self.at_flat_positions(only),
            _ if rests > 1 => bail!(Index, "only one subscript may stand for the remaining axes"),
            _ if taken == 1 && rests == 0 && self.ndim() != 1 => {
                return self.flatten()?.subscript(subscripts, keeps_axes);
            }
            _ if taken > self.ndim() || taken < self.ndim() && rests == 0 => {
                bail!(Index, "{taken} subscripts do not fit shape {:?}", self.shape());
            }
            _ => {}
        }
        let (mut extents, mut choices) = (self.shape().iter().copied(), SmallVec::<[Choice; 4]>::new());
        for subscript in subscripts {
            let mut extent = || extents.next().expect("the subscripts were counted");
            match subscript {
                Subscript::NewAxis => choices.push(Choice::NewAxis),
                Subscript::Rest => {
                    choices.extend((taken..self.ndim()).map(|_| Choice::Run {
                        first: 0,
                        step: 1,
                        len: Some(extent()),
                    }));
                }
                Subscript::Range(range) => choices.push(range.resolve(extent())?),
                Subscript::Marked => choices.push(Range::ALL.resolve(extent())?),
                &Subscript::At(position) => {
                    let first = checked_position(position.into(), extent())?;
                    choices.push(Choice::Run { first, step: 1, len: keeps_axes.then_some(1) });
                }
                Subscript::Array(list) => {
                    let (positions, shape) = self.checked_positions(list, extent())?;
                    registry::add_list(&positions);
                    choices.push(Choice::Listed { positions, shape });
                }
            }
        }
        self.chosen(&choices)
    }

    fn at_flat_position(&self, position: i64) -> Result<Array> {
        let position = checked_position(position.into(), self.size())?;
        Ok(self.with_view(self.view.rearranged(Shape::new(), |layout| (layout.offset_at(position), Strides::new()))))
    }

    /// A snapshot of a list of positions or of a mask's, with none negative, and its shape.
    pub(crate) fn checked_positions(&self, list: &Array, extent: usize) -> Result<(Arc<Block>, Shape)> {
        if list.ndim() == 0 || list.dtype().is_complex() {
            bail!(
                Index,
                "{} of shape {:?} can't be a subscript; it needs real numbers or Bits, and an axis",
                list.dtype(),
                list.shape()
            );
        }
        let positions = match list.dtype() {
            DType::Bit if list.size() != extent => {
                bail!(Index, "a mask of {} does not fit an axis of {extent}", list.size())
            }
            DType::Bit => list.positions_of(true)?,
            _ if list.size() == 0 => list.cast(DType::Int32)?,
            dtype if dtype.is_inexact() => {
                let list = list.dup()?;
                if elementwise(Op::Isnan, &[Input::Array(&list)])?.count()? > 0 {
                    bail!(Index, "NaN is not a position");
                }
                return self.checked_positions(&list.cast(DType::Int64)?, extent);
            }
            _ => {
                let list = list.dup()?;
                let [least, greatest] = list.remembered_bounds()?;
                checked_position(least, extent).and(checked_position(greatest, extent))?;
                let dtype = if list.dtype() == DType::Int64 { DType::Int64 } else { DType::for_positions(extent + 1) };
                if least >= 0 && (dtype, self.device()) == (list.dtype(), list.device()) {
                    return Ok((list.dense_block()?, list.shape().into()));
                }
                let (formula, value) = Formula::on(&list)?;
                let mut value = formula.cast(value, dtype);
                if least < 0 {
                    let (is_negative, wrapped) =
                        (formula.by(Op::Lt, value.clone(), 0), formula.by(Op::Add, value.clone(), extent));
                    value = formula.apply(Op::Select, dtype, [is_negative, wrapped, value]);
                }
                formula.finish(value).into_array()?
            }
        };
        if !positions.device().is_host() {
            self.device().check_same(positions.device())?;
        }
        Ok((positions.to_device(self.device())?.dense_block()?, positions.shape().into()))
    }

    fn chosen(&self, choices: &[Choice]) -> Result<Array> {
        let mut shape = Shape::new();
        for choice in choices {
            match choice {
                Choice::Run { len, .. } => shape.extend(*len),
                Choice::Listed { shape: listed, .. } => shape.extend_from_slice(listed),
                Choice::NewAxis => shape.push(1),
            }
        }
        if extent::element_count(&shape)? == 0 {
            return Ok(self.with_view(View::dense(&shape)));
        }
        let mut view = choose(&self.view.layout, choices, &shape, true);
        for term in &self.view.terms {
            let indices = Array::from_shared(term.indices.clone(), &[term.indices.len]);
            view.terms.push(indices.with_view(choose(&term.layout, choices, &shape, false)).into_term(term.scale)?);
        }
        self.with_view(view).with_few_terms()
    }
}

/// The view of `shape` that choices, one for each axis besides new ones, make of a layout.
fn choose(layout: &Layout, choices: &[Choice], shape: &Shape, is_target: bool) -> View {
    let (mut offset, mut strides, mut terms) = (layout.offset, Strides::new(), Vec::new());
    let mut old_strides = layout.strides.iter().copied();
    for choice in choices {
        let mut stride = || old_strides.next().expect("the subscripts were counted");
        match choice {
            Choice::NewAxis => strides.push(0),
            &Choice::Run { first, step, len } => {
                let stride = stride();
                offset += first as isize * stride;
                strides.extend(len.map(|_| stride * step));
            }
            Choice::Listed { positions, shape: listed } => {
                let (scale, mut own) = (stride(), Strides::from_elem(0, shape.len()));
                own[strides.len()..][..listed.len()].copy_from_slice(&Layout::dense_strides(listed));
                strides.resize(strides.len() + listed.len(), 0);
                // Without its term, a list on an axis of extent 1 would look like a broadcast, which can't be written.
                if scale != 0 || is_target && layout.shape[layout.shape.len() - old_strides.len() - 1] == 1 {
                    terms.push(Term {
                        indices: positions.clone(),
                        layout: Layout { shape: shape.clone(), strides: own, offset: 0 },
                        scale,
                    });
                }
            }
        }
    }
    View { layout: Layout { shape: shape.clone(), strides, offset }, terms }
}
