//! Work on a thread of its own, so that Ruby's thread can attend to an interrupt meanwhile.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use cumo_ir::patience::{self, POLL};

use super::forking::Unlocked;

/// faer's recursive routines keep blocks on the stack.
const STACK_BYTES: usize = 8 << 20;

static LEFT_BEHIND: AtomicUsize = AtomicUsize::new(0);

/// What a [`Job`] shares with its thread. The work counts as left behind from the Job's end until this one's.
struct Shared(Interrupt);

impl Drop for Shared {
    fn drop(&mut self) {
        LEFT_BEHIND.fetch_sub(1, SeqCst);
    }
}

/// Dropping it asks the work to stop, and does not wait.
pub(super) struct Job<T> {
    outcome: Receiver<thread::Result<Result<T>>>,
    shared: Arc<Shared>,
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        LEFT_BEHIND.fetch_add(1, SeqCst);
        self.shared.0.raise();
    }
}

/// How many jobs still run that nobody waits for.
pub(super) fn left_behind() -> usize {
    LEFT_BEHIND.load(SeqCst)
}

impl<T: Send + 'static> Job<T> {
    /// For a thread that is without Ruby's lock. `None` if the system has no thread to give.
    pub(super) fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Option<Job<T>> {
        let ((sender, outcome), shared) = (mpsc::channel(), Arc::new(Shared(Interrupt::after(Duration::ZERO))));
        let (job, unlocked) = (Job { outcome, shared: shared.clone() }, Unlocked::begin());
        let run = move || {
            cumo_cpu::block_signals();
            drop(sender.send(catch_unwind(AssertUnwindSafe(|| patience::while_waiting(&shared.0, work)))));
            drop((sender, shared, unlocked));
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(run).ok().map(|_| job)
    }

    /// Waits for the job in the slot, and empties the slot. An interrupt ends the wait and leaves the job there.
    pub(super) fn finish(slot: &mut Option<Job<T>>) -> Result<T> {
        let job = slot.as_ref().expect("a job was started");
        let result = patience::poll(|| job.outcome.recv_timeout(POLL).ok())?;
        *slot = None;
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Asks the work to stop, and waits until it has.
    pub(super) fn stop(self) {
        self.shared.0.raise();
        drop(self.outcome.recv());
    }
}
