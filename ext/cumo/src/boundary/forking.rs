//! Keeping forks apart from work without Ruby's lock. A child would inherit that work's locks, and not its thread.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use magnus::Object;

use super::{Outcome, ruby};

const NAP: Duration = Duration::from_micros(200);

static UNLOCKED_THREADS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Marks a thread that forks, which may still compute, as in a signal's handler. The mark is on Ruby's thread, since
/// with M:N threads that may wake from a sleep on another native one. Without an `@`, Ruby code cannot see it.
const IS_FORKING: &str = "cumo_is_forking";

fn is_forking() -> Outcome<bool> {
    Ok(ruby().thread_current().ivar_get(IS_FORKING)?)
}

/// Counts a thread that works without Ruby's lock, for as long as it lives.
pub(super) struct Unlocked(());

impl Unlocked {
    fn begin() -> Unlocked {
        UNLOCKED_THREADS.fetch_add(1, SeqCst);
        Unlocked(())
    }

    pub(super) fn after_forks() -> Outcome<Unlocked> {
        loop {
            let unlocked = Unlocked::begin();
            if FORKS.load(SeqCst) == 0 || is_forking()? {
                return Ok(unlocked);
            }
            drop(unlocked);
            ruby().thread_sleep(NAP)?;
        }
    }

    pub(super) fn exists() -> bool {
        UNLOCKED_THREADS.load(SeqCst) > 0
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        UNLOCKED_THREADS.fetch_sub(1, SeqCst);
    }
}

/// Holds new work back, waits for what has begun, and calls `fork`. An interrupt ends the wait.
pub fn when_alone<T>(fork: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let (parent, was_forking) = (std::process::id(), is_forking()?);
    ruby().thread_current().ivar_set(IS_FORKING, true)?;
    FORKS.fetch_add(1, SeqCst);
    let outcome = (|| {
        while Unlocked::exists() || cumo_cuda::is_at_work() {
            ruby().thread_sleep(NAP)?;
        }
        fork()
    })();
    if std::process::id() == parent {
        FORKS.fetch_sub(1, SeqCst);
    } else {
        FORKS.store(0, SeqCst);
        UNLOCKED_THREADS.store(0, SeqCst);
    }
    ruby().thread_current().ivar_set(IS_FORKING, was_forking)?;
    outcome
}
