//! Running a wide matrix product, and the work that makes its rows short again, a band of rows at a time.
//!
//! A product is *wide* if its result is very large, and far larger than its operands. It waits as a formula does.

mod chain;
mod copies;
mod products;

use std::sync::Arc;

use chain::{Chain, positions_of};
use copies::Copies;
use cumo_ir::{Result, blocking};
pub use products::call;
use products::{Bands, product_in};
use rustc_hash::FxHashMap;

use super::updates::Target;
use super::window::Window;
use crate::graph::{Expression, Flag, Node, State};
use crate::plan::Id;
use crate::storage::Block;

/// A product that is used again is stored, if it takes at most one part in this many of the device's memory.
const MEMORY_SHARE: usize = 4;

#[inline]
fn bands_of(node: &Node, expression: &Expression) -> Option<Bands> {
    products::of_widening(product_in(expression)?, node)
}

/// The end of a chain that a routine could be.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    First,
    /// It waits too, since the next reduction may share its pass, as in `e.dot(v) / e.sum(axis: 1)`.
    Last,
}

pub fn end_of_chain(node: &Arc<Node>) -> Option<End> {
    let State::Pending(expression) = node.state() else { return None };
    let job = product_in(&expression)?;
    if products::of_widening(job, node).is_some() {
        return Some(End::First);
    }
    products::of_narrowing(job, node)?;
    (Window::behind(std::slice::from_ref(node)).wide_products() > 0).then_some(End::Last)
}

impl Window {
    pub fn wide_products(&self) -> usize {
        self.pending().filter(|(node, expression)| bands_of(node, expression).is_some()).count()
    }

    /// The first chain that is better run in bands.
    #[inline]
    fn chain(&self) -> Option<Chain> {
        self.pending().find_map(|(node, expression)| {
            let bands = bands_of(node, expression)?;
            let fits = node.device.backend().is_ok_and(|backend| node.bytes() <= backend.capacity() / MEMORY_SHARE);
            let recurs = node.is(Flag::Visited) || node.is_kept_after_mistake();
            if fits && recurs || !super::fusion_is_on() { None } else { Chain::of(self, bands) }
        })
    }

    /// What [`run_chains`] would do first, in words.
    pub fn explain_chain(&self) -> Option<String> {
        let Chain { bands, wide, .. } = self.chain()?;
        let names: Vec<_> = wide.iter().map(|id| format!("v{id}")).collect();
        Some(format!("\nin {} bands of rows, so that these are never whole: {}", bands.len(), names.join(", ")))
    }
}

/// Stores the results of a window's chains, and returns the work that is left.
#[inline]
pub fn run_chains(mut window: Window) -> Result<Window> {
    while let Some(chain) = window.chain() {
        run_chain(&window, &chain)?;
        let roots: Vec<_> = window.items.into_iter().filter(|item| item.is_root).filter_map(|item| item.node).collect();
        window = Window::behind(&roots);
    }
    // The program has come back to these, so the next ones from their places are stored at their first use.
    let again = window.pending().filter(|(node, own)| bands_of(node, own).is_some() && node.is(Flag::Visited));
    again.for_each(|(node, _)| node.note_mistake());
    Ok(window)
}

/// The blocks of some nodes. No sibling joins them, since it might be a part of the chain.
fn computed(nodes: &[Arc<Node>], target: Target) -> Result<Vec<Arc<Block>>> {
    let window = super::run(Window::behind(nodes), target, 0)?;
    let block = |node: &Arc<Node>| window.block(window.id_of(node)).clone();
    Ok(nodes.iter().map(block).collect())
}

fn operand_blocks(window: &Window, chain: &Chain) -> Result<FxHashMap<Id, Arc<Block>>> {
    let (pending, stored): (Vec<Id>, Vec<Id>) =
        copies::operands(window, chain).into_iter().partition(|&id| window.items[id].block.is_none());
    let nodes: Vec<_> = pending.iter().map(|&id| window.work(id).0.clone()).collect();
    let fresh = if nodes.is_empty() { Vec::new() } else { computed(&nodes, Target::New)? };
    Ok(stored.into_iter().map(|id| (id, window.block(id).clone())).chain(pending.into_iter().zip(fresh)).collect())
}

#[cold]
fn run_chain(window: &Window, chain: &Chain) -> Result<()> {
    let nodes = || chain.results.iter().map(|&id| window.work(id).0);
    let results = blocking::wait_for(|interrupt| {
        let operands = operand_blocks(window, chain)?;
        let new = |node: &Arc<Node>| Block::uninitialised(node.device, node.dtype, node.size());
        let results = nodes().map(new).collect::<Result<Vec<_>>>()?;
        for rows in &chain.bands {
            interrupt.check()?;
            let parts = computed(&Copies::of_results(window, chain, &operands, rows), Target::Permanent)?;
            for (part, whole) in parts.iter().zip(&results) {
                part.copy_into(whole, positions_of(rows, &chain.bands, whole.len).start)?;
            }
        }
        Ok(results)
    })?;
    nodes().zip(results).for_each(|(node, block)| _ = node.store(block.shared(), false));
    for (node, expression) in chain.members.iter().map(|&id| window.work(id)) {
        node.retire(expression);
        node.set(Flag::Visited);
        node.set(Flag::Spent);
    }
    Ok(())
}
