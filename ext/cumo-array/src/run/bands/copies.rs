//! Recording a chain again for one band of its rows. The copies are ordinary nodes, and are planned as any others.

use std::ops::Range;
use std::sync::Arc;

use cumo_ir::Layout;
use cumo_ir::routines::Routine;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chain::{Chain, box_of, positions_of};
use super::products::{part, product_in};
use crate::graph::{Draws, Expression, Leaf, Node, Primitive, Use, Value};
use crate::plan::Id;
use crate::run::outlining::layout_of;
use crate::run::readings::{compose, is_linear, spread};
use crate::run::window::Window;
use crate::storage::{Block, View};

/// Whether an input from outside the chain is a formula larger than a band, such as a mask, of which each band can
/// compute its own part. Shifted views are left out, since a stencil would be copied once for each path through it.
fn is_copied(window: &Window, user: Id, input: &Value) -> bool {
    let (node, expression) = window.work(user);
    let Some((source, its)) = window.source_of(input).and_then(|id| window.items[id].pending()) else { return false };
    let is_plain = |layout: Layout| layout.offset == 0 && is_linear(&layout, &source.shape);
    product_in(expression).is_none()
        && matches!(its.primitive, Primitive::Map { .. } | Primitive::Cast)
        && source.size() > window.device.traits().band_size
        && input.view().is_none_or(|view| view.terms.is_empty())
        && layout_of(input, expression.primitive.space(&node.shape)).is_some_and(is_plain)
}

/// The items that the copies read from memory.
pub fn operands(window: &Window, chain: &Chain) -> Vec<Id> {
    let (mut users, mut operands) = (chain.members.clone(), Vec::new());
    let mut seen: FxHashSet<Id> = users.iter().copied().collect();
    while let Some(user) = users.pop() {
        for input in &window.work(user).1.inputs {
            match window.source_of(input).filter(|source| !chain.members.contains(source)) {
                Some(source) if is_copied(window, user, input) => users.extend(seen.insert(source).then_some(source)),
                Some(source) if !operands.contains(&source) => operands.push(source),
                _ => {}
            }
        }
    }
    operands
}

pub struct Copies<'a> {
    window: &'a Window,
    chain: &'a Chain,
    /// Those of [`operands`].
    blocks: &'a FxHashMap<Id, Arc<Block>>,
    rows: &'a Range<usize>,
    members: FxHashMap<Id, Arc<Node>>,
    /// Parts of formulas from outside the chain, each with the positions that it stands for.
    parts: Vec<(Id, Layout, Arc<Node>)>,
}

impl<'a> Copies<'a> {
    /// A band of each of the chain's results.
    pub fn of_results(
        window: &'a Window,
        chain: &'a Chain,
        blocks: &'a FxHashMap<Id, Arc<Block>>,
        rows: &'a Range<usize>,
    ) -> Vec<Arc<Node>> {
        let mut copies = Copies { window, chain, blocks, rows, members: FxHashMap::default(), parts: Vec::new() };
        for &id in &chain.members {
            let copy = copies.member(id);
            copies.members.insert(id, copy);
        }
        chain.results.iter().map(|id| copies.members[id].clone()).collect()
    }

    fn member(&mut self, id: Id) -> Arc<Node> {
        let (node, expression) = self.window.work(id);
        let band = |shape| box_of(self.rows, &self.chain.bands, shape).expect("the chain has been checked");
        let (shape, place) = (band(&node.shape).shape, band(expression.primitive.space(&node.shape)));
        let Some(job) = product_in(expression) else { return self.copy(id, &shape, &place) };
        let (job, offsets) = part(job, self.rows).expect("each band is a part");
        // A routine takes only the address of an operand's first element.
        let operand = |(input, offset): (&Value, usize)| {
            let offset = input.view().map_or(0, |view| view.layout.offset) + offset as isize;
            self.read(input, View { layout: Layout { offset, ..Layout::contiguous(&[]) }, terms: Vec::new() })
        };
        let inputs = expression.inputs.iter().zip(offsets).map(operand).collect();
        let primitive = Primitive::Routine(Box::new(Routine::Gemm(job)));
        Node::untraced(node.dtype, node.device, &shape, Expression { primitive, inputs })
    }

    /// An item at the positions of its space that `place` names.
    fn copy(&mut self, id: Id, shape: &[usize], place: &Layout) -> Arc<Node> {
        let (node, expression) = self.window.work(id);
        let mut primitive = expression.primitive.clone();
        if let Primitive::Reduce { over, .. } = &mut primitive {
            over.clone_from(&place.shape);
        }
        let inputs = expression.inputs.iter().map(|input| self.input(id, input, place)).collect();
        Node::untraced(node.dtype, node.device, shape, Expression { primitive, inputs })
    }

    fn input(&mut self, user: Id, input: &Value, place: &Layout) -> Value {
        let (node, expression) = self.window.work(user);
        let placed = |layout: &Layout| compose(place, &spread(layout, expression.primitive.space(&node.shape)));
        let view = match input {
            Value::Scalar(_) => return input.clone(),
            Value::Coordinates(layout) => return Value::Coordinates(placed(layout).into()),
            Value::Random(draws) => {
                return Value::Random(Box::new(Draws { positions: placed(&draws.positions), ..**draws }));
            }
            Value::Leaf(leaf) => (*leaf.view).clone(),
            Value::Node(used) => used.view.as_deref().cloned().unwrap_or_else(|| View::dense(&used.node.shape)),
        };
        let view = view.rearranged(place.shape.clone(), |layout| {
            let Layout { offset, strides, .. } = placed(layout);
            (offset, strides)
        });
        let source = self.window.source_of(input).expect("it reads an item");
        if self.members.contains_key(&source) || !is_copied(self.window, user, input) {
            return self.read(input, view);
        }
        if let Some((.., part)) = self.parts.iter().find(|(id, its, _)| *id == source && *its == view.layout) {
            return Value::whole(part.clone());
        }
        let part = self.copy(source, &place.shape, &view.layout);
        self.parts.push((source, view.layout, part.clone()));
        Value::whole(part)
    }

    /// Another view of the member or the block that an input reads.
    fn read(&self, input: &Value, mut view: View) -> Value {
        let source = self.window.source_of(input).expect("it reads an item");
        let Some(copy) = self.members.get(&source) else {
            return Value::Leaf(Leaf { block: self.blocks[&source].clone(), view: view.into() });
        };
        let size = self.window.work(source).0.size();
        view.layout.offset -= positions_of(self.rows, &self.chain.bands, size).start as isize;
        Value::Node(Use { node: copy.clone(), view: Some(view.into()) })
    }
}
