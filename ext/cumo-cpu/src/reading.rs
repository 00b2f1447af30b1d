//! Reading a file straight into a block, with each thread taking pieces of it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Address, Result};

use crate::memory::HUGE_PAGE_BYTES;
use crate::threads;

/// So that two threads seldom wait for the same page to be cleared.
const PIECE_BYTES: usize = HUGE_PAGE_BYTES;
/// More would only make a disk seek.
const MAX_THREADS: usize = 8;

/// Says whether all the bytes from `offset` on could be read. If not, the block is partly unwritten.
///
/// # Safety
/// `block` is host memory with room for the bytes, which nothing else uses meanwhile.
pub unsafe fn read_file(file: &File, offset: u64, block: Address, bytes: usize, interrupt: &Interrupt) -> Result<bool> {
    let is_whole = AtomicBool::new(true);
    threads::for_each(bytes.div_ceil(PIECE_BYTES), threads::thread_count().min(MAX_THREADS), interrupt, &|piece| {
        let first = piece * PIECE_BYTES;
        // SAFETY: the caller's promise; pieces do not overlap, and the system only writes to them.
        let room = unsafe { slice::from_raw_parts_mut((block as *mut u8).add(first), PIECE_BYTES.min(bytes - first)) };
        if is_whole.load(Relaxed) && file.read_exact_at(room, offset.saturating_add(first as u64)).is_err() {
            is_whole.store(false, Relaxed);
        }
    })?;
    Ok(is_whole.into_inner())
}

#[cfg(test)]
mod tests {
    use cumo_ir::interrupt::NEVER;

    use super::*;

    #[test]
    fn it_reads_all_or_says_that_it_could_not() {
        let path = std::env::temp_dir().join(format!("cumo-reading-{}", std::process::id()));
        let stored: Vec<u8> = (0..2 * PIECE_BYTES + 77).map(|position| (position % 251) as u8).collect();
        std::fs::write(&path, &stored).unwrap();
        let (readable, unreadable) = (File::open(&path).unwrap(), File::options().append(true).open(&path).unwrap());
        std::fs::remove_file(path).unwrap();
        let mut block = vec![0u8; stored.len() - 5];
        // SAFETY: the vector has room for the bytes.
        let mut read = |file, offset| unsafe { read_file(file, offset, block.as_mut_ptr() as _, block.len(), &NEVER) };
        for (file, offset) in [(&readable, 6), (&readable, u64::MAX), (&unreadable, 5)] {
            assert!(!read(file, offset).unwrap());
        }
        assert!(read(&readable, 5).unwrap());
        assert!(block == stored[5..]);
    }
}
