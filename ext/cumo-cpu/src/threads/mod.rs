//! Sharing work among a private pool of threads.

mod crew;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use crew::Crew;
use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The work, in additions, that pays for waking one more thread: about 50 µs.
const COST_PER_THREAD: usize = 600_000;
const MAX_THREADS: usize = 1024;

/// `CUMO_NUM_THREADS`, or the number of cores.
pub fn thread_count() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| {
        let wanted = std::env::var("CUMO_NUM_THREADS").ok().and_then(|text| text.trim().parse().ok());
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        wanted.filter(|&count| count > 0).unwrap_or_else(cores).min(MAX_THREADS)
    })
}

pub fn is_worth_sharing(cost: usize) -> bool {
    cost >= 2 * COST_PER_THREAD
}

/// How many threads work of this cost deserves.
pub fn threads_for(cost: usize) -> usize {
    if is_worth_sharing(cost) { (cost / COST_PER_THREAD).min(thread_count()) } else { 1 }
}

pub fn pool() -> Option<&'static ThreadPool> {
    crew().map(|crew| &crew.pool)
}

/// A forked child has none of its parent's threads, so it leaves that pool alone and makes its own.
fn crew() -> Option<&'static Crew> {
    static CURRENT: AtomicPtr<(u32, Crew)> = AtomicPtr::new(std::ptr::null_mut());
    let (current, process) = (CURRENT.load(Ordering::Acquire), std::process::id());
    // SAFETY: a published pool is never freed.
    if let Some((_, crew)) = unsafe { current.as_ref() }.filter(|(owner, _)| *owner == process) {
        return Some(crew);
    }
    let builder = ThreadPoolBuilder::new().num_threads(thread_count()).thread_name(|index| format!("cumo-{index}"));
    let fresh = Box::into_raw(Box::new((process, Crew::new(builder.start_handler(|_| block_signals()).build().ok()?))));
    if CURRENT.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
        // SAFETY: it was never published.
        drop(unsafe { Box::from_raw(fresh) });
    }
    crew()
}

/// Signals from outside are for the threads of the host program.
pub fn block_signals() {
    // SAFETY: the set is a local that `sigfillset` initialises.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&mut signals, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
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
