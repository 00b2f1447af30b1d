//! Matrix products, cut into pieces for threads and for interrupts.

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod packing;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod panels;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod tile;
mod tiny;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod vectors;

use cumo_dense::{Matrix, Product};
use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::{Gemm, Matrices};
use cumo_ir::{DType, Result, Scalar};

use self::panels::Panels;
use self::tile::{ROWS, VECTORS};
use crate::memory::LINE_BYTES;
use crate::tiles::transfer;
use crate::tiles::walk::Walk;
use crate::{Memory, threads};

/// Rows and columns of a piece of the output. A cut that can change a bit of the result never follows the thread count.
const LARGEST_PIECE: [usize; 2] = [256, 512];
/// Pieces are halved until there are so many, or until a side is this short. Each packs its operands again, which
/// takes a tenth of the time at a side of 128.
const WANTED_PIECES: [(usize, usize); 2] = [(ENOUGH_UNITS, 128), (8, 64)];
/// For panels, it bounds the work between two looks at the interrupt.
const LONGEST_SIDE: usize = 512;
/// Fetching a piece's operands takes as long as so many more rows and columns.
const FETCHING_COST: [usize; 2] = [24, 32];
/// How far along the inner axis a piece goes between two looks at the interrupt.
const STRETCH: usize = 8192;
/// An output of fewer pieces has its inner axis cut into parts too, whose products are then added.
const ENOUGH_UNITS: usize = 32;
/// No cut leaves fewer multiplications than this, which take about 10 µs.
const LEAST_WORK: usize = 1 << 18;
/// Reading an element takes as long as so many multiplications.
const READING_COST: usize = 8;
/// Small products are handed out in groups of this cost.
const UNIT_COST: usize = 1 << 16;

/// The pieces down and across.
fn grid(job: &Gemm, piece: [usize; 2]) -> [usize; 2] {
    [job.m.div_ceil(piece[0]), job.n.div_ceil(piece[1])]
}

fn piece_count(job: &Gemm, piece: [usize; 2]) -> usize {
    job.count() * grid(job, piece).iter().product::<usize>()
}

/// The rows and columns of a piece, and the parts of the inner axis.
fn cuts(job: &Gemm) -> ([usize; 2], usize) {
    let largest = if job.is_symmetric { [LARGEST_PIECE[0]; 2] } else { LARGEST_PIECE };
    let mut piece = [0, 1].map(|axis| largest[axis].min([job.m, job.n][axis].next_power_of_two()));
    // One thread adds up the parts, so each must be long beside its output.
    let least_part = (16 * job.m.min(job.n)).clamp(512, 2048).max(LEAST_WORK / (job.m * job.n));
    let parts = |piece| (ENOUGH_UNITS / piece_count(job, piece)).min(job.k / least_part).max(1);
    for (wanted, least_side) in WANTED_PIECES {
        while piece_count(job, piece) * parts(piece) < wanted
            && piece[0].max(piece[1]) > least_side
            && (piece[0] + READING_COST) * (piece[1] + READING_COST) * job.k >= 2 * LEAST_WORK
        {
            piece[usize::from(piece[1] > piece[0])] /= 2;
            if job.is_symmetric {
                piece[1] = piece[0];
            }
        }
    }
    (piece, parts(piece))
}

/// The rows and columns of the pieces that threads would finish soonest. Panels give the same bits for any cut.
fn best_piece(job: &Gemm, parts: usize, threads: usize) -> [usize; 2] {
    let (products, width) = (job.count() * parts, VECTORS * LINE_BYTES / job.alpha.dtype().size());
    let [least_down, least_across] = [job.m, job.n].map(|side| side.div_ceil(LONGEST_SIDE));
    let candidates = (least_across..=job.n.div_ceil(width)).take(threads).flat_map(|across| {
        [1, 2, 4].map(|rounds| {
            let down = (rounds * threads / (products * across)).max(least_down);
            [job.m.div_ceil(down).next_multiple_of(ROWS), job.n.div_ceil(across).next_multiple_of(width)]
        })
    });
    let time = |&[rows, columns]: &[usize; 2]| {
        let rounds = (parts * piece_count(job, [rows, columns])).div_ceil(threads);
        // The last of 2 threads is usually late by a tenth of a piece, and the last of 16 by four tenths.
        (10 * rounds + threads.ilog2() as usize) * (rows + FETCHING_COST[0]) * (columns.min(job.n) + FETCHING_COST[1])
    };
    candidates.min_by_key(time).expect("there is a thread and a column")
}

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Gemm, threads: usize, interrupt: &Interrupt) -> Result<()> {
    if tiny::suits(job) {
        // SAFETY: the caller's promise.
        return unsafe { tiny::run(job, threads, interrupt) };
    }
    let (piece, parts) = cuts(job);
    let piece = if Panels::suit(job) && !job.is_symmetric { best_piece(job, parts, threads) } else { piece };
    if parts <= 1 {
        // SAFETY: the caller's promise.
        return unsafe { run_parts(job, piece, 1, threads, interrupt) };
    }
    let (dtype, len) = (job.alpha.dtype(), job.count() * job.m * job.n);
    let (products, one) = (Memory::allocate(parts * len * dtype.size())?, Scalar::integer(dtype, 1));
    let row = |start, row_stride| Matrix { start, row_stride, column_stride: 1 };
    let sum = Product {
        m: 1,
        k: parts,
        n: len,
        a: Matrix { start: one.bytes().as_ptr().cast_mut(), row_stride: 0, column_stride: 0 },
        b: row(products.pointer(), len as isize),
        output: row(job.output as *mut u8, len as isize),
        is_triangular: false,
    };
    sum.prepare()?;
    // SAFETY: the caller's promise; there is room for each part's product, and the first call writes them all.
    unsafe {
        let each = Gemm { beta: Scalar::zero(dtype), output: products.address(), ..*job };
        run_parts(&each, piece, parts, threads, interrupt)?;
        multiply(None, &sum, one, job.beta);
    }
    Ok(())
}

