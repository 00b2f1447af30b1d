//! An NVIDIA GPU. Work is queued, so only a wait is ever long.

use cumo_cuda::Gpu;
use cumo_ir::routines::Routine;
use cumo_ir::{Address, DType, ErrorKind, Program, Result};

use super::{Backend, Memory, Prices, Traits, Transforms};

pub(super) const TRAITS: Traits = Traits {
    is_host: false,
    out_of_memory: ErrorKind::DeviceOutOfMemory,
    small_size: 0,
    prices: Prices {
        word: 12,
        launch: 30_000_000,
        least_chosen_magnitude: 0,
        folds_through_shifts: true,
        has_epilogues: true,
    },
    long_cost: usize::MAX,
    slack: 128 << 20,
    // Even of rows of 32,768, a band has 4,096, for its second product to share among the multiprocessors.
    max_uncut_size: 1 << 28,
    band_size: 1 << 27,
    favours_writing_in_place: false,
    defers_single_rows: true,
    scatters_in_order: false,
    fused_product_size: 1024,
    merged_rows: &[8, 32],
    compiles: true,
    transforms: Transforms { max_axes: 3, takes_inner_axes: false, needs_real_ends: true },
};

impl Backend for Gpu {
    fn capacity(&self) -> usize {
        self.total_memory()
    }

    fn allocate(&'static self, dtype: DType, bytes: usize) -> Result<(Address, Memory)> {
        let memory =
            if dtype == DType::Bit { self.allocate_for_loose_reads(bytes) } else { Gpu::allocate(self, bytes) }?;
        Ok((memory.address(), Memory::Cuda(memory)))
    }

    unsafe fn upload(&self, bytes: &[u8], target: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Gpu::upload(self, bytes, target) }
    }

    unsafe fn download(
        &'static self,
        source: Address,
        target: *mut u8,
        len: usize,
        meanwhile: &dyn Fn(),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Gpu::download(self, source, target, len, meanwhile) }
    }

    unsafe fn run(&'static self, program: &Program, _: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Gpu::run(self, program) }
    }

    unsafe fn call(&'static self, routine: &Routine) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Gpu::call(self, routine) }
    }

    fn wait(&'static self) -> Result<()> {
        self.wait_politely()
    }
}
