//! Device memory.

use std::io::Write;

use cumo_ir::{Address, Result};

use super::driver;
use super::gpu::{Gpu, lock};
use super::pool::{self, Allocation, Source, Usage};
use super::sys::{self, CUresult};

/// cuBLAS takes some hundred MB when it starts.
const ROOM_FOR_KERNELS: usize = 1 << 30;

/// Uninitialised device memory, padded as [`Address`] describes. Dropping it returns it to the pool, which is safe
/// as soon as the work that uses it has been queued.
pub struct Memory {
    gpu: &'static Gpu,
    allocation: Allocation,
}

impl Memory {
    #[inline]
    pub fn address(&self) -> Address {
        self.allocation.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !driver::is_forked() {
            lock(&self.gpu.pool).give_back(self.gpu, self.allocation);
        }
    }
}

impl Gpu {
    pub fn allocate(&'static self, bytes: usize) -> Result<Memory> {
        driver::refuse_if_forked()?;
        let allocation = lock(&self.pool).take(self, bytes, pool::is_enabled())?;
        Ok(Memory { gpu: self, allocation })
    }

    /// For memory that is read beyond what was written, and the excess ignored: the words of Bits, and cuSOLVER's
    /// scratch. A checker cannot tell that from a fault, so without the pool, as under a checker, it starts as zeros.
    pub fn allocate_for_loose_reads(&'static self, bytes: usize) -> Result<Memory> {
        let memory = self.allocate(bytes)?;
        if !pool::is_enabled() {
            // SAFETY: the memory is new, and padded to whole words.
            unsafe { self.zero(memory.address(), bytes.next_multiple_of(size_of::<u64>())) }?;
        }
        Ok(memory)
    }

    pub fn release_free_blocks(&self) {
        if !driver::is_forked() {
            lock(&self.pool).release_free_blocks(self);
            self.note_free_memory();
        }
    }

    fn free_memory(&self) -> usize {
        let (mut free, mut total) = (0, 0);
        if self.bind().is_ok() {
            // SAFETY: the context is current, and the pointers are to locals. A failure leaves them zero.
            unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        }
        free
    }

    /// Commands are held back only while there is memory for the kernels that they may have to load.
    pub(super) fn note_free_memory(&self) {
        self.queue.set_cramped(self.free_memory() < ROOM_FOR_KERNELS);
    }

    pub fn pool_usage(&self) -> Usage {
        if driver::is_forked() { Usage::default() } else { lock(&self.pool).usage() }
    }
}

impl Source for Gpu {
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        if bytes > self.total_memory() {
            return Ok(None);
        }
        // The commands that wait must have their kernels loaded before this takes the room for them.
        let is_cramped = self.free_memory() < bytes + ROOM_FOR_KERNELS;
        self.queue.set_cramped(is_cramped);
        if is_cramped { self.make_current() } else { self.bind() }?;
        let mut address = 0;
        // SAFETY: the context is current, and the pointer is to a local.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => self.check(status, "cuMemAlloc").map(|()| Some(address)),
        }
    }

    fn free(&self, address: Address) {
        // SAFETY: the pool frees each of its blocks once, and `wait` has seen the work on it finish.
        let freed = self.wait().and_then(|()| self.check(unsafe { sys::cuMemFree_v2(address) }, "cuMemFree"));
        if let Err(error) = freed {
            let _ = writeln!(std::io::stderr(), "cumo: failed to free device memory: {error}");
        }
    }

    fn is_busy(&self) -> bool {
        !self.is_idle().unwrap_or(false)
    }
}
