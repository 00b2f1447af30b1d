//! Keeps freed device memory for reuse, since the driver takes 100 µs and more to allocate and waits to free.
//!
//! A GPU has one stream, so a block can be handed out again while work on it is still queued.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cumo_ir::{Address, Result, error, extent};

const UNIT: usize = 512;
/// A free block serves a request that it exceeds by at most this fraction.
const SLACK_DIVISOR: usize = 4;
/// Free blocks that fit nothing are kept up to this many bytes, or as many as were in use at once if that is more.
const ALWAYS_KEPT_BYTES: usize = 128 << 20;
/// Results that wait for the collector come by the hundred in one size. Once there are this many blocks of a size,
/// half as many again are cut from one slab, of at most that many bytes.
const BLOCKS_BEFORE_SLABS: usize = 16;
const MAX_SLAB_BYTES: usize = 512 << 20;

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

#[derive(Default)]
pub(super) struct Pool {
    free: BTreeMap<usize, Vec<Address>>,
    /// What the source has given for pooled blocks, by address: their size and how many there are.
    slabs: BTreeMap<Address, (usize, usize)>,
    blocks_of_size: BTreeMap<usize, usize>,
    usage: Usage,
    unpooled_bytes: usize,
    /// The most bytes in use since free blocks were last released.
    peak_bytes: usize,
    limit: usize,
}

