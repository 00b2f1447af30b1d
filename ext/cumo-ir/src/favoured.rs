//! One thread may keep its own copy of shared bookkeeping, which it changes without atomic instructions.
//!
//! Each of those takes several nanoseconds, and an op on a small array would need a dozen.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static IS_FAVOURED: Cell<bool> = const { Cell::new(false) };
}

/// Favours the calling thread, unless another has ever been.
pub fn claim() {
    static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
    if !IS_CLAIMED.swap(true, Ordering::Relaxed) {
        IS_FAVOURED.set(true);
    }
}

/// True on one thread at most, in the life of the process.
#[inline]
pub fn is_this_thread() -> bool {
    IS_FAVOURED.get()
}
