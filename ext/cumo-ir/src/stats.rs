//! The process-wide counters behind `Cumo.stats`.

use std::sync::atomic::{AtomicU64, Ordering};

pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Ordering::Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $constant:ident = $name:literal;)*) => {
        $($(#[$doc])* pub static $constant: Counter = Counter(AtomicU64::new(0));)*
        pub static ALL: &[(&str, &Counter)] = &[$(($name, &$constant)),*];
    };
}

counters! {
    /// Programs and routines run, on either device. Counted by arrays.
    LAUNCHES = "launches";
    /// Distinct program structures run, on either device. Counted by arrays.
    KERNELS = "kernels";
    /// Bytes of all blocks ever handed to arrays. Counted by arrays.
    ALLOCATED_BYTES = "allocated_bytes";
    /// Runs of NVRTC. Counted by the CUDA back end, like the rest.
    COMPILES = "compiles";
    /// Kernels read from the cache on disk.
    DISK_CACHE_HITS = "disk_cache_hits";
    /// Copies from a GPU to the host, each of which waits for the device.
    DOWNLOADS = "downloads";
    DOWNLOADED_BYTES = "downloaded_bytes";
    UPLOADED_BYTES = "uploaded_bytes";
}
