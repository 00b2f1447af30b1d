//! The `dot` or `sum` of a product of two stored operands, read where they lie. It gives the interpreter's bits.

use std::ops::Range;

use cumo_ir::{Address, DType, Fold, Op, Program, Reduced, Result, StepId, StepKind};

use super::accumulator::{LINES_PER_BLOCK, rows_per_line};
use super::product_loops::{Kernels, Rows};
use super::{Accumulator, MAX_LANES, RUN_LINE, SMALL_PLANE};
use crate::tiles::walk::Walk;

struct Factor {
    address: usize,
    dtype: DType,
    /// To the first element of each plane.
    planes: Walk,
    /// The strides along the fold and across it.
    along: isize,
    across: isize,
}

impl Factor {
    /// If the step is a load, or a cast of one.
    fn of(program: &Program, step: StepId) -> Option<Factor> {
        let source = if let StepKind::Cast(source) = program.steps[step as usize].kind { source } else { step };
        let StepKind::Load(access) = program.steps[source as usize].kind else { return None };
        let (access, axis) = (&program.accesses[access as usize], program.along.start);
        Some(Factor {
            address: access.address as usize,
            dtype: program.dtype_of(source),
            planes: Walk::new(&program.shape[..axis], access.offset, &access.strides[..axis]),
            along: access.strides[axis],
            across: access.strides.get(axis + 1).copied().unwrap_or(0),
        })
    }

    /// The rows of a plane, from a row and a column on; or else those places in one plane after another.
    fn rows(&self, [plane, row, column]: [usize; 3], of_one_plane: bool) -> Rows {
        let ((offset, next_plane), size) = (self.planes.as_run(plane, 1).unwrap_or_default(), self.dtype.size());
        let offset = offset + row as isize * self.along + column as isize * self.across;
        Rows {
            start: (self.address as *const u8).wrapping_offset(offset * size as isize),
            leap: if of_one_plane { self.along } else { next_plane } * size as isize,
        }
    }
}

/// A matrix and a vector, whose elements are neighbours along the fold; or the matrix's across it.
pub struct Factors {
    matrix: Factor,
    vector: Factor,
    kernels: Kernels,
    is_along_rows: bool,
}

impl Factors {
    pub fn of(program: &Program, Reduced { fold, .. }: &Reduced) -> Option<Factors> {
        let StepKind::Apply { op: Op::Mul, on, args: [x, y, _] } = program.steps[fold.value as usize].kind else {
            return None;
        };
        let (columns, is_plain) = (&program.shape[program.along.end..], !fold.skip_nan && program.stores.is_empty());
        if !is_plain || program.along.len() != 1 {
            return None;
        }
        [[x, y], [y, x]].into_iter().find_map(|[matrix, vector]| {
            let (matrix, vector) = (Factor::of(program, matrix)?, Factor::of(program, vector)?);
            let kernels = Kernels::of(fold.reduction, matrix.dtype, on).filter(|_| vector.dtype == on)?;
            let is_readable = match *columns {
                [] => (matrix.along, vector.along) == (1, 1),
                [_] => (matrix.across, vector.across) == (1, 0),
                _ => false,
            };
            is_readable.then(|| Factors { matrix, vector, kernels, is_along_rows: columns.is_empty() })
        })
    }

    /// Folds whole planes that are runs of no more than a block.
    ///
    /// # Safety
    /// The program keeps the promises of [`crate::run`], and there is room for the result of every plane.
    pub unsafe fn fold_runs(&self, mut planes: Range<usize>, len: usize, results: *mut u8) {
        while !planes.is_empty() {
            let (first, sides) = (planes.start, [&self.matrix, &self.vector]);
            let evenly_spaced = sides.map(|side| side.planes.row_len() - first % side.planes.row_len());
            let count = evenly_spaced.into_iter().fold(planes.len(), usize::min);
            let [matrix, vector] = sides.map(|side| side.rows([first, 0, 0], false));
            let own = results.wrapping_add(first * self.vector.dtype.size());
            // SAFETY: the caller's promise.
            unsafe { (self.kernels.rows_to_results)(matrix, vector, [count, len], 1, own) };
            planes.start += count;
        }
    }

    /// Adds a block's rows of some columns to lanes that have been reset.
    ///
    /// # Safety
    /// As for [`Factors::fold_runs`]. There are lanes for `line_rows` rows of the columns, or one for a run.
    pub unsafe fn add_block(&self, corner: [usize; 3], [rows, columns]: [usize; 2], line_rows: usize, lanes: *mut u8) {
        let [matrix, vector] = [&self.matrix, &self.vector].map(|side| side.rows(corner, true));
        let (kernel, extents) = match self.is_along_rows {
            true => (self.kernels.rows_to_lanes, [1, rows]),
            false => (self.kernels.columns_to_lanes, [rows, columns]),
        };
        // SAFETY: the caller's promise.
        unsafe { kernel(matrix, vector, extents, line_rows, lanes) }
    }
}

/// The sums of a dense matrix's products with a dense vector, with no program. The bits are a program's.
pub struct ShortProduct {
    fold: Fold,
    dtype: DType,
    kernels: Kernels,
    shape: [usize; 2],
    /// For sums down the columns.
    line_rows: Option<usize>,
}

impl ShortProduct {
    /// If each sum along the axis is one block, of more than one element.
    pub fn of(fold: Fold, dtype: DType, shape @ [rows, columns]: [usize; 2], axis: usize) -> Option<ShortProduct> {
        let kernels = Kernels::of(fold.reduction, dtype, dtype)?;
        let line_rows =
            (axis == 0).then(|| if rows * columns <= SMALL_PLANE { 1 } else { rows_per_line(rows, columns) });
        let fits = (2..=LINES_PER_BLOCK * line_rows.unwrap_or(RUN_LINE)).contains(&shape[axis])
            && (axis == 1 || (2..=MAX_LANES).contains(&columns));
        fits.then_some(ShortProduct { fold, dtype, kernels, shape, line_rows })
    }

    /// # Safety
    /// The matrix has the shape, the vector has the axis's extent, and the output is a new block for the sums.
    pub unsafe fn run(&self, matrix: Address, vector: Address, output: Address) -> Result<()> {
        let ([rows, columns], size) = (self.shape, self.dtype.size());
        let matrix = Rows { start: matrix as _, leap: (columns * size) as isize };
        let vector = Rows { start: vector as _, leap: self.line_rows.map_or(0, |_| size as isize) };
        // SAFETY: the caller's promise; `begin` checks the number of lanes.
        unsafe {
            let Some(line_rows) = self.line_rows else {
                (self.kernels.rows_to_results)(matrix, vector, self.shape, 1, output as _);
                return Ok(());
            };
            let mut sums = Accumulator::new(self.fold, self.dtype, self.dtype)?;
            sums.begin(columns, line_rows, 0);
            sums.feed_block(|lanes| (self.kernels.columns_to_lanes)(matrix, vector, self.shape, line_rows, lanes));
            sums.end();
            sums.finish(rows, output as _);
        }
        Ok(())
    }
}
