//! Sharing work among a private pool of threads.

mod crew;
mod pools;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use pools::crew;
pub use pools::{block_signals, thread_count, with_private_pool};

/// The work, in additions, that pays for waking one more thread: about 50 µs.
const COST_PER_THREAD: usize = 600_000;

pub fn is_worth_sharing(cost: usize) -> bool {
    cost >= 2 * COST_PER_THREAD
}

/// How many threads work of this cost deserves.
pub fn threads_for(cost: usize) -> usize {
    if is_worth_sharing(cost) { (cost / COST_PER_THREAD).min(thread_count()) } else { 1 }
}

/// Numbered units of work, which threads claim in ascending order.
pub struct Units<'a> {
    next: AtomicUsize,
    count: usize,
    abandoned: AtomicBool,
    interrupt: &'a Interrupt,
}

impl Units<'_> {
    /// A claimed unit is finished, unless [`Units::is_abandoned`] says that nothing matters any more.
    #[inline]
    pub fn claim(&self) -> Option<usize> {
        let unit = self.next.fetch_add(1, Ordering::Relaxed);
        (unit < self.count && !self.is_abandoned()).then_some(unit)
    }

    #[inline]
    pub fn is_abandoned(&self) -> bool {
        if self.interrupt.is_due() {
            self.abandoned.store(true, Ordering::Relaxed);
        }
        self.abandoned.load(Ordering::Relaxed)
    }
}

/// Runs `worker` on up to `threads` threads, the caller's among them. A worker may fail only before it claims a unit;
/// the others then do its share, so work that has begun is always finished.
pub fn share(
    count: usize,
    threads: usize,
    interrupt: &Interrupt,
    worker: &(dyn Fn(&Units<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let units = Units { next: AtomicUsize::new(0), count, abandoned: AtomicBool::new(false), interrupt };
    let threads = threads.min(count);
    let outcome = match (threads > 1).then(crew).flatten() {
        None => worker(&units),
        Some(crew) => {
            let helped = AtomicBool::new(false);
            let help = || _ = helped.fetch_or(worker(&units).is_ok(), Ordering::Relaxed);
            let own = crew.run(threads - 1, &help, || worker(&units));
            if helped.into_inner() { Ok(()) } else { own }
        }
    };
    if units.abandoned.into_inner() { interrupt.check() } else { outcome }
}

/// [`share`] for work that needs no state of its own.
pub fn for_each(count: usize, threads: usize, interrupt: &Interrupt, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
    share(count, threads, interrupt, &|units| {
        while let Some(unit) = units.claim() {
            work(unit);
        }
        Ok(())
    })
}
