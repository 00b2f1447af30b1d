//! Threads that work beside the program's own: starting compilers on all cores, and stopping before the process does.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use cumo_ir::{Result, blocking};

use super::driver;
use super::gpu::{lock, poll};

/// NVRTC recurses deeply.
pub(super) const STACK_BYTES: usize = 16 << 20;
/// Each takes some 100 MB while it compiles.
const MAX_THREADS: usize = 16;
const MAX_JOBS: usize = 64;

type Job = Box<dyn FnOnce() + Send>;

/// The jobs that wait, and the number of threads.
static JOBS: Mutex<(VecDeque<Job>, usize)> = Mutex::new((VecDeque::new(), 0));
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);
static AT_WORK: AtomicUsize = AtomicUsize::new(0);
static IS_ENDING: AtomicBool = AtomicBool::new(false);

pub(super) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Counts a thread that is inside one of CUDA's libraries.
pub(super) struct AtWork(());

impl AtWork {
    /// `None` once the process is ending.
    pub fn begin() -> Option<AtWork> {
        AT_WORK.fetch_add(1, SeqCst);
        Some(AtWork(())).filter(|_| !IS_ENDING.load(SeqCst))
    }
}

impl Drop for AtWork {
    fn drop(&mut self) {
        AT_WORK.fetch_sub(1, SeqCst);
    }
}

pub(super) fn start(job: impl FnOnce() + Send + 'static) {
    UNFINISHED.fetch_add(1, Relaxed);
    let mut jobs = lock(&JOBS);
    jobs.0.push_back(Box::new(job));
    if jobs.1 < cores().min(MAX_THREADS) {
        jobs.1 += 1;
        drop(jobs);
        if thread::Builder::new().name("cumo-compiler".into()).stack_size(STACK_BYTES).spawn(serve).is_err() {
            serve();
        }
    }
}

fn serve() {
    while let Some(_at_work) = AtWork::begin() {
        let mut jobs = lock(&JOBS);
        let Some(job) = jobs.0.pop_front() else { return jobs.1 -= 1 };
        drop(jobs);
        job();
        UNFINISHED.fetch_sub(1, Relaxed);
    }
}

/// Waits while too many jobs do. It may fail with `WouldBlock`.
pub(super) fn keep_pace() -> Result<()> {
    let has_room = || UNFINISHED.load(Relaxed) < MAX_JOBS;
    if has_room() { Ok(()) } else { blocking::wait_for(|interrupt| poll(interrupt, || Ok(has_room()))) }
}

/// Whether a fork now could leave its child with a lock that nobody will release.
pub fn is_at_work() -> bool {
    !driver::is_forked() && AT_WORK.load(SeqCst) > 0
}

/// Drops the work that has not begun, and waits for the rest. The libraries unload at exit, which would crash a thread
/// that is still inside one. No GPU may be used afterwards.
pub fn finish() {
    IS_ENDING.store(true, SeqCst);
    while is_at_work() {
        thread::sleep(Duration::from_millis(1));
    }
}
