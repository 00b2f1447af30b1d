//! Feeding a stream of elements to lanes.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::{mem, ptr, slice};

use cumo_ir::{DType, Fold, MAX_ORDERED_SUM, Result};

use super::SMALL_PLANE;
use super::folder::{Field, Folder, Parts, RUN_LINE};
use crate::Memory;

pub const LINES_PER_BLOCK: usize = 256;
/// Enough lanes to hide the latency of the longest rule.
pub const LINE_WIDTH: usize = 128;
/// With fewer lines than this, merging the lanes would cost more than filling them.
const FEWEST_LINES: usize = 4;

/// How many rows of a plane make one line: a power of two.
pub fn rows_per_line(along: usize, inner: usize) -> usize {
    if along <= MAX_ORDERED_SUM { 1 } else { 1 << (LINE_WIDTH / inner).min(along / FEWEST_LINES).max(1).ilog2() }
}

/// Shorter rows are folded side by side, as columns.
const SHORTEST_RUN: usize = MAX_ORDERED_SUM + 1;

struct Lanes(ManuallyDrop<Memory>);

thread_local! {
    /// Allocating lanes would take longer than a small fold does.
    static SPARE_LANES: RefCell<Vec<Memory>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Lanes {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.0) };
        let _ = SPARE_LANES.try_with(|spare| spare.borrow_mut().push(memory));
    }
}

impl Lanes {
    fn new() -> Result<Lanes> {
        let spare = SPARE_LANES.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let memory = spare.map_or_else(|| Memory::allocate(size_of::<Parts>() + size_of::<Field>()), Ok)?;
        Ok(Lanes(ManuallyDrop::new(memory)))
    }

    fn split(&mut self) -> (&mut Parts, &mut Field) {
        // SAFETY: the memory was sized for both, which may be uninitialised.
        unsafe { (&mut *self.0.pointer(), &mut *self.0.pointer::<Parts>().add(1).cast()) }
    }

    /// The start of each field in use, with the size of its entries.
    fn fields(&self, folder: &Folder) -> impl Iterator<Item = (*mut u8, usize)> + use<> {
        let (start, size) = (self.0.pointer::<Field>(), folder.part_size);
        let positions = (self.0.pointer::<Parts>().wrapping_add(1).cast(), size_of::<i64>());
        (0..folder.parts)
            .map(move |part| (start.wrapping_add(part).cast(), size))
            .chain(folder.has_position.then_some(positions))
    }
}

pub struct Accumulator {
    pub dtype: DType,
    pub result: DType,
    folder: Folder,
    block: Lanes,
    total: Lanes,
    has_total: bool,
    columns: usize,
    rows_per_line: usize,
    /// One lane takes whole lines of [`RUN_LINE`] elements.
    is_run: bool,
    lines_in_block: usize,
    position: usize,
}

impl Accumulator {
    pub fn new(fold: Fold, dtype: DType, result: DType) -> Result<Accumulator> {
        Ok(Accumulator {
            dtype,
            result,
            folder: super::folder(fold.reduction, dtype, fold.skip_nan, result),
            block: Lanes::new()?,
            total: Lanes::new()?,
            has_total: false,
            columns: 0,
            rows_per_line: 1,
            is_run: false,
            lines_in_block: 0,
            position: 0,
        })
    }

    pub fn max_lanes(&self) -> usize {
        self.folder.lanes
    }

    /// Starts on rows of `columns` elements, the first of which has the given position.
    pub fn begin(&mut self, columns: usize, rows_per_line: usize, position: usize) {
        assert!(columns * rows_per_line <= self.max_lanes());
        (self.columns, self.rows_per_line, self.position) = (columns, rows_per_line, position);
        (self.has_total, self.lines_in_block) = (false, 0);
        self.is_run = false;
    }

    /// Whether planes of these extents are folded as runs.
    pub fn takes_runs(&self, along: usize, inner: usize) -> bool {
        self.folder.add_runs.is_some() && inner == 1 && along >= SHORTEST_RUN
    }

    /// [`Accumulator::begin`] for `columns` of a plane's columns, in the way that its extents decide.
    pub fn begin_plane(&mut self, [along, inner]: [usize; 2], columns: usize, position: usize) {
        let is_run = self.takes_runs(along, inner);
        self.begin(columns, if is_run { 1 } else { rows_per_line(along, inner) }, position);
        self.is_run = is_run;
    }

    /// Folds all of one plane that is a single segment, and is then ready to finish.
    ///
    /// # Safety
    /// `elements` holds the plane.
    pub unsafe fn fold_plane(&mut self, elements: *const u8, [along, inner]: [usize; 2]) {
        if along * inner <= SMALL_PLANE {
            self.begin(inner, 1, 0)
        } else {
            self.begin_plane([along, inner], inner, 0)
        }
        // SAFETY: the caller's promise.
        unsafe { self.feed(elements, along * inner) };
        self.end();
    }

