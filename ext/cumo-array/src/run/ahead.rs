//! Giving a GPU work that nothing has asked for yet, so that it is not idle from a read until the next kernel is recorded.

use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use cumo_ir::{Extents, MAX_ORDERED_SUM};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::window::Window;
use crate::backend::Device;
use crate::graph::{Habit, Node, Primitive, Site, State, registry};

/// A reduction of this many elements lasts longer than a launch, and is stored whatever uses it.
const LEAST_ELEMENTS: usize = 1 << 24;
/// A formula's result of this many bytes lasts about as long as one.
const LEAST_BYTES: usize = 4 << 20;

/// Nothing has been launched since a GPU was last read.
static IS_IDLE: AtomicBool = AtomicBool::new(false);
/// The latest total that a loop is expected to leave behind, and whether a read has passed it by.
static LAGGING_TOTAL: Mutex<(Weak<Node>, bool)> = Mutex::new((Weak::new(), false));

#[inline]
pub(super) fn note_work() {
    IS_IDLE.store(false, Relaxed);
}

/// The work behind a new node, if it should run while the program records the node's users: a large formula that will
/// get a kernel of its own anyway.
#[inline]
pub(super) fn early_work(node: &Arc<Node>, site: Site) -> Option<Window> {
    if node.device.is_host() || node.bytes() < LEAST_BYTES {
        return None;
    }
    if site.has(Habit::Lagging) {
        *LAGGING_TOTAL.lock() = (Arc::downgrade(node), false);
    }
    (IS_IDLE.load(Relaxed) && site.has(Habit::StoredAlone)).then(|| formula_behind(node)).flatten()
}

/// A reduction is left alone, since it might yet share its pass with a later one.
fn formula_behind(node: &Arc<Node>) -> Option<Window> {
    let window = Window::behind(slice::from_ref(node));
    let is_formula = window.pending().all(|(_, own)| matches!(own.primitive, Primitive::Map { .. } | Primitive::Cast));
    is_formula.then_some(window)
}

/// For when a read has been queued, after which the device would be idle. It starts the large reductions that a loop
/// has left pending, or a total that will have to catch up anyway.
pub fn keep_busy(device: Device) {
    IS_IDLE.store(true, Relaxed);
    let reductions = registry::reductions().into_iter().filter(is_worth_starting);
    let nodes: SmallVec<[_; 2]> = reductions.chain(passed_total()).filter(|node| node.device == device).collect();
    if !nodes.is_empty() {
        // After a failure they stay pending, and their own readers will hear of it.
        let _ = super::compute(&nodes);
    }
}

/// The first read after it is followed by early work in many loops, and so it waits for the second.
fn passed_total() -> Option<Arc<Node>> {
    let (total, was_passed) = &mut *LAGGING_TOTAL.lock();
    let node = std::mem::replace(was_passed, true).then(|| std::mem::take(total).upgrade())??;
    (node.has_array() && node.waiting_users() == 0 && node.is_pending() && formula_behind(&node).is_some())
        .then_some(node)
}

fn is_worth_starting(node: &Arc<Node>) -> bool {
    let State::Pending(expression) = node.state() else { return false };
    let Primitive::Reduce { over, along, .. } = &expression.primitive else { return false };
    // One that keeps its axes is likely to be broadcast back, and so to be a step of another kernel. So is a short one.
    node.shape.len() < over.len()
        && Extents::of(over, along).along > MAX_ORDERED_SUM
        && over.iter().product::<usize>() >= LEAST_ELEMENTS
        && node.waiting_users() > 0
        && node.is_from_a_loop()
        && Window::behind(slice::from_ref(node)).wide_products() == 0
}
