//! The main thread keeps its own copy of shared bookkeeping, which it changes without atomic instructions.
//!
//! Each of those takes several nanoseconds, and an op on a small array would need a dozen.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Not a thread-local flag, which a shared library reaches only through the loader.
static MAIN: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn current() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() as usize }
}

/// Makes the calling thread the main one, unless another has ever been. It must stay on its native thread.
pub fn claim() {
    let _ = MAIN.compare_exchange(0, current(), Relaxed, Relaxed);
}

/// True on one living thread at most.
#[inline]
pub fn is_current() -> bool {
    current() == MAIN.load(Relaxed)
}
