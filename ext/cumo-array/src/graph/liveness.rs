//! Guessing whether the program will use a value again.
//!
//! Ruby has no reference counts, so a temporary looks alive until a collection. But loops repeat themselves. A *site*
//! is a place in the program, known by the last few primitives recorded before it, and a value's *trace* is a digest of
//! the sites that have used it. When the trace equals the one with which an earlier value of its site ended, the value
//! has had its last use. Processors predict dead cache blocks in the same way.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustc_hash::FxBuildHasher;

use super::{Flag, Node};

const SITES: usize = 4096;
/// For how many of its next values a site remembers a surprise.
const SHORT_MEMORY: u32 = 64;
/// The same for its first, second and later guesses that cost a replay. A loop's first rounds often mislead once.
const MEMORY_OF_MISTAKES: [u32; 4] = [4, 64, 1 << 10, 1 << 16];
/// These bits of a trace count its uses.
const LENGTH: u32 = 0xff;
/// A trace that no value has.
const UNMATCHED: u32 = LENGTH + 1;
/// From this age on, counted in later values of its site, a value that has been used is expected to be finished.
const OLD: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Dead,
    Unknown,
    Live,
}

/// What has lately become of a site's values.
#[derive(Clone, Copy)]
pub enum Habit {
    /// A kernel stored one and nothing else, on the way to other values.
    StoredAlone,
    /// One was a total that nothing read, and was computed so that old operands could go.
    Lagging,
}

#[derive(Clone, Copy)]
pub struct Site {
    id: u32,
    /// The primitives that lead up to it, a byte for each.
    context: u64,
    /// How many its thread had recorded before it.
    clock: u32,
}

/// A node's own part.
#[derive(Default)]
pub(super) struct History {
    site: AtomicU32,
    /// Counted from 1 among the values of its site; 0 until it is published.
    instance: AtomicU32,
    trace: AtomicU32,
    /// The clock of the last use, which an operation that is tried again must not count twice.
    used_at: AtomicU32,
    uses: AtomicU32,
}

/// Threads may race on these, and sites may push each other out. Either only spoils a guess.
struct Record {
    site: AtomicU32,
    instances: AtomicU32,
    /// Of its newest value, the one before, and the one before that.
    traces: [AtomicU32; 3],
    /// The trace with which its values are expected to end.
    usual: AtomicU32,
    /// Up to these instances, its values are gathered to be used later; are overwritten in the end; are used again.
    collected_until: AtomicU32,
    overwritten_until: AtomicU32,
    live_until: AtomicU32,
    /// The same for each [`Habit`].
    habits_until: [AtomicU32; 2],
    /// The last instance that was stored alone.
    last_stored: AtomicU32,
    mistakes: AtomicU32,
}

impl Record {
    /// Makes one of its fields hold for at least so many more instances.
    fn remember(&self, until: &AtomicU32, span: u32) {
        until.store(self.instances.load(Relaxed).saturating_add(span).max(until.load(Relaxed)), Relaxed);
    }
}

// SAFETY: all zeros are valid atomics.
static RECORDS: [Record; SITES] = unsafe { std::mem::zeroed() };
/// Nodes before this serial have been through a full collection, so those that still have an array are alive.
/// Without a collector, that holds for all.
static COLLECTED_BEFORE: AtomicU64 = AtomicU64::new(u64::MAX);

thread_local! {
    /// The context and the clock. Ruby threads that share a native one merely blur each other's sites.
    static RECENT: Cell<(u64, u32)> = const { Cell::new((0, 1)) };
}

fn digest(value: impl std::hash::Hash) -> u32 {
    // The hasher's multiplications carry only upward, so the halves are mixed once more.
    let hash = FxBuildHasher.hash_one(value);
    (FxBuildHasher.hash_one(hash ^ hash >> 32) as u32) | 1
}

impl Site {
    /// Of a node that is about to be published.
    pub fn of(node: &Node) -> Site {
        let ((earlier, clock), own) = (RECENT.get(), digest((node.name, node.dtype, node.shape.len())));
        let context = earlier << 8 | u64::from(own >> 8 & 0xff);
        let id = digest((context, own, node.size().max(1).ilog2()));
        node.history.site.store(id, Relaxed);
        Site { id, context, clock }
    }

