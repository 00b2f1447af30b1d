//! From a window to the outline that is planned.

use std::ops::Range;
use std::sync::Arc;

use cumo_ir::{Extents, Layout, MAX_ACCESSES, MAX_ORDERED_SUM, Order, Reduction, same_axes};
use smallvec::SmallVec;

use super::edges::is_at_edges;
use super::readings::{is_box, is_linear, rows_of, spread};
use super::updates::Target;
use super::window::{Item, Window};
use crate::graph::{Expression, Flag, Node, Primitive, Value};
use crate::plan::{Edge, Entry, Id, Kind, MAX_BOX_DIVISOR, Outline, Reading};
use crate::storage::View;

/// A kernel's parameters have room for about this many addresses, offsets and strides.
const PARAMETER_WORDS: usize = 400;
/// With fewer results than this, a reduction's own kernel is as good as additions written out.
const LEAST_UNROLLED_RESULTS: usize = 64;

/// Numbers for shapes, axes and views, from 1 in the order in which they are met.
/// A window has few distinct ones, and meets the latest most often, so a search costs less than a table.
#[derive(Default)]
struct Numbers {
    words: SmallVec<[usize; 64]>,
    /// For each number, a digest of its words and where they are.
    known: SmallVec<[(usize, Range<usize>); 16]>,
}

impl Numbers {
    fn of(&mut self, words: impl IntoIterator<Item = usize>) -> u32 {
        let (start, mut digest) = (self.words.len(), 0usize);
        words.into_iter().for_each(|word| {
            self.words.push(word);
            digest = digest.rotate_left(11) ^ word;
        });
        let (own, all) = (start..self.words.len(), &self.words[..]);
        let is_same =
            |(other, its): &(usize, Range<usize>)| *other == digest && same_axes(&all[its.clone()], &all[start..]);
        if let Some(position) = self.known.iter().rposition(is_same) {
            self.words.truncate(start);
            return position as u32 + 1;
        }
        self.known.push((digest, own));
        self.known.len() as u32
    }
}

struct Outliner<'a> {
    window: &'a Window,
    target: Target,
    shapes: Numbers,
    views: Numbers,
}

/// What an input reads of its block or node, over its user's space.
pub fn layout_of(input: &Value, space: &[usize]) -> Option<Layout> {
    match input {
        Value::Node(used) if used.view.is_none() => Some(spread(&Layout::contiguous(&used.node.shape), space)),
        Value::Coordinates(layout) => Some(spread(layout, space)),
        _ => input.view().map(|view| spread(&view.layout, space)),
    }
}

impl Window {
    pub fn outline(&self, may_fuse: bool, target: Target) -> Outline {
        let mut outliner = Outliner { window: self, target, shapes: Numbers::default(), views: Numbers::default() };
        let axes = self.pending().map(|(node, expression)| expression.primitive.space(&node.shape).len()).max();
        Outline {
            entries: self.items.iter().map(|item| outliner.entry(item)).collect(),
            prices: self.device.traits().prices,
            max_accesses: MAX_ACCESSES.min(PARAMETER_WORDS / (axes.unwrap_or(0) + 2)),
            may_fuse,
        }
    }
}

