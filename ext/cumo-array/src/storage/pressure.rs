//! When the host program should collect its garbage. It sees only small wrappers, so it cannot tell by itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cumo_cuda::Gpu;
use cumo_ir::stats::Counter;
use parking_lot::Mutex;

/// Smaller blocks are not worth a copy, a collection or bookkeeping of their own.
pub(crate) const NOTABLE_BYTES: usize = 64 << 10;
/// The least garbage that starts a collection.
const LEAST_GARBAGE: usize = 32 << 20;
/// The same for a major one.
const LEAST_OLD_GARBAGE: usize = 128 << 20;
/// The host is crowded when arrays take one part in this many of its memory and swap.
const CROWDED_SHARE: usize = 4;
/// The least on the host, where collections are cheap enough: memory that comes back this soon is still in the cache.
const LEAST_HOST_GARBAGE: usize = 4 << 20;
/// Two cores write some 10 GB/s, so this keeps collections under a third of the time.
const HOST_BYTES_PER_SECOND_OF_COLLECTION: f64 = 2.5e10;
/// What it takes to free an object that has left the cache. Waiting saves none of that. If it counted, one late
/// collection would be slow, and so make the next one late too.
const SECONDS_TO_FREE_AN_OBJECT: f64 = 2e-7;
/// An H100 writes some 1,500 GB/s, so this keeps collections under a tenth of the time there.
const GPU_BYTES_PER_SECOND_OF_COLLECTION: f64 = 1.5e13;
/// A loop's use of memory swings by this factor at most. After a greater fall, the program has moved on.
const MAX_SWING: usize = 4;
/// Collections of known garbage take one part in this many of the time, at most, apart from the freeing itself.
const TIME_PER_COLLECTION: f64 = 25.0;
/// What it takes to free an array together with the work that was recorded for it.
const SECONDS_TO_FREE_A_RECIPE: f64 = 2e-6;
/// Among this many collections, one is likely to find a loop at its least.
const COLLECTIONS_PER_TROUGH: usize = 32;
/// Major collections that only keep a loop's memory level take one part in this many of the time, at most.
const TIME_PER_LEVELLING: f64 = 100.0;
/// A heap of more objects than this makes each collection slow, and a minor one by so much for each further object.
const SMALL_HEAP: usize = 200_000;
const SECONDS_TO_PASS_AN_OBJECT: f64 = 5e-9;

static TROUGH: Mutex<Trough> = Mutex::new(Trough::new());
static NEXT_LEVELLING: Mutex<Option<Instant>> = Mutex::new(None);
static NEXT_AFFORDABLE: Mutex<Option<Instant>> = Mutex::new(None);
static LIVE: Counter = Counter::new();
/// What was left after the last major collection, or after a later one that left less.
static SURVIVING: AtomicUsize = AtomicUsize::new(0);
static MINOR_AT: AtomicUsize = AtomicUsize::new(LEAST_GARBAGE);
/// If the last collection found little, the program needs that much memory at times, and may take it again.
static NEEDED: AtomicUsize = AtomicUsize::new(0);
/// Growth that is no garbage.
static EXPECTED: AtomicUsize = AtomicUsize::new(0);
/// The further garbage that a GPU may hold because the heap is large.
static SPARE: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    Minor,
    /// Only the library lets go, of what it keeps for computing values again.
    Recipes,
    Major,
}

/// The least that recent collections have left. It creeps up as a loop's state ages before it dies.
struct Trough {
    bytes: usize,
    collections: usize,
}

impl Trough {
    const fn new() -> Self {
        Self { bytes: usize::MAX, collections: 0 }
    }

    /// Notes what a collection `left`, and tells whether the trough has risen well above `level`.
    fn has_risen(&mut self, left: usize, level: usize) -> bool {
        *self = Self { bytes: self.bytes.min(left), collections: self.collections + 1 };
        self.collections == COLLECTIONS_PER_TROUGH
            && std::mem::replace(self, Self::new()).bytes > level + (level / 4).max(LEAST_HOST_GARBAGE)
    }
}

