//! Work that spends long inside a library that cannot be stopped. It runs on a thread of its own, so that an interrupt
//! can leave it behind.

use std::sync::{Arc, Once};
use std::thread;

use cumo_ir::Result;
use cumo_ir::patience::{self, POLL};

use super::forking::Unlocked;
use super::job::{self, Job};
use super::{Outcome, compute};

/// Each keeps its memory and its share of the cores, so with this many new work waits for one to end.
const MOST_LEFT_BEHIND: usize = 4;

fn room_for_a_job() -> Option<()> {
    if job::left_behind() < MOST_LEFT_BEHIND {
        return Some(());
    }
    thread::sleep(POLL);
    None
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
        patience::wait_for(|_| {
            if running.is_none() {
                patience::poll(room_for_a_job)?;
                let work = work.clone();
                running = Job::start(move || work());
            }
            if running.is_some() { Job::finish(&mut running) } else { work() }
        })
    });
    if running.is_some() && cumo_cuda::Gpu::started().next().is_some() {
        outlast_jobs_at_exit();
    }
    outcome
}
