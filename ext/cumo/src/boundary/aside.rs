//! Work that spends long inside a library that cannot be stopped. It runs on a thread of its own, so that an interrupt
//! can leave it behind.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Result, patience};

use super::forking::Unlocked;
use super::{Outcome, compute};

const POLL: Duration = Duration::from_millis(10);
/// faer's recursive routines keep blocks on the stack.
const STACK_BYTES: usize = 8 << 20;

struct Job<T> {
    outcome: Receiver<thread::Result<Result<T>>>,
    interrupt: Arc<Interrupt>,
}

impl<T: Send + 'static> Job<T> {
    fn start(work: Arc<impl Fn() -> Result<T> + Send + Sync + 'static>) -> Option<Job<T>> {
        let ((sender, outcome), interrupt) = (mpsc::channel(), Arc::new(Interrupt::after(Duration::ZERO)));
        let (unlocked, its_interrupt) = (Unlocked::begin(), interrupt.clone());
        let run = move || {
            cumo_cpu::block_signals();
            let result = catch_unwind(AssertUnwindSafe(|| patience::while_waiting(&its_interrupt, &*work)));
            // Arrays that were still shared would be copied at their next write.
            drop(work);
            drop(sender.send(result));
            drop((sender, unlocked));
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(run).ok().map(|_| Job { outcome, interrupt })
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.interrupt.raise();
    }
}

/// CUDA's libraries unload at exit, which would crash a thread that is still inside one.
fn outlast_jobs_at_exit() {
    extern "C" fn wait() {
        while Unlocked::exists() {
            thread::sleep(POLL);
        }
    }

    static REGISTERED: Once = Once::new();
    // SAFETY: the handler only waits, and the extension is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait) });
}

/// As [`compute`], for work that writes only to arrays of its own.
pub fn compute_aside<T: Send + 'static>(
    is_long: bool,
    work: impl Fn() -> Result<T> + Send + Sync + 'static,
) -> Outcome<T> {
    if !is_long {
        return compute(work);
    }
    let (work, mut running) = (Arc::new(work), None);
    let outcome = compute(|| {
        patience::wait_for(|interrupt| {
            running = running.take().or_else(|| Job::start(work.clone()));
            let Some(job) = &running else { return work() };
            let result = loop {
                match job.outcome.recv_timeout(POLL) {
                    Ok(result) => break result,
                    Err(_) => interrupt.check_at_once()?,
                }
            };
            running = None;
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    });
    if running.is_some() && cumo_cuda::Gpu::started().next().is_some() {
        outlast_jobs_at_exit();
    }
    outcome
}
