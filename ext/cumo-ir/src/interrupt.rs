//! Asking long work to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Result, bail};

/// Raised from any thread, and polled by back ends between pieces of work.
#[derive(Debug)]
pub struct Interrupt {
    raised: AtomicBool,
    not_before: Option<Instant>,
}

/// For work that must run to its end, such as a write in place.
pub static NEVER: Interrupt = Interrupt { raised: AtomicBool::new(false), not_before: None };

impl Interrupt {
    /// Work ignores it during `grace`, so that a harmless signal does not throw away what is nearly done.
    pub fn after(grace: Duration) -> Interrupt {
        Interrupt { raised: AtomicBool::new(false), not_before: Some(Instant::now() + grace) }
    }

    pub fn raise(&self) {
        self.raised.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.raised.load(Ordering::Relaxed) && self.not_before.is_some_and(|moment| Instant::now() >= moment)
    }

    /// For a wait, which loses nothing by stopping and so needs no grace.
    pub fn check_at_once(&self) -> Result<()> {
        if self.raised.load(Ordering::Relaxed) {
            bail!(Interrupted, "interrupted");
        }
        Ok(())
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_due() {
            bail!(Interrupted, "interrupted");
        }
        Ok(())
    }
}

/// The grace of the next try, after one was interrupted. Work that used its grace up was thrown away, and gets twice as
/// much. A wait that stopped sooner lost nothing, and may stop any number of times.
pub fn next_grace(grace: Duration, tried_for: Duration) -> Duration {
    if tried_for >= grace { grace * 2 } else { grace }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grace_grows_only_as_fast_as_work_is_lost() {
        let [first, poll] = [20, 10].map(Duration::from_millis);
        assert_eq!((0..1000).fold(first, |grace, _| next_grace(grace, poll)), first);
        assert_eq!((0..3).fold(first, |grace, _| next_grace(grace, grace + poll)), first * 8);
        assert_eq!((0..1000).fold(first, |grace, _| next_grace(grace, first * 3)), first * 4);
    }
}
