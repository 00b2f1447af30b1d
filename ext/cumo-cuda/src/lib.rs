//! Runs programs on an NVIDIA GPU.
#![allow(unused_variables)]

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Routine;
use cumo_ir::{Address, Program, Result};

/// One GPU, with its context, stream, memory pool and kernels. All work on it runs in the order it was asked for.
pub struct Gpu(usize);

/// Uninitialised device memory, padded as [`Address`] describes. Dropping it returns it to the pool.
pub struct Memory(Address);

impl Memory {
    pub fn address(&self) -> Address {
        self.0
    }
}

/// The number of GPUs that the driver reports; 0 without a driver.
pub fn device_count() -> usize {
    0
}

/// Lines for people: the driver, libraries and GPUs that were found, and what to install for those that were not.
pub fn describe() -> Vec<String> {
    Vec::new()
}

impl Gpu {
    /// Starts CUDA on first use. The error says what is missing.
    pub fn get(ordinal: usize) -> Result<&'static Gpu> {
        Err(cumo_ir::error!(CudaRuntime, "no CUDA back end"))
    }

    pub fn ordinal(&self) -> usize {
        self.0
    }

    pub fn allocate(&'static self, bytes: usize) -> Result<Memory> {
        unimplemented!()
    }

    pub fn release_free_blocks(&self) {}

    pub fn total_memory(&self) -> usize {
        unimplemented!()
    }

    /// # Safety
    /// `target` has room for the bytes.
    pub unsafe fn upload(&self, bytes: &[u8], target: Address) -> Result<()> {
        unimplemented!()
    }

    /// Waits for earlier work.
    ///
    /// # Safety
    /// `source` is `len` live bytes on this GPU, and `target` has room for them.
    pub unsafe fn download(&self, source: Address, target: *mut u8, len: usize) -> Result<()> {
        unimplemented!()
    }

    /// Queues a program. It does not wait for it.
    ///
    /// # Safety
    /// The program is collapsed and well formed, its addresses are live blocks of this GPU, and its displacements
    /// stay inside them.
    pub unsafe fn run(&'static self, program: &Program) -> Result<()> {
        unimplemented!()
    }

    /// Queues a routine.
    ///
    /// # Safety
    /// The routine's addresses are live blocks of this GPU, of the sizes that it describes.
    pub unsafe fn call(&'static self, routine: &Routine) -> Result<()> {
        unimplemented!()
    }

    /// Whether all queued work has finished. It does not wait.
    pub fn is_idle(&self) -> Result<bool> {
        unimplemented!()
    }

    pub fn synchronize(&self, interrupt: &Interrupt) -> Result<()> {
        unimplemented!()
    }
}