impl Outliner<'_> {
    fn entry(&mut self, item: &Item) -> Entry {
        let Some((node, expression)) = item.pending() else {
            return Entry::stored(item.future(), item.block.as_ref().map_or(0, |block| block.dtype.bits() as u8));
        };
        let Expression { primitive, inputs } = expression;
        let count = |test: fn(&Value) -> bool| inputs.iter().filter(|input| test(input)).count() as u8;
        let space = primitive.space(&node.shape);
        let shape = self.shapes.of(node.shape.iter().copied());
        let mut entry = Entry {
            is_result: item.is_root || node.is(Flag::Published),
            was_visited: node.is(Flag::Visited) && !is_at_edges(),
            shape,
            space: if std::ptr::eq(space, &node.shape[..]) { shape } else { self.shapes.of(space.iter().copied()) },
            magnitude: (node.size().max(1).ilog2() / 2) as u8,
            cost: primitive.cost(node.dtype).min(u16::MAX.into()) as u16,
            scalars: count(|input| matches!(input, Value::Scalar(_))),
            conversions: expression.conversions(node.dtype),
            generated: count(|input| matches!(input, Value::Coordinates(_) | Value::Random(_))),
            widens: matches!((primitive, &inputs[..]), (Primitive::Cast, [input]) if input.dtype().bits() < node.dtype.bits()),
            is_flat: matches!(primitive, Primitive::Map { .. } | Primitive::Cast),
            ..Entry::stored(item.future(), node.dtype.bits() as u8)
        };
        entry.kind = self.kind(node, expression, entry.space);
        if let Kind::Update { box_divisor, .. } = &mut entry.kind {
            let base = self.window.source_of(&inputs[1]).and_then(|base| self.window.items[base].pending());
            let is_reshaped = base.is_some_and(|(base, _)| !same_axes(&base.shape, &node.shape));
            box_divisor.take_if(|_| is_reshaped || item.is_root && self.target.is_old_block());
        }
        for (position, input) in inputs.iter().enumerate() {
            let is_block = match primitive {
                Primitive::Routine(_) => true,
                Primitive::Update { .. } => position == 1,
                _ => false,
            };
            let edge = |source: Id, reading| Edge {
                source,
                input: position as u8,
                reading,
                view: 0,
                share: 0,
                index_lists: 0,
            };
            match (input, self.window.source_of(input)) {
                (Value::Scalar(_), _) => {}
                (_, Some(source)) if is_block => entry.edges.push(edge(source, Reading::Block)),
                (Value::Node(used), Some(source)) if used.view.is_none() && same_axes(&used.node.shape, space) => {
                    entry.edges.push(edge(source, Reading::Same));
                }
                (_, source) => {
                    let layout = layout_of(input, space);
                    let mut lists = input.view().into_iter().flat_map(|view| &view.terms);
                    entry.is_flat &= layout.as_ref().is_some_and(|layout| layout.flat_stride().is_some())
                        && lists.all(|term| spread(&term.layout, space).flat_stride().is_some());
                    if let Some((source, layout)) = source.zip(layout) {
                        entry.edges.push(self.through_view(
                            edge(source, Reading::Same),
                            &layout,
                            input.view(),
                            entry.space,
                        ));
                    }
                }
            }
        }
        entry
    }

    fn through_view(&mut self, same: Edge, layout: &Layout, view: Option<&View>, space: u32) -> Edge {
        let source = &self.window.items[same.source];
        let shape = source.pending().map(|(node, _)| &node.shape[..]);
        let len = shape.map_or_else(|| self.window.block(same.source).len, |shape| shape.iter().product());
        let index_lists = view.map_or(0, |view| view.terms.len() as u8);
        let is_whole = index_lists == 0 && layout.offset == 0 && layout.size() == len && layout.is_contiguous();
        let reading = match shape {
            _ if is_whole && shape.is_none_or(|shape| same_axes(shape, &layout.shape)) => return same,
            _ if index_lists > 0 => Reading::Flat,
            None => Reading::Linear,
            Some(shape) if !is_linear(layout, shape) => Reading::Flat,
            _ if is_whole => Reading::Whole,
            _ if rows_of(layout) == Some(len) => Reading::Rows(self.views.of([0, space as usize, len])),
            _ => Reading::Linear,
        };
        let share = (layout.size() as f32 / len as f32).log2().round() as i8;
        Edge { reading, view: self.number_of(layout, view, space), share, index_lists, ..same }
    }

    fn number_of(&mut self, layout: &Layout, view: Option<&View>, space: u32) -> u32 {
        fn words(layout: &Layout) -> impl Iterator<Item = usize> {
            layout.strides.iter().chain([&layout.offset]).map(|&word| word as usize)
        }

        let lists = view.into_iter().flat_map(|view| &view.terms).flat_map(|term| {
            [Arc::as_ptr(&term.indices) as usize, term.scale as usize].into_iter().chain(words(&term.layout))
        });
        self.views.of([space as usize].into_iter().chain(words(layout)).chain(lists))
    }

    fn kind(&mut self, node: &Node, expression: &Expression, space: u32) -> Kind {
        match &expression.primitive {
            Primitive::Map { .. } | Primitive::Cast => Kind::Map,
            Primitive::Extract => Kind::Extract,
            Primitive::Roll { .. } => Kind::Roll,
            Primitive::Scan { .. } => Kind::Scan,
            Primitive::Routine(_) => Kind::Routine,
            Primitive::Reduce { over, along, fold } => {
                let extents = Extents::of(over, along);
                let has_rows = extents.along > 1 && extents.allow_fold_steps();
                let is_short_sum =
                    fold.reduction == Reduction::Sum && !fold.skip_nan && extents.along <= MAX_ORDERED_SUM;
                Kind::Reduce {
                    along: self.views.of([0, 0, along.start, along.end]),
                    order: Order::of(expression.inputs[0].dtype()),
                    rows: (has_rows && !fold.reduction.gives_position())
                        .then(|| self.views.of([0, space as usize, extents.outer])),
                    terms: if is_short_sum && node.size() >= LEAST_UNROLLED_RESULTS { extents.along as u8 } else { 0 },
                }
            }
            Primitive::Update { region } => {
                let (layout, scatters) = (spread(&region.layout, &region.layout.shape), !region.terms.is_empty());
                let divisor = node.size().div_ceil(layout.size());
                Kind::Update {
                    region: self.number_of(&layout, Some(region), space),
                    box_divisor: (!scatters && divisor <= MAX_BOX_DIVISOR && is_box(&layout, &node.shape))
                        .then_some(divisor as u8),
                    scatters,
                }
            }
        }
    }
}
