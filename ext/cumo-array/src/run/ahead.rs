//! Giving an idle GPU work that nothing has asked for yet, so that it runs while the program records more.

use std::slice;
use std::sync::Arc;

use smallvec::SmallVec;

use super::window::Window;
use crate::backend::Device;
use crate::graph::{Node, Primitive, State, registry};

/// A reduction of this many elements lasts longer than a launch, and is stored whatever uses it.
const LEAST_ELEMENTS: usize = 1 << 24;

/// For just after a read, which has left the device idle. It starts the large reductions that a loop has left pending.
#[inline]
pub fn keep_busy(device: Device) {
    if !device.is_host() {
        let nodes: SmallVec<[_; 2]> = registry::reductions()
            .into_iter()
            .filter(|node| node.device == device && is_worth_starting(node))
            .collect();
        if !nodes.is_empty() {
            // After a failure they stay pending, and their own readers will hear of it.
            let _ = super::compute(&nodes);
        }
    }
}

fn is_worth_starting(node: &Arc<Node>) -> bool {
    let State::Pending(expression) = node.state() else { return false };
    let Primitive::Reduce { over, .. } = &expression.primitive else { return false };
    // One that keeps its axes is likely to be broadcast back, and so to be a step of another kernel.
    node.shape.len() < over.len()
        && over.iter().product::<usize>() >= LEAST_ELEMENTS
        && node.waiting_users() > 0
        && node.is_from_a_loop()
        && Window::behind(slice::from_ref(node)).wide_products() == 0
}
