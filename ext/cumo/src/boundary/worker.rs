//! Work on a thread of its own, so that Ruby's thread can run signal handlers meanwhile. Only an exception stops it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use cumo_ir::Result;
use cumo_ir::blocking::{self, POLL};
use cumo_ir::interrupt::{Interrupt, NEVER};
use magnus::value::BoxValue;

use super::forking::Unlocked;
use super::gvl::{check_interrupts, unless_interrupted, without_lock};
use super::{Failure, Outcome, protect, ruby, value};

/// faer's recursive routines keep blocks on the stack.
const STACK_BYTES: usize = 8 << 20;
/// Each keeps its memory and its share of the cores, so with this many new work waits for one to end.
const MOST_ABANDONED: usize = 4;

static ABANDONED: AtomicUsize = AtomicUsize::new(0);

type Work<'a, T> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// What an exception does with the worker, once it has asked it to stop.
enum OnException {
    Wait,
    Abandon,
}

/// For work that looks at its interrupt.
pub(super) fn run_borrowed(work: &mut (dyn FnMut() -> Result<()> + Send)) -> Outcome<Result<()>> {
    // SAFETY: we hold Ruby's lock.
    let _fiber = BoxValue::new(protect(|| value(unsafe { rb_sys::rb_fiber_current() }))?);
    // SAFETY: only the lifetime changes. With `Wait`, `run` returns after the work has ended. If a handler leaves this
    // fiber for good, `_fiber` keeps its stack from the collector.
    run(unsafe { std::mem::transmute::<Work<'_, ()>, Work<'static, ()>>(Box::new(work)) }, OnException::Wait)
}

/// For work that may not stop when asked, and that writes only to arrays of its own.
pub(super) fn run_owned<T: Send + 'static>(work: Work<'static, T>) -> Outcome<Result<T>> {
    while ABANDONED.load(SeqCst) >= MOST_ABANDONED {
        ruby().thread_sleep(POLL)?;
    }
    run(work, OnException::Abandon)
}

fn run<T: Send + 'static>(work: Work<'static, T>, on_exception: OnException) -> Outcome<Result<T>> {
    check_interrupts()?;
    let (shared, unlocked) = (Arc::<Shared>::default(), Unlocked::after_forks()?);
    let ((work_sender, work_receiver), (sender, receiver)) = (mpsc::channel::<Work<T>>(), mpsc::channel());
    let its_shared = shared.clone();
    let serve = move || {
        cumo_cpu::block_signals();
        if let Ok(work) = work_receiver.recv() {
            drop(sender.send(catch_unwind(AssertUnwindSafe(|| blocking::allow(&its_shared.interrupt, work)))));
        }
        drop((sender, its_shared, unlocked));
    };
    if thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).is_err() {
        return without_lock(|| blocking::allow(&NEVER, work));
    }
    work_sender.send(work).expect("the worker waits for it");

    let exception = loop {
        match without_lock(|| blocking::poll(|| receiver.recv_timeout(POLL).ok())) {
            Ok(Ok(result)) => return result.map_err(Failure::from_panic),
            Ok(Err(_interrupted)) => {}
            Err(exception) => break exception,
        }
    };
    shared.interrupt.raise();
    match on_exception {
        OnException::Abandon => drop(shared.abandoned.set(Abandoned::new())),
        // No handler runs, since an exception is on its way. A write in place can make the wait a long one.
        OnException::Wait => {
            // SAFETY: it only waits.
            unsafe { unless_interrupted(&mut || drop(receiver.recv()), &Interrupt::default()) };
            drop(receiver.recv());
        }
    }
    Err(exception)
}

/// CUDA's libraries unload at exit, which would crash a thread that is still inside one. The workers come first, since
/// they may be waiting for a compiler or a feeder.
pub(super) extern "C" fn finish(_: *mut rb_sys::ruby_vm_t) {
    while ABANDONED.load(SeqCst) > 0 && cumo_cuda::Gpu::started().next().is_some() {
        thread::sleep(POLL);
    }
    cumo_cuda::finish();
}

#[derive(Default)]
struct Shared {
    interrupt: Interrupt,
    abandoned: OnceLock<Abandoned>,
}

/// Counts a worker that nobody waits for, until it ends.
struct Abandoned(());

impl Abandoned {
    fn new() -> Abandoned {
        ABANDONED.fetch_add(1, SeqCst);
        Abandoned(())
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        ABANDONED.fetch_sub(1, SeqCst);
    }
}
