//! Host memory. It is kept for reuse, since faulting fresh pages in costs more than most ops.

mod arena;
mod pages;
mod small;
mod trail;

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use arena::Arena;
use cumo_ir::{Address, Result, extent, heap};
pub(crate) use pages::HUGE_PAGE_BYTES;
pub use pages::allow_huge_pages;
pub use small::SmallBlocks;
pub use trail::{Earlier, Trail};

/// Larger blocks start on a cache line.
pub(crate) const LINE_BYTES: usize = 64;
const LARGE_BYTES: usize = 256 << 10;

static IS_POOLED: AtomicBool = AtomicBool::new(true);

/// Uninitialised host memory, padded as [`Address`] describes. Dropping it returns it for reuse.
pub struct Memory {
    start: NonNull<u8>,
    bytes: usize,
    is_from_arena: bool,
}

// SAFETY: the memory belongs to no thread, and the type gives out only its address.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

/// Sends all later blocks to `malloc` and back, where a memory checker can see them.
pub fn stop_pooling() {
    IS_POOLED.store(false, Ordering::Relaxed);
}

#[inline]
fn is_pooled() -> bool {
    IS_POOLED.load(Ordering::Relaxed)
}

/// Lesser blocks have their own, or one would be cut from the hole that a large array leaves, just before the next needs it.
fn arena_for(bytes: usize) -> MutexGuard<'static, Arena> {
    static ARENAS: [Mutex<Arena>; 2] = [const { Mutex::new(Arena::new()) }; _];
    ARENAS[usize::from(bytes >= LARGE_BYTES)].lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_from_arena(bytes: usize) -> Option<NonNull<u8>> {
    NonNull::new(arena_for(bytes).take(bytes)? as *mut u8)
}

#[derive(Clone, Copy)]
pub(crate) enum Cache {
    L1,
    L2,
}

/// Asks for some bytes to be brought into a cache. It reads nothing, so any address will do.
#[inline(always)]
pub(crate) fn prefetch(cache: Cache, start: usize, bytes: usize) {
    for byte in (0..start % LINE_BYTES + bytes).step_by(LINE_BYTES) {
        prefetch_line(cache, start.wrapping_add(byte));
    }
}

#[inline(always)]
pub(crate) fn prefetch_line(_cache: Cache, _address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match _cache {
            Cache::L1 => _mm_prefetch::<_MM_HINT_T0>(_address as *const i8),
            Cache::L2 => _mm_prefetch::<_MM_HINT_T1>(_address as *const i8),
        }
    }
}

#[inline]
fn heap_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, 16).ok()
}

impl Memory {
    #[inline(always)]
    pub fn allocate(wanted: usize) -> Result<Memory> {
        let is_from_arena = wanted > small::LARGEST && is_pooled();
        let Some(bytes) = extent::padded_size(wanted, if is_from_arena { arena::granule_for(wanted) } else { 16 })
        else {
            return Err(heap::out_of_memory(wanted));
        };
        let start = if is_from_arena {
            take_from_arena(bytes)
        } else {
            // SAFETY: a padded size is never zero.
            heap_layout(bytes).and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }))
        };
        start.map(|start| Memory { start, bytes, is_from_arena }).ok_or_else(|| heap::out_of_memory(wanted))
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.start.as_ptr() as Address
    }

    #[inline]
    pub(crate) fn pointer<T>(&self) -> *mut T {
        self.start.as_ptr().cast()
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        if self.is_from_arena {
            arena_for(self.bytes).give_back(self.start.as_ptr() as usize, self.bytes);
        } else if let Some(layout) = heap_layout(self.bytes) {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}

/// Gives the blocks that are kept for reuse back to the system.
pub fn release_free_blocks() {
    [0, LARGE_BYTES].into_iter().for_each(|bytes| arena_for(bytes).release());
}

/// The bytes of the machine's memory, doubled to allow for swap.
pub fn total_memory() -> usize {
    static TOTAL: LazyLock<usize> = LazyLock::new(|| {
        // SAFETY: it only reads the system's settings.
        let setting = |name| usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(usize::MAX);
        setting(libc::_SC_PHYS_PAGES).saturating_mul(setting(libc::_SC_PAGESIZE)).saturating_mul(2)
    });
    *TOTAL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_size_is_an_error() {
        for bytes in [1 << 60, usize::MAX] {
            assert_eq!(Memory::allocate(bytes).err().unwrap().kind(), cumo_ir::ErrorKind::HostOutOfMemory);
        }
    }
}
