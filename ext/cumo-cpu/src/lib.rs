//! Runs programs on the CPU.
#![allow(unused_variables)]

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Routine;
use cumo_ir::{Address, DType, Op, Program, Result};

pub mod math;

/// Uninitialised host memory, padded as [`Address`] describes. Dropping it returns it for reuse.
pub struct Memory(Address);

impl Memory {
    pub fn allocate(bytes: usize) -> Result<Memory> {
        unimplemented!()
    }

    pub fn address(&self) -> Address {
        self.0
    }
}

/// Gives the blocks that are kept for reuse back to the system.
pub fn release_free_blocks() {}

/// # Safety
/// The program is collapsed and well formed, its addresses are live host blocks, and its displacements stay inside them.
pub unsafe fn run(program: &Program, interrupt: &Interrupt) -> Result<()> {
    unimplemented!()
}

/// # Safety
/// The routine's addresses are live host blocks of the sizes that it describes.
pub unsafe fn call(routine: &Routine, interrupt: &Interrupt) -> Result<()> {
    unimplemented!()
}

/// An argument of [`apply`]: `len` dense elements (packed from bit 0, for Bit), or one element repeated.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Dense(Address),
    Repeated(&'a cumo_ir::Scalar),
}

/// The short path for small arrays: one op into a new block, with no program, plan or threads.
///
/// # Safety
/// The arguments have the op's types and hold `len` elements; `output` is a new block for `len` results.
pub unsafe fn apply(op: Op, on: DType, len: usize, args: &[Argument<'_>], output: Address) {
    unimplemented!()
}

/// The name of the vector instructions in use.
pub fn instruction_set() -> &'static str {
    unimplemented!()
}

pub fn thread_count() -> usize {
    unimplemented!()
}
