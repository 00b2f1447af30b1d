//! The folds of integers.

use std::marker::PhantomData;

use cumo_ir::DType;
use num_traits::AsPrimitive;

use super::extremes::{self, Extreme, Itself, Ordered};
use super::folder::{Folder, MAX_PARTS, RUN_LINE, Rule, State};

/// Wrapping sums and products have the same bits whether they are signed or not.
struct Wrapping<T, const PRODUCT: bool>(PhantomData<T>);

impl<T: AsPrimitive<i64>, const PRODUCT: bool> Rule for Wrapping<T, PRODUCT> {
    type Element = T;
    type Part = i64;
    const PARTS: usize = 1;
    const TAKES_RUNS: bool = !PRODUCT;

    #[inline(always)]
    fn empty() -> [i64; MAX_PARTS] {
        [PRODUCT.into(); MAX_PARTS]
    }

    #[inline(always)]
    fn add(state: State<i64>, element: T, position: i64) -> State<i64> {
        Self::merge(state, State { parts: [element.as_(); MAX_PARTS], position })
    }

    /// A line of narrow integers cannot overflow 32 bits, of which a vector holds more.
    #[inline(always)]
    fn add_run(mut state: State<i64>, run: &[T], _: i64) -> State<i64> {
        for line in run.chunks(16 * RUN_LINE) {
            state.parts[0] = if size_of::<T>() <= 2 {
                state.parts[0] + i64::from(line.iter().fold(0, |sum, element| sum + element.as_() as i32))
            } else {
                line.iter().fold(state.parts[0], |sum, element| sum.wrapping_add(element.as_()))
            };
        }
        state
    }

    #[inline(always)]
    fn merge(mut state: State<i64>, other: State<i64>) -> State<i64> {
        let (x, y) = (state.parts[0], other.parts[0]);
        state.parts[0] = if PRODUCT { x.wrapping_mul(y) } else { x.wrapping_add(y) };
        state
    }
}

pub fn sum<T: AsPrimitive<i64>>() -> Folder {
    Folder::of::<Wrapping<T, false>, Itself>()
}

pub fn prod<T: AsPrimitive<i64>>() -> Folder {
    Folder::of::<Wrapping<T, true>, Itself>()
}

pub fn min<T: Ordered>() -> Folder {
    Folder::of::<Extreme<T, false, false, false>, Itself>()
}

pub fn max<T: Ordered>() -> Folder {
    Folder::of::<Extreme<T, true, false, false>, Itself>()
}

pub fn argmin<T: Ordered>(result: DType) -> Folder {
    extremes::position::<Extreme<T, false, false, true>>(result)
}

pub fn argmax<T: Ordered>(result: DType) -> Folder {
    extremes::position::<Extreme<T, true, false, true>>(result)
}
