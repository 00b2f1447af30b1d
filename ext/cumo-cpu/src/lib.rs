//! Runs programs on the CPU, a tile of elements at a time.

#[macro_use]
mod instruction_set;

mod bits;
mod boxes;
mod folds;
mod halves;
mod kernels;
mod loops;
pub mod math;
mod memory;
mod random;
mod reading;
mod reduce;
mod routines;
mod rows;
mod scan;
mod short_path;
mod stores;
mod threads;
mod tiles;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Ending, Program, Result};

pub use bits::count as count_bits;
pub use cumo_dense::solve_sparse;
pub use folds::ShortProduct;
pub use halves::Conversion;
pub use instruction_set::InstructionSet;
pub use memory::{
    Earlier, Memory, SmallBlocks, Trail, allow_huge_pages, release_free_blocks, stop_pooling, total_memory,
};
pub use reading::read_file;
pub use routines::{call, compressed_rows};
pub use scan::{SEGMENT_ELEMENTS as SHORT_SCAN_LIMIT, run_short as scan};
pub use short_path::{Argument, SHORT_FOLD_COLUMNS, SHORT_FOLD_LIMIT, SHORT_PATH_LIMIT, apply, copy, fold, place};
pub use threads::{block_signals, for_each, thread_count};
pub use tiles::transfer::{Line, take};

/// # Safety
/// The program is collapsed and well formed, its addresses are live host blocks, and its displacements stay inside them.
///
/// # Panics
/// If it has shifts and does not end in stores.
pub unsafe fn run(program: &Program, interrupt: &Interrupt) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match &program.ending {
            Ending::Stores if program.shifts.is_empty() => stores::run(program, interrupt),
            Ending::Stores => boxes::for_each(program, &mut |part| stores::run(part, interrupt)),
            _ if !program.shifts.is_empty() => panic!("the CPU does not fold through shifts"),
            Ending::Reduce(outputs) => reduce::run(program, outputs, interrupt),
            Ending::Scan(scan) => scan::run(program, scan, interrupt),
        }
    }
}
