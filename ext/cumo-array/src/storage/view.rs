//! A layout together with the index lists that displace it.

use std::sync::Arc;

use cumo_ir::{Layout, Shape, Strides};

use super::Block;

/// Adds `scale` times an element of a block of Int32 or Int64 to each offset. The block has been checked against
/// the axis that it indexes, and never changes.
#[derive(Clone)]
pub struct Term {
    pub indices: Arc<Block>,
    /// Has the shape of the view.
    pub layout: Layout,
    pub scale: isize,
}

#[derive(Clone)]
pub struct View {
    pub layout: Layout,
    pub terms: Vec<Term>,
}

impl View {
    #[inline(always)]
    pub fn dense(shape: &[usize]) -> View {
        View { layout: Layout::contiguous(shape), terms: Vec::new() }
    }

    /// Whether its elements, in row-major order, follow each other in memory.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.terms.is_empty() && self.layout.is_contiguous()
    }

    /// Whether it names all of a buffer of `len` elements, in their order.
    #[inline]
    pub fn is_whole(&self, len: usize) -> bool {
        self.layout.offset == 0 && self.layout.size() == len && self.is_contiguous()
    }

    /// Whether some axis names the same elements at each position.
    pub fn repeats_elements(&self) -> bool {
        let stands_still = |axis: usize| self.layouts().all(|layout| layout.strides[axis] == 0);
        self.layout.shape.iter().enumerate().any(|(axis, &extent)| extent > 1 && stands_still(axis))
    }

    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        [&self.layout].into_iter().chain(self.terms.iter().map(|term| &term.layout))
    }

    /// The view of a new shape whose offset and strides follow from the old ones. Terms change as the layout does.
    #[inline]
    pub fn rearranged(&self, shape: Shape, rule: impl Fn(&Layout) -> (isize, Strides)) -> View {
        let changed = |layout: &Layout| {
            let (offset, strides) = rule(layout);
            Layout { shape: shape.clone(), strides, offset }
        };
        let term =
            |term: &Term| Term { indices: term.indices.clone(), layout: changed(&term.layout), scale: term.scale };
        View { layout: changed(&self.layout), terms: self.terms.iter().map(term).collect() }
    }
}
