//! Work that goes on in another thread while its own runs signal handlers. Only an exception stops it.

use std::time::Duration;

use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use magnus::value::BoxValue;

use super::gvl::{unless_interrupted, without_lock};
use super::job::Job;
use super::{Outcome, protect, value};

pub(super) fn beside(work: &mut dyn FnMut() -> Result<()>, grace: Duration) -> Outcome<Result<()>> {
    type Work<'a> = dyn FnMut() -> Result<()> + 'a;
    struct Lent(*mut Work<'static>);

    // SAFETY: the work does not call Ruby and keeps nothing in its thread, and one thread at a time runs it.
    unsafe impl Send for Lent {}

    impl Lent {
        fn run(self) -> Result<()> {
            // SAFETY: `beside` borrows the work until the job has ended.
            unsafe { (*self.0)() }
        }
    }

    // SAFETY: it changes only the lifetime, which `Lent::run` answers for.
    let work = unsafe { std::mem::transmute::<*mut Work<'_>, *mut Work<'static>>(work) };
    // A handler may leave this fiber for good. Its stack, which the work uses, must then not be collected.
    // SAFETY: we hold Ruby's lock.
    let _fiber = BoxValue::new(protect(|| value(unsafe { rb_sys::rb_fiber_current() }))?);
    let mut running = None;
    loop {
        let mut attend = || {
            let lent = Lent(work);
            running = running.take().or_else(|| Job::start(move || lent.run()));
            match running {
                Some(_) => Job::finish(&mut running),
                None => Lent(work).run(),
            }
        };
        let outcome = without_lock(&mut attend, grace);
        if outcome.is_err() || running.is_none() {
            running.into_iter().for_each(stop);
            return outcome;
        }
    }
}

/// It runs no handler, since an exception is on its way. A write in place can make the wait a long one.
fn stop(job: Job<()>) {
    let mut job = Some(job);
    let mut wait = || job.take().into_iter().for_each(Job::stop);
    // SAFETY: it only waits.
    unsafe { unless_interrupted(&mut wait, &Interrupt::after(Duration::ZERO)) };
    wait();
}
