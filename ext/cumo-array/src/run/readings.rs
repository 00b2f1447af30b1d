//! How the positions of a user map to those of its operand.

use cumo_ir::{Layout, Shape, Strides, per_axis, zero_per_axis};

/// The indices of the element that comes `position`th in a shape.
pub fn indices_at(mut position: usize, shape: &[usize]) -> Shape {
    let mut indices = zero_per_axis(shape.len());
    for (index, &extent) in indices.iter_mut().zip(shape).rev() {
        // Most are corners or steps, and a division is slow.
        (*index, position) = if position < extent { (position, 0) } else { (position % extent, position / extent) };
    }
    indices
}

/// A layout, repeated over a shape.
pub fn spread(layout: &Layout, space: &[usize]) -> Layout {
    Layout { shape: per_axis(space), strides: layout.strides_over(space), offset: layout.offset }
}

/// Whether each index into `source` is a linear function of the layout's own, so that no step carries into another axis.
pub fn is_linear(layout: &Layout, source: &[usize]) -> bool {
    let first = indices_at(layout.offset as usize, source);
    let mut least: Strides = zero_per_axis(source.len());
    least.iter_mut().zip(&first).for_each(|(own, &index)| *own = index as isize);
    let mut greatest = per_axis(&least);
    for (&extent, &stride) in layout.shape.iter().zip(&layout.strides).filter(|(extent, _)| **extent > 1) {
        let next = indices_at((layout.offset + stride) as usize, source);
        for axis in 0..source.len() {
            let reach = (next[axis] as isize - first[axis] as isize).saturating_mul(extent as isize - 1);
            let end = if reach < 0 { &mut least[axis] } else { &mut greatest[axis] };
            *end = end.saturating_add(reach);
        }
    }
    (0..source.len()).all(|axis| least[axis] >= 0 && greatest[axis] < source[axis] as isize)
}

/// The number of rows, if the layout gives each row of its shape the next element from the first on.
pub fn rows_of(layout: &Layout) -> Option<usize> {
    let varying = layout.strides.iter().rposition(|&stride| stride != 0).map_or(0, |last| last + 1);
    let rows = Layout { shape: layout.shape[..varying].into(), strides: layout.strides[..varying].into(), offset: 0 };
    (layout.offset == 0 && rows.is_contiguous() && rows.size() < layout.size()).then(|| rows.size())
}

/// Whether a region is a run of neighbours along each axis of a shape.
pub fn is_box(region: &Layout, shape: &[usize]) -> bool {
    let dense = Layout::dense_strides(shape);
    region.shape.len() == shape.len()
        && (0..shape.len()).all(|axis| region.shape[axis] == 1 || region.strides[axis] == dense[axis])
        && indices_at(region.offset as usize, shape)
            .iter()
            .enumerate()
            .all(|(axis, corner)| corner + region.shape[axis] <= shape[axis])
}

/// The offsets that `inner` gives to the flat positions that `outer` names. Either those are linear in `inner`'s shape,
/// or `inner` has a flat stride.
pub fn compose(outer: &Layout, inner: &Layout) -> Layout {
    let flat = inner.flat_stride();
    let at = |position: isize| {
        flat.map_or_else(|| inner.offset_at(position as usize), |step| inner.offset + step * position)
    };
    let offset = at(outer.offset);
    let mut composed = outer.clone();
    composed.offset = offset;
    for (stride, &extent) in composed.strides.iter_mut().zip(&outer.shape) {
        *stride = if extent > 1 { at(outer.offset + *stride) - offset } else { 0 };
    }
    composed
}

/// `false` if the two might name the same element.
pub fn are_disjoint(one: &Layout, other: &Layout) -> bool {
    fn moves(layout: &Layout) -> impl Iterator<Item = (isize, isize)> {
        layout.shape.iter().zip(&layout.strides).map(|(&extent, &stride)| (extent as isize - 1, stride))
    }
    fn gcd(x: isize, y: isize) -> isize {
        if y == 0 { x.abs() } else { gcd(y, x % y) }
    }

    // The least and the greatest offset, along the axes whose strides are no multiples of a period.
    let reach = |layout: &Layout, period: isize| {
        let counted = moves(layout).filter(|&(_, stride)| period == 0 || stride % period != 0);
        counted.fold([layout.offset; 2], |[least, greatest], (steps, stride)| {
            [least + (steps * stride).min(0), greatest + (steps * stride).max(0)]
        })
    };
    let ([own_least, own_greatest], [its_least, its_greatest]) = (reach(one, 0), reach(other, 0));
    // As odd and even rows do, or two bands of columns.
    let take_turns = |period: isize| {
        let ([own_least, own_greatest], [its_least, its_greatest]) = (reach(one, period), reach(other, period));
        let gap = (its_least - own_least).rem_euclid(period);
        gap > own_greatest - own_least && gap + (its_greatest - its_least) < period
    };
    let strides = || moves(one).chain(moves(other)).filter(|&(steps, _)| steps > 0).map(|(_, stride)| stride.abs());
    own_greatest < its_least
        || its_greatest < own_least
        || strides().chain([strides().fold(0, gcd)]).any(|period| period > 1 && take_turns(period))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SOURCE: [usize; 3] = [4, 3, 5];

    fn layouts() -> impl Strategy<Value = Layout> {
        (prop::collection::vec((1..4usize, -16..17isize), 0..3), 0..60isize)
            .prop_map(|(axes, offset)| Layout {
                shape: axes.iter().map(|axis| axis.0).collect(),
                strides: axes.iter().map(|axis| axis.1).collect(),
                offset,
            })
            .prop_filter("inside the source", |layout| layout.offsets().all(|offset| (0..60).contains(&offset)))
    }

    proptest! {
        #[test]
        fn a_linear_layout_composes_with_any_other(outer in layouts(), strides in prop::array::uniform3(-99..99isize)) {
            let inner = Layout { shape: SOURCE[..].into(), strides: strides[..].into(), offset: 7 };
            if is_linear(&outer, &SOURCE) {
                let expected: Vec<_> = outer.offsets().map(|position| inner.offset_at(position as usize)).collect();
                prop_assert_eq!(compose(&outer, &inner).offsets().collect::<Vec<_>>(), expected);
            }
        }

        #[test]
        fn disjoint_layouts_share_no_element(one in layouts(), other in layouts()) {
            let share = one.offsets().any(|offset| other.offsets().any(|its| its == offset));
            prop_assert!(!(share && are_disjoint(&one, &other)));
        }
    }

    #[test]
    fn slices_are_linear_and_joined_axes_are_not() {
        let layout = |shape: &[usize], strides: &[isize], offset| Layout {
            shape: shape.into(),
            strides: strides.into(),
            offset,
        };
        assert!(is_linear(&layout(&[4, 2], &[1, -15], 31), &SOURCE));
        assert!(!is_linear(&layout(&[15], &[1], 0), &SOURCE));
        assert!(are_disjoint(&layout(&[12], &[5], 0), &layout(&[12], &[5], 1)));
        assert!(are_disjoint(&layout(&[3, 4], &[20, 2], 11), &layout(&[3, 4], &[20, 2], 1)));
        assert!(are_disjoint(&layout(&[6, 5], &[10, 1], 0), &layout(&[6, 5], &[10, 1], 5)));
        assert!(!are_disjoint(&layout(&[6, 5], &[10, 1], 0), &layout(&[5, 5], &[10, 1], 6)));
    }
}
