//! Running array work: with Ruby's lock if it is short, without it if it is long, and again after a collection.

use std::time::{Duration, Instant};

use cumo_array::pressure::{self, Collection};
use cumo_ir::interrupt::next_grace;
use cumo_ir::{Error, ErrorKind, Result};
use magnus::value::ReprValue;
use magnus::{Value, kwargs};

use super::beside::beside;
use super::gvl::without_lock;
use super::{Outcome, ruby};

/// Work that is interrupted starts again, so each try ignores interrupts for a while, and later ones for longer.
const FIRST_GRACE: Duration = Duration::from_millis(20);
/// Work that would need more moves to a thread of its own.
const LONGEST_GRACE: Duration = Duration::from_millis(200);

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
