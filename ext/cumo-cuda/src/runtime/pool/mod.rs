//! Keeps freed device memory for reuse, since the driver takes 100 µs and more to allocate and waits to free.
//!
//! A GPU has one stream, so a block can be handed out again while work on it is still queued. Blocks are cut from
//! slabs, and joined again when they are freed. Only a slab that is wholly free can go back to the driver.

mod tier;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, mem};

use cumo_ir::{Address, Result, error, extent};

use self::tier::{Slab, TIERS, Tier};

const UNIT: usize = 512;
/// Up to this many free bytes are never worth a wait for the GPU.
const ALWAYS_KEPT_BYTES: usize = 64 << 20;
/// A slab that no block was cut from for this long goes back. Allocating it again takes a thousandth of that for each GB.
const SHELF_LIFE: Duration = Duration::from_secs(1);
const BUSY_PAUSE: Duration = Duration::from_millis(10);
/// Blocks up to this size are shelved as they are, since cutting and joining one takes a tenth of a launch.
const LARGEST_SHELVED: usize = 32 << 10;
const SHELVED_BYTES: usize = 64 << 20;
/// A block keeps its whole slab from the driver. Rather than pin more than this share of all memory, it gets a new one.
const PINNED_SHARE: usize = 16;

static ENABLED: LazyLock<AtomicBool> =
    LazyLock::new(|| AtomicBool::new(!matches!(env::var("CUMO_MEMORY_POOL").as_deref(), Ok("OFF" | "0" | "NO"))));

pub fn is_enabled() -> bool {
    ENABLED.load(Ordering::Relaxed)
}

/// Decides for later allocations on every GPU, and gives the earlier state. A live block goes back the way it came.
pub fn set_enabled(enabled: bool) -> bool {
    ENABLED.swap(enabled, Ordering::Relaxed)
}

/// `CUMO_MEMORY_LIMIT`: bytes, with an optional `K`, `M` or `G`.
pub(super) fn limit_from_environment() -> Result<usize> {
    let Some(text) = env::var_os("CUMO_MEMORY_LIMIT").filter(|text| !text.is_empty()) else { return Ok(usize::MAX) };
    let limit = text.to_str().and_then(parse_bytes);
    limit.ok_or_else(|| error!(Argument, "CUMO_MEMORY_LIMIT is {text:?}; give bytes, such as 500000000, 512M or 2G"))
}

fn parse_bytes(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|each: char| !each.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1 << shift)
}

/// Where a pool gets its memory.
pub(super) trait Source {
    /// `None` when there is not enough.
    fn allocate(&self, bytes: usize) -> Result<Option<Address>>;
    fn free(&self, address: Address);
    /// Whether `free` would have to wait.
    fn is_busy(&self) -> bool;

    fn now(&self) -> Instant {
        Instant::now()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Allocation {
    pub address: Address,
    bytes: usize,
    pooled: bool,
}

/// Blocks that were allocated while the pool was disabled are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used_bytes: usize,
    pub free_bytes: usize,
    pub free_blocks: usize,
}

impl Usage {
    pub fn total_bytes(&self) -> usize {
        self.used_bytes + self.free_bytes
    }
}

pub(super) struct Pool {
    tiers: [Tier; TIERS],
    /// Free blocks that have not been joined, by their number of units.
    shelves: [Vec<usize>; LARGEST_SHELVED / UNIT + 1],
    shelved_bytes: usize,
    used_bytes: usize,
    free_bytes: usize,
    unpooled_bytes: usize,
    limit: usize,
    most_pinned: usize,
    next_sweep: Instant,
    next_clearing: Instant,
}

impl Pool {
    pub fn new(device_bytes: usize, limit: usize) -> Pool {
        Pool {
            tiers: Default::default(),
            shelves: [const { Vec::new() }; _],
            shelved_bytes: 0,
            used_bytes: 0,
            free_bytes: 0,
            unpooled_bytes: 0,
            limit,
            most_pinned: device_bytes.min(limit) / PINNED_SHARE,
            next_sweep: Instant::now(),
            next_clearing: Instant::now(),
        }
    }

    pub fn usage(&self) -> Usage {
        let counts = self.tiers.iter().map(Tier::free_blocks).chain(self.shelves.iter().map(Vec::len));
        Usage { used_bytes: self.used_bytes, free_bytes: self.free_bytes, free_blocks: counts.sum() }
    }

    pub fn take(&mut self, source: &impl Source, wanted: usize, pooled: bool) -> Result<Allocation> {
        let bytes = extent::padded_size(wanted, UNIT).ok_or_else(|| self.exhausted(wanted))?;
        let found = match pooled.then(|| self.reuse(bytes)) {
            Some(Some(reused)) => Some(reused),
            Some(None) => self.grow(source, bytes)?,
            None => self.allocate(source, bytes)?,
        };
        let address = found.ok_or_else(|| self.exhausted(wanted))?;
        *self.bytes_in_use(pooled) += bytes;
        if self.free_bytes > ALWAYS_KEPT_BYTES && source.now() > self.next_sweep {
            self.sweep(source);
        }
        Ok(Allocation { address, bytes, pooled })
    }

