//! faer allocates a buffer for each thread at its first product, and aborts if it cannot. This finds out first.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs;
use std::sync::{LazyLock, Mutex, PoisonError};

use cumo_ir::{Result, heap};
use faer::{Mat, Par};

/// faer does a product of up to this many multiplications without the buffer.
pub const LARGEST_UNPACKED: usize = 16 * 16 * 16;
/// For a system that does not describe its caches.
const LEAST_CACHE_BYTES: usize = 16 << 20;

/// The buffer is twice the size of all L3 caches together. A quarter is added, since faer counts them in its own way.
static BUFFER_BYTES: LazyLock<usize> = LazyLock::new(|| {
    let cache_of = |cpu: usize| {
        let read = |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/cache/index3/{name}")).ok();
        Some((read("shared_cpu_list")?, read("size")?.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10))
    };
    let caches: HashMap<String, usize> = (0..).map_while(cache_of).collect();
    caches.values().sum::<usize>().max(LEAST_CACHE_BYTES) / 2 * 5
});

/// Gets the calling thread its buffer.
pub fn prepare_thread() -> Result<()> {
    thread_local! {
        static IS_PREPARED: Cell<bool> = const { Cell::new(false) };
    }
    /// Two threads must not count on the same free memory.
    static TURN: Mutex<()> = Mutex::new(());

    if !IS_PREPARED.get() {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        heap::probe(*BUFFER_BYTES)?;
        let (factor, mut product) = (Mat::<f64>::zeros(24, 24), Mat::zeros(24, 24));
        faer::linalg::matmul::matmul(
            product.as_mut(),
            faer::Accum::Replace,
            factor.as_ref(),
            factor.as_ref(),
            1.0,
            Par::Seq,
        );
        IS_PREPARED.set(true);
    }
    Ok(())
}