    /// Its own record, or the one that it would take over: of two, the one that has seen fewer values.
    fn record(id: u32) -> &'static Record {
        let pair = [1, 14].map(|shift| &RECORDS[(id >> shift) as usize % SITES]);
        let rank = |record: &Record| (record.site.load(Relaxed) != id, record.instances.load(Relaxed));
        pair[usize::from(rank(pair[1]) < rank(pair[0]))]
    }

    /// Counts the node among the site's values, once nothing can fail any more.
    pub fn publish(self, node: &Node) {
        RECENT.set((self.context, self.clock.wrapping_add(1)));
        let record = Site::record(self.id);
        if record.site.load(Relaxed) != self.id {
            record.site.store(self.id, Relaxed);
            let counts = [&record.instances, &record.collected_until, &record.overwritten_until, &record.live_until];
            counts
                .into_iter()
                .chain(&record.habits_until)
                .chain([&record.last_stored, &record.mistakes, &record.usual])
                .chain(&record.traces)
                .for_each(|count| count.store(0, Relaxed));
        }
        // One short life, such as that of a loop's last value, says nothing of the next ones.
        let [finished, before] = [1, 2].map(|age| record.traces[age].load(Relaxed));
        if finished == before || finished & LENGTH >= record.usual.load(Relaxed) & LENGTH {
            record.usual.store(finished, Relaxed);
        }
        for age in [2, 1] {
            record.traces[age].store(record.traces[age - 1].load(Relaxed), Relaxed);
        }
        record.traces[0].store(0, Relaxed);
        let instance = record.instances.load(Relaxed).wrapping_add(1);
        record.instances.store(instance, Relaxed);
        node.history.instance.store(instance, Relaxed);
        node.set(Flag::Published);
    }

    /// An arbitrary one of the numbers, which is always the same for the site.
    pub fn choose_from(self, numbers: Range<u32>) -> u32 {
        numbers.start + (self.id >> 8) % numbers.len() as u32
    }

    /// Whether its next value is likely to share the fate of the latest.
    pub fn has(self, habit: Habit) -> bool {
        let record = Site::record(self.id);
        record.site.load(Relaxed) == self.id
            && record.instances.load(Relaxed) < record.habits_until[habit as usize].load(Relaxed)
    }

    pub fn note(self, habit: Habit) {
        let record = Site::record(self.id);
        if record.site.load(Relaxed) == self.id {
            record.remember(&record.habits_until[habit as usize], SHORT_MEMORY);
        }
    }

    /// Of a read from outside the graph.
    pub fn of_reader() -> Site {
        let (context, clock) = RECENT.get();
        Site { id: 0, context, clock }
    }

    /// Tells that the read has succeeded, so that the next use is another one.
    pub fn finish_reading(self) {
        RECENT.set((self.context, self.clock.wrapping_add(1)));
    }
}

impl Node {
    /// Its site's record, and how many values the site has made since this one.
    fn record(&self) -> Option<(&'static Record, u32)> {
        let (site, instance) = (self.history.site.load(Relaxed), self.history.instance.load(Relaxed));
        let record = Site::record(site);
        let age = record.instances.load(Relaxed).checked_sub(instance)?;
        (instance > 0 && record.site.load(Relaxed) == site).then_some((record, age))
    }

    fn remember(&self, field: fn(&Record) -> &AtomicU32, span: u32) {
        if let Some((record, _)) = self.record() {
            record.remember(field(record), span);
        }
    }

    pub fn note_use(&self, user: Site) {
        let history = &self.history;
        if history.used_at.load(Relaxed) == user.clock {
            return;
        }
        history.uses.store(history.uses.load(Relaxed).saturating_add(1), Relaxed);
        if self.is(Flag::Spent) || self.is(Flag::Evicted) {
            self.set(Flag::Reused);
        }
        if self.is(Flag::Evicted) {
            self.note_mistake();
        }
        history.used_at.store(user.clock, Relaxed);
        let earlier = history.trace.load(Relaxed);
        let trace = digest((earlier, user.context)) & !LENGTH | ((earlier & LENGTH) + 1).min(LENGTH);
        history.trace.store(trace, Relaxed);
        match self.record() {
            Some((record, age @ ..OLD)) => record.traces[age as usize].store(trace, Relaxed),
            _ => self.remember(|record| &record.collected_until, SHORT_MEMORY),
        }
    }

