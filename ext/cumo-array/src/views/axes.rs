//! Sets of axes.

use cumo_ir::{Result, Shape, bail};

/// Some of an array's axes, as a bit mask.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axes(u64);

/// An axis made non-negative.
pub(crate) fn checked_axis(axis: i64, ndim: usize) -> Result<usize> {
    let ndim = ndim as i64;
    if !(-ndim..ndim).contains(&axis) {
        bail!(Dimension, "axis {axis} is out of range for {ndim} axes");
    }
    Ok(axis.rem_euclid(ndim) as usize)
}

impl Axes {
    pub fn all(ndim: usize) -> Axes {
        Axes((1 << ndim) - 1)
    }

    /// With one more. A negative axis counts from the end.
    pub fn with(self, axis: i64, ndim: usize) -> Result<Axes> {
        checked_axis(axis, ndim).map(|axis| Axes(self.0 | 1 << axis))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..(u64::BITS - self.0.leading_zeros()) as usize).filter(move |&axis| self.contains(axis))
    }

    pub(crate) fn others(self, ndim: usize) -> Axes {
        Axes(Axes::all(ndim).0 & !self.0)
    }

    pub(crate) fn extents(self, shape: &[usize]) -> Shape {
        self.iter().map(|axis| shape[axis]).collect()
    }

    /// The shape that folding these axes leaves.
    pub(crate) fn reduced(self, shape: &[usize], keepdims: bool) -> Shape {
        let left = |(axis, &extent)| if self.contains(axis) { keepdims.then_some(1) } else { Some(extent) };
        shape.iter().enumerate().filter_map(left).collect()
    }
}
