//! Cutting a large matrix product into bands of rows.
//!
//! A library may round differently for another number of rows. So a product that could run a band at a time is always
//! cut, by its shape and layout alone, even when all of it is stored.

use std::ops::Range;

use cumo_ir::routines::{Gemm, Matrices, Routine};
use cumo_ir::{Address, Result};

use crate::backend::Device;
use crate::graph::{Expression, Node, Primitive};

/// A matrix is wide beside a side that is this many times shorter than both of its own. A transformer's feed-forward
/// layer is four times as wide as its input, and gains nothing.
const WIDE: usize = 8;
/// From this many rows on, their number no longer decides the order in which a back end folds each.
const LEAST_ROWS: usize = 256;
/// A matrix is cut at multiples of this, so that the libraries' tiles are full and aligned.
const ROWS_PER_TILE: usize = 128;
/// Up to this size, a matrix times its own transpose is better off computing half of its result.
const MAX_SYMMETRIC_SIZE: usize = 1 << 28;

/// Ranges of the rows of a stack of matrices, counted through all of them. Each is a box of the stack.
pub type Bands = Vec<Range<usize>>;

/// The product that an expression is, if it is one.
pub fn product_in(expression: &Expression) -> Option<&Gemm> {
    let Primitive::Routine(routine) = &expression.primitive else { return None };
    if let Routine::Gemm(job) = &**routine { Some(job) } else { None }
}

/// The bands of a product whose result is very large, and far larger than its operands.
#[inline]
pub fn of_widening(job: &Gemm, node: &Node) -> Option<Bands> {
    let prefers_half = job.is_symmetric && node.size() <= MAX_SYMMETRIC_SIZE;
    if job.k > job.m.min(job.n) / WIDE || prefers_half { None } else { cut(job, node, job.n) }
}

/// The bands of a product whose first operand is dense, very large, and far larger than the rest.
#[inline]
pub fn of_narrowing(job: &Gemm, node: &Node) -> Option<Bands> {
    let (len, a) = (job.m * job.k, job.a);
    let is_dense = || {
        (a.row_stride, a.column_stride) == (job.k, 1)
            && (0..2).all(|axis| job.batch[axis] == 1 || a.batch_strides[axis] == [job.batch[1] * len, len][axis])
    };
    if job.n > job.m.min(job.k) / WIDE || !is_dense() { None } else { cut(job, node, job.k) }
}

fn cut(job: &Gemm, node: &Node, width: usize) -> Option<Bands> {
    let (rows, band_size) = (job.count() * job.m, node.device.traits().band_size);
    let (&columns, leading) = node.shape.split_last()?;
    if rows.saturating_mul(width) <= node.device.traits().max_uncut_size || columns != job.n {
        return None;
    }
    let (wanted, mut inner) = (LEAST_ROWS.max(band_size / width), 1);
    let mut extents = leading.iter().rev();
    let extent = loop {
        match *extents.next()? {
            extent if extent * inner > wanted => break extent,
            extent => inner *= extent,
        }
    };
    let (span, unit) = (extent * inner, if inner == 1 { ROWS_PER_TILE } else { inner });
    let count = span.div_ceil(wanted).min(span / unit / LEAST_ROWS.div_ceil(unit));
    let edge = |index: usize| if index == count { span } else { span / unit * index / count * unit };
    let cuts = |first: usize| (0..count).map(move |index| first + edge(index)..first + edge(index + 1));
    let bands: Bands = (0..rows).step_by(span).flat_map(cuts).collect();
    (bands.len() > 1 && bands.iter().all(|band| part(job, band).is_some())).then_some(bands)
}

/// The product that gives some of the rows, and the offsets of its two operands, in elements.
pub fn part(job: &Gemm, rows: &Range<usize>) -> Option<(Gemm, [usize; 2])> {
    let (matrix, row, count) = (rows.start / job.m, rows.start % job.m, rows.len() / job.m);
    let first = [matrix / job.batch[1], matrix % job.batch[1]];
    let (batch, m) = match () {
        _ if row + rows.len() <= job.m => ([1, 1], rows.len()),
        _ if row > 0 || count * job.m != rows.len() => return None,
        _ if first[1] + count <= job.batch[1] => ([1, count], job.m),
        _ if first[1] == 0 && count.is_multiple_of(job.batch[1]) => ([count / job.batch[1], job.batch[1]], job.m),
        _ => return None,
    };
    let offsets = [job.a.offset(first, row, 0), job.b.offset(first, 0, 0)];
    Some((Gemm { batch, m, is_symmetric: false, ..*job }, offsets))
}

/// Runs a node's routine, in bands if it is a product that has them.
///
/// # Safety
/// As for [`Device::call`].
pub unsafe fn call(routine: &Routine, node: &Node) -> Result<()> {
    // SAFETY: the caller's promise. A part reads and writes some of what the whole does.
    let call = |routine: &Routine| unsafe { Device::call(node.device, routine) };
    let Routine::Gemm(job) = routine else { return call(routine) };
    let Some(bands) = of_widening(job, node).or_else(|| of_narrowing(job, node)) else { return call(routine) };
    let bytes = |elements: usize| (elements * node.dtype.size()) as Address;
    let moved = |stack: Matrices, by: usize| Matrices { address: stack.address + bytes(by), ..stack };
    cumo_ir::blocking::wait_for(|interrupt| {
        bands.iter().try_for_each(|rows| {
            let (part, [a, b]) = part(job, rows).expect("each band is a part");
            let output = job.output + bytes(rows.start * job.n);
            interrupt.check()?;
            call(&Routine::Gemm(Gemm { a: moved(job.a, a), b: moved(job.b, b), output, ..part }))
        })
    })
}
