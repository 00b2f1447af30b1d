//! Where elements are kept.

mod block;
mod gaps;
pub mod pressure;
mod view;

use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use block::{Block, Held};
use cumo_ir::{Result, blocking};
pub use view::{Term, View};

/// `Arc::new` spills its value, to drop it if allocating fails, and reading that back stalls on the stores that made it.
#[inline(always)]
pub fn into_arc<T>(value: T) -> Arc<T> {
    // SAFETY: it holds the value.
    unsafe { Arc::new(MaybeUninit::new(value)).assume_init() }
}

/// Where its counts lie, and after them its value. It is only for prefetching.
#[inline(always)]
pub fn allocation_of<T>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared) as usize - shared_size::<()>()
}

pub const fn shared_size<T>() -> usize {
    2 * size_of::<usize>() + size_of::<T>()
}

/// What our locks guard is whole between any two statements that can panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a lock that may be held for as long as a kernel runs. This kind gives those who wait their turn.
#[inline]
pub fn lock_interruptibly<T>(mutex: &parking_lot::Mutex<T>) -> Result<parking_lot::MutexGuard<'_, T>> {
    mutex.try_lock().map_or_else(|| blocking::poll(|| mutex.try_lock_for(blocking::POLL)), Ok)
}
