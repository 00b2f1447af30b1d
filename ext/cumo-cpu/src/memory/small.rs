//! An allocator that keeps small blocks on free lists.
//!
//! Each op on a small array allocates four of them. Ruby frees them thousands at a time, which overflows `malloc`'s own
//! lists, and that made a third of such an op's time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use cumo_ir::main_thread;

use super::{Cache, prefetch};

const STEP: usize = 32;
pub const LARGEST: usize = 1024;
/// The bytes that each part of a list may hold.
const KEPT_BYTES: usize = 4 << 20;

/// The first block, which holds the address of the next, and the bytes of all.
type Blocks = (*mut u8, usize);

struct List {
    main: UnsafeCell<Blocks>,
    /// A thread that finds it set goes to the system instead of waiting, so a fork cannot leave anyone stuck.
    is_busy: AtomicBool,
    others: UnsafeCell<Blocks>,
}

pub struct SmallBlocks([List; LARGEST / STEP]);

// SAFETY: one part of a list is touched only by the main thread, and the other by the one that has set the flag.
unsafe impl Sync for SmallBlocks {}

impl SmallBlocks {
    pub const fn new() -> SmallBlocks {
        SmallBlocks([const { List::new() }; _])
    }

    /// The list that serves a layout, and the layout of its blocks.
    #[inline]
    fn list(&self, layout: Layout) -> Option<(&List, Layout)> {
        let index = layout.size().wrapping_sub(1) / STEP;
        let list = self.0.get(index).filter(|_| layout.align() <= 16)?;
        Some((list, Layout::from_size_align((index + 1) * STEP, 16).ok()?))
    }
}

impl Default for SmallBlocks {
    fn default() -> SmallBlocks {
        SmallBlocks::new()
    }
}

impl List {
    const fn new() -> List {
        const NONE: Blocks = (ptr::null_mut(), 0);
        List { main: UnsafeCell::new(NONE), is_busy: AtomicBool::new(false), others: UnsafeCell::new(NONE) }
    }

    /// `work` must not allocate.
    #[inline]
    fn try_with<T>(&self, work: impl FnOnce(&mut Blocks) -> Option<T>) -> Option<T> {
        if main_thread::is_current() {
            // SAFETY: no other thread comes here, and `work` does not come back.
            return work(unsafe { &mut *self.main.get() });
        }
        self.try_with_others(work)
    }

    #[inline(never)]
    fn try_with_others<T>(&self, work: impl FnOnce(&mut Blocks) -> Option<T>) -> Option<T> {
        if self.is_busy.swap(true, Ordering::Acquire) {
            return None;
        }
        // SAFETY: this thread has set the flag.
        let outcome = work(unsafe { &mut *self.others.get() });
        self.is_busy.store(false, Ordering::Release);
        outcome
    }
}

// SAFETY: every block comes from the system with its list's layout, which covers the one that was asked for.
unsafe impl GlobalAlloc for SmallBlocks {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise; a block on a list is free, and starts with the next one's address.
        unsafe {
            let Some((list, layout)) = self.list(layout) else { return System.alloc(layout) };
            let pop = move |(first, bytes): &mut Blocks| {
                *bytes = bytes.checked_sub(layout.size())?;
                let next = first.cast::<*mut u8>().read();
                // It has lain unused since a collection.
                prefetch(Cache::L1, next as usize, layout.size());
                Some(std::mem::replace(first, next))
            };
            list.try_with(pop).unwrap_or_else(|| System.alloc(layout))
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise; a block has room for an address.
        unsafe {
            let Some((list, layout)) = self.list(layout) else { return System.dealloc(block, layout) };
            let push = move |(first, bytes): &mut Blocks| {
                (*bytes < KEPT_BYTES && super::is_pooled()).then(|| {
                    block.cast::<*mut u8>().write(*first);
                    (*first, *bytes) = (block, *bytes + layout.size());
                })
            };
            list.try_with(push).unwrap_or_else(|| System.dealloc(block, layout));
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(self.list(layout).map_or(layout, |(_, own)| own)) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which makes the new layout valid.
        unsafe {
            let real = |layout| self.list(layout).map_or(layout, |(_, own)| own);
            let wanted = real(Layout::from_size_align_unchecked(size, layout.align()));
            System.realloc(block, real(layout), wanted.size())
        }
    }
}
