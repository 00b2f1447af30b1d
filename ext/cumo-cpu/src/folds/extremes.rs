//! The rule of `min`, `max`, `argmin` and `argmax`.

use std::marker::PhantomData;

use cumo_ir::DType;

use super::folder::{Folder, MAX_PARTS, Outcome, Rule, State, by_halves};

/// A run is searched for its extreme in chunks of this size, and one chunk then for the position.
const CHUNK_BYTES: usize = 1024;

pub trait Ordered: Copy + Default + PartialOrd {
    const LEAST: Self;
    const GREATEST: Self;
    const NAN: Option<Self>;
}

macro_rules! ordered {
    ($($type:ident)+: $least:ident, $greatest:ident, $nan:expr) => {$(
        impl Ordered for $type {
            const LEAST: Self = $type::$least;
            const GREATEST: Self = $type::$greatest;
            const NAN: Option<Self> = $nan;
        }
    )+};
}

ordered!(i8 i16 i32 i64 u8 u16 u32 u64: MIN, MAX, None);
ordered!(f32 f64: NEG_INFINITY, INFINITY, Some(Self::NAN));

pub struct Extreme<T, const LARGEST: bool, const SKIP_NAN: bool, const HAS_POSITION: bool>(PhantomData<T>);

impl<T: Ordered, const LARGEST: bool, const SKIP_NAN: bool, const P: bool> Extreme<T, LARGEST, SKIP_NAN, P> {
    /// A NaN that is skipped loses to everything else, and one that is not beats everything else.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn beats(x: T, y: T) -> bool {
        let by_nan = if SKIP_NAN { (x == x) & (y != y) } else { (x != x) & (y == y) };
        by_nan | if LARGEST { x > y } else { x < y }
    }

    /// The extreme of the numbers, and whether there is a NaN that counts.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn best_of(chunk: &[T]) -> (T, bool) {
        const LANES: usize = 32;
        let better = |best: T, x: T| if if LARGEST { x > best } else { x < best } { x } else { best };
        let worst = if LARGEST { T::LEAST } else { T::GREATEST };
        // The compiler vectorises a fold of integers by itself, but not one of floats.
        let (lines, rest) = if T::NAN.is_some() { chunk.as_chunks::<LANES>() } else { (&[][..], chunk) };
        let mut lanes = [worst; LANES];
        for line in lines {
            lanes = std::array::from_fn(|lane| better(lanes[lane], line[lane]));
        }
        let best = if lines.is_empty() { worst } else { by_halves(lanes, better, 1)[0] };
        (rest.iter().copied().fold(best, better), !SKIP_NAN && chunk.iter().fold(false, |any, x| any | (x != x)))
    }
}

impl<T: Ordered, const LARGEST: bool, const SKIP_NAN: bool, const P: bool> Rule for Extreme<T, LARGEST, SKIP_NAN, P> {
    type Element = T;
    type Part = T;
    const PARTS: usize = 1;
    const HAS_POSITION: bool = P;
    const TAKES_RUNS: bool = true;

    #[inline(always)]
    fn empty() -> [T; MAX_PARTS] {
        [T::NAN.filter(|_| SKIP_NAN).unwrap_or(if LARGEST { T::LEAST } else { T::GREATEST }); MAX_PARTS]
    }

    #[inline(always)]
    fn add(state: State<T>, element: T, position: i64) -> State<T> {
        choose(Self::beats(element, state.parts[0]), State { parts: [element; MAX_PARTS], position }, state)
    }

    /// It finds the extreme first, and looks for its position only if that is news.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn add_run(state: State<T>, run: &[T], first: i64) -> State<T> {
        let (chunk_len, mut best, mut best_start) = (CHUNK_BYTES / size_of::<T>(), None, 0);
        for (index, chunk) in run.chunks(chunk_len).enumerate() {
            let (own, has_nan) = Self::best_of(chunk);
            let own = T::NAN.filter(|_| has_nan).unwrap_or(own);
            if best.is_none_or(|best| Self::beats(own, best)) {
                (best, best_start) = (Some(own), index * chunk_len);
            }
        }
        let Some(best) = best.filter(|&best| Self::beats(best, state.parts[0])) else { return state };
        if !P {
            return Self::add(state, best, first);
        }
        // Nothing is found where all are NaN and skipped.
        for start in (best_start..run.len()).step_by(chunk_len) {
            let chunk = &run[start..run.len().min(start + chunk_len)];
            let place = |(at, &x): (usize, &T)| if (x == best) | (x != x) & (best != best) { at as u32 } else { u32::MAX };
            let at = chunk.iter().enumerate().map(place).fold(u32::MAX, u32::min);
            if let Some(&found) = chunk.get(at as usize) {
                return Self::add(state, found, first + start as i64 + i64::from(at));
            }
        }
        state
    }

    #[inline(always)]
    fn merge(state: State<T>, other: State<T>) -> State<T> {
        let (own, others) = (state.parts[0], other.parts[0]);
        let wins_tie = P & !Self::beats(own, others) & (other.position < state.position);
        choose(Self::beats(others, own) | wins_tie, other, state)
    }
}

#[inline(always)]
fn choose<T: Copy>(takes_first: bool, first: State<T>, second: State<T>) -> State<T> {
    // Arithmetic, since the compiler would turn a choice between a new and the old position into a masked store.
    let mask = -i64::from(takes_first);
    let position = second.position ^ ((first.position ^ second.position) & mask);
    State { parts: [if takes_first { first.parts[0] } else { second.parts[0] }; MAX_PARTS], position }
}

/// The first part of the state as it is.
pub struct Itself;

impl<R: Rule> Outcome<R> for Itself {
    type Value = R::Part;

    fn of(state: State<R::Part>, _: f64) -> R::Part {
        state.parts[0]
    }
}

struct Position<I>(PhantomData<I>);

impl<R: Rule, I: Copy + 'static> Outcome<R> for Position<I>
where
    i64: num_traits::AsPrimitive<I>,
{
    type Value = I;

    fn of(state: State<R::Part>, _: f64) -> I {
        num_traits::AsPrimitive::as_(state.position)
    }
}

pub fn position<R: Rule>(result: DType) -> Folder {
    if result == DType::Int32 { Folder::of::<R, Position<i32>>() } else { Folder::of::<R, Position<i64>>() }
}
