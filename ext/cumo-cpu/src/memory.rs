//! Host memory. Large blocks are kept for reuse, since faulting fresh pages in costs more than most ops.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cumo_ir::{Address, Error, Result, error, extent};

/// From here on `malloc` hands freed memory back to the system, so we map and keep it ourselves.
const MAPPED_BYTES: usize = 64 << 10;
/// From here on a block starts on a cache line, which `malloc` is slower to give.
const LINE_ALIGNED_BYTES: usize = 1024;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Free blocks may add up to this, or to what is in use if that is more.
const SPARE_BYTES: usize = 512 << 20;
/// Bounds the search for a block of the right size.
const SPARE_BLOCKS: usize = 1024;

/// Uninitialised host memory, padded as [`Address`] describes. Dropping it returns it for reuse.
pub struct Memory {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: the memory belongs to no thread, and the type gives out only its address.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

struct Mappings {
    /// Addresses and sizes, oldest first.
    free: VecDeque<(usize, usize)>,
    free_bytes: usize,
    used_bytes: usize,
}

fn mappings() -> MutexGuard<'static, Mappings> {
    static MAPPINGS: Mutex<Mappings> = Mutex::new(Mappings { free: VecDeque::new(), free_bytes: 0, used_bytes: 0 });
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mappings {
    fn take(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        let start = match self.free.iter().rposition(|&(_, size)| size == bytes) {
            Some(position) => {
                self.free_bytes -= bytes;
                NonNull::new(self.free.remove(position)?.0 as *mut u8)?
            }
            None => map(bytes)?,
        };
        self.used_bytes += bytes;
        Some(start)
    }

    fn give_back(&mut self, start: NonNull<u8>, bytes: usize) {
        self.used_bytes -= bytes;
        self.free_bytes += bytes;
        self.free.push_back((start.as_ptr() as usize, bytes));
        self.shrink_to(SPARE_BYTES.max(self.used_bytes));
    }

    fn shrink_to(&mut self, limit: usize) {
        while self.free_bytes > limit || self.free.len() > SPARE_BLOCKS {
            let Some((start, bytes)) = self.free.pop_front() else { return };
            self.free_bytes -= bytes;
            // SAFETY: the mapping is ours, and nothing refers to a free one.
            unsafe { libc::munmap(start as *mut _, bytes) };
        }
    }
}

fn map(bytes: usize) -> Option<NonNull<u8>> {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: a new anonymous mapping disturbs nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE_BYTES {
        // SAFETY: the range is the mapping just made. The advice may be refused, which costs only time.
        unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
    }
    NonNull::new(start.cast())
}

/// Mapped sizes go up in eighths of a power of two, so that blocks of nearly one size serve each other.
fn size_class(bytes: usize) -> Option<usize> {
    extent::padded_size(bytes, if bytes < MAPPED_BYTES { 16 } else { 1 << (bytes.ilog2() - 3) })
}

fn heap_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, if bytes < LINE_ALIGNED_BYTES { 16 } else { 64 }).expect("the size is small")
}

#[cold]
fn out_of_memory(bytes: usize) -> Error {
    error!(HostOutOfMemory, "failed to allocate {bytes} bytes of host memory")
}

impl Memory {
    #[inline]
    pub fn allocate(wanted: usize) -> Result<Memory> {
        let bytes = size_class(wanted).ok_or_else(|| out_of_memory(wanted))?;
        let start = if bytes < MAPPED_BYTES {
            // SAFETY: a size class is never zero.
            NonNull::new(unsafe { alloc::alloc(heap_layout(bytes)) })
        } else {
            mappings().take(bytes)
        };
        start.map(|start| Memory { start, bytes }).ok_or_else(|| out_of_memory(wanted))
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
        if self.bytes < MAPPED_BYTES {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), heap_layout(self.bytes)) };
        } else {
            mappings().give_back(self.start, self.bytes);
        }
    }
}

/// Gives the blocks that are kept for reuse back to the system.
pub fn release_free_blocks() {
    mappings().shrink_to(0);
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
    fn size_classes_waste_an_eighth_at_most() {
        for bytes in [MAPPED_BYTES, MAPPED_BYTES + 1, 1_000_003, (1 << 30) + 1] {
            assert!((bytes..=bytes + bytes / 8).contains(&size_class(bytes).unwrap()));
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for bytes in [1 << 60, usize::MAX] {
            assert_eq!(Memory::allocate(bytes).err().unwrap().kind(), cumo_ir::ErrorKind::HostOutOfMemory);
        }
    }
}
