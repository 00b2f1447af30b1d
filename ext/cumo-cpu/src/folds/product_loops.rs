//! The loops that multiply a matrix's rows or columns by a vector and add the products, in the interpreter's order.

use std::mem::MaybeUninit;

use cumo_ir::{BFloat16, DType, Half, MAX_ORDERED_SUM, Reduction};

use super::accumulator::LINE_WIDTH;
use super::dot::{GROUP, add_terms};
use crate::math::Float;
use crate::memory::{self, Cache};

/// A column's sum stays in a register for so many rows. With half as many, a matrix in the cache took a third longer.
const ROWS_AT_ONCE: usize = 8;
/// The sums of a whole line stay in registers, if they are no more than so many groups.
const HELD_GROUPS: usize = LINE_WIDTH / GROUP;
/// A processor does not fetch ahead across the end of one, until something in the next has been asked for.
const PAGE_BYTES: usize = 4 << 10;
/// So many rows are summed side by side. Eight were no faster.
const STREAMS: usize = 4;
/// The next rows are asked for, or those after them if the next are nearer than this. That doubled the speed at 64 columns.
const PREFETCHED_BYTES: usize = 8 << 10;
/// The processor fetches rows of this length ahead by itself, and asking for others only slows it.
const STREAMED_BYTES: usize = 2 << 10;

/// Rows of elements. Those of a vector that multiplies columns have one element each.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: *const u8,
    /// In bytes.
    pub leap: isize,
}

/// Takes `count` rows of `len` elements. It writes the sum of each row, or adds the rows to the sums of a line's columns.
pub type Kernel = unsafe fn(matrix: Rows, vector: Rows, extents: [usize; 2], line_rows: usize, sums: *mut u8);

/// An element of a matrix, which may be narrower than its products, as those may be than their sums.
trait Weight: Copy + 'static {
    type Wide: Float;
    type Sum: Float;

    fn times(self, factor: Self::Wide) -> Self::Sum;
}

/// An SFloat whose products are added in double precision, as by `sum`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Careful(f32);

macro_rules! weights {
    ($($narrow:ty => $wide:ty => $sum:ty: $widen:expr),+ $(,)?) => {$(
        impl Weight for $narrow {
            type Wide = $wide;
            type Sum = $sum;

            #[inline(always)]
            fn times(self, factor: $wide) -> $sum {
                ($widen(self) * factor).into()
            }
        }
    )+};
}

weights!(
    i8 => f32 => f32: f32::from,
    BFloat16 => f32 => f32: Half::to_f32,
    f32 => f32 => f32: f32::from,
    Careful => f32 => f64: |Careful(weight)| weight,
    f64 => f64 => f64: f64::from,
);

#[derive(Clone, Copy)]
pub struct Kernels {
    pub rows_to_results: Kernel,
    pub rows_to_lanes: Kernel,
    pub columns_to_lanes: Kernel,
}

impl Kernels {
    pub fn of(reduction: Reduction, matrix: DType, vector: DType) -> Option<Kernels> {
        fn sum_rows_as<W: Weight, T: Float>() -> Kernel {
            best_build!(sum_rows<W: Weight, T: Float>(matrix: Rows, vector: Rows, extents: [usize; 2], line_rows: usize, sums: *mut u8))
        }

        fn with<W: Weight>() -> Option<Kernels> {
            let columns_to_lanes = best_build!(add_lines<W: Weight>(matrix: Rows, vector: Rows, extents: [usize; 2], line_rows: usize, sums: *mut u8));
            let (rows_to_results, rows_to_lanes) = (sum_rows_as::<W, W::Wide>(), sum_rows_as::<W, W::Sum>());
            Some(Kernels { rows_to_results, rows_to_lanes, columns_to_lanes })
        }

        match (reduction, matrix, vector) {
            (Reduction::Dot, DType::Int8, DType::SFloat) => with::<i8>(),
            (Reduction::Dot, DType::BFloat, DType::SFloat) => with::<BFloat16>(),
            (Reduction::Dot, DType::SFloat, DType::SFloat) => with::<f32>(),
            (Reduction::Sum, DType::SFloat, DType::SFloat) => with::<Careful>(),
            (Reduction::Dot | Reduction::Sum, DType::DFloat, DType::DFloat) => with::<f64>(),
            _ => None,
        }
    }
}

impl Rows {
    #[inline(always)]
    fn at<T>(self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.leap).cast()
    }

    #[inline(always)]
    fn starting_at(self, row: usize, every: usize) -> Rows {
        Rows { start: self.at(row), leap: self.leap * every as isize }
    }
}

