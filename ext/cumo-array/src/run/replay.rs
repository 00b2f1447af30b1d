//! Computing values again after a wrong guess, so that none has to be computed a third time.

use std::sync::Arc;

use cumo_ir::{Result, bail};

use super::window::Window;
use crate::graph::Flag;

/// A replay of this many values that may still be needed is worth a collection, to learn which are.
const MANY_EVICTED: usize = 4;

impl Window {
    pub fn is_replay(&self) -> bool {
        self.pending().any(|(node, _)| node.is(Flag::Evicted))
    }

    /// Marks the evicted values that anything beyond the window may need: an array, or the recipe of a later step.
    /// Otherwise a loop would be run again from its start for each value that is read from its history.
    pub fn keep_needed_values(&mut self) -> Result<()> {
        let mut references = vec![1; self.items.len()];
        let (mut is_needed, mut doubtful) = (vec![false; self.items.len()], 0);
        for id in (0..self.items.len()).rev() {
            let item = &self.items[id];
            let Some((node, expression)) = item.pending() else { continue };
            let (is_evicted, is_root) = (node.is(Flag::Evicted), item.is_root);
            is_needed[id] |= is_root || Arc::strong_count(node) > references[id];
            for source in expression.inputs.iter().filter_map(|input| self.source_of(input)) {
                references[source] += 1;
                is_needed[source] |= is_needed[id] && !is_evicted && !is_root;
            }
            // Had it been stored when a kernel took it in, its operands would not be needed now.
            if node.is(Flag::Spent) && node.is(Flag::Reused) && node.has_array() {
                node.note_mistake();
            }
            let is_kept = is_evicted && is_needed[id];
            doubtful += usize::from(is_kept && !node.has_been_through_collection());
            self.items[id].is_kept = is_kept;
        }
        if doubtful >= MANY_EVICTED {
            bail!(WantsCollection, "many values have to be computed again");
        }
        Ok(())
    }
}
