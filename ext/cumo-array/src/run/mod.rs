//! Running recorded work: gathering a window of it, having that planned, and handing the kernels to a back end.
//!
//! After a failure the kernels that have run stay done, and all other nodes stay pending.

mod ahead;
mod bands;
mod budget;
mod edges;
mod explain;
mod fingerprint;
mod kernels;
mod lowering;
mod outlining;
mod prepared;
mod readings;
mod replay;
mod updates;
mod window;

use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use ahead::keep_busy;
pub use bands::{End, end_of_chain};
pub use budget::{fusion_is_on, set_fusion};
use cumo_ir::{Result, blocking};
pub use edges::set_at_edges;
pub use explain::explain;
use kernels::Run;
use prepared::Prepared;
use smallvec::SmallVec;
use updates::Target;
use window::Window;

use crate::graph::{Fate, Flag, Habit, Node, Site, State, registry};
use crate::plan;
use crate::storage::Block;

/// A chain of pending nodes is run when it gets this long. Each site has its own limit, so that a loop soon comes to be
/// cut at the same places every time, and needs few plans and kernels.
const MAX_DEPTHS: Range<u32> = 112..240;
/// Its newest nodes stay pending, since their users are still to come.
const NEWEST_NODES: usize = 32;
/// So many wide products wait for a user that makes their rows short. One kernel might otherwise need all at once.
const MAX_WIDE_PRODUCTS: usize = 2;

/// The nodes before this serial were there when a window of some size last ran.
static LAST_RUN: AtomicU64 = AtomicU64::new(0);

/// The node's block, computed now if need be.
pub fn block_of(node: &Arc<Node>) -> Result<Arc<Block>> {
    match node.state() {
        State::Stored(block) => Ok(block),
        State::Pending(_) => computed(node, Target::New),
    }
}

/// The same, and the node keeps it.
pub fn permanent_block_of(node: &Arc<Node>) -> Result<Arc<Block>> {
    match node.state() {
        State::Stored(block) => Ok(node.store(block, false)),
        State::Pending(_) => computed(node, Target::Permanent),
    }
}

/// Computes several nodes of one device together.
pub fn compute(nodes: &[Arc<Node>]) -> Result<()> {
    run_on_demand(nodes, Target::New).map(drop)
}

/// Runs an update whose base is a block. It returns that block, or another one if `may_move`.
///
/// # Safety
/// Nothing can reach the base but the caller and the steps of this update, and the caller will read it no more.
pub unsafe fn write(update: &Arc<Node>, may_move: bool) -> Result<Arc<Block>> {
    computed(update, if may_move { Target::OldOrNew } else { Target::Old })
}

/// Runs some of the work behind a new node, if there is too much of it or if it keeps too much memory alive.
pub fn limit(node: &Arc<Node>, site: Site, operands: &[Arc<Node>]) -> Result<()> {
    if let Some(window) = ahead::early_work(node, site) {
        return run(window, Target::New, 0).map(drop);
    }
    // A total that a loop adds to, but never reads, would otherwise keep many rounds' arrays from being reused.
    let was_passed_over = |operand: &Arc<Node>| {
        operand.serial < LAST_RUN.load(Relaxed)
            && !operand.is(Flag::Spared)
            && operand.uses() == 1
            && operand.depth.load(Relaxed) > 0
    };
    let allowed = node.device.traits().slack.max(node.bytes().saturating_mul(2));
    let lags = operands.iter().any(was_passed_over);
    let is_deep = node.depth.load(Relaxed) >= site.choose_from(MAX_DEPTHS);
    if !is_deep && !lags && node.uncounted_bytes.load(Relaxed) <= allowed {
        return Ok(());
    }
    node.uncounted_bytes.store(0, Relaxed);
    // A summary of an array that stays in use frees nothing, and may yet share its pass with another.
    if !is_deep && operands.iter().any(|operand| operand.fate() == Fate::Live) && is_reduction(node) {
        return Ok(());
    }
    let window = Window::behind(slice::from_ref(node));
    let (target, spared) = match window.hoarded_bytes() {
        _ if window.wide_products() > MAX_WIDE_PRODUCTS => (Target::New, 0),
        _ if window.wide_products() > 0 && !is_deep => return Ok(()),
        [_, permanent] if permanent > allowed => (Target::Permanent, 0),
        [transient, _] if lags && transient >= node.bytes() => {
            site.note(Habit::Lagging);
            (Target::New, 0)
        }
        // The node itself is often just the start of a formula.
        [transient, permanent] if transient + permanent > allowed => (Target::New, 1),
        // Some of the chain may have run since its depth was counted.
        _ if is_deep && measure_depths(&window) >= MAX_DEPTHS.start => {
            // Small ops are recorded only while an operand is pending, so such a chain would keep itself going.
            (Target::New, if window.is_small() { 0 } else { NEWEST_NODES })
        }
        _ => return Ok(()),
    };
    run(with_siblings(window, slice::from_ref(node)), target, spared).map(drop)
}