/// # Safety
/// Both sides hold the rows, and there is room for a sum for each.
#[inline(always)]
unsafe fn sum_rows<W: Weight, T: Float>(matrix: Rows, vector: Rows, [count, len]: [usize; 2], _: usize, sums: *mut u8) {
    // SAFETY: the caller's promise.
    let term = |row, i| unsafe { (*matrix.at::<W>(row).add(i)).times(*vector.at::<W::Wide>(row).add(i)) };
    // SAFETY: as above.
    let deliver = |row, sum: W::Sum| unsafe { sums.cast::<T>().add(row).write(T::of(sum.widen())) };
    let zero = num_traits::zero();
    if len <= MAX_ORDERED_SUM {
        return (0..count).for_each(|row| deliver(row, (0..len).fold(zero, |sum, i| sum + term(row, i))));
    }
    // The rows lie far apart, since a core reads several streams faster than one.
    let apart = count / STREAMS;
    for first in 0..apart {
        let own = add_terms([zero; STREAMS], len, |stream, i| term(first + stream * apart, i));
        own.into_iter().enumerate().for_each(|(stream, sum)| deliver(first + stream * apart, sum));
    }
    for row in apart * STREAMS..count {
        deliver(row, add_terms([zero], len, |_, i| term(row, i))[0]);
    }
}

/// # Safety
/// The matrix holds the rows, the vector an element for each, and there is a sum for each element of a line.
#[inline(always)]
unsafe fn add_lines<W: Weight>(matrix: Rows, vector: Rows, [count, len]: [usize; 2], line_rows: usize, sums: *mut u8) {
    let is_dense = matrix.leap == (len * size_of::<W>()) as isize;
    if is_dense && len >= GROUP && (HELD_GROUPS / 2 + 1..=HELD_GROUPS).contains(&(line_rows * len.div_ceil(GROUP))) {
        // SAFETY: the caller's promise.
        return unsafe { add_held_lines::<W>(matrix.at(0), vector, [count, len], line_rows, sums.cast()) };
    }
    // The rows of a line take turns often, so that memory is read nearly in order.
    let stretch = if line_rows == 1 { count } else { line_rows * ROWS_AT_ONCE };
    let is_narrow = len < GROUP && line_rows > 1 && is_dense;
    for first in (0..count).step_by(stretch) {
        let end = count.min(first + stretch);
        // SAFETY: the caller's promise.
        unsafe {
            if is_narrow {
                let [matrix, vector] = [matrix.starting_at(first, 1), vector.starting_at(first, 1)];
                add_narrow_lines::<W>(matrix.at(0), vector, [end - first, len], line_rows, sums.cast());
                continue;
            }
            for row in first..end.min(first + line_rows) {
                let [matrix, vector] = [matrix.starting_at(row, line_rows), vector.starting_at(row, line_rows)];
                let rows = (end - row + line_rows - 1) >> line_rows.trailing_zeros();
                add_rows::<W>(matrix, vector, rows, len, sums.add((row - first) * len * size_of::<W::Sum>()));
            }
        }
    }
}

/// Reads the matrix strictly in order, which is twice as fast from the shared cache. A row's last group may overlap the
/// one before, and spare groups repeat the last. Such twins add the same terms, and so agree.
///
/// # Safety
/// As for [`add_lines`], with dense rows of at least a group, and lines of up to [`HELD_GROUPS`] whose
/// number of rows is a power of two.
#[inline(always)]
unsafe fn add_held_lines<W: Weight>(
    weights: *const W,
    vector: Rows,
    [count, len]: [usize; 2],
    line_rows: usize,
    sums: *mut W::Sum,
) {
    let (mut row, mut column, mut places) = (0, 0, [(0, 0); HELD_GROUPS]);
    for place in &mut places {
        *place = (row, row * len + column.min(len - GROUP));
        column += GROUP;
        if column >= len && row + 1 < line_rows {
            (row, column) = (row + 1, 0);
        }
    }
    let whole = count >> line_rows.trailing_zeros() << line_rows.trailing_zeros();
    // SAFETY: the caller's promise; each group lies in one row of a line.
    unsafe {
        // Written out, since the compiler would vectorise a loop across the groups.
        macro_rules! hold {
            ($($own:ident)+) => {
                let [$($own),+] = places;
                $(let mut $own = ($own, sums.add($own.1).cast::<[W::Sum; GROUP]>().read());)+
                let mut first = 0;
                while first < whole {
                    memory::prefetch_line(Cache::L2, weights.add(first * len) as usize + PAGE_BYTES);
                    $(
                        let ((row, place), own) = $own;
                        let factor = *vector.at::<W::Wide>(first + row);
                        let group = weights.add(first * len + place).cast::<[W; GROUP]>().read();
                        $own.1 = std::array::from_fn(|lane| own[lane] + group[lane].times(factor));
                    )+
                    first += line_rows;
                }
                $(sums.add($own.0.1).cast::<[W::Sum; GROUP]>().write($own.1);)+
            };
        }
        hold!(a b c d e f g h);
        for row in whole..count {
            let matrix = Rows { start: weights.add(row * len).cast(), leap: 0 };
            let own = std::slice::from_raw_parts_mut(sums.add((row - whole) * len), len);
            add_some_rows::<W, 1>(matrix, vector.starting_at(row, 1), own);
        }
    }
}

