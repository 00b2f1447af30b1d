//! Mapped memory, cut to any size and joined again when it is freed.
//!
//! Ruby frees results in bulk, which makes `malloc` hand their pages back to the system. Faulting them in again costs
//! more than most ops do.

use std::mem;
use std::ops::Range;

use cumo_ir::FreeRanges;

use super::pages::{HUGE_PAGE_BYTES, map};
use super::{Cache, LINE_BYTES, prefetch};

/// Pages that are never touched cost nothing, while the odd end of each mapping wastes a part of a huge page.
const LEAST_MAPPING_BYTES: usize = 16 * HUGE_PAGE_BYTES;
/// Free memory may add up to this, or to what is in use if that is more.
const SPARE_BYTES: usize = 256 << 20;
/// Allows for the odd ends of mappings. Without it, a loop that holds one result while it makes the next has a page
/// cut off its one free piece, which is then too small, and so faults in all of each result.
const SLACK_BYTES: usize = 16 * HUGE_PAGE_BYTES;
/// What may be free when none of it is in a piece that is large enough.
const SPARE_BYTES_WHILE_GROWING: usize = 64 << 20;
/// Pieces up to this size are shelved as they are, since cutting and joining one takes as long as an op on it.
const LARGEST_SHELVED: usize = 32 << 10;
const SHELVED_BYTES: usize = 64 << 20;
/// The next piece on a shelf has lain unused since a collection, and an op that writes it would spend half of its time
/// waiting for it. Fetching a larger one ahead would push the op's operands out of L1.
const LARGEST_FETCHED_AHEAD: usize = 8 << 10;

/// What a size is rounded up to. Shelved pieces come in 16 sizes to a doubling, so that a loop over growing slices reuses them.
#[inline]
pub fn granule_for(bytes: usize) -> usize {
    if bytes <= LARGEST_SHELVED { (bytes.next_power_of_two() / 32).max(LINE_BYTES) } else { LINE_BYTES }
}

pub struct Arena {
    free: FreeRanges,
    /// The shelved ones included.
    used_bytes: usize,
    /// The starts of free pieces that have not been joined, by their number of lines.
    shelves: [Vec<usize>; LARGEST_SHELVED / LINE_BYTES + 1],
    shelved_bytes: usize,
}

impl Arena {
    pub const fn new() -> Arena {
        Arena { free: FreeRanges::new(), used_bytes: 0, shelves: [const { Vec::new() }; _], shelved_bytes: 0 }
    }

    /// The start of the smallest free piece that fits, or of new memory. Sizes are in whole lines.
    pub fn take(&mut self, bytes: usize) -> Option<usize> {
        if let Some(start) = self.shelves.get_mut(bytes / LINE_BYTES).and_then(Vec::pop) {
            self.shelved_bytes -= bytes;
            if let Some(&next) = self.shelves[bytes / LINE_BYTES].last().filter(|_| bytes <= LARGEST_FETCHED_AHEAD) {
                prefetch(Cache::L1, next, bytes);
            }
            return Some(start);
        }
        let start = self.free.take(bytes).or_else(|| {
            self.shrink_to(SPARE_BYTES_WHILE_GROWING.max(self.used_bytes / 4));
            let len = bytes.max(LEAST_MAPPING_BYTES).checked_next_multiple_of(HUGE_PAGE_BYTES)?;
            map(len).inspect(|&start| self.join(start + bytes..start + len))
        })?;
        self.used_bytes += bytes;
        Some(start)
    }

    pub fn give_back(&mut self, start: usize, bytes: usize) {
        if let Some(shelf) = self.shelves.get_mut(bytes / LINE_BYTES) {
            shelf.push(start);
            self.shelved_bytes += bytes;
            if self.shelved_bytes <= SHELVED_BYTES {
                return;
            }
            self.clear_shelves();
        } else {
            self.used_bytes -= bytes;
            self.join(start..start + bytes);
        }
        self.shrink_to(SPARE_BYTES.max(self.used_bytes + SLACK_BYTES));
    }

    /// Gives back all that it can.
    pub fn release(&mut self) {
        self.clear_shelves();
        self.shrink_to(0);
    }

    fn clear_shelves(&mut self) {
        for lines in 0..self.shelves.len() {
            mem::take(&mut self.shelves[lines])
                .into_iter()
                .for_each(|start| self.join(start..start + lines * LINE_BYTES));
        }
        self.used_bytes -= mem::take(&mut self.shelved_bytes);
    }

    /// Mappings that touch are as good as one.
    fn join(&mut self, range: Range<usize>) {
        self.free.insert(range, &(0..usize::MAX));
    }

    /// Gives whole huge pages back to the system, from the smallest pieces that have any.
    fn shrink_to(&mut self, limit: usize) {
        if self.free.bytes() <= limit {
            return;
        }
        for piece in self.free.at_least(HUGE_PAGE_BYTES).collect::<Vec<_>>() {
            let end = piece.end / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
            let excess = self.free.bytes().saturating_sub(limit).next_multiple_of(HUGE_PAGE_BYTES);
            let first = piece.start.next_multiple_of(HUGE_PAGE_BYTES).max(end.saturating_sub(excess));
            // SAFETY: the pages are ours, and nothing refers to free ones.
            if first < end && unsafe { libc::munmap(first as *mut _, end - first) } == 0 {
                self.free.remove(&piece);
                self.join(piece.start..first);
                self.join(end..piece.end);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn two_large_pieces_that_take_turns_stay_mapped() {
        let (mut arena, bytes) = (Arena::new(), 2 * SPARE_BYTES + 1000 * LINE_BYTES);
        let mut held = arena.take(bytes).unwrap();
        for turn in 0..4 {
            let next = arena.take(bytes).unwrap();
            // SAFETY: the piece is live. New pages read as zero.
            let mark = unsafe { (next as *mut u8).replace(1) };
            assert_eq!(mark, u8::from(turn > 1), "turn {turn}");
            arena.give_back(mem::replace(&mut held, next), bytes);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn pieces_never_overlap_and_all_goes_back(steps in prop::collection::vec((prop_oneof![1..4usize, 1..90_000usize], 0..3usize), 1..60)) {
            let (mut arena, mut live) = (Arena::new(), Vec::<(usize, usize)>::new());
            for (lines, action) in steps {
                if action == 0 && !live.is_empty() {
                    let (start, bytes) = live.swap_remove(lines % live.len());
                    arena.give_back(start, bytes);
                    arena.shrink_to(lines * 64);
                } else {
                    let (start, bytes) = (arena.take(lines * 64).unwrap(), lines * 64);
                    prop_assert!(live.iter().all(|&(other, len)| other + len <= start || start + bytes <= other));
                    live.push((start, bytes));
                }
                for &(start, bytes) in &live {
                    // SAFETY: the piece is live, so both of its ends are mapped.
                    [start, start + bytes - 1].into_iter().for_each(|at| unsafe { (at as *mut u8).write_volatile(1) });
                }
            }
            live.into_iter().for_each(|(start, bytes)| arena.give_back(start, bytes));
            arena.release();
            prop_assert_eq!((arena.free.bytes(), arena.used_bytes), (0, 0));
        }
    }
}
