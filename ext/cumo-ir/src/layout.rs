//! Where an array's elements lie, with no storage in it.

use std::array;

use smallvec::SmallVec;

/// A layout of more axes takes memory of its own.
pub const INLINE_AXES: usize = 4;

pub type Shape = SmallVec<[usize; INLINE_AXES]>;
/// In elements, which for Bit are bits. Negative on a reversed axis, zero on a broadcast one.
pub type Strides = SmallVec<[isize; INLINE_AXES]>;

/// Element `index` lies at `offset + Σ index[axis] × strides[axis]`.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    pub shape: Shape,
    pub strides: Strides,
    pub offset: isize,
}

/// A copy of extents or strides. A `SmallVec` makes one by a loop or a call, which showed in the profile of every op.
#[inline(always)]
pub fn per_axis<T: Copy + Default>(items: &[T]) -> SmallVec<[T; INLINE_AXES]> {
    if items.len() > INLINE_AXES {
        return SmallVec::from_slice(items);
    }
    SmallVec::from_buf_and_len(array::from_fn(|axis| items.get(axis).copied().unwrap_or_default()), items.len())
}

/// The same for zeros.
#[inline(always)]
pub fn zero_per_axis<T: Copy + Default>(axes: usize) -> SmallVec<[T; INLINE_AXES]> {
    if axes > INLINE_AXES {
        return SmallVec::from_elem(T::default(), axes);
    }
    SmallVec::from_buf_and_len([T::default(); INLINE_AXES], axes)
}

/// `==` would call `memcmp`, which takes longer than comparing a few axes.
#[inline(always)]
pub fn same_axes<T: PartialEq>(one: &[T], other: &[T]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(own, its)| own == its)
}

impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Layout {
        if self.shape.spilled() || self.strides.spilled() {
            return Layout { shape: self.shape.clone(), strides: self.strides.clone(), offset: self.offset };
        }
        // SAFETY: it holds only numbers, and owns no memory.
        unsafe { std::ptr::read(self) }
    }
}

impl Layout {
    /// Row-major and dense. The shape must have passed [`crate::extent::element_count`].
    #[inline(always)]
    pub fn contiguous(shape: &[usize]) -> Layout {
        if shape.len() > INLINE_AXES {
            return Layout { shape: Shape::from_slice(shape), strides: Layout::dense_strides(shape), offset: 0 };
        }
        // Loops of a fixed length stay in registers, which every new small array gains by.
        let extents: [usize; INLINE_AXES] = array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
        let strides = array::from_fn(|axis| extents[axis + 1..].iter().map(|&extent| extent.max(1) as isize).product());
        Layout {
            shape: Shape::from_buf_and_len(extents, shape.len()),
            strides: Strides::from_buf_and_len(strides, shape.len()),
            offset: 0,
        }
    }

    #[inline]
    pub fn dense_strides(shape: &[usize]) -> Strides {
        let mut strides = zero_per_axis(shape.len());
        let mut step = 1;
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            *stride = step;
            step *= extent.max(1) as isize;
        }
        strides
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the elements, in row-major order, follow each other in memory.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1isize;
        let follows = |(&extent, &stride): (&usize, &isize)| {
            let follows = stride == expected || extent == 1;
            expected = expected.wrapping_mul(extent as isize);
            follows
        };
        self.shape.iter().zip(&self.strides).rev().all(follows) || self.shape.contains(&0)
    }

    /// The one stride that walks all elements in row-major order, if there is one.
    #[inline]
    pub fn flat_stride(&self) -> Option<isize> {
        let mut axes = self.shape.iter().zip(&self.strides).rev().filter(|(extent, _)| **extent != 1);
        let Some((&extent, &stride)) = axes.next() else { return Some(1) };
        let mut expected = stride.wrapping_mul(extent as isize);
        for (&extent, &outer) in axes {
            if outer != expected {
                return self.shape.contains(&0).then_some(1);
            }
            expected = expected.wrapping_mul(extent as isize);
        }
        Some(if self.shape.contains(&0) { 1 } else { stride })
    }

    /// The strides that repeat this layout over `shape`, with the last axes aligned. The shapes must be compatible.
    #[inline]
    pub fn strides_over(&self, shape: &[usize]) -> Strides {
        let mut strides = zero_per_axis(shape.len());
        for (target, (&extent, &stride)) in strides.iter_mut().rev().zip(self.shape.iter().zip(&self.strides).rev()) {
            *target = if extent == 1 { 0 } else { stride };
        }
        strides
    }

    /// The offset of the element that comes `position`th in row-major order.
    #[inline]
    pub fn offset_at(&self, mut position: usize) -> isize {
        let mut offset = self.offset;
        for (&extent, &stride) in self.shape.iter().zip(&self.strides).skip(1).rev() {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        offset + self.strides.first().map_or(0, |&stride| position as isize * stride)
    }

    pub fn offsets(&self) -> impl Iterator<Item = isize> + '_ {
        (0..self.size()).map(|position| self.offset_at(position))
    }
}
