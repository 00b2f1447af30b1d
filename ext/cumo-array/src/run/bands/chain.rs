//! Finding the work that takes a wide product, row by row, down to smaller results.

use std::ops::Range;

use cumo_ir::{Extents, Layout, Reduction, Shape};

use super::products::{self, Bands, product_in};
use crate::graph::{Expression, Node, Primitive, Value};
use crate::plan::Id;
use crate::run::outlining::layout_of;
use crate::run::readings::{compose, indices_at};
use crate::run::window::Window;

/// Each member has as many rows as the product, and a band of its rows follows from the same band of earlier members.
pub struct Chain {
    pub bands: Bands,
    /// In the window's order.
    pub members: Vec<Id>,
    /// The members that are never whole.
    pub wide: Vec<Id>,
    /// The members that something else needs.
    pub results: Vec<Id>,
}

/// How an item depends on the products.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Independent,
    /// Row by row, and it is as large as they are.
    Wide,
    /// Row by row, after a reduction or a product has made the rows short.
    Narrow,
    Entangled,
}

/// The flat positions that some of the rows take, among `size` elements.
pub fn positions_of(rows: &Range<usize>, bands: &Bands, size: usize) -> Range<usize> {
    let width = size / row_count(bands);
    rows.start * width..rows.end * width
}

fn row_count(bands: &Bands) -> usize {
    bands[bands.len() - 1].end
}

/// Some rows of a dense shape, if they are a box of it.
pub fn box_of(rows: &Range<usize>, bands: &Bands, shape: &[usize]) -> Option<Layout> {
    let size: usize = shape.iter().product();
    let positions = size.is_multiple_of(row_count(bands)).then(|| positions_of(rows, bands, size))?;
    let [first, last] = [positions.start, positions.end - 1].map(|position| indices_at(position, shape));
    let extents: Shape = first.iter().zip(last).map(|(first, last)| (last + 1).saturating_sub(*first)).collect();
    let layout = Layout { shape: extents, strides: Layout::dense_strides(shape), offset: positions.start as isize };
    (layout.size() == positions.len()).then_some(layout)
}

fn lies_within(layout: &Layout, positions: Range<usize>) -> bool {
    let reaches = || layout.shape.iter().zip(&layout.strides).map(|(&extent, stride)| (extent as isize - 1) * stride);
    layout.offset + reaches().map(|reach| reach.min(0)).sum::<isize>() >= positions.start as isize
        && layout.offset + reaches().map(|reach| reach.max(0)).sum::<isize>() < positions.end as isize
}

/// Whether each band of a node needs only that band of the linked inputs, and comes out as it would from the whole.
fn keeps_rows(node: &Node, expression: &Expression, bands: &Bands, is_linked: impl Fn(&Value) -> bool) -> bool {
    if let Some(job) = product_in(expression) {
        let (a, b) = (&expression.inputs[0], &expression.inputs[1]);
        return !is_linked(b)
            && a.node().is_some_and(|a| a.size() == row_count(bands) * job.k)
            && a.view().is_none_or(|view| view.layout.offset == 0)
            && products::of_narrowing(job, node).as_ref() == Some(bands);
    }
    let is_row_wise = match &expression.primitive {
        Primitive::Map { .. } | Primitive::Cast => true,
        Primitive::Reduce { over, along, fold } => {
            let extents = Extents::of(over, along);
            // Longer rows are cut into segments by their number, which only a choice of one element does not show.
            let chooses = fold.reduction.gives_position() || matches!(fold.reduction, Reduction::Min | Reduction::Max);
            extents.inner == 1
                && extents.outer.is_multiple_of(row_count(bands))
                && (chooses || extents.allow_fold_steps())
        }
        _ => false,
    };
    let space = expression.primitive.space(&node.shape);
    let reads_own = |rows: &Range<usize>, place: &Layout, input: &Value| {
        let (source, layout) = (input.node().expect("it is linked"), layout_of(input, space).expect("it is a node"));
        input.view().is_none_or(|view| view.terms.is_empty())
            && lies_within(&compose(place, &layout), positions_of(rows, bands, source.size()))
    };
    is_row_wise
        && bands.iter().all(|rows| {
            let mut linked = expression.inputs.iter().filter(|input| is_linked(input));
            box_of(rows, bands, &node.shape).is_some()
                && box_of(rows, bands, space).is_some_and(|place| linked.all(|input| reads_own(rows, &place, input)))
        })
}

impl Chain {
    /// The chain of all products that have these bands, unless the window needs all of a wide value at once.
    pub fn of(window: &Window, bands: Bands) -> Option<Chain> {
        let pending = || window.items.iter().enumerate().filter_map(|(id, item)| Some((id, item.pending()?)));
        let sources = |id: Id| window.work(id).1.inputs.iter().filter_map(|input| window.source_of(input));
        let mut links = vec![Link::Independent; window.items.len()];
        for (id, (node, expression)) in pending() {
            let reads = |link: Link| sources(id).any(|source| links[source] == link);
            let is_linked = |input: &Value| window.source_of(input).is_some_and(|id| links[id] != Link::Independent);
            let is_start = |job| products::of_widening(job, node).as_ref() == Some(&bands);
            let is_elementwise = matches!(expression.primitive, Primitive::Map { .. } | Primitive::Cast);
            links[id] = match expression.inputs.iter().any(is_linked) {
                false if product_in(expression).is_some_and(is_start) => Link::Wide,
                false => Link::Independent,
                true if reads(Link::Entangled) || !keeps_rows(node, expression, &bands, is_linked) => Link::Entangled,
                true if is_elementwise && reads(Link::Wide) => Link::Wide,
                true => Link::Narrow,
            };
        }
        // Narrow values belong to the chain only as far as they read wide ones, or lead back to them.
        let (mut is_member, mut is_needed) = (vec![false; links.len()], vec![false; links.len()]);
        for (id, _) in pending().rev() {
            let reads_wide = sources(id).any(|source| links[source] == Link::Wide);
            is_member[id] |= links[id] == Link::Wide || links[id] == Link::Narrow && reads_wide;
            is_needed[id] |= window.items[id].is_root;
            let marks = if is_member[id] { &mut is_member } else { &mut is_needed };
            sources(id).filter(|&source| links[source] != Link::Independent).for_each(|source| marks[source] = true);
        }
        let members: Vec<Id> = (0..links.len()).filter(|&id| is_member[id]).collect();
        let those = |test: &dyn Fn(Id) -> bool| members.iter().copied().filter(|&id| test(id)).collect::<Vec<_>>();
        let (wide, results) = (those(&|id| links[id] == Link::Wide), those(&|id| is_needed[id]));
        (!wide.iter().any(|&id| is_needed[id])).then_some(Chain { bands, members, wide, results })
    }
}
