//! Where elements are kept.

mod block;
mod device;
pub mod exported;
pub mod pressure;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

pub use block::{Block, Held};
use cumo_ir::{Result, patience};
pub use device::Device;
pub use view::{Term, View};

/// What our locks guard is whole between any two statements that can panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// For a lock that may be held for as long as a kernel runs.
#[inline]
pub fn lock_patiently<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    try_lock(mutex).map_or_else(|| patience::poll(|| try_lock(mutex)), Ok)
}