    /// Folds `count` rows of no more than a block each, and is then ready to finish.
    ///
    /// # Safety
    /// It takes runs of that length, and `rows` holds them.
    pub unsafe fn fold_runs(&mut self, rows: *const u8, count: usize, len: usize) {
        debug_assert!(len <= LINES_PER_BLOCK * RUN_LINE);
        self.begin(count, 1, 0);
        let ((parts, positions), add_runs) = (self.total.split(), self.folder.add_runs.expect("it takes runs"));
        // SAFETY: the caller's promise; `begin` checked the number of lanes.
        unsafe {
            (self.folder.reset)(parts, positions, count, 0);
            add_runs(parts, positions, slice::from_raw_parts(rows.cast(), count * len * self.dtype.size()), count, 0);
        }
    }

    /// Only the last call before [`Accumulator::end`] may bring less than whole lines.
    ///
    /// # Safety
    /// `elements` holds `len` of them.
    #[inline]
    pub unsafe fn feed(&mut self, mut elements: *const u8, mut len: usize) {
        let lanes = self.columns * self.rows_per_line;
        let (line, line_rows) = if self.is_run { (RUN_LINE, RUN_LINE) } else { (lanes, self.rows_per_line) };
        while len > 0 {
            let taken = len.min((LINES_PER_BLOCK - self.lines_in_block) * line);
            let (bytes, lines) = (taken * self.dtype.size(), taken.div_ceil(line));
            let ((parts, positions), position) = (self.block.split(), self.position as i64);
            // SAFETY: the caller's promise; `begin` checked the number of lanes, and each block starts with a reset.
            unsafe {
                if self.lines_in_block == 0 {
                    (self.folder.reset)(parts, positions, lanes, position);
                }
                let lines = slice::from_raw_parts(elements.cast(), bytes);
                match self.folder.add_runs.filter(|_| self.is_run) {
                    Some(add_runs) => add_runs(parts, positions, lines, 1, position),
                    None => (self.folder.add)(parts, positions, lines, lanes, position, line_rows as i64),
                }
            }
            (elements, len) = (elements.wrapping_add(bytes), len - taken);
            self.position += lines * line_rows;
            self.lines_in_block += lines;
            if self.lines_in_block == LINES_PER_BLOCK {
                self.merge_block(lanes, 0);
            }
        }
    }

    /// Takes in a whole block, or the last one, which `add` adds to the first part of fresh lanes.
    pub fn feed_block(&mut self, add: impl FnOnce(*mut u8)) {
        let (lanes, (parts, positions)) = (self.columns * self.rows_per_line, self.block.split());
        // SAFETY: `begin` checked the number of lanes.
        unsafe { (self.folder.reset)(parts, positions, lanes, 0) };
        add(parts[0].as_mut_ptr().cast());
        self.merge_block(lanes, 0);
    }

    fn merge_block(&mut self, lanes: usize, shift: usize) {
        self.lines_in_block = 0;
        if !mem::replace(&mut self.has_total, true) {
            return mem::swap(&mut self.block, &mut self.total);
        }
        let ((parts, positions), (others, later)) = (self.total.split(), self.block.split());
        // SAFETY: both hold that many lanes.
        unsafe { (self.folder.merge)(parts, positions, others, later, lanes, shift as i64) };
    }

    /// Leaves one lane for each column.
    pub fn end(&mut self) {
        if self.lines_in_block > 0 {
            self.merge_block(self.columns * self.rows_per_line, 0);
        }
        assert!(self.has_total);
        while self.rows_per_line > 1 {
            self.rows_per_line /= 2;
            let half = self.columns * self.rows_per_line;
            for ((from, size), (to, _)) in self.total.fields(&self.folder).zip(self.block.fields(&self.folder)) {
                // SAFETY: both fields have room for twice `half` entries.
                unsafe { ptr::copy_nonoverlapping(from.add(half * size), to, half * size) };
            }
            self.merge_block(half, self.rows_per_line);
        }
    }

    /// The bytes that [`Accumulator::save`] writes for each column.
    pub fn state_size(&self) -> usize {
        self.total.fields(&self.folder).map(|(_, size)| size).sum()
    }

    /// # Safety
    /// [`Accumulator::end`] has been called, and there is room for the state.
    pub unsafe fn save(&self, mut saved: *mut u8) {
        for (field, size) in self.total.fields(&self.folder) {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(field, saved, self.columns * size) };
            saved = saved.wrapping_add(self.columns * size);
        }
    }

    /// Goes on, after [`Accumulator::begin`] with one row to a line, with rows that another has folded.
    ///
    /// # Safety
    /// An accumulator of the same fold saved the state, for as many columns.
    pub unsafe fn feed_saved(&mut self, mut saved: *const u8) {
        for (field, size) in self.block.fields(&self.folder) {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(saved, field, self.columns * size) };
            saved = saved.wrapping_add(self.columns * size);
        }
        self.merge_block(self.columns, 0);
    }

    /// # Safety
    /// [`Accumulator::end`] has been called, and there is room for a result for each column.
    pub unsafe fn finish(&mut self, along: usize, results: *mut u8) {
        let (parts, positions) = self.total.split();
        // SAFETY: the caller's promise.
        unsafe { (self.folder.finish)(parts, positions, self.columns, along as f64, results) };
    }
}
