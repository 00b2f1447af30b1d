//! Sums, products and diagonals of sparse matrices, a row at a time.

use std::ops::{Add, Mul, Range};
use std::{mem, slice};

use cumo_dense::CompressedRows;
use cumo_ir::interrupt::Interrupt;
use cumo_ir::sparse_algebra::{Combination, Rows, SparseAlgebra, Task};
use cumo_ir::{Address, DType, Result};
use num_complex::Complex64;

use crate::{Memory, threads};

const UNIT_ROWS: usize = 512;
/// Up to so many entries, looking at each is faster than a binary search.
const LONGEST_SCANNED_ROW: usize = 16;

/// A first pass counts the result's entries, and a second finds them. Malformed parts are a panic.
struct SparsePair<'a> {
    left: CompressedRows<'a>,
    right: CompressedRows<'a>,
    /// For the product, how many columns the right one has. `None` for the sum.
    width: Option<usize>,
    threads: usize,
}

/// # Safety
/// The parts are live on the host, and nothing writes them while the result is in use.
pub unsafe fn compressed_rows<'a>(rows: Rows, dtype: DType) -> CompressedRows<'a> {
    // SAFETY: the caller's promise.
    unsafe {
        CompressedRows {
            starts: slice::from_raw_parts(rows.starts as _, rows.height + 1),
            columns: slice::from_raw_parts(rows.columns as _, rows.entries),
            values: slice::from_raw_parts(rows.values as _, rows.entries * dtype.size() / size_of::<f64>()),
        }
    }
}

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &SparseAlgebra, threads: usize, interrupt: &Interrupt) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let (left, is_complex) = (compressed_rows(job.left, job.dtype), job.dtype.is_complex());
        let pair = |Combination { right, width, .. }| SparsePair {
            left,
            right: compressed_rows(right, job.dtype),
            width,
            threads,
        };
        match job.task {
            Task::Count(with) => pair(with).count(with.counted, interrupt),
            Task::Fill(with, parts) if is_complex => pair(with).fill::<Complex64>(with.counted, parts, interrupt),
            Task::Fill(with, parts) => pair(with).fill::<f64>(with.counted, parts, interrupt),
            Task::Diagonal { corner, count, output } => {
                let fill = if is_complex { diagonal_run::<Complex64> } else { diagonal_run::<f64> };
                threads::for_each(count.div_ceil(UNIT_ROWS), threads, interrupt, &|unit| {
                    fill(left, corner, unit * UNIT_ROWS..count.min((unit + 1) * UNIT_ROWS), output)
                })
            }
        }
    }
}

#[inline(always)]
fn entries(starts: &[u32], row: usize) -> Range<usize> {
    starts[row] as usize..starts[row + 1] as usize
}

