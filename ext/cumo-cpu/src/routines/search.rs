//! Finding where values belong in a sorted row.

use std::hint::select_unpredictable;
use std::slice;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Search;
use cumo_ir::{DType, Result};

use crate::threads;

/// Searches go in step, so that their loads overlap.
const LANES: usize = 16;
const UNIT_LEN: usize = 1 << 14;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Search, threads: usize, interrupt: &Interrupt) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match job.dtype {
            DType::Int8 => on_side::<i8>(job, threads, interrupt),
            DType::UInt8 => on_side::<u8>(job, threads, interrupt),
            DType::Int16 => on_side::<i16>(job, threads, interrupt),
            DType::UInt16 => on_side::<u16>(job, threads, interrupt),
            DType::UInt32 => on_side::<u32>(job, threads, interrupt),
            DType::Int32 => on_side::<i32>(job, threads, interrupt),
            DType::Int64 => on_side::<i64>(job, threads, interrupt),
            DType::UInt64 => on_side::<u64>(job, threads, interrupt),
            DType::SFloat => on_side::<f32>(job, threads, interrupt),
            DType::DFloat => on_side::<f64>(job, threads, interrupt),
            other => unreachable!("{other} is not searched"),
        }
    }
}

/// # Safety
/// As for [`super::call`]; `T` is the job's dtype.
unsafe fn on_side<T: Copy + PartialOrd>(job: &Search, threads: usize, interrupt: &Interrupt) -> Result<()> {
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    // SAFETY: the caller's promise.
    unsafe {
        if job.after_equals {
            search(job, threads, interrupt, |element: T, value| (element <= value) | is_nan(value))
        } else {
            search(job, threads, interrupt, |element: T, value| (element < value) | is_nan(value) & !is_nan(element))
        }
    }
}

/// # Safety
/// As for [`on_side`].
unsafe fn search<T: Copy>(
    job: &Search,
    threads: usize,
    interrupt: &Interrupt,
    comes_before: impl Fn(T, T) -> bool + Sync,
) -> Result<()> {
    threads::for_each(job.count.div_ceil(UNIT_LEN), threads, interrupt, &|unit| {
        for first in (unit * UNIT_LEN..job.count.min((unit + 1) * UNIT_LEN)).step_by(LANES) {
            // SAFETY: the caller's promise.
            let given =
                unsafe { slice::from_raw_parts((job.values as *const T).add(first), LANES.min(job.count - first)) };
            let values: [T; LANES] = std::array::from_fn(|lane| given[lane.min(given.len() - 1)]);
            // SAFETY: `start + len` never exceeds the row's length, whether or not the row is in order.
            let is_before =
                |at: usize, lane: usize| comes_before(unsafe { *(job.sorted as *const T).add(at) }, values[lane]);
            let (mut starts, mut len) = ([0; LANES], job.len);
            while len > 1 {
                let half = len / 2;
                for (lane, start) in starts.iter_mut().enumerate() {
                    *start = select_unpredictable(is_before(*start + half, lane), *start + half, *start);
                }
                len -= half;
            }
            for (lane, &start) in starts.iter().enumerate().take(given.len()) {
                let position = start + usize::from(is_before(start, lane));
                // SAFETY: the caller's promise.
                unsafe {
                    match job.positions {
                        DType::Int32 => *(job.output as *mut i32).add(first + lane) = position as i32,
                        _ => *(job.output as *mut i64).add(first + lane) = position as i64,
                    }
                }
            }
        }
    })
}
