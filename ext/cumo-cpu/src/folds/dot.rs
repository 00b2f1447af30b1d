//! The rule of `dot`: a sum in the elements' own precision. Widening would halve the speed of a product in the cache.

use std::array::from_fn;
use std::hint::black_box;
use std::marker::PhantomData;

use super::extremes::Itself;
use super::folder::{Folder, MAX_PARTS, RUN_LINE, Rule, Spilled, State};
use crate::math::Float;

/// The partial sums of a line.
pub const GROUP: usize = 16;

/// Adds `len` terms to the sum of each row, line by line. Rows side by side share the work of adding their lanes up.
#[inline(always)]
pub fn add_terms<T: Float, const ROWS: usize>(
    mut sums: [T; ROWS],
    len: usize,
    term: impl Fn(usize, usize) -> T,
) -> [T; ROWS] {
    let mut first = 0;
    while first < len {
        let (count, mut lanes) = (RUN_LINE.min(len - first), [[T::zero(); GROUP]; ROWS]);
        for group in 0..count / GROUP {
            for (row, own) in lanes.iter_mut().enumerate() {
                *own = from_fn(|lane| own[lane] + term(row, first + group * GROUP + lane));
            }
        }
        let (spilled, mut fours) = (Spilled(lanes), Spilled([[T::zero(); 4]; ROWS]));
        for (four, own) in fours.0.iter_mut().zip(black_box(&spilled.0)) {
            *four = from_fn(|lane| (own[lane] + own[lane + 8]) + (own[lane + 4] + own[lane + 12]));
        }
        let mut lines = [T::zero(); ROWS];
        for (line, &[a, b, c, d]) in lines.iter_mut().zip(black_box(&fours.0)) {
            *line = (a + c) + (b + d);
        }
        let rest = first + count / GROUP * GROUP..first + count;
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = *sum + rest.clone().fold(lines[row], |line, i| line + term(row, i));
        }
        first += count;
    }
    sums
}

struct Dot<T, const SKIP_NAN: bool>(PhantomData<T>);

impl<T: Float, const SKIP_NAN: bool> Dot<T, SKIP_NAN> {
    #[inline(always)]
    fn term(element: T) -> T {
        if SKIP_NAN && element.is_nan() { T::zero() } else { element }
    }
}

impl<T: Float + Default, const SKIP_NAN: bool> Rule for Dot<T, SKIP_NAN> {
    type Element = T;
    type Part = T;
    const PARTS: usize = 1;
    const TAKES_RUNS: bool = true;

    #[inline(always)]
    fn empty() -> [T; MAX_PARTS] {
        [T::zero(); MAX_PARTS]
    }

    #[inline(always)]
    fn add(state: State<T>, element: T, _: i64) -> State<T> {
        State { parts: [state.parts[0] + Self::term(element); MAX_PARTS], ..state }
    }

    #[inline(always)]
    fn add_run(state: State<T>, run: &[T], _: i64) -> State<T> {
        // SAFETY: it asks for no term beyond the length.
        let [sum] = add_terms([state.parts[0]], run.len(), |_, i| Self::term(unsafe { *run.get_unchecked(i) }));
        State { parts: [sum; MAX_PARTS], ..state }
    }

    #[inline(always)]
    fn merge(state: State<T>, other: State<T>) -> State<T> {
        State { parts: [state.parts[0] + other.parts[0]; MAX_PARTS], ..state }
    }
}

pub fn dot<T: Float + Default, const SKIP_NAN: bool>() -> Folder {
    Folder::of::<Dot<T, SKIP_NAN>, Itself>()
}
