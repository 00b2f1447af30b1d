//! The nodes that need attention even when no array asks for them. None is kept alive by being here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Fate, Flag, Node};
use crate::backend::Device;
use crate::storage::{Block, pressure};

/// A checkpoint makes transient values permanent, which bounds a replay and the memory of its recipes. It costs a loop
/// one copy of its state, so within these numbers of nodes it waits until the recipes take as much.
const NODES_BETWEEN_CHECKPOINTS: Range<u64> = 2048..32768;
const BYTES_PER_NODE: u64 = 512;
/// It also comes when new index lists take as much as the state, and more than this.
const LEAST_LIST_BYTES: usize = 4 << 20;
/// About as many as a window of a loop holds.
const MAX_REDUCTIONS: usize = 128;
/// More than most loops store in a round.
const RECENT_TRANSIENTS: usize = 16;

struct Registry {
    transients: Vec<Weak<Node>>,
    /// How often the newest of them have been looked at since all were.
    glances: usize,
    /// The serials of the next node at the last checkpoint, and when another is next considered.
    last_checkpoint: u64,
    next_review: u64,
    /// The bytes of the index lists since the last checkpoint. They are blocks, which a recipe cannot let go of.
    list_bytes: usize,
    /// The latest reductions that were left pending, oldest first.
    reductions: Vec<Weak<Node>>,
    /// Results that read far more bytes than they would take, and the length at which dropped ones are next removed.
    small_readers: (Vec<Weak<Node>>, usize),
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    transients: Vec::new(),
    glances: 0,
    last_checkpoint: 0,
    next_review: NODES_BETWEEN_CHECKPOINTS.start,
    list_bytes: 0,
    reductions: Vec::new(),
    small_readers: (Vec::new(), 0),
});

fn alive(nodes: &[Weak<Node>]) -> Vec<Arc<Node>> {
    nodes.iter().filter_map(Weak::upgrade).collect()
}

pub fn add_transient(node: &Arc<Node>) {
    REGISTRY.lock().transients.push(Arc::downgrade(node));
}

/// Makes all transient values permanent, so that nothing alive refers to the work that led to them.
pub fn checkpoint() {
    evict_dead();
    let mut registry = REGISTRY.lock();
    // The growth that the last one expects is still to come.
    if registry.last_checkpoint == Node::next_serial() && registry.transients.is_empty() {
        return;
    }
    (registry.last_checkpoint, registry.list_bytes) = (Node::next_serial(), 0);
    registry.next_review = registry.last_checkpoint + NODES_BETWEEN_CHECKPOINTS.start;
    let transients = std::mem::take(&mut registry.transients);
    drop(registry);
    let nodes = alive(&transients);
    pressure::expect_growth(nodes.iter().filter(|node| node.is_transient()).map(|node| node.bytes()).sum());
    nodes.iter().for_each(|node| node.pin());
}

/// Tells of an index list, which recipes may come to hold. One that a loop uses again counts once.
pub fn add_list(list: &Block) {
    if list.bytes < pressure::NOTABLE_BYTES || list.is_listed.swap(true, Ordering::Relaxed) {
        return;
    }
    let mut registry = REGISTRY.lock();
    registry.list_bytes = registry.list_bytes.saturating_add(list.bytes);
    if registry.list_bytes > LEAST_LIST_BYTES && registry.list_bytes > registry.evict_dead(0) {
        drop(registry);
        checkpoint();
        pressure::note_garbage();
    }
}

/// After a long replay it is always due, so that a program's mistakes together cost no more than its own work.
pub fn checkpoint_if_due(has_replayed: bool) {
    let (now, mut registry) = (Node::next_serial(), REGISTRY.lock());
    let nodes = now.saturating_sub(registry.last_checkpoint);
    if now < registry.next_review && !(has_replayed && nodes >= NODES_BETWEEN_CHECKPOINTS.start) {
        return;
    }
    registry.next_review = now + NODES_BETWEEN_CHECKPOINTS.start;
    drop(registry);
    let state_in_nodes = evict_dead() as u64 / BYTES_PER_NODE;
    let is_due = has_replayed || nodes >= state_in_nodes.min(NODES_BETWEEN_CHECKPOINTS.end);
    if is_due {
        checkpoint();
    }
    // Dropped arrays hold on to their recipes, and through those to the values of the checkpoint before. Between
    // checkpoints that is nothing beside a large state, and collecting it cost a stencil on a GPU a quarter of its time.
    if is_due || state_in_nodes < NODES_BETWEEN_CHECKPOINTS.end {
        pressure::note_garbage();
    }
}