    /// Whether an earlier value of its site had to be computed again, not long ago.
    pub fn is_kept_after_mistake(&self) -> bool {
        self.record().is_some_and(|(record, _)| record.instances.load(Relaxed) <= record.live_until.load(Relaxed))
    }

    pub fn note_mistake(&self) {
        let Some((record, age)) = self.record() else { return };
        let is_news = !self.is_kept_after_mistake();
        let count = (record.mistakes.load(Relaxed) + u32::from(is_news)).clamp(1, MEMORY_OF_MISTAKES.len() as u32);
        record.mistakes.store(count, Relaxed);
        if is_news || age >= OLD {
            // A loop that is run again is likely to keep as many values.
            self.remember(
                |record| &record.live_until,
                MEMORY_OF_MISTAKES[count as usize - 1].saturating_mul(age.max(1)),
            );
        }
    }

    /// Tells that its array reads the block from now on. Those uses go uncounted, so its trace would end too soon.
    pub fn note_bypassed(&self) {
        if let Some((record, age @ ..OLD)) = self.record() {
            record.traces[age as usize].store(UNMATCHED, Relaxed);
        }
    }

    pub fn note_overwritten(&self) {
        self.set(Flag::Overwritten);
        self.remember(|record| &record.overwritten_until, SHORT_MEMORY);
    }

    /// Tells that a kernel has stored it and nothing else, on the way to other values.
    pub fn note_stored_alone(&self) {
        let Some((record, _)) = self.record() else { return };
        let instance = self.history.instance.load(Relaxed);
        // Once is often just the start of a loop.
        if instance > 1 && record.last_stored.load(Relaxed) == instance - 1 {
            record.remember(&record.habits_until[Habit::StoredAlone as usize], SHORT_MEMORY);
        }
        record.last_stored.store(instance, Relaxed);
    }

    pub fn uses(&self) -> u32 {
        self.history.uses.load(Relaxed)
    }

    /// Whether its site has made values before, so that its own fate may come to be guessed.
    pub fn is_from_a_loop(&self) -> bool {
        let site = self.history.site.load(Relaxed);
        let earlier_values = if self.is(Flag::Published) { 1 } else { 0 };
        Site::record(site).site.load(Relaxed) == site && Site::record(site).instances.load(Relaxed) > earlier_values
    }

    /// Tells that the host program has just collected all of its garbage.
    pub fn note_full_collection() {
        COLLECTED_BEFORE.store(Node::next_serial(), Relaxed);
    }

    /// Whether it would have no array any more if the program had dropped it.
    pub fn has_been_through_collection(&self) -> bool {
        self.serial < COLLECTED_BEFORE.load(Relaxed)
    }

    /// Whether kernels have taken it in, and it seems to be needed no more.
    pub fn has_been_used_up(&self) -> bool {
        self.is(Flag::Retired) && self.fate() != Fate::Live
    }

    /// Whether anything that has not been recorded yet will use it.
    pub fn fate(&self) -> Fate {
        if !self.has_array() {
            return Fate::Dead;
        }
        if self.is(Flag::Reused) || self.is(Flag::Retired) && self.has_been_through_collection() {
            return Fate::Live;
        }
        let (Some((record, age)), trace @ 1..) = (self.record(), self.history.trace.load(Relaxed)) else {
            return Fate::Unknown;
        };
        let holds = |until: &AtomicU32| record.instances.load(Relaxed) <= until.load(Relaxed);
        match record.usual.load(Relaxed) {
            _ if holds(&record.live_until) => Fate::Live,
            _ if age >= OLD && !holds(&record.collected_until) => Fate::Dead,
            _ if holds(&record.overwritten_until) && !self.is(Flag::Overwritten) => Fate::Live,
            _ if holds(&record.collected_until) => Fate::Unknown,
            usual if trace == usual => Fate::Dead,
            0 => Fate::Unknown,
            _ => Fate::Live,
        }
    }
}
