//! Computing values again after a wrong guess, and choosing which of them to store for good.
//!
//! With none, a loop would be run again from its start for each value that is read from its history. With all that some
//! recipe refers to, one read could fill the memory.

use std::sync::Arc;

use cumo_ir::{Result, bail};

use super::window::Window;
use crate::graph::{Flag, Node};
use crate::plan::Id;

/// A replay of this many values that may still have arrays is worth a collection, to learn which do.
const MANY_EVICTED: usize = 4;
/// So many values before the one that is read are likely to be where the next read starts.
const NEAREST: usize = 4;
/// Further back, the loop's state is kept at distances that grow by this factor.
const SPACING: usize = 4;

/// What needs an item, directly or through values that were never stored.
#[derive(Clone, Copy, Default)]
struct Need {
    /// An array or a recipe beyond the window does.
    is_outside: bool,
    last_user: Id,
}

impl Window {
    pub fn is_replay(&self) -> bool {
        self.pending().any(|(node, _)| node.is(Flag::Evicted))
    }

    /// Marks the evicted values that have arrays, and enough others for later replays to be short.
    pub fn keep_needed_values(&mut self) -> Result<()> {
        let is_evicted = |&id: &Id| self.items[id].pending().is_some_and(|(node, _)| node.is(Flag::Evicted));
        let newest_first: Vec<Id> = (0..self.items.len()).rev().filter(is_evicted).collect();
        let nodes = || newest_first.iter().map(|&id| self.work(id).0);
        if nodes().filter(|node| node.has_array() && !node.has_been_through_collection()).count() >= MANY_EVICTED {
            bail!(WantsCollection, "many values have to be computed again");
        }
        // Had one been stored when a kernel took it in, its operands would not be needed now.
        let is_back = |node: &&Arc<Node>| node.is(Flag::Spent) && node.is(Flag::Reused) && node.has_array();
        self.pending().map(|(node, _)| node).filter(is_back).for_each(|node| node.note_mistake());

        let (needs, has_array) = (self.needs(), nodes().map(|node| node.has_array()).collect::<Vec<_>>());
        let has_branches =
            newest_first.iter().zip(&has_array).skip(NEAREST).any(|(&id, has)| needs[id].is_outside && !has);
        let (mut cut, mut next_cut) = (Id::MAX, NEAREST);
        for (distance, (&id, has_array)) in newest_first.iter().zip(has_array).enumerate() {
            if distance == next_cut && has_branches {
                (cut, next_cut) = (id, SPACING * distance);
            }
            let (need, item) = (needs[id], &mut self.items[id]);
            item.is_kept = item.is_root || has_array || need.is_outside && distance < NEAREST || need.last_user > cut;
        }
        Ok(())
    }

    fn needs(&self) -> Vec<Need> {
        let (mut needs, mut references) = (vec![Need::default(); self.items.len()], vec![1; self.items.len()]);
        for (id, item) in self.items.iter().enumerate().rev() {
            let Some((node, expression)) = item.pending() else { continue };
            needs[id].is_outside |= Arc::strong_count(node) > references[id];
            let is_stored = item.is_root || node.is(Flag::Evicted);
            let passed = if is_stored { Need { is_outside: false, last_user: id } } else { needs[id] };
            for source in expression.inputs.iter().filter_map(|input| self.source_of(input)) {
                references[source] += 1;
                needs[source].is_outside |= passed.is_outside;
                needs[source].last_user = needs[source].last_user.max(passed.last_user);
            }
        }
        needs
    }
}