fn is_reduction(node: &Node) -> bool {
    matches!(node.state(), State::Pending(expression) if expression.primitive.is_reduction())
}

/// The bytes that computing the node would free.
pub fn hoarded_bytes(node: &Arc<Node>) -> usize {
    let window = Window::behind(slice::from_ref(node));
    // Computing a statistic in the middle of a chain would compute the product twice.
    let is_midway = node.waiting_users() > 0 || node.serial + NEWEST_NODES as u64 > Node::next_serial();
    if is_midway && window.wide_products() > 0 { 0 } else { window.hoarded_bytes().iter().sum() }
}

fn computed(node: &Arc<Node>, target: Target) -> Result<Arc<Block>> {
    let window = run_on_demand(slice::from_ref(node), target)?;
    let is_wanted = |item: &window::Item| item.node.as_ref().is_some_and(|own| Arc::ptr_eq(own, node));
    Ok(window.items.into_iter().rfind(is_wanted).and_then(|item| item.block).expect("a root is stored"))
}

fn run_on_demand(nodes: &[Arc<Node>], target: Target) -> Result<Window> {
    let window = Window::behind(nodes);
    run(if target.is_old_block() { window } else { with_siblings(window, nodes) }, target, 0)
}

/// The window behind some nodes, widened by the reductions that can share a pass with it.
fn with_siblings(window: Window, nodes: &[Arc<Node>]) -> Window {
    let has_reduction = window.pending().any(|(_, expression)| expression.primitive.is_reduction());
    let mut roots = if has_reduction { window.siblings(registry::reductions()) } else { SmallVec::new() };
    if roots.is_empty() {
        return window;
    }
    roots.extend(nodes.iter().cloned());
    drop(window);
    Window::behind(&roots)
}

/// Runs all of a window, or the kernels that leave its newest nodes alone.
fn run(window: Window, target: Target, spared: usize) -> Result<Window> {
    let mut window = bands::run_chains(window)?;
    let has_replayed = window.is_replay();
    if has_replayed {
        window.keep_needed_values()?;
    }
    let prepared = Prepared::of(&window, target)?;
    let plan = &prepared.plan;
    let is_early = |kernel: &&plan::Kernel| kernel.members.iter().all(|&id| id + spared < window.items.len());
    let count =
        Some(plan.kernels.iter().take_while(is_early).count()).filter(|&count| count > 0).unwrap_or(plan.kernels.len());
    let cost = window.cost();
    let is_long = count > 1 && cost >= window.device.traits().long_cost;
    if !window.device.finds_small(cost) {
        LAST_RUN.store(Node::next_serial(), Relaxed);
    }
    ahead::note_work();
    let mut run = Run { window, prepared: &prepared, target };
    let mut kernels = plan::launches(&plan.kernels[..count]);
    if is_long {
        blocking::wait_for(|interrupt| {
            kernels.try_for_each(|(kernel, epilogue)| interrupt.check().and_then(|()| run.kernel(kernel, epilogue)))
        })?;
    } else {
        kernels.try_for_each(|(kernel, epilogue)| run.kernel(kernel, epilogue))?;
    }
    if count < plan.kernels.len() {
        note_spared(&run.window);
    }
    registry::checkpoint_if_due(has_replayed);
    Ok(run.window)
}

fn note_spared(window: &Window) {
    window.pending().filter(|(node, _)| node.depth.load(Relaxed) > 0).for_each(|(node, _)| _ = node.set(Flag::Spared));
    measure_depths(window);
}

/// Brings the depths of the nodes that are still pending up to date, and returns the newest one's.
fn measure_depths(window: &Window) -> u32 {
    let mut depth = 0;
    for (node, expression) in window.pending().filter(|(node, _)| node.depth.load(Relaxed) > 0) {
        depth = 1 + expression.operands().map(|operand| operand.depth.load(Relaxed)).max().unwrap_or(0);
        node.depth.store(depth, Relaxed);
    }
    depth
}
