//! The rule of `min`, `max`, `argmin` and `argmax`.

use std::marker::PhantomData;

use cumo_ir::DType;

use super::folder::{Folder, MAX_PARTS, Outcome, Rule, State};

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
}

impl<T: Ordered, const LARGEST: bool, const SKIP_NAN: bool, const P: bool> Rule for Extreme<T, LARGEST, SKIP_NAN, P> {
    type Element = T;
    type Part = T;
    const PARTS: usize = 1;
    const HAS_POSITION: bool = P;

    #[inline(always)]
    fn empty() -> [T; MAX_PARTS] {
        [T::NAN.filter(|_| SKIP_NAN).unwrap_or(if LARGEST { T::LEAST } else { T::GREATEST }); MAX_PARTS]
    }

    #[inline(always)]
    fn add(state: State<T>, element: T, position: i64) -> State<T> {
        choose(Self::beats(element, state.parts[0]), State { parts: [element; MAX_PARTS], position }, state)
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