#[inline]
pub(crate) fn note_allocated(bytes: usize) {
    LIVE.add(bytes);
}

#[inline]
pub(crate) fn note_freed(bytes: usize) {
    LIVE.subtract(bytes);
    // Ruby's own collections free blocks too, and what was allowed beside those is too much beside the rest.
    if bytes >= NOTABLE_BYTES {
        let left = live_bytes();
        let needed = NEEDED.load(Relaxed).min(left.saturating_mul(MAX_SWING));
        MINOR_AT.fetch_min(needed.max(left + expected_beside(left) + growth_allowed(left)), Relaxed);
    }
}

/// Tells that a collection would free much, which brings the next one forward if there is time for it.
pub(crate) fn note_garbage() {
    if has_come(&NEXT_AFFORDABLE) {
        MINOR_AT.store(0, Relaxed);
    }
}

fn has_come(time: &Mutex<Option<Instant>>) -> bool {
    time.lock().is_none_or(|time| time <= Instant::now())
}

/// Tells that a loop's state has been set aside, so that the loop will take as much again. If that started a collection,
/// the collection would set the new state aside, and so on.
pub(crate) fn expect_growth(bytes: usize) {
    EXPECTED.store(bytes, Relaxed);
}

fn expected_beside(bytes: usize) -> usize {
    EXPECTED.load(Relaxed).min(bytes)
}

/// Any less, and a loop can fall into a major collection for each result: two collections in a row age a result, so
/// that only the next major one frees it.
fn growth_allowed(bytes: usize) -> usize {
    (bytes / 2).max(LEAST_OLD_GARBAGE) + SPARE.load(Relaxed)
}

/// A GPU fills memory far faster than a large heap can be collected. The host's memory bounds this too, since the
/// garbage may be there.
fn spare_on(gpu_bytes: usize, host_bytes: usize, heap_seconds: f64) -> usize {
    ((heap_seconds * GPU_BYTES_PER_SECOND_OF_COLLECTION) as usize).min(gpu_bytes / 4).min(host_bytes / 16)
}

/// Whether the system might soon kill the process. A GPU refuses an allocation instead, which starts a collection.
fn is_host_crowded() -> bool {
    Gpu::started().next().is_none() && live_bytes() > cumo_cpu::total_memory() / CROWDED_SHARE
}

/// The bytes of all blocks that exist, on any device.
#[inline]
pub fn live_bytes() -> usize {
    LIVE.get() as usize
}

#[inline]
pub fn is_high() -> bool {
    live_bytes() > MINOR_AT.load(Relaxed)
}

