//! Small pending results that keep large arrays alive after those are gone, such as a mask of a dropped image.

use std::sync::{Arc, Mutex, Weak};

use cumo_ir::{Result, extent};

use super::evaluate::force;
use super::node::Node;
use super::policy;
use crate::storage::{lock, pressure};

/// Published nodes that read far more bytes than they would take, and the length at which dead entries are next dropped.
static CANDIDATES: Mutex<(Vec<Weak<Node>>, usize)> = Mutex::new((Vec::new(), 0));

/// What storing a result must free to be worth a pass. The right side of `u[1..-2] = ...` frees next to nothing.
fn worthwhile_bytes(node: &Node) -> usize {
    extent::byte_count(node.dtype, node.size()).map_or(usize::MAX, |own| own.saturating_add(own / 2))
}

pub fn watch(node: &Arc<Node>) {
    if node.weight().bytes > worthwhile_bytes(node).max(pressure::NOTABLE_BYTES) {
        let (candidates, limit) = &mut *lock(&CANDIDATES);
        if candidates.len() >= *limit {
            candidates.retain(|candidate| candidate.strong_count() > 0);
            *limit = 2 * candidates.len() + 64;
        }
        candidates.push(Arc::downgrade(node));
    }
}

/// Stores the results that would free far more than they take. It is for just after a full collection, when the
/// arrays that are left are ones that the program has.
pub fn store_hoarding_results() -> Result<()> {
    let candidates = lock(&CANDIDATES).0.clone();
    for node in candidates.iter().filter_map(Weak::upgrade) {
        // One reference is this loop's.
        let has_array = Arc::strong_count(&node) > node.users() + 1;
        if has_array && policy::orphan_bytes(&node) > worthwhile_bytes(&node) {
            force(&node)?;
        }
    }
    Ok(())
}
