//! Products of a sparse matrix with a dense one.

use std::ops::{AddAssign, Mul, Range};

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::SparseProduct;
use cumo_ir::{Address, Complex, DType, Result};

use crate::threads;

const UNIT_ROWS: usize = 4096;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &SparseProduct, threads: usize, interrupt: &Interrupt) -> Result<()> {
    threads::for_each(job.rows.div_ceil(UNIT_ROWS), threads, interrupt, &|unit| {
        let rows = unit * UNIT_ROWS..job.rows.min((unit + 1) * UNIT_ROWS);
        // SAFETY: the caller's promise; units have rows of their own.
        unsafe {
            match job.dtype {
                DType::SFloat => multiply::<f32>(job, rows),
                DType::DFloat => multiply::<f64>(job, rows),
                DType::SComplex => multiply::<Complex<f32>>(job, rows),
                _ => multiply::<Complex<f64>>(job, rows),
            }
        }
    })
}

/// # Safety
/// The list is Int32, and that long.
#[inline(always)]
unsafe fn index(list: Address, at: usize) -> isize {
    // SAFETY: the caller's promise.
    unsafe { *(list as *const i32).add(at) as isize }
}

/// Visits the column and the value of each entry in a row's list.
///
/// # Safety
/// As for [`super::call`].
#[inline(always)]
unsafe fn for_each_listed<T: Copy>(job: &SparseProduct, row: usize, mut visit: impl FnMut(usize, T)) {
    // SAFETY: the caller's promise.
    unsafe {
        let (list, origin) = job.patterns.map_or((row, 0), |patterns| (index(patterns, row) as usize, row as isize));
        for at in index(job.starts, list) as usize..index(job.starts, list + 1) as usize {
            visit((origin + index(job.columns, at)) as usize, *(job.values as *const T).add(at));
        }
    }
}

/// Visits the row, the column and the value of each entry in the slots of some rows. It goes slot by slot, since a
/// row's slots lie far apart, and a processor prefetches only a few streams at a time.
///
/// # Safety
/// As for [`super::call`].
#[inline(always)]
unsafe fn for_each_slotted<T: Copy>(job: &SparseProduct, rows: Range<usize>, mut visit: impl FnMut(usize, usize, T)) {
    let (columns, values) = (job.slot_columns, job.slot_values as *const T);
    for first in (0..job.slots).map(|slot| slot * job.rows) {
        for row in rows.clone() {
            // SAFETY: the caller's promise.
            unsafe {
                if let Ok(column) = usize::try_from(index(columns, first + row)) {
                    visit(row, column, *values.add(first + row));
                }
            }
        }
    }
}

/// # Safety
/// As for [`super::call`], with elements of type `T`.
unsafe fn multiply<T: Copy + Default + AddAssign + Mul<Output = T>>(job: &SparseProduct, rows: Range<usize>) {
    let (dense, output, width) = (job.dense as *const T, job.output as *mut T, job.width);
    // SAFETY: the caller's promise.
    unsafe {
        let add = |row: usize, column: usize, value: T| {
            let factors = std::slice::from_raw_parts(dense.add(column * width), width);
            let sums = std::slice::from_raw_parts_mut(output.add(row * width), width);
            sums.iter_mut().zip(factors).for_each(|(sum, &factor)| *sum += value * factor);
        };
        if width == 1 {
            for row in rows.clone() {
                let mut sum = T::default();
                for_each_listed(job, row, |column, value: T| sum += value * *dense.add(column));
                output.add(row).write(sum);
            }
            return for_each_slotted(job, rows, |row, column, value: T| *output.add(row) += value * *dense.add(column));
        }
        // So many rows' sums stay in the cache from one slot to the next.
        let batch = UNIT_ROWS.div_ceil(width.max(1));
        for rows in rows.clone().step_by(batch).map(|first| first..rows.end.min(first + batch)) {
            for row in rows.clone() {
                (0..width).for_each(|place| output.add(row * width + place).write(T::default()));
                for_each_listed(job, row, |column, value| add(row, column, value));
            }
            for_each_slotted(job, rows, add);
        }
    }
}
