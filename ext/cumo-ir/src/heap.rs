//! For libraries that abort the process when an allocation fails.

use crate::{Error, Result, error};

#[cold]
pub fn out_of_memory(bytes: usize) -> Error {
    error!(HostOutOfMemory, "failed to allocate {bytes} bytes of host memory")
}

/// Finds out whether the heap has this much to give just now.
pub fn probe(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    trial.try_reserve_exact(bytes).map_err(|_| out_of_memory(bytes))?;
    // The compiler takes an allocation that is never used to have succeeded.
    std::hint::black_box(trial);
    Ok(())
}
