//! Letting go of the memory that only recorded work keeps alive.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cumo_ir::Result;

use crate::graph::{Node, registry};
use crate::run;
use crate::storage::pressure::{self, Collection};

/// Memory may grow by this much, or by so many times the transient values, before those lose their recipes.
const LEAST_GROWTH: usize = 4 << 20;
const GROWTH_PER_TRANSIENT_BYTE: usize = 2;

/// The least memory in use since recipes were last dropped. At first it allows for the inputs of a small program.
static BASELINE: AtomicUsize = AtomicUsize::new(2 * LEAST_GROWTH);

/// What computing a result must free to be worth a pass. The right side of `u[1..-2] = ...` frees next to nothing.
pub(super) fn worthwhile_bytes(node: &Node) -> usize {
    node.bytes().saturating_add(node.bytes() / 2).max(pressure::NOTABLE_BYTES)
}

/// Tells that arrays are dropped by a garbage collector, and so outlive their last use.
pub fn note_collector() {
    Node::note_full_collection();
}

/// For just after a collection, when the arrays that are left are ones that the program has. If memory has grown, it
/// drops recipes, and computes small results that keep large arrays alive, such as a mask of a dropped image.
pub fn tidy_after(collection: Collection) -> Result<()> {
    if collection == Collection::Major {
        Node::note_full_collection();
    }
    let allowed = LEAST_GROWTH.max(GROWTH_PER_TRANSIENT_BYTE * registry::evict_dead());
    let live = pressure::live_bytes();
    if collection != Collection::Minor || live.saturating_sub(BASELINE.fetch_min(live, Relaxed)) > allowed {
        registry::checkpoint();
        for node in registry::small_readers() {
            if node.has_array() && !node.has_been_used_up() && run::hoarded_bytes(&node) > worthwhile_bytes(&node) {
                run::permanent_block_of(&node)?;
            }
        }
        BASELINE.store(pressure::live_bytes(), Relaxed);
    }
    Ok(())
}
