//! Asking for the next tile's memory while this one's steps work in registers, when the processor's own prefetcher rests.
//!
//! Each step asks for a share. All at once overflows the queue of misses, and leaves it empty for the rest of the tile.

use smallvec::SmallVec;

use super::walk::Walk;
use crate::memory::{self, Cache, LINE_BYTES};

#[derive(Default)]
pub struct Lookahead {
    /// The next address of each run, and the bytes of a share.
    runs: SmallVec<[(usize, usize); 8]>,
}

impl Lookahead {
    #[inline]
    pub fn clear(&mut self) {
        self.runs.clear();
    }

    /// Queues the dense runs of the positions `start..start + len`, for elements of `size` bytes. Nothing is read, so
    /// any address will do.
    #[inline]
    pub fn add(&mut self, block: *const u8, size: usize, walk: &Walk, [start, len]: [usize; 2], shares: usize) {
        let bytes_of = |offset: isize, stride: isize, len: usize| {
            let (lowest, gap) = (offset + stride.min(0) * (len as isize - 1), stride.unsigned_abs() * size);
            (1..=LINE_BYTES).contains(&gap).then(|| (block.wrapping_offset(lowest * size as isize) as usize, len * gap))
        };
        let at_once = |(address, bytes)| memory::prefetch(Cache::L2, address, bytes);
        match walk.as_run(start, len).map(|(offset, stride)| bytes_of(offset, stride, len)) {
            Some(Some((address, bytes))) if shares > 1 => {
                self.runs.push((address, bytes.div_ceil(LINE_BYTES * shares) * LINE_BYTES));
            }
            Some(run) => run.into_iter().for_each(at_once),
            None => walk.for_each_run(start, len, |run| {
                bytes_of(run.offset, run.stride, run.len).into_iter().for_each(at_once);
            }),
        }
    }

    /// The runs take turns line by line, which is faster than one after the other.
    #[inline]
    pub fn fetch_share(&mut self) {
        let runs = &mut self.runs[..];
        for byte in (0..runs.iter().map(|run| run.1).max().unwrap_or(0)).step_by(LINE_BYTES) {
            for &(next, _) in runs.iter().filter(|&&(_, share)| byte < share) {
                memory::prefetch_line(Cache::L2, next.wrapping_add(byte));
            }
        }
        runs.iter_mut().for_each(|(next, share)| *next = next.wrapping_add(*share));
    }
}
