//! Where the elements of a tile lie in a block.

use smallvec::SmallVec;

/// Runs shorter than this cost more to start than to copy, so a longer axis is walked first.
const SHORT_RUN: usize = 8;

#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    stride: isize,
    /// Positions of the iteration space in one step along the axis.
    span: usize,
}

/// An access with its own axes merged as far as they go. It has at least one.
pub struct Walk {
    offset: isize,
    axes: SmallVec<[Axis; 3]>,
}

/// `len` elements at `offset + i × stride` in the block, and at `place + i × pitch` in the tile.
#[derive(Clone, Copy)]
pub struct Run {
    pub offset: isize,
    pub stride: isize,
    pub place: usize,
    pub pitch: usize,
    pub len: usize,
}

/// `count` runs like the first, each `leap` further in the block and `shift` further in the tile.
#[derive(Clone, Copy)]
pub struct Sheet {
    pub first: Run,
    pub count: usize,
    pub leap: isize,
    pub shift: usize,
}

impl Sheet {
    #[inline(always)]
    pub fn runs(self) -> impl Iterator<Item = Run> {
        let Sheet { first, count, leap, shift } = self;
        (0..count).map(move |i| Run {
            offset: first.offset + i as isize * leap,
            place: first.place + i * shift,
            ..first
        })
    }

    /// Whether what are rows in the block are columns in the tile.
    #[inline(always)]
    pub fn is_transposed(&self) -> bool {
        self.first.stride == 1 && self.shift == 1
    }
}

impl Walk {
    pub fn new(shape: &[usize], offset: isize, strides: &[isize]) -> Walk {
        let mut axes = SmallVec::<[Axis; 3]>::new();
        let mut span = 1;
        for (&extent, &stride) in shape.iter().zip(strides).rev().filter(|(extent, _)| **extent != 1) {
            match axes.last_mut() {
                Some(inner) if inner.stride.checked_mul(inner.extent as isize) == Some(stride) => {
                    inner.extent *= extent
                }
                _ => axes.push(Axis { extent, stride, span }),
            }
            span *= extent;
        }
        if axes.is_empty() {
            axes.push(Axis { extent: 1, stride: 0, span: 1 });
        }
        axes.reverse();
        Walk { offset, axes }
    }

    /// The number of positions after which the walk names the same elements again, if it does.
    pub fn period(&self) -> Option<usize> {
        (self.axes[0].stride == 0).then_some(self.axes[0].span)
    }

    /// Whether all of its elements are evenly spaced.
    pub fn is_one_run(&self) -> bool {
        self.axes.len() == 1
    }

    /// The extent of the rows that are runs.
    pub fn row_len(&self) -> usize {
        self.axes[self.axes.len() - 1].extent
    }

    /// The walk over the first element of each row. There must be several.
    pub fn of_rows(&self) -> Walk {
        let outer = self.axes[..self.axes.len() - 1].iter();
        Walk {
            offset: self.offset,
            axes: outer.map(|&axis| Axis { span: axis.span / self.row_len(), ..axis }).collect(),
        }
    }

    /// The stride within a row.
    #[inline]
    pub fn row_stride(&self) -> isize {
        self.axes[self.axes.len() - 1].stride
    }

    /// The offset and the stride of the positions `start..start + len`, if they make one run.
    #[inline]
    pub fn as_run(&self, start: usize, len: usize) -> Option<(isize, isize)> {
        let (last, outer) = self.axes.split_last()?;
        let (mut offset, mut rest) = (self.offset, start);
        for axis in outer {
            offset += (rest / axis.span) as isize * axis.stride;
            rest %= axis.span;
        }
        (rest + len <= last.extent).then_some((offset + rest as isize * last.stride, last.stride))
    }

    /// Covers the positions `start..start + len` with runs, in no particular order.
    #[inline]
    pub fn for_each_run(&self, start: usize, len: usize, mut visit: impl FnMut(Run)) {
        self.for_each_sheet(start, len, |sheet| sheet.runs().for_each(&mut visit));
    }

    /// The same runs, with those that lie side by side together.
    #[inline]
    pub fn for_each_sheet(&self, start: usize, len: usize, mut visit: impl FnMut(Sheet)) {
        cover(&self.axes, self.offset, start, len, 0, &mut visit);
    }
}

/// A range is the end of one step along the first axis, a box of whole steps, and the start of one more.
fn cover(axes: &[Axis], offset: isize, start: usize, len: usize, place: usize, visit: &mut impl FnMut(Sheet)) {
    let Axis { stride, span, .. } = axes[0];
    let (mut offset, within) = (offset + (start / span) as isize * stride, start % span);
    let mut done = 0;
    if within > 0 {
        done = (span - within).min(len);
        cover(&axes[1..], offset, within, done, place, visit);
        offset += stride;
    }
    let steps = (len - done) / span;
    if steps > 0 {
        let mut sides = SmallVec::<[Axis; 4]>::from_slice(axes);
        sides[0].extent = steps;
        let innermost = innermost_side(&sides);
        sides[innermost..].rotate_left(1);
        cover_box(&sides, offset, place + done, visit);
        (done, offset) = (done + steps * span, offset + steps as isize * stride);
    }
    if done < len {
        cover(&axes[1..], offset, 0, len - done, place + done, visit);
    }
}

/// The last long side that is dense in the block, else the last long one, else the longest.
fn innermost_side(sides: &[Axis]) -> usize {
    let last = sides.len() - 1;
    let is_long = |side: &Axis| side.extent >= SHORT_RUN;
    if is_long(&sides[last]) {
        let is_dense = |side: &Axis| is_long(side) && side.stride.unsigned_abs() == 1;
        return if sides[last].stride == 0 { last } else { sides.iter().rposition(is_dense).unwrap_or(last) };
    }
    (0..sides.len()).max_by_key(|&side| sides[side].extent).unwrap_or(last)
}

fn cover_box(sides: &[Axis], offset: isize, place: usize, visit: &mut impl FnMut(Sheet)) {
    let run = |side: &Axis| Run { offset, stride: side.stride, place, pitch: side.span, len: side.extent };
    match sides {
        [] => {}
        [only] => visit(Sheet { first: run(only), count: 1, leap: 0, shift: 0 }),
        [rows, row] => visit(Sheet { first: run(row), count: rows.extent, leap: rows.stride, shift: rows.span }),
        [first, rest @ ..] => (0..first.extent)
            .for_each(|i| cover_box(rest, offset + i as isize * first.stride, place + i * first.span, visit)),
    }
}

#[cfg(test)]
mod tests {
    use cumo_ir::Layout;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn runs_cover_each_position_once(
            axes in prop::collection::vec((1..11usize, -3..12isize), 0..4), a: usize, b: usize,
        ) {
            let (shape, strides) = axes.into_iter().unzip();
            let layout = Layout { shape, strides, offset: 5 };
            let start = a % layout.size();
            let len = 1 + b % (layout.size() - start);
            let expected: Vec<_> = layout.offsets().skip(start).take(len).map(|offset| vec![offset]).collect();
            let walk = Walk::new(&layout.shape, 5, &layout.strides);
            let mut seen = vec![vec![]; len];
            walk.for_each_run(start, len, |run| {
                (0..run.len).for_each(|i| seen[run.place + i * run.pitch].push(run.offset + i as isize * run.stride));
            });
            prop_assert_eq!(&seen, &expected);
            if let Some((offset, stride)) = walk.as_run(start, len) {
                prop_assert!((0..len).all(|i| expected[i][0] == offset + i as isize * stride));
            }
        }
    }
}