impl Pool {
    pub fn with_limit(limit: usize) -> Pool {
        Pool { limit, ..Pool::default() }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn take(&mut self, source: &impl Source, wanted: usize, pooled: bool) -> Result<Allocation> {
        let bytes = extent::padded_size(wanted, UNIT).ok_or_else(|| self.exhausted(wanted))?;
        let found = match pooled.then(|| self.reuse(bytes)) {
            Some(Some(reused)) => Some(reused),
            Some(None) => self.grow(source, bytes)?.then(|| self.reuse(bytes)).flatten(),
            None => self.allocate(source, bytes)?.map(|address| (address, bytes)),
        };
        let (address, bytes) = found.ok_or_else(|| self.exhausted(wanted))?;
        *self.bytes_in_use(pooled) += bytes;
        self.peak_bytes = self.peak_bytes.max(self.usage.used_bytes);
        Ok(Allocation { address, bytes, pooled })
    }

    pub fn give_back(&mut self, source: &impl Source, Allocation { address, bytes, pooled }: Allocation) {
        *self.bytes_in_use(pooled) -= bytes;
        if pooled {
            self.keep(address, bytes);
        } else {
            source.free(address);
        }
    }

    /// A slab stays while any of its blocks is in use.
    pub fn release_free_blocks(&mut self, source: &impl Source) {
        let mut by_slab: BTreeMap<Address, Vec<Address>> = BTreeMap::new();
        for address in std::mem::take(&mut self.free).into_values().flatten() {
            let (&slab, _) = self.slabs.range(..=address).next_back().expect("each block is of a slab");
            by_slab.entry(slab).or_default().push(address);
        }
        self.usage = Usage { used_bytes: self.usage.used_bytes, ..Usage::default() };
        self.peak_bytes = self.usage.used_bytes;
        for (slab, addresses) in by_slab {
            let (bytes, count) = self.slabs[&slab];
            if addresses.len() < count {
                addresses.into_iter().for_each(|address| self.keep(address, bytes));
                continue;
            }
            self.slabs.remove(&slab);
            self.blocks_of_size.entry(bytes).and_modify(|blocks| *blocks -= count);
            source.free(slab);
        }
        self.blocks_of_size.retain(|_, blocks| *blocks > 0);
    }

    fn keep(&mut self, address: Address, bytes: usize) {
        self.free.entry(bytes).or_default().push(address);
        self.usage.free_bytes += bytes;
        self.usage.free_blocks += 1;
    }

    /// Adds free blocks of a size, and says whether there was room for any.
    fn grow(&mut self, source: &impl Source, bytes: usize) -> Result<bool> {
        let existing = self.blocks_of_size.get(&bytes).map_or(0, |&blocks| blocks);
        let wanted = if existing < BLOCKS_BEFORE_SLABS { 1 } else { (existing / 2).min(MAX_SLAB_BYTES / bytes).max(1) };
        for count in [wanted, 1] {
            if let Some(slab) = self.allocate(source, count * bytes)? {
                self.slabs.insert(slab, (bytes, count));
                *self.blocks_of_size.entry(bytes).or_default() += count;
                (0..count).for_each(|block| self.keep(slab + (block * bytes) as Address, bytes));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn bytes_in_use(&mut self, pooled: bool) -> &mut usize {
        if pooled { &mut self.usage.used_bytes } else { &mut self.unpooled_bytes }
    }

    fn reuse(&mut self, bytes: usize) -> Option<(Address, usize)> {
        let (&size, addresses) = self.free.range_mut(bytes..=bytes + bytes / SLACK_DIVISOR).next()?;
        let address = addresses.pop()?;
        if addresses.is_empty() {
            self.free.remove(&size);
        }
        self.usage.free_bytes -= size;
        self.usage.free_blocks -= 1;
        Some((address, size))
    }

    fn allocate(&mut self, source: &impl Source, bytes: usize) -> Result<Option<Address>> {
        if self.usage.free_bytes > self.peak_bytes.max(ALWAYS_KEPT_BYTES) {
            self.release_free_blocks(source);
        }
        let attempt = |pool: &Pool| {
            let room = pool.limit.saturating_sub(pool.usage.total_bytes() + pool.unpooled_bytes);
            if bytes <= room { source.allocate(bytes) } else { Ok(None) }
        };
        match attempt(self)? {
            None if !self.free.is_empty() => self.release_free_blocks(source),
            outcome => return Ok(outcome),
        }
        attempt(self)
    }

    fn exhausted(&self, wanted: usize) -> cumo_ir::Error {
        let used = self.usage.used_bytes + self.unpooled_bytes;
        let cap =
            if self.limit == usize::MAX { String::new() } else { format!(", CUMO_MEMORY_LIMIT is {}", self.limit) };
        error!(DeviceOutOfMemory, "out of memory to allocate {wanted} bytes on the GPU ({used} bytes in use{cap})")
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use cumo_ir::ErrorKind;

    use super::*;

    /// A device of one gibibyte. An address is a place in the list, in gibibytes.
    #[derive(Default)]
    struct Device(RefCell<Vec<usize>>);

    impl Device {
        fn held(&self) -> usize {
            self.0.borrow().iter().sum()
        }
    }

    impl Source for Device {
        fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
            Ok((bytes <= (1 << 30) - self.held()).then(|| {
                self.0.borrow_mut().push(bytes);
                (self.0.borrow().len() as Address - 1) << 30
            }))
        }

        fn free(&self, address: Address) {
            assert_ne!(std::mem::take(&mut self.0.borrow_mut()[address as usize >> 30]), 0, "freed twice");
        }
    }

    fn unlimited() -> (Pool, Device) {
        (Pool::with_limit(usize::MAX), Device::default())
    }

    #[test]
    fn sizes_round_up_and_close_fits_are_reused() {
        let (mut pool, device) = unlimited();
        let first = pool.take(&device, 4000, true).unwrap();
        assert_eq!(pool.usage(), Usage { used_bytes: 4096, free_bytes: 0, free_blocks: 0 });
        pool.give_back(&device, first);
        assert_ne!(pool.take(&device, 0, true).unwrap().address, first.address);
        assert_eq!(pool.usage(), Usage { used_bytes: 512, free_bytes: 4096, free_blocks: 1 });
        assert_eq!(pool.take(&device, 3500, true).unwrap().address, first.address);
    }

    #[test]
    fn growing_sizes_do_not_pile_up() {
        let (mut pool, device) = unlimited();
        for mebibytes in 1..100 {
            let block = pool.take(&device, mebibytes << 20, true).unwrap();
            pool.give_back(&device, block);
            assert!(device.held() <= ALWAYS_KEPT_BYTES + (100 << 20));
            assert_eq!(device.held(), pool.usage().total_bytes());
        }
    }

    #[test]
    fn many_blocks_of_one_size_share_slabs() {
        let (mut pool, device) = unlimited();
        let mut blocks: Vec<_> = (0..1000).map(|_| pool.take(&device, 512, true).unwrap()).collect();
        assert!(device.0.borrow().len() < 2 * BLOCKS_BEFORE_SLABS);
        assert_eq!(blocks.iter().map(|block| block.address).collect::<std::collections::BTreeSet<_>>().len(), 1000);
        let last = blocks.pop().unwrap();
        blocks.into_iter().for_each(|block| pool.give_back(&device, block));
        pool.release_free_blocks(&device);
        assert_eq!((device.held(), pool.usage().used_bytes), (pool.usage().total_bytes(), 512));
        pool.give_back(&device, last);
        pool.release_free_blocks(&device);
        assert_eq!((device.held(), pool.usage()), (0, Usage::default()));
    }

    #[test]
    fn a_block_goes_back_the_way_it_came() {
        let (mut pool, device) = unlimited();
        for block in [true, false].map(|pooled| pool.take(&device, 512, pooled).unwrap()) {
            pool.give_back(&device, block);
        }
        assert_eq!((device.held(), pool.usage().free_blocks), (512, 1));
        pool.release_free_blocks(&device);
        assert_eq!((device.held(), pool.usage()), (0, Usage::default()));
    }

    #[test]
    fn free_blocks_make_way_before_a_request_fails() {
        for (limit, size) in [(usize::MAX, 600 << 20), (1 << 20, 600 << 10)] {
            let (mut pool, device) = (Pool::with_limit(limit), Device::default());
            let first = pool.take(&device, size, true).unwrap();
            pool.give_back(&device, first);
            pool.take(&device, size + 512, true).unwrap();
            for wanted in [size, isize::MAX as usize - 1024, usize::MAX - 7] {
                let error = pool.take(&device, wanted, true).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::DeviceOutOfMemory);
                assert!(error.to_string().contains(&format!(" {wanted} bytes")), "{error}");
            }
            assert_eq!(pool.usage().total_bytes(), size + 512);
        }
    }

    #[test]
    fn limits_take_units() {
        assert_eq!(["1000", "512M", "2 GiB"].map(parse_bytes), [Some(1000), Some(512 << 20), Some(2 << 30)]);
        assert_eq!(["G", "-1", "1.5G", "99999999999999G"].map(parse_bytes), [None; 4]);
    }
}
