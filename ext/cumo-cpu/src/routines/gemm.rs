//! Matrix products, cut into pieces for threads and for interrupts.

use cumo_dense::{Matrix, Product};
use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{DType, Result, Scalar};

use crate::{Memory, threads};

/// Rows and columns of a piece of the output. They do not follow the thread count, so that the result does not.
const PIECE_ROWS: usize = 256;
const PIECE_COLUMNS: usize = 512;
/// How far along the inner axis a piece goes between two looks at the interrupt.
const STRETCH: usize = 8192;
/// An output of fewer pieces has its inner axis cut into parts too, whose products are then added.
const ENOUGH_UNITS: usize = 16;

fn pieces(job: &Gemm) -> [usize; 2] {
    [job.m.div_ceil(PIECE_ROWS), job.n.div_ceil(PIECE_COLUMNS)]
}

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Gemm, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let [down, across] = pieces(job);
    let parts = (ENOUGH_UNITS / (job.batch * down * across).max(1)).min(job.k / STRETCH);
    if parts <= 1 {
        // SAFETY: the caller's promise.
        return unsafe { run_parts(job, 1, threads, interrupt) };
    }
    let (dtype, len) = (job.alpha.dtype(), job.batch * job.m * job.n);
    let (products, one) = (Memory::allocate(parts * len * dtype.size())?, Scalar::integer(dtype, 1));
    let row = |start, row_stride| Matrix { start, row_stride, column_stride: 1 };
    let sum = Product {
        m: 1,
        k: parts,
        n: len,
        a: Matrix { start: one.bytes().as_ptr().cast_mut(), row_stride: 0, column_stride: 0 },
        b: row(products.pointer(), len as isize),
        output: row(job.output as *mut u8, len as isize),
    };
    sum.prepare()?;
    // SAFETY: the caller's promise; there is room for each part's product, and the first call writes them all.
    unsafe {
        let each = Gemm { beta: Scalar::zero(dtype), output: products.address(), ..*job };
        run_parts(&each, parts, threads, interrupt)?;
        multiply(&sum, one, job.beta);
    }
    Ok(())
}

/// # Safety
/// As for [`super::call`], with one output after another for the parts of the inner axis.
unsafe fn run_parts(job: &Gemm, parts: usize, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let ([down, across], dtype) = (pieces(job), job.alpha.dtype());
    let output = Matrices { address: job.output, batch_stride: job.m * job.n, row_stride: job.n, column_stride: 1 };
    let from = |stack: Matrices, index: usize, row: usize, column: usize| Matrix {
        start: (stack.address as *mut u8).wrapping_add(
            (index * stack.batch_stride + row * stack.row_stride + column * stack.column_stride) * dtype.size(),
        ),
        row_stride: stack.row_stride as isize,
        column_stride: stack.column_stride as isize,
    };
    let product = |unit: usize, first: usize, end: usize| {
        let (matrix, top, left) =
            (unit / (down * across), unit / across % down * PIECE_ROWS, unit % across * PIECE_COLUMNS);
        Product {
            m: PIECE_ROWS.min(job.m - top),
            k: STRETCH.min(end - first),
            n: PIECE_COLUMNS.min(job.n - left),
            a: from(job.a, matrix % job.batch, top, first),
            b: from(job.b, matrix % job.batch, first, left),
            output: from(output, matrix, top, left),
        }
    };
    let (pieces, part_len) = (job.batch * down * across, job.k.div_ceil(parts));
    if pieces == 0 {
        return Ok(());
    }
    threads::share(parts * pieces, threads, interrupt, &|units| {
        product(0, 0, job.k).prepare()?;
        while let Some(unit) = units.claim() {
            let start = unit / pieces * part_len;
            let end = job.k.min(start + part_len);
            // SAFETY: the caller's promise; units have outputs of their own.
            unsafe {
                multiply(&product(unit, start, end), job.alpha, job.beta);
                for first in (start + STRETCH..end).step_by(STRETCH).take_while(|_| !units.is_abandoned()) {
                    multiply(&product(unit, first, end), job.alpha, Scalar::integer(dtype, 1));
                }
            }
        }
        Ok(())
    })
}

/// # Safety
/// As for [`Product::run_f32`], with elements of `alpha`'s type.
unsafe fn multiply(product: &Product, alpha: Scalar, beta: Scalar) {
    // SAFETY: the caller's promise.
    unsafe {
        match alpha.dtype() {
            DType::SFloat => product.run_f32(alpha.get(), beta.get()),
            DType::DFloat => product.run_f64(alpha.get(), beta.get()),
            DType::SComplex => product.run_c32(alpha.get(), beta.get()),
            _ => product.run_c64(alpha.get(), beta.get()),
        }
    }
}