impl SparsePair<'_> {
    /// Calls `work` with runs of rows, a mark for each column that is not yet the number of one of them, and room for a
    /// sum of `size` bytes for each.
    fn each_run(
        &self,
        size: usize,
        interrupt: &Interrupt,
        work: impl Fn(Range<usize>, &mut [u32], &Memory) + Sync,
    ) -> Result<()> {
        let (rows, width) = (self.left.starts.len() - 1, self.width.unwrap_or(0));
        threads::share(rows.div_ceil(UNIT_ROWS), self.threads, interrupt, &|units| {
            let (memory, room) = (Memory::allocate(width * size_of::<u32>())?, Memory::allocate(width * size)?);
            // SAFETY: it has just been sized, and is filled before it is read.
            let marks = unsafe { slice::from_raw_parts_mut(memory.pointer::<u32>(), width) };
            marks.fill(u32::MAX);
            while let Some(unit) = units.claim() {
                work(unit * UNIT_ROWS..rows.min((unit + 1) * UNIT_ROWS), marks, &room);
            }
            Ok(())
        })
    }

    /// For a sum, the entries of both in some rows, if they have the same places. A mesh's operators often do.
    fn alike(&self, rows: &Range<usize>) -> Option<[Range<usize>; 2]> {
        if self.width.is_some() {
            return None;
        }
        let [left, right] = [self.left, self.right].map(|matrix| &matrix.starts[rows.start..=rows.end]);
        let [own, other] = [left, right].map(|starts| starts[0] as usize..starts[rows.len()] as usize);
        let is_alike = self.left.columns[own.clone()] == self.right.columns[other.clone()]
            && left.iter().zip(right).fold(true, |all, (own, other)| all & (own - left[0] == other - right[0]));
        is_alike.then_some([own, other])
    }

    /// Each column of a row of the sum in order, with its entry in either matrix.
    #[inline(always)]
    fn each_summand(&self, row: usize, mut visit: impl FnMut(u32, [Option<usize>; 2])) {
        let (left, right) = (entries(self.left.starts, row), entries(self.right.starts, row));
        let (owns, others) = (&self.left.columns[..left.end], &self.right.columns[..right.end]);
        let (mut i, mut j) = (left.start, right.start);
        while let (Some(&own), Some(&other)) = (owns.get(i), others.get(j)) {
            visit(own.min(other), [(own <= other).then_some(i), (other <= own).then_some(j)]);
            (i, j) = (i + usize::from(own <= other), j + usize::from(other <= own));
        }
        (i..owns.len()).for_each(|i| visit(owns[i], [Some(i), None]));
        (j..others.len()).for_each(|j| visit(others[j], [None, Some(j)]));
    }

    /// Each pair of entries that meets in a row of the product, with its column and whether that is new to the row.
    #[inline(always)]
    fn each_product(&self, row: usize, marks: &mut [u32], mut visit: impl FnMut(u32, bool, [usize; 2])) {
        for own in entries(self.left.starts, row) {
            let others = entries(self.right.starts, self.left.columns[own] as usize);
            for (other, &column) in others.clone().zip(&self.right.columns[others]) {
                visit(column, mem::replace(&mut marks[column as usize], row as u32) != row as u32, [own, other]);
            }
        }
    }

    /// # Safety
    /// `starts` is a new block of Int64, as long as the left matrix's.
    unsafe fn count(&self, starts: Address, interrupt: &Interrupt) -> Result<()> {
        self.each_run(0, interrupt, |rows, marks, _| {
            let is_alike = self.alike(&rows).is_some();
            for row in rows {
                let mut count = 0;
                match self.width {
                    Some(_) => self.each_product(row, marks, |_, is_new, _| count += u32::from(is_new)),
                    None if is_alike => count = entries(self.left.starts, row).len() as u32,
                    None => self.each_summand(row, |_, _| count += 1),
                }
                // SAFETY: the caller's promise.
                unsafe { *(starts as *mut u64).add(row) = count.into() };
            }
        })?;
        // SAFETY: the caller's promise; all but the last have been written.
        let starts = unsafe { slice::from_raw_parts_mut(starts as *mut u64, self.left.starts.len()) };
        starts[starts.len() - 1] = 0;
        starts.iter_mut().fold(0, |total, start| total + mem::replace(start, total));
        Ok(())
    }

    /// # Safety
    /// `counted` is what [`SparsePair::count`] gave, and the parts are new blocks for that. `T` is made of floats.
    unsafe fn fill<T: Copy + Default + Sync + Add<Output = T> + Mul<Output = T>>(
        &self,
        counted: Address,
        [starts, columns, values]: [Address; 3],
        interrupt: &Interrupt,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let [left, right] = [self.left, self.right].map(|matrix| unsafe { matrix.values.align_to::<T>().1 });
        // SAFETY: the caller's promise.
        let (counted, starts) = unsafe {
            let len = self.left.starts.len();
            (slice::from_raw_parts(counted as *const u64, len), slice::from_raw_parts_mut(starts as *mut u32, len))
        };
        starts.iter_mut().zip(counted).for_each(|(start, &wide)| *start = wide as u32);
        self.each_run(size_of::<T>(), interrupt, |rows, marks, room| {
            let (first, len) = (starts[rows.start] as usize, (starts[rows.end] - starts[rows.start]) as usize);
            // SAFETY: the caller's promise; each run of rows has its own part of the result.
            let (columns, values) = unsafe {
                let columns = slice::from_raw_parts_mut((columns as *mut u32).add(first), len);
                (columns, slice::from_raw_parts_mut((values as *mut T).add(first), len))
            };
            if let Some([own, other]) = self.alike(&rows) {
                columns.copy_from_slice(&self.left.columns[own.clone()]);
                return values.iter_mut().zip(&left[own]).zip(&right[other]).for_each(|((sum, &x), &y)| *sum = x + y);
            }
            let (sums, mut count) = (room.pointer::<T>(), 0);
            for row in rows {
                if self.width.is_none() {
                    self.each_summand(row, |column, [own, other]| {
                        let sum = own.map_or(T::default(), |at| left[at]) + other.map_or(T::default(), |at| right[at]);
                        (columns[count], values[count], count) = (column, sum, count + 1);
                    });
                    continue;
                }
                let start = count;
                // SAFETY: a column that has a mark also has a sum, which is written when the column is new.
                self.each_product(row, marks, |column, is_new, [own, other]| unsafe {
                    let (sum, product) = (sums.add(column as usize), left[own] * right[other]);
                    *sum = if is_new { product } else { *sum + product };
                    if is_new {
                        (columns[count], count) = (column, count + 1);
                    }
                });
                columns[start..count].sort_unstable();
                for (value, &column) in values[start..].iter_mut().zip(&columns[start..count]) {
                    // SAFETY: the column's sum has just been written.
                    *value = unsafe { *sums.add(column as usize) };
                }
            }
        })
    }
}

/// # Safety
/// The output has room for these steps of the diagonal, and nothing else writes them. `T` is made of floats.
unsafe fn diagonal_run<T: Copy + Default>(
    matrix: CompressedRows<'_>,
    [top, left]: [usize; 2],
    steps: Range<usize>,
    output: Address,
) {
    // SAFETY: the caller's promise.
    let values = unsafe { matrix.values.align_to::<T>().1 };
    for step in steps {
        let (own, wanted) = (entries(matrix.starts, top + step), (left + step) as u32);
        let found = match &matrix.columns[own.clone()] {
            columns if columns.len() <= LONGEST_SCANNED_ROW => columns.iter().position(|&column| column == wanted),
            columns => columns.binary_search(&wanted).ok(),
        };
        // SAFETY: the caller's promise.
        unsafe { (output as *mut T).add(step).write(found.map_or(T::default(), |at| values[own.start + at])) };
    }
}
