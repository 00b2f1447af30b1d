//! Fetching what is about to be freed.
//!
//! Ruby frees objects in bulk, when they have long left the cache, and for the most part the newest first. So each one
//! carries the addresses of one that was made a little earlier. They are only ever prefetched, so stale ones do no harm.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Cache, LINE_BYTES, prefetch_line};

/// Freeing so many takes longer than a fetch from memory, and few values are used any later.
const DISTANCE: usize = 32;

/// The addresses of the `N` parts of the latest things of one kind. Threads that race on it only spoil a prefetch.
pub struct Trail<const N: usize> {
    count: AtomicUsize,
    latest: [[AtomicUsize; N]; DISTANCE],
}

/// The parts of an earlier thing.
#[derive(Clone, Copy)]
pub struct Earlier<const N: usize>([usize; N]);

impl<const N: usize> Trail<N> {
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Trail { count: AtomicUsize::new(0), latest: [const { [const { AtomicUsize::new(0) }; N] }; DISTANCE] }
    }

    /// What the next thing should carry.
    #[inline(always)]
    pub fn earlier(&self) -> Earlier<N> {
        Earlier(self.latest[self.count.load(Relaxed) % DISTANCE].each_ref().map(|part| part.load(Relaxed)))
    }

    #[inline(always)]
    pub fn add(&self, parts: [usize; N]) {
        let count = self.count.load(Relaxed);
        self.latest[count % DISTANCE].iter().zip(parts).for_each(|(slot, part)| slot.store(part, Relaxed));
        self.count.store(count.wrapping_add(1), Relaxed);
    }
}

impl<const N: usize> Earlier<N> {
    /// Asks for so many bytes of each part. Unlike in [`super::prefetch`], no branch depends on where a part starts.
    #[inline(always)]
    pub fn fetch(&self, bytes: [usize; N]) {
        for (start, bytes) in self.0.into_iter().zip(bytes) {
            (0..bytes).step_by(LINE_BYTES).chain([bytes - 1]).for_each(|byte| {
                prefetch_line(Cache::L1, start.wrapping_add(byte));
            });
        }
    }
}
