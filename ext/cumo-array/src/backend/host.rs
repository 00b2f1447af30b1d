//! The CPU.

use std::ptr;

use cumo_ir::interrupt::NEVER;
use cumo_ir::routines::Routine;
use cumo_ir::{Address, DType, ErrorKind, Program, Result, blocking};

use super::{Backend, Memory, Prices, Traits, Transforms};

pub(super) const TRAITS: Traits = Traits {
    is_host: true,
    out_of_memory: ErrorKind::HostOutOfMemory,
    small_size: cumo_cpu::SHORT_PATH_LIMIT,
    prices: Prices {
        word: 2,
        launch: 30_000,
        least_chosen_magnitude: 7,
        folds_through_shifts: false,
        has_epilogues: false,
    },
    long_cost: 20_000_000,
    slack: 4 << 20,
    // Bands of 16 MB in single precision ran attention over 4,096 tokens 1.5 times as fast as whole scores did.
    max_uncut_size: 1 << 24,
    band_size: 1 << 22,
    favours_writing_in_place: true,
    defers_single_rows: false,
    scatters_in_order: true,
    fused_product_size: 0,
    merged_rows: &[usize::MAX],
    compiles: false,
    transforms: Transforms { max_axes: 1, takes_inner_axes: true, needs_real_ends: false },
};

pub struct Host;

impl Backend for Host {
    fn capacity(&self) -> usize {
        cumo_cpu::total_memory()
    }

    #[inline(always)]
    fn allocate(&'static self, _: DType, bytes: usize) -> Result<(Address, Memory)> {
        cumo_cpu::Memory::allocate(bytes).map(|memory| (memory.address(), Memory::Host(memory)))
    }

    unsafe fn upload(&self, bytes: &[u8], target: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), target as *mut u8, bytes.len()) };
        Ok(())
    }

    unsafe fn download(
        &'static self,
        source: Address,
        target: *mut u8,
        len: usize,
        meanwhile: &dyn Fn(),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(source as *const u8, target, len) };
        meanwhile();
        Ok(())
    }

    unsafe fn run(&'static self, program: &Program, may_be_abandoned: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        let run = |interrupt: &_| unsafe { cumo_cpu::run(program, if may_be_abandoned { interrupt } else { &NEVER }) };
        if program.cost_with_values() < TRAITS.long_cost { run(&NEVER) } else { blocking::wait_for(run) }
    }

    unsafe fn call(&'static self, routine: &Routine) -> Result<()> {
        // SAFETY: the caller's promise.
        let call = |interrupt: &_| unsafe { cumo_cpu::call(routine, interrupt) };
        if routine.cost() < TRAITS.long_cost { call(&NEVER) } else { blocking::wait_for(call) }
    }

    fn wait(&'static self) -> Result<()> {
        Ok(())
    }
}
