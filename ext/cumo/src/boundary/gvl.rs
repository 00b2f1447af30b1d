//! Letting go of Ruby's lock.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::time::Duration;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Result, patience};

use super::forking::Unlocked;
use super::{Failure, Outcome, nil, protect};

/// `RB_NOGVL_INTR_FAIL`, without which an interrupt would jump over Rust frames, and `RB_NOGVL_UBF_ASYNC_SAFE`.
const NOGVL_FLAGS: i32 = 1 | 2;

/// Runs signal handlers, raises what another thread has asked for, and gives other threads their turn.
pub fn check_interrupts() -> Outcome<()> {
    let check = || {
        // SAFETY: we hold Ruby's lock.
        unsafe { rb_sys::rb_thread_check_ints() };
        nil()
    };
    protect(check).map(drop)
}

pub(super) fn without_lock(work: &mut dyn FnMut() -> Result<()>, grace: Duration) -> Outcome<Result<()>> {
    loop {
        check_interrupts()?;
        let mut unlocked = Some(Unlocked::after_forks()?);
        let (interrupt, mut outcome) = (Interrupt::after(grace), None);
        let mut task = || {
            outcome = Some(catch_unwind(AssertUnwindSafe(|| patience::while_waiting(&interrupt, &mut *work))));
            unlocked.take();
        };
        // SAFETY: the task catches panics, and work does not call Ruby.
        unsafe { unless_interrupted(&mut task, &interrupt) };
        if let Some(outcome) = outcome {
            return outcome.map_err(Failure::from_panic);
        }
    }
}

/// Runs the task without Ruby's lock, or not at all if an interrupt has come first.
///
/// # Safety
/// The task neither panics nor calls Ruby.
pub(super) unsafe fn unless_interrupted(mut task: &mut dyn FnMut(), interrupt: &Interrupt) {
    unsafe extern "C" fn run(task: *mut c_void) -> *mut c_void {
        // SAFETY: it is the task, which outlives the call.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }

    unsafe extern "C" fn raise(interrupt: *mut c_void) {
        // SAFETY: it is the interrupt, which outlives the call.
        unsafe { &*interrupt.cast::<Interrupt>() }.raise();
    }

    let (task, interrupt) = ((&raw mut task).cast(), ptr::from_ref(interrupt).cast_mut().cast());
    // SAFETY: the caller's promise, and raising the interrupt is one atomic store.
    unsafe { rb_sys::rb_nogvl(Some(run), task, Some(raise), interrupt, NOGVL_FLAGS) };
}