/// Runs a minor collection, and a major one if what survives has grown too much since the last. The next is due after
/// as much growth again, or as soon as it is cheap beside the work, since reuse beats fresh memory.
/// `collect` gives the number of objects that it freed, and the seconds of work that it took.
pub fn relieve(heap_objects: usize, mut collect: impl FnMut(Collection) -> (usize, f64)) {
    let heap_seconds = heap_objects.saturating_sub(SMALL_HEAP) as f64 * SECONDS_TO_PASS_AN_OBJECT;
    let spare =
        Gpu::started().next().map_or(0, |gpu| spare_on(gpu.total_memory(), cumo_cpu::total_memory(), heap_seconds));
    SPARE.store(spare, Relaxed);
    let (start, before) = (Instant::now(), live_bytes());
    let (freed, seconds) = collect(Collection::Minor);
    // Large arrays are shared among the cores, which write faster together, while a collection keeps all but one idle.
    let is_of_large_arrays = before.saturating_sub(live_bytes()) / freed.max(1) >= NOTABLE_BYTES;
    let pairs_of_cores = if is_of_large_arrays { cumo_cpu::thread_count().div_ceil(2) } else { 1 };
    let mut surviving = SURVIVING.load(Relaxed).min(live_bytes());
    let allowed = |surviving| if is_host_crowded() { LEAST_OLD_GARBAGE } else { growth_allowed(surviving) };
    let expected = surviving + expected_beside(surviving);
    let is_creeping = TROUGH.lock().has_risen(live_bytes(), expected) && has_come(&NEXT_LEVELLING);
    let has_grown = || live_bytes() > expected + allowed(surviving);
    // Often recipes hold the growth, and they cost far less to drop than a major collection does.
    if has_grown() {
        collect(Collection::Recipes);
    }
    let mut major_seconds = 0.0;
    if is_creeping || has_grown() {
        (_, major_seconds) = collect(Collection::Major);
        *NEXT_LEVELLING.lock() = Some(start + Duration::from_secs_f64(major_seconds * TIME_PER_LEVELLING));
        surviving = live_bytes();
    }
    SURVIVING.store(surviving, Relaxed);
    let marking = (seconds - freed as f64 * SECONDS_TO_FREE_A_RECIPE).max(heap_seconds);
    // After a major one there is a pause as long, or the next results would age too, and bring on another.
    *NEXT_AFFORDABLE.lock() =
        Some(start + Duration::from_secs_f64(marking * TIME_PER_COLLECTION + 2.0 * major_seconds));
    let affordable = match Gpu::started().next() {
        Some(_) => ((seconds * GPU_BYTES_PER_SECOND_OF_COLLECTION) as usize).max(LEAST_GARBAGE),
        None => affordable_on_host(seconds, freed).saturating_mul(pairs_of_cores),
    };
    let garbage = allowed(surviving).min(live_bytes().max(LEAST_GARBAGE)).min(affordable).max(spare);
    let next = live_bytes().saturating_add(expected_beside(live_bytes()) + garbage);
    NEEDED.store(if before.saturating_sub(live_bytes()) < garbage / 2 { next } else { 0 }, Relaxed);
    MINOR_AT.store(next, Relaxed);
}

/// The bytes of garbage that pay for a collection like this one.
fn affordable_on_host(seconds: f64, freed: usize) -> usize {
    let avoidable = seconds - freed as f64 * SECONDS_TO_FREE_AN_OBJECT;
    ((avoidable * HOST_BYTES_PER_SECOND_OF_COLLECTION) as usize).max(LEAST_HOST_GARBAGE)
}

/// Gives the blocks that are kept for reuse back, on every device.
pub fn release_free_blocks() {
    cumo_cpu::release_free_blocks();
    Gpu::started().for_each(Gpu::release_free_blocks);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where the garbage between two collections settles, for a cost of marking and arrays of one size.
    fn settled(marking_seconds: f64, array_bytes: usize) -> usize {
        (0..50).fold(LEAST_GARBAGE, |garbage, _| {
            let objects = garbage / array_bytes;
            affordable_on_host(marking_seconds + objects as f64 * SECONDS_TO_FREE_AN_OBJECT, objects)
        })
    }

    #[test]
    fn a_trough_rises_with_old_garbage_but_not_with_a_swing() {
        let has_risen = |megabytes: fn(usize) -> usize| {
            let mut trough = Trough::new();
            (0..4 * COLLECTIONS_PER_TROUGH).any(|step| trough.has_risen(megabytes(step) << 20, 10 << 20))
        };
        assert!(!has_risen(|step| 10 + step % 7 * 50));
        assert!(has_risen(|step| 10 + step / 8));
    }

    #[test]
    fn a_large_heap_lets_a_gpu_hold_garbage_within_both_memories() {
        const GB: usize = 1 << 30;
        assert_eq!(spare_on(80 * GB, 1024 * GB, 0.0), 0);
        assert_eq!(spare_on(80 * GB, 1024 * GB, 4e-3), 20 * GB);
        assert_eq!(spare_on(80 * GB, 32 * GB, 4e-3), 2 * GB);
    }

    #[test]
    fn only_a_large_heap_puts_collections_off() {
        for array_bytes in [500, 4000, 1 << 20] {
            assert_eq!(settled(5e-5, array_bytes), LEAST_HOST_GARBAGE);
            assert!(settled(2e-3, array_bytes) > LEAST_GARBAGE);
        }
    }
}
