//! Products of a sparse matrix with a dense one.

use std::ops::{AddAssign, Mul};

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

/// Visits the column and the value of each entry of a row: those in its list, and then those in its slots.
///
/// # Safety
/// As for [`super::call`].
#[inline(always)]
unsafe fn for_each_entry<T: Copy>(job: &SparseProduct, row: usize, mut visit: impl FnMut(usize, T)) {
    // SAFETY: the caller's promise.
    unsafe {
        let (list, origin) = job.patterns.map_or((row, 0), |patterns| (index(patterns, row) as usize, row as isize));
        for at in index(job.starts, list) as usize..index(job.starts, list + 1) as usize {
            visit((origin + index(job.columns, at)) as usize, *(job.values as *const T).add(at));
        }
        for at in (0..job.slots).map(|slot| slot * job.rows + row) {
            if let Ok(column) = usize::try_from(index(job.slot_columns, at)) {
                visit(column, *(job.slot_values as *const T).add(at));
            }
        }
    }
}

/// # Safety
/// As for [`super::call`], with elements of type `T`.
unsafe fn multiply<T: Copy + Default + AddAssign + Mul<Output = T>>(job: &SparseProduct, rows: std::ops::Range<usize>) {
    let (dense, output, width) = (job.dense as *const T, job.output as *mut T, job.width);
    // SAFETY: the caller's promise.
    unsafe {
        let add = |row: usize, column: usize, value: T| {
            let factors = std::slice::from_raw_parts(dense.add(column * width), width);
            let sums = std::slice::from_raw_parts_mut(output.add(row * width), width);
            sums.iter_mut().zip(factors).for_each(|(sum, &factor)| *sum += value * factor);
        };
        for row in rows {
            if width == 1 {
                let mut sum = T::default();
                for_each_entry(job, row, |column, value: T| sum += value * *dense.add(column));
                output.add(row).write(sum);
            } else {
                (0..width).for_each(|place| output.add(row * width + place).write(T::default()));
                for_each_entry(job, row, |column, value| add(row, column, value));
            }
        }
    }
}
