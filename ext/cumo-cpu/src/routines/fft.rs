//! Fourier transforms along one axis.

use cumo_ir::Result;
use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Fft;

use crate::tiles::transfer;
use crate::tiles::walk::Walk;
use crate::{Memory, threads};

/// Short rows are handed out in groups of about this many elements.
const UNIT_ELEMENTS: usize = 1 << 14;
/// Columns are transformed as rows, this many bytes across at a time: two cache lines.
const STRIP_BYTES: usize = 128;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Fft, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let (len, size, [from_bytes, to_bytes]) = (job.lens[0], job.dtype.size(), job.bytes());
    assert_eq!(job.rank, 1);
    let plan = cumo_fourier::plan(job.transform, job.dtype, len)?;
    let (input, output) =
        (|at: usize| (job.input as *const u8).wrapping_add(at), |at: usize| (job.output as *mut u8).wrapping_add(at));
    let (group, width) = ((UNIT_ELEMENTS / len).max(1), (STRIP_BYTES / size).min(job.inner));
    let strips = job.inner.div_ceil(width);
    let count = if job.inner == 1 { job.outer.div_ceil(group) } else { job.outer * strips };
    threads::share(count, threads, interrupt, &|units| {
        let (scratch, rows) = (
            Memory::allocate(plan.scratch_len() * size)?,
            Memory::allocate(if job.inner == 1 { 0 } else { width * len * size })?,
        );
        while let Some(unit) = units.claim() {
            if job.inner == 1 {
                let first = unit * group;
                // SAFETY: the caller's promise; units have rows of their own.
                unsafe {
                    plan.run(
                        input(first * from_bytes),
                        output(first * to_bytes),
                        group.min(job.outer - first),
                        scratch.pointer(),
                    )
                };
                continue;
            }
            let (plane, left) = (unit / strips, unit % strips * width);
            let columns = width.min(job.inner - left);
            let walk = Walk::new(&[columns, len], (plane * len * job.inner + left) as isize, &[1, job.inner as isize]);
            // SAFETY: the caller's promise; units have columns of their own, which fit `rows`.
            unsafe {
                transfer::load(job.dtype, input(0), &walk, 0, columns * len, rows.pointer());
                plan.run(rows.pointer(), rows.pointer(), columns, scratch.pointer());
                transfer::store(job.dtype, rows.pointer(), output(0), &walk, 0, columns * len);
            }
        }
        Ok(())
    })
}
