//! Running array work: with Ruby's lock if it is short, without it if it is long, and again after a collection.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::time::{Duration, Instant};

use cumo_array::pressure::{self, Collection};
use cumo_ir::interrupt::{Interrupt, next_grace};
use cumo_ir::{Error, ErrorKind, Result, patience};
use magnus::value::ReprValue;
use magnus::{Value, kwargs};

use super::forking::Unlocked;
use super::job::Job;
use super::{Failure, Outcome, nil, protect, ruby};

/// Work that is interrupted starts again, so each try ignores interrupts for a while, and later ones for longer.
const FIRST_GRACE: Duration = Duration::from_millis(20);
/// Work that would need more moves to a thread of its own.
const LONGEST_GRACE: Duration = Duration::from_millis(200);
/// `RB_NOGVL_INTR_FAIL`, without which an interrupt would jump over Rust frames, and `RB_NOGVL_UBF_ASYNC_SAFE`.
const NOGVL_FLAGS: i32 = 1 | 2;

/// Runs work that may be run more than once, and that must not call Ruby.
#[inline]
pub fn compute<T>(work: impl FnMut() -> Result<T>) -> Outcome<T> {
    let result = compute_part(work)?;
    if pressure::is_high() {
        relieve_pressure()?;
    }
    Ok(result)
}

/// The same for work that a [`compute`] will finish. A collection waits for that, when the GPU has all of it to get on with.
#[inline]
pub fn compute_part<T>(mut work: impl FnMut() -> Result<T>) -> Outcome<T> {
    work().or_else(|error| {
        let mut result = None;
        recover(error, &mut || work().map(|done| result = Some(done))).map(|()| result.expect("it succeeded"))
    })
}

#[cold]
fn relieve_pressure() -> Outcome<()> {
    let mut outcome = Ok(());
    pressure::relieve(|collection| {
        let before = freed_objects();
        if outcome.is_ok() {
            outcome = collect(collection);
        }
        freed_objects().saturating_sub(before)
    });
    outcome
}

fn freed_objects() -> usize {
    ruby().gc_stat("total_freed_objects").unwrap_or(0)
}

fn collect(collection: Collection) -> Outcome<()> {
    let options = kwargs!(&ruby(), "full_mark" => collection == Collection::Major);
    ruby().module_gc().funcall::<_, _, Value>("start", (options,))?;
    if collection == Collection::Major && cumo_array::store_hoarding_results().is_err() {
        // If this fails too, the results stay pending, and their own readers will hear of it.
        let _ = without_lock(&mut cumo_array::store_hoarding_results, FIRST_GRACE)?;
    }
    Ok(())
}

#[cold]
fn recover(mut error: Error, work: &mut dyn FnMut() -> Result<()>) -> Outcome<()> {
    let (mut grace, mut has_collected, mut start) = (FIRST_GRACE, false, Instant::now());
    loop {
        match error.kind() {
            ErrorKind::WouldBlock => {}
            ErrorKind::Interrupted => grace = next_grace(grace, start.elapsed()),
            ErrorKind::HostOutOfMemory | ErrorKind::DeviceOutOfMemory if !has_collected => {
                collect(Collection::Major)?;
                pressure::release_free_blocks();
                has_collected = true;
            }
            _ => return Err(error.into()),
        }
        start = Instant::now();
        match if grace > LONGEST_GRACE { beside(work, grace) } else { without_lock(work, grace) }? {
            Ok(()) => return Ok(()),
            Err(next) => error = next,
        }
    }
}

/// Runs signal handlers, raises what another thread has asked for, and gives other threads their turn.
pub fn check_interrupts() -> Outcome<()> {
    let check = || {
        // SAFETY: we hold Ruby's lock.
        unsafe { rb_sys::rb_thread_check_ints() };
        nil()
    };
    protect(check).map(drop)
}

/// Runs the work on another thread, where it goes on while this one runs signal handlers. Only an exception stops it.
fn beside(work: &mut dyn FnMut() -> Result<()>, grace: Duration) -> Outcome<Result<()>> {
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
    let mut running = None;
    loop {
        let mut attend = || {
            let lent = Lent(work);
            running = running.take().or_else(|| Job::start(move || lent.run()));
            match running {
                Some(_) => patience::wait_for(|interrupt| Job::finish(&mut running, interrupt)),
                None => Lent(work).run(),
            }
        };
        let outcome = without_lock(&mut attend, grace);
        if outcome.is_err() || running.is_none() {
            running.into_iter().for_each(Job::stop);
            return outcome;
        }
    }
}

fn without_lock(work: &mut dyn FnMut() -> Result<()>, grace: Duration) -> Outcome<Result<()>> {
    unsafe extern "C" fn run(task: *mut c_void) -> *mut c_void {
        // SAFETY: it is the closure below, which outlives the call.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }

    unsafe extern "C" fn raise(interrupt: *mut c_void) {
        // SAFETY: it is the interrupt below, which outlives the call.
        unsafe { &*interrupt.cast::<Interrupt>() }.raise();
    }

    loop {
        check_interrupts()?;
        let mut unlocked = Some(Unlocked::after_forks()?);
        let (interrupt, mut outcome) = (Interrupt::after(grace), None);
        let mut task: &mut dyn FnMut() = &mut || {
            outcome = Some(catch_unwind(AssertUnwindSafe(|| patience::while_waiting(&interrupt, &mut *work))));
            unlocked.take();
        };
        // SAFETY: the task catches panics and does not call Ruby, and raising the interrupt is one atomic store.
        unsafe {
            rb_sys::rb_nogvl(
                Some(run),
                (&raw mut task).cast(),
                Some(raise),
                (&raw const interrupt).cast_mut().cast(),
                NOGVL_FLAGS,
            )
        };
        // If an interrupt came first, the task never ran.
        if let Some(outcome) = outcome {
            return outcome.map_err(Failure::from_panic);
        }
    }
}
