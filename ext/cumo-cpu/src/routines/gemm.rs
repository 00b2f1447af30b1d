//! Matrix products, cut into pieces for threads and for interrupts.

use cumo_dense::{Matrix, Product};
use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{DType, Result};

use crate::threads;

/// Rows and columns of a piece of the output. They do not follow the thread count, so that the result does not.
const PIECE_ROWS: usize = 256;
const PIECE_COLUMNS: usize = 512;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Gemm, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let (down, across) = (job.m.div_ceil(PIECE_ROWS), job.n.div_ceil(PIECE_COLUMNS));
    let dtype = job.alpha.dtype();
    let output = Matrices { address: job.output, batch_stride: job.m * job.n, row_stride: job.n, column_stride: 1 };
    threads::for_each(job.batch * down * across, threads, interrupt, &|unit| {
        let (index, top, left) =
            (unit / (down * across), unit / across % down * PIECE_ROWS, unit % across * PIECE_COLUMNS);
        let from = |stack: Matrices, row: usize, column: usize| Matrix {
            start: (stack.address as *mut u8).wrapping_add(
                (index * stack.batch_stride + row * stack.row_stride + column * stack.column_stride) * dtype.size(),
            ),
            row_stride: stack.row_stride as isize,
            column_stride: stack.column_stride as isize,
        };
        let (m, n) = (PIECE_ROWS.min(job.m - top), PIECE_COLUMNS.min(job.n - left));
        let product = Product {
            m,
            k: job.k,
            n,
            a: from(job.a, top, 0),
            b: from(job.b, 0, left),
            output: from(output, top, left),
        };
        // SAFETY: the caller's promise; pieces of the output do not overlap.
        unsafe {
            match dtype {
                DType::SFloat => product.run_f32(job.alpha.get(), job.beta.get()),
                DType::DFloat => product.run_f64(job.alpha.get(), job.beta.get()),
                DType::SComplex => product.run_c32(job.alpha.get(), job.beta.get()),
                _ => product.run_c64(job.alpha.get(), job.beta.get()),
            }
        }
    })
}