    pub fn give_back(&mut self, source: &impl Source, Allocation { address, bytes, pooled }: Allocation) {
        *self.bytes_in_use(pooled) -= bytes;
        if !pooled {
            return source.free(address);
        }
        self.free_bytes += bytes;
        let Some(shelf) = self.shelves.get_mut(bytes / UNIT) else {
            return self.tiers[Tier::of(bytes)].join(address as usize, bytes);
        };
        shelf.push(address as usize);
        self.shelved_bytes += bytes;
        if self.shelved_bytes > SHELVED_BYTES {
            self.clear_shelves();
        }
    }

    /// A slab stays while any of its blocks is in use.
    pub fn release_free_blocks(&mut self, source: &impl Source) {
        self.release(source, |_| true);
    }

    fn release(&mut self, source: &impl Source, may_go: impl Fn(&mut Slab) -> bool) {
        self.clear_shelves();
        self.free_bytes -= self.tiers.iter_mut().map(|tier| tier.release(source, &may_go)).sum::<usize>();
    }

    /// Gives back the slabs that have not been wanted since the last time, unless that would mean waiting.
    fn sweep(&mut self, source: &impl Source) {
        let is_busy = source.is_busy();
        if !is_busy {
            self.release(source, |slab| !mem::take(&mut slab.is_wanted));
        }
        self.next_sweep = source.now() + if is_busy { BUSY_PAUSE } else { SHELF_LIFE };
    }

    fn clear_shelves(&mut self) {
        for (shelf, bytes) in self.shelves.iter_mut().zip((0..).step_by(UNIT)) {
            mem::take(shelf).into_iter().for_each(|address| self.tiers[Tier::of(bytes)].join(address, bytes));
        }
        self.shelved_bytes = 0;
    }

    fn bytes_in_use(&mut self, pooled: bool) -> &mut usize {
        if pooled { &mut self.used_bytes } else { &mut self.unpooled_bytes }
    }

    fn reuse(&mut self, bytes: usize) -> Option<Address> {
        let shelved = self.shelves.get_mut(bytes / UNIT).and_then(Vec::pop).inspect(|_| self.shelved_bytes -= bytes);
        let address = shelved.or_else(|| self.tiers[Tier::of(bytes)].cut(bytes, self.most_pinned))?;
        self.free_bytes -= bytes;
        Some(address as Address)
    }

    /// A block of a new slab. The tier's free slabs do not suit it, and the new one can take their place.
    fn grow(&mut self, source: &impl Source, bytes: usize) -> Result<Option<Address>> {
        // Other tiers give way too, but so seldom that a loop gets back all that it needs.
        let is_mostly_idle = (ALWAYS_KEPT_BYTES..self.free_bytes).contains(&self.used_bytes);
        if is_mostly_idle && source.now() > self.next_clearing {
            self.release_free_blocks(source);
            self.next_clearing = source.now() + SHELF_LIFE;
        }
        let tier = &mut self.tiers[Tier::of(bytes)];
        if tier.free_bytes() > ALWAYS_KEPT_BYTES {
            self.free_bytes -= tier.release(source, |_| true);
        }
        for len in [tier.blocks_in_next_slab(bytes) * bytes, bytes] {
            if let Some(address) = self.allocate(source, len)? {
                self.tiers[Tier::of(bytes)].add_slab(address as usize, len, bytes);
                self.free_bytes += len - bytes;
                return Ok(Some(address));
            }
        }
        // Clearing the shelves may have made room.
        Ok(self.reuse(bytes))
    }

    fn allocate(&mut self, source: &impl Source, bytes: usize) -> Result<Option<Address>> {
        let attempt = |pool: &Pool| {
            let room = pool.limit.saturating_sub(pool.used_bytes + pool.free_bytes + pool.unpooled_bytes);
            if bytes <= room { source.allocate(bytes) } else { Ok(None) }
        };
        match attempt(self)? {
            None if self.free_bytes > 0 => self.release_free_blocks(source),
            outcome => return Ok(outcome),
        }
        attempt(self)
    }

    fn exhausted(&self, wanted: usize) -> cumo_ir::Error {
        let used = self.used_bytes + self.unpooled_bytes;
        let cap =
            if self.limit == usize::MAX { String::new() } else { format!(", CUMO_MEMORY_LIMIT is {}", self.limit) };
        error!(DeviceOutOfMemory, "out of memory to allocate {wanted} bytes on the GPU ({used} bytes in use{cap})")
    }
}

#[cfg(test)]
mod tests;
