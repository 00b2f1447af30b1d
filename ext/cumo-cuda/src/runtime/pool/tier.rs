//! The slabs for one range of sizes, and their free parts.

use std::collections::BTreeMap;
use std::ops::Range;

use cumo_ir::{Address, FreeRanges};

use super::Source;

/// Sizes within a factor of 2**4 share slabs, so that a small array cannot pin a huge one.
const TIER_BITS: u32 = 4;
pub const TIERS: usize = (usize::BITS / TIER_BITS) as usize;
/// Results that wait for the collector come by the hundred. Once a tier has this many slabs, a new one adds a quarter
/// to it, up to that many bytes.
const SLABS_OF_ONE_BLOCK: usize = 16;
const MAX_SHARED_SLAB_BYTES: usize = 512 << 20;

pub struct Slab {
    bytes: usize,
    /// A block has been cut from it since the last sweep.
    pub is_wanted: bool,
}

#[derive(Default)]
pub struct Tier {
    slabs: BTreeMap<usize, Slab>,
    free: FreeRanges,
}

impl Tier {
    pub fn of(bytes: usize) -> usize {
        (bytes.ilog2() / TIER_BITS) as usize
    }

    pub fn free_bytes(&self) -> usize {
        self.free.bytes()
    }

    pub fn free_blocks(&self) -> usize {
        self.free.count()
    }

    /// Takes on a slab whose first bytes are in use.
    pub fn add_slab(&mut self, start: usize, bytes: usize, used: usize) {
        self.slabs.insert(start, Slab { bytes, is_wanted: true });
        self.free.insert(start + used..start + bytes, &(start..start + bytes));
    }

    fn slab_at(&mut self, address: usize) -> (&usize, &mut Slab) {
        self.slabs.range_mut(..=address).next_back().expect("each block is of a slab")
    }

    /// A wholly free slab is passed over if the block would pin more than that much of it.
    pub fn cut(&mut self, bytes: usize, most_pinned: usize) -> Option<usize> {
        let is_slab = |range: &Range<usize>| self.slabs.get(&range.start).is_some_and(|slab| slab.bytes == range.len());
        let address = self.free.take_if(bytes, |range| range.len() - bytes <= most_pinned || !is_slab(range));
        address.inspect(|&address| self.slab_at(address).1.is_wanted = true)
    }

    pub fn join(&mut self, address: usize, bytes: usize) {
        let (&start, slab) = self.slab_at(address);
        let bounds = start..start + slab.bytes;
        self.free.insert(address..address + bytes, &bounds);
    }

    pub fn blocks_in_next_slab(&self, bytes: usize) -> usize {
        if self.slabs.len() < SLABS_OF_ONE_BLOCK {
            return 1;
        }
        let quarter = self.slabs.values().map(|slab| slab.bytes).sum::<usize>() / 4;
        (quarter.min(MAX_SHARED_SLAB_BYTES) / bytes).max(1)
    }

    /// Gives back those of the wholly free slabs that may go, and returns their bytes.
    pub fn release(&mut self, source: &impl Source, may_go: impl Fn(&mut Slab) -> bool) -> usize {
        let before = self.free.bytes();
        self.slabs.retain(|&start, slab| {
            let goes = may_go(slab) && self.free.remove(&(start..start + slab.bytes));
            if goes {
                source.free(start as Address);
            }
            !goes
        });
        before - self.free.bytes()
    }
}