/// Rows that fill no vector. Each factor is repeated along its row, so that a whole line is multiplied at once.
///
/// # Safety
/// As for [`add_lines`], with up to [`ROWS_AT_ONCE`] lines of dense rows.
#[inline(always)]
unsafe fn add_narrow_lines<W: Weight>(
    weights: *const W,
    vector: Rows,
    [count, len]: [usize; 2],
    line_rows: usize,
    sums: *mut W::Sum,
) {
    let mut room = [MaybeUninit::<W::Wide>::uninit(); ROWS_AT_ONCE * LINE_WIDTH + GROUP];
    let (factors, line) = (room.as_mut_ptr().cast::<W::Wide>(), line_rows * len);
    // SAFETY: the caller's promise. What a row writes beyond its end, the next one overwrites.
    unsafe {
        for row in 0..count {
            let (factor, place) = (*vector.at::<W::Wide>(row), factors.add(row * len));
            if len <= 4 {
                place.cast::<[_; 4]>().write([factor; 4])
            } else {
                place.cast::<[_; GROUP]>().write([factor; GROUP])
            }
        }
        for first in (0..count * len).step_by(line) {
            let sums = std::slice::from_raw_parts_mut(sums, line.min(count * len - first));
            let (weights, factors) = (weights.add(first), factors.add(first));
            sums.iter_mut().enumerate().for_each(|(i, sum)| *sum = *sum + (*weights.add(i)).times(*factors.add(i)));
        }
    }
}

/// # Safety
/// The matrix holds the rows, the vector an element for each, and there is a sum for each column.
#[inline(always)]
unsafe fn add_rows<W: Weight>(matrix: Rows, vector: Rows, count: usize, len: usize, sums: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        let sums = std::slice::from_raw_parts_mut(sums.cast(), len);
        for first in (0..count / ROWS_AT_ONCE).map(|group| group * ROWS_AT_ONCE) {
            add_some_rows::<W, ROWS_AT_ONCE>(matrix.starting_at(first, 1), vector.starting_at(first, 1), sums);
        }
        for row in count - count % ROWS_AT_ONCE..count {
            add_some_rows::<W, 1>(matrix.starting_at(row, 1), vector.starting_at(row, 1), sums);
        }
    }
}

/// # Safety
/// As for [`add_rows`].
#[inline(always)]
unsafe fn add_some_rows<W: Weight, const COUNT: usize>(matrix: Rows, vector: Rows, sums: &mut [W::Sum]) {
    // SAFETY: the caller's promise.
    unsafe {
        let factors: [W::Wide; COUNT] = std::array::from_fn(|row| *vector.at(row));
        let done = add_groups::<W, COUNT, GROUP>(matrix, factors, sums, 0);
        let done = add_groups::<W, COUNT, 4>(matrix, factors, sums, done);
        add_groups::<W, COUNT, 1>(matrix, factors, sums, done);
    }
}

/// Takes as many groups of columns as there are from one on, and returns the column after them.
///
/// # Safety
/// As for [`add_rows`].
#[inline(always)]
unsafe fn add_groups<W: Weight, const COUNT: usize, const WIDTH: usize>(
    matrix: Rows,
    factors: [W::Wide; COUNT],
    sums: &mut [W::Sum],
    mut column: usize,
) -> usize {
    let ahead = if ROWS_AT_ONCE * matrix.leap.unsigned_abs() < PREFETCHED_BYTES { 2 } else { 1 } * ROWS_AT_ONCE;
    let prefetches = WIDTH == GROUP && sums.len() * size_of::<W>() < STREAMED_BYTES;
    for group in sums[column..].as_chunks_mut::<WIDTH>().0 {
        let mut sums = *group;
        for (row, factor) in factors.into_iter().enumerate() {
            let later = matrix.at::<W>(row + ahead).wrapping_add(column) as usize;
            for byte in (0..size_of::<[W; WIDTH]>()).step_by(64).filter(|_| prefetches) {
                memory::prefetch_line(Cache::L2, later + byte);
            }
            // SAFETY: the caller's promise.
            let weights = unsafe { matrix.at::<W>(row).add(column).cast::<[W; WIDTH]>().read() };
            sums = std::array::from_fn(|lane| sums[lane] + weights[lane].times(factor));
        }
        (*group, column) = (sums, column + WIDTH);
    }
    column
}
