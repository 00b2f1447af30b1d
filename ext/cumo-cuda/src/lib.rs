//! Runs programs on an NVIDIA GPU.

#[macro_use]
pub mod runtime;

pub mod cudnn;
pub mod direct;
mod programs;
pub mod routines;

use cumo_ir::routines::Routine;
use cumo_ir::{Program, Result};

pub use programs::{HALF_TYPES, source_of};
pub use runtime::background::{finish, is_at_work};
pub use runtime::driver::{is_forked, sees_gpu};
pub use runtime::{Gpu, Memory, describe, device_count};

impl Gpu {
    /// Queues a program. It does not wait for it.
    ///
    /// # Safety
    /// The program is collapsed and well formed, its addresses are live blocks of this GPU, and its displacements
    /// stay inside them.
    pub unsafe fn run(&'static self, program: &Program) -> Result<()> {
        self.keep_pace()?;
        // SAFETY: the caller's promise.
        unsafe { programs::run(self, program) }
    }

    /// Queues a routine.
    ///
    /// # Safety
    /// The routine's addresses are live blocks of this GPU, of the sizes that it describes.
    pub unsafe fn call(&'static self, routine: &Routine) -> Result<()> {
        self.keep_pace()?;
        // SAFETY: the caller's promise.
        unsafe { routines::call(self, routine) }
    }
}
