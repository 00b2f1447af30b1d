//! Reading a few bytes soon. A kernel writes them straight to the host's memory, where the reader looks out for them.
//!
//! On an H100 that took 8 µs less than a copy, which goes through another engine and ends where only the driver sees it.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{hint, ptr, slice};

use cumo_ir::{Address, Result, blocking};

use super::driver::check;
use super::gpu::{Gpu, poll, wait_politely};
use super::kernel::{Grid, Kernel, WARP};
use super::sys;

pub const SOURCE: &str = concat!(include_str!("../prelude/overlap.cuh"), include_str!("mailbox.cuh"));

/// A thread fills each, with so many bytes and the number of the letter.
const SLOTS: usize = WARP;
const SLOT_BYTES: usize = size_of::<u32>();
/// A fault sends no letter, so the reader asks the driver after so many looks. They take some 20 µs.
const LOOKS_PER_QUERY: usize = 512;

/// Whoever holds the lock has the slots to itself, but for a letter whose reader has given up.
pub(super) struct Mailbox(Mutex<State>);

struct State {
    /// Pinned memory, kept until the process ends.
    slots: *const AtomicU64,
    last_letter: u32,
    /// The last read had to let other threads run.
    was_slow: bool,
    kernel: Option<&'static Kernel>,
}

impl Mailbox {
    /// # Safety
    /// A context is current.
    pub unsafe fn allocate() -> Result<Mailbox> {
        let mut memory = ptr::null_mut();
        // SAFETY: the caller's promise; the pointer is to a local.
        check(unsafe { sys::cuMemAllocHost_v2(&mut memory, SLOTS * size_of::<u64>()) }, "cuMemAllocHost")?;
        Ok(Mailbox(Mutex::new(State { slots: memory.cast(), last_letter: 0, was_slow: false, kernel: None })))
    }
}

impl Gpu {
    /// Does the work of [`Gpu::download`] if the bytes are few, and says whether it has.
    ///
    /// # Safety
    /// As for [`Gpu::download`].
    pub(super) unsafe fn fetch_by_mail(
        &'static self,
        source: Address,
        target: *mut u8,
        len: usize,
        meanwhile: &dyn Fn(),
    ) -> Result<bool> {
        let count = len.div_ceil(SLOT_BYTES);
        let Some(mut state) = self.mailbox.0.try_lock().ok().filter(|_| count <= SLOTS) else { return Ok(false) };
        let kernel = state.kernel.map_or_else(|| self.overlapping_kernel("post".into(), "post", SOURCE.into()), Ok)?;
        let letter = state.last_letter.wrapping_add(1);
        (state.kernel, state.last_letter) = (Some(kernel), letter);
        // SAFETY: the memory is aligned to a page, has that many slots, and is never freed.
        let slots = unsafe { slice::from_raw_parts(state.slots, count) };
        slots.iter().for_each(|slot| slot.store(u64::from(!letter) << 32, Release));
        // SAFETY: the caller's promise, and a GPU reaches pinned memory at the host's address.
        unsafe { self.launch(kernel, Grid::linear(1, count as u32), &[&source, &len, &slots.as_ptr(), &letter]) }?;
        self.queue.end_streak();
        // A read that fails with `WouldBlock` is made again, and would then wait for the further work too.
        let may_block = state.was_slow && blocking::wait_for(|_| Ok(())).is_ok();
        let works_ahead = may_block || !state.was_slow;
        if works_ahead {
            meanwhile();
        }
        let has_come = || slots.iter().all(|slot| slot.load(Acquire) >> 32 == u64::from(letter));
        let look = |_| {
            hint::spin_loop();
            has_come()
        };
        let is_done = || Ok((0..LOOKS_PER_QUERY).any(look) || self.is_idle()?);
        let waited = wait_politely(is_done, |interrupt| poll(interrupt, is_done));
        state.was_slow = may_block || waited.is_err();
        if !waited.map(|()| has_come())? {
            return Ok(false);
        }
        let bytes = slots.iter().flat_map(|slot| (slot.load(Acquire) as u32).to_le_bytes()).take(len);
        // SAFETY: the caller's promise.
        bytes.enumerate().for_each(|(position, byte)| unsafe { target.add(position).write(byte) });
        if !works_ahead {
            meanwhile();
        }
        Ok(true)
    }
}
