//! When the host program should collect its garbage. It sees only small wrappers, so it cannot tell by itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use cumo_cuda::Gpu;

/// Smaller blocks are not worth a copy, a collection or bookkeeping of their own.
pub(crate) const NOTABLE_BYTES: usize = 64 << 10;
/// The least garbage that starts a collection.
const LEAST_GARBAGE: usize = 32 << 20;
/// The same on the host, where collections are cheap enough: memory that comes back this soon is still in the cache.
const LEAST_HOST_GARBAGE: usize = 4 << 20;
/// Ops write some 10 GB/s, so this keeps collections under a third of the time. At twice this, the time that it takes
/// to free small blocks would by itself put off the next collection.
const HOST_BYTES_PER_SECOND_OF_COLLECTION: f64 = 2.5e10;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static MINOR_AT: AtomicUsize = AtomicUsize::new(LEAST_GARBAGE);
static MAJOR_AT: AtomicUsize = AtomicUsize::new(4 * LEAST_GARBAGE);

#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    Minor,
    Major,
}

#[inline]
pub(crate) fn note_allocated(bytes: usize) {
    LIVE.fetch_add(bytes, Relaxed);
}

#[inline]
pub(crate) fn note_freed(bytes: usize) {
    LIVE.fetch_sub(bytes, Relaxed);
}

/// The bytes of all blocks that exist, on any device.
pub fn live_bytes() -> usize {
    LIVE.load(Relaxed)
}

#[inline]
pub fn is_high() -> bool {
    live_bytes() > MINOR_AT.load(Relaxed)
}

/// Runs a minor collection, and a major one if what survives has doubled since the last. The next is due when the
/// bytes have doubled again, or on the host as soon as it is cheap beside the work, since reuse beats fresh pages.
pub fn relieve(mut collect: impl FnMut(Collection)) {
    let doubled = |least: usize| live_bytes().saturating_add(live_bytes().max(least));
    let start = Instant::now();
    collect(Collection::Minor);
    let affordable = (start.elapsed().as_secs_f64() * HOST_BYTES_PER_SECOND_OF_COLLECTION) as usize;
    if live_bytes() > MAJOR_AT.load(Relaxed) {
        collect(Collection::Major);
        MAJOR_AT.store(doubled(4 * LEAST_GARBAGE), Relaxed);
    } else {
        MAJOR_AT.fetch_min(doubled(4 * LEAST_GARBAGE), Relaxed);
    }
    let sooner = if Gpu::started().next().is_some() {
        usize::MAX
    } else {
        live_bytes().saturating_add(affordable.max(LEAST_HOST_GARBAGE))
    };
    MINOR_AT.store(doubled(LEAST_GARBAGE).min(sooner), Relaxed);
}

/// Gives the blocks that are kept for reuse back, on every device.
pub fn release_free_blocks() {
    cumo_cpu::release_free_blocks();
    Gpu::started().for_each(Gpu::release_free_blocks);
}
