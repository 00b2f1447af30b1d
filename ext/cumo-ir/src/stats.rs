//! The process-wide counters behind `Cumo.stats`.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::main_thread;

/// A sum in two parts, either of which may wrap.
#[derive(Default)]
pub struct Counter {
    main: AtomicU64,
    others: AtomicU64,
}

impl Counter {
    pub const fn new() -> Counter {
        Counter { main: AtomicU64::new(0), others: AtomicU64::new(0) }
    }

    #[inline]
    pub fn add(&self, amount: usize) {
        self.change(amount as u64);
    }

    #[inline]
    pub fn subtract(&self, amount: usize) {
        self.change((amount as u64).wrapping_neg());
    }

    #[inline]
    fn change(&self, amount: u64) {
        if main_thread::is_current() {
            self.main.store(self.main.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
        } else {
            self.others.fetch_add(amount, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        let sum = self.main.load(Ordering::Relaxed).wrapping_add(self.others.load(Ordering::Relaxed));
        // Between the two loads, one part may gain what the other loses.
        sum.cast_signed().max(0).cast_unsigned()
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $constant:ident = $name:literal;)*) => {
        $($(#[$doc])* pub static $constant: Counter = Counter::new();)*
        pub static ALL: &[(&str, &Counter)] = &[$(($name, &$constant)),*];
    };
}

counters! {
    /// Programs and routines run, on either device. Counted by arrays.
    LAUNCHES = "launches";
    /// Distinct program structures run, on either device. Counted by arrays.
    KERNELS = "kernels";
    /// Windows that had to be planned, since no plan for their structure was cached. Counted by arrays.
    PLANS = "plans";
    /// Values that were computed again after their memory had been reused. Counted by arrays.
    REPLAYS = "replays";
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    #[test]
    fn nothing_is_lost_when_every_thread_claims_to_be_the_main_one() {
        let (counter, all_started) = (Counter::new(), Barrier::new(4));
        let work = || {
            all_started.wait();
            main_thread::claim();
            for _ in 0..200_000 {
                counter.add(3);
                counter.subtract(1);
            }
            usize::from(main_thread::is_current())
        };
        let claims = thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|each| each.join().unwrap()));
        assert_eq!((claims.iter().sum::<usize>(), counter.get()), (1, 1_600_000));
        counter.subtract(1_599_999);
        assert_eq!(counter.get(), 1);
    }
}