/// Frees the transient values that have come to look dead since their last kernel, and returns the bytes of the rest.
pub fn evict_dead() -> usize {
    REGISTRY.lock().evict_dead(0)
}

/// The same before an allocation. A loop that keeps its history has many, so the older ones are seldom looked at.
pub fn evict_some_dead() {
    let mut registry = REGISTRY.lock();
    let older = registry.transients.len().saturating_sub(RECENT_TRANSIENTS);
    registry.glances += 1;
    let first = if registry.glances * RECENT_TRANSIENTS < older { older } else { 0 };
    registry.evict_dead(first);
}

impl Registry {
    fn evict_dead(&mut self, first: usize) -> usize {
        let mut bytes = 0;
        let is_gone = |node: &mut Weak<Node>| {
            let Some(node) = node.upgrade().filter(|node| node.is_transient()) else { return true };
            let is_dead = node.waiting_users() == 0 && node.fate() == Fate::Dead && node.evict();
            bytes += if is_dead { 0 } else { node.bytes() };
            is_dead
        };
        self.transients.extract_if(first.., is_gone).for_each(drop);
        if first == 0 {
            self.glances = 0;
        }
        bytes
    }
}

pub fn reductions() -> Vec<Arc<Node>> {
    let reductions = &mut REGISTRY.lock().reductions;
    reductions.retain(|node| node.upgrade().is_some_and(|node| !node.is(Flag::Retired)));
    alive(reductions)
}

pub fn add_reduction(node: &Arc<Node>) {
    let reductions = &mut REGISTRY.lock().reductions;
    reductions.drain(..(reductions.len() + 1).saturating_sub(MAX_REDUCTIONS));
    reductions.push(Arc::downgrade(node));
}

pub fn small_readers() -> Vec<Arc<Node>> {
    alive(&REGISTRY.lock().small_readers.0)
}

pub fn add_small_reader(node: &Arc<Node>) {
    let (readers, limit) = &mut REGISTRY.lock().small_readers;
    if readers.len() >= *limit {
        readers.retain(|reader| reader.strong_count() > 0);
        *limit = 2 * readers.len() + 64;
    }
    readers.push(Arc::downgrade(node));
}

type Results = BTreeMap<u64, (Device, Weak<Node>)>;

/// Only a program that uses events needs to find all pending results, so no other pays for listing them.
static TRACKS_RESULTS: AtomicBool = AtomicBool::new(false);
/// The contents of arrays by their serials, and the length at which dropped ones are next removed.
static RESULTS: Mutex<(Results, usize)> = Mutex::new((BTreeMap::new(), 0));

pub fn start_tracking_results() {
    TRACKS_RESULTS.store(true, Ordering::Relaxed);
}

#[inline]
pub fn add_result(node: &Arc<Node>) {
    if TRACKS_RESULTS.load(Ordering::Relaxed) {
        let (results, limit) = &mut *RESULTS.lock();
        if results.len() >= *limit {
            results.retain(|_, (_, result)| result.strong_count() > 0);
            *limit = 2 * results.len() + 64;
        }
        results.insert(node.serial, (node.device, Arc::downgrade(node)));
    }
}

pub fn oldest_result(device: Device) -> Option<Arc<Node>> {
    let (results, _) = &mut *RESULTS.lock();
    loop {
        let (&serial, (_, result)) = results.iter().find(|(_, (its, _))| *its == device)?;
        match result.upgrade() {
            None => results.remove(&serial),
            found => return found,
        };
    }
}

pub fn remove_result(node: &Node) {
    RESULTS.lock().0.remove(&node.serial);
}
