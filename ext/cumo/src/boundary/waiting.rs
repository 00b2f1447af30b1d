//! Running array work: with Ruby's lock if it is short, without it if it is long, and again after a collection.

use std::sync::Arc;

use cumo_array::pressure::{self, Collection};
use cumo_ir::{Error, ErrorKind, Result};
use magnus::value::ReprValue;
use magnus::{Value, kwargs};

use super::gvl::without_lock;
use super::{Outcome, ruby, worker};

/// Runs work that may be run more than once, and on another thread. It must not call Ruby.
#[inline]
pub fn compute<T: Send>(work: impl FnMut() -> Result<T> + Send) -> Outcome<T> {
    let result = compute_part(work)?;
    if pressure::is_high() {
        relieve_pressure()?;
    }
    Ok(result)
}

/// The same for work that a [`compute`] will finish. A collection waits for that, when the GPU has all of it to get on with.
#[inline]
pub fn compute_part<T: Send>(mut work: impl FnMut() -> Result<T> + Send) -> Outcome<T> {
    work().or_else(|error| {
        let mut result = None;
        recover(error, &mut || work().map(|done| result = Some(done))).map(|()| result.expect("it succeeded"))
    })
}

/// As [`compute`], for work that writes only to arrays of its own. If it `is_long` inside a library that cannot be
/// stopped, an exception leaves it running.
pub fn compute_abandonable<T: Send + 'static>(
    is_long: bool,
    work: impl Fn() -> Result<T> + Send + Sync + 'static,
) -> Outcome<T> {
    if !is_long {
        return compute(work);
    }
    let work = Arc::new(work);
    let attempt = |work: Arc<dyn Fn() -> Result<T> + Send + Sync>| worker::run_owned(Box::new(move || work()));
    let result = match attempt(work.clone())? {
        Err(error) if is_out_of_memory(&error) => make_room().and_then(|()| attempt(work))??,
        result => result?,
    };
    compute(|| Ok(())).map(|()| result)
}

#[cold]
fn relieve_pressure() -> Outcome<()> {
    let mut outcome = Ok(());
    pressure::relieve(ruby().gc_stat("old_objects").unwrap_or(0), |collection| {
        let (before, start) = (freed_objects(), thread_seconds());
        if outcome.is_ok() {
            outcome = collect(collection);
        }
        (freed_objects().saturating_sub(before), (thread_seconds() - start).max(0.0))
    });
    outcome
}

/// By the wall clock, collections would look costly on a busy machine, and garbage would pile up.
fn thread_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn freed_objects() -> usize {
    ruby().gc_stat("total_freed_objects").unwrap_or(0)
}

fn collect(collection: Collection) -> Outcome<()> {
    if collection != Collection::Recipes {
        let options = kwargs!(&ruby(), "full_mark" => collection == Collection::Major);
        ruby().module_gc().funcall::<_, _, Value>("start", (options,))?;
    }
    let tidy = || cumo_array::tidy_after(collection);
    if tidy().is_err() {
        // If this fails too, the results stay pending, and their own readers will hear of it.
        let _ = without_lock(tidy)?;
    }
    Ok(())
}

fn is_out_of_memory(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::HostOutOfMemory | ErrorKind::DeviceOutOfMemory)
}

fn make_room() -> Outcome<()> {
    collect(Collection::Major).map(|()| pressure::release_free_blocks())
}

#[cold]
fn recover(mut error: Error, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Outcome<()> {
    let mut has_made_room = false;
    loop {
        let result = match error.kind() {
            ErrorKind::WouldBlock => without_lock(&mut *work)?,
            ErrorKind::WantsCollection => collect(Collection::Major).and_then(|()| without_lock(&mut *work))?,
            // Ruby does not say whether an interrupt will raise. More harmless ones may follow, as from a timer.
            ErrorKind::Interrupted => worker::run_borrowed(work)?,
            _ if is_out_of_memory(&error) && !has_made_room => {
                has_made_room = true;
                make_room()?;
                without_lock(&mut *work)?
            }
            _ => return Err(error.into()),
        };
        match result {
            Ok(()) => return Ok(()),
            Err(next) => error = next,
        }
    }
}