/// # Safety
/// As for [`super::call`], with one output after another for the parts of the inner axis.
unsafe fn run_parts(job: &Gemm, piece: [usize; 2], parts: usize, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let ([down, across], dtype) = (grid(job, piece), job.alpha.dtype());
    let from = |stack: Matrices, batch: [usize; 2], row: usize, column: usize| Matrix {
        start: (stack.address as *mut u8).wrapping_add(stack.offset(batch, row, column) * dtype.size()),
        row_stride: stack.row_stride as isize,
        column_stride: stack.column_stride as isize,
    };
    let product = |index: usize, first: usize, end: usize| {
        let (matrix, top, left) =
            (index / (down * across), index / across % down * piece[0], index % across * piece[1]);
        let (outer, inner) = (matrix / job.batch[1], matrix % job.batch[1]);
        Product {
            m: piece[0].min(job.m - top),
            k: STRETCH.min(end - first),
            n: piece[1].min(job.n - left),
            a: from(job.a, [outer % job.batch[0], inner], top, first),
            b: from(job.b, [outer % job.batch[0], inner], first, left),
            output: from(job.outputs(), [outer, inner], top, left),
            is_triangular: job.is_symmetric && top == left,
        }
    };
    let (pieces, group) = (piece_count(job, piece), UNIT_COST.div_ceil(job.cost_of_one()));
    threads::share((parts * pieces).div_ceil(group), threads, interrupt, &|units| {
        let panels = Panels::suit(job).then(|| Panels::new(dtype, job.k, job.n.min(piece[1]))).transpose()?;
        if panels.is_none() {
            product(0, 0, job.k).prepare()?;
        }
        while let Some(unit) = units.claim() {
            for index in unit * group..(parts * pieces).min((unit + 1) * group) {
                let (row, column) = (index / across % down, index % across);
                if job.is_symmetric && row < column {
                    continue;
                }
                let [start, end] = [0, 1].map(|side| job.k * (index / pieces + side) / parts);
                // SAFETY: the caller's promise; units have outputs of their own.
                unsafe {
                    multiply(panels.as_ref(), &product(index, start, end), job.alpha, job.beta);
                    for first in (start + STRETCH..end).step_by(STRETCH).take_while(|_| !units.is_abandoned()) {
                        multiply(panels.as_ref(), &product(index, first, end), job.alpha, Scalar::integer(dtype, 1));
                    }
                    if job.is_symmetric {
                        let shift = (row - column) * piece[0] * (job.n - 1) * dtype.size();
                        let done = product(index, start, end);
                        mirror(dtype, &done, done.output.start.sub(shift));
                    }
                }
            }
        }
        Ok(())
    })
}

/// Copies what a product has computed to the other side of the diagonal.
///
/// # Safety
/// The piece's transpose starts at `image`, in the same matrix.
unsafe fn mirror(dtype: DType, piece: &Product, image: *mut u8) {
    let pitch = piece.output.row_stride;
    for row in 0..piece.m {
        let len = if piece.is_triangular { row } else { piece.n };
        if len > 0 {
            // SAFETY: the caller's promise.
            unsafe {
                let elements = piece.output.start.offset(row as isize * pitch * dtype.size() as isize);
                transfer::store(dtype, elements, image, &Walk::new(&[len], row as isize, &[pitch]), 0, len);
            }
        }
    }
}

/// # Safety
/// As for [`Product::run_f32`], with elements of `alpha`'s type, and as for [`Panels::multiply`].
unsafe fn multiply(panels: Option<&Panels>, product: &Product, alpha: Scalar, beta: Scalar) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(panels) = panels {
            return panels.multiply(product, alpha, beta);
        }
        match alpha.dtype() {
            DType::SFloat => product.run_f32(alpha.get(), beta.get()),
            DType::DFloat => product.run_f64(alpha.get(), beta.get()),
            DType::SComplex => product.run_c32(alpha.get(), beta.get()),
            _ => product.run_c64(alpha.get(), beta.get()),
        }
    }
}
