//! The rule of `min`, `max`, `argmin` and `argmax`.

use std::marker::PhantomData;

use cumo_ir::DType;

use super::folder::{Folder, MAX_PARTS, Outcome, Rule, State};
use crate::memory::{self, Cache};

/// A run is searched for its extreme in chunks of this size, and one chunk then for the position.
const CHUNK_BYTES: usize = 2048;
/// A run this long is read from its array, and the search leaves too few loads in flight to keep up with memory.
const PREFETCHED_BYTES: usize = 8192;
/// The elements that one mask of matches covers.
const GROUP: usize = u32::BITS as usize;

pub trait Ordered: Copy + Default + PartialOrd {
    const LEAST: Self;
    const GREATEST: Self;
    const NAN: Option<Self>;
    /// Integers in the order of the numbers. The compiler vectorises a search among those, but not among floats.
    type Key: Ordered + Ord;

    fn key(self) -> Self::Key;
    fn flip_bits(self, bits: i64) -> Self;
}

macro_rules! ordered {
    ($($type:ident => $key:ty),+: $least:ident, $greatest:ident, $nan:expr, |$x:ident| $to_key:expr) => {$(
        impl Ordered for $type {
            const LEAST: Self = $type::$least;
            const GREATEST: Self = $type::$greatest;
            const NAN: Option<Self> = $nan;
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                let $x = self;
                $to_key
            }

            #[inline(always)]
            fn flip_bits(self, bits: i64) -> Self {
                Self::from_ne_bytes((<$key>::from_ne_bytes(self.to_ne_bytes()) ^ bits as $key).to_ne_bytes())
            }
        }
    )+};
}

ordered!(i8 => i8, i16 => i16, i32 => i32, i64 => i64, u8 => u8, u16 => u16, u32 => u32, u64 => u64: MIN, MAX, None, |x| x);
ordered!(f32 => i32, f64 => i64: NEG_INFINITY, INFINITY, Some(Self::NAN), |x| {
    let magnitude = x.abs().to_bits().cast_signed();
    if x.is_sign_negative() { -magnitude } else { magnitude }
});

pub struct Extreme<T, const LARGEST: bool, const SKIP_NAN: bool, const HAS_POSITION: bool>(PhantomData<T>);

impl<T: Ordered, const LARGEST: bool, const SKIP_NAN: bool, const P: bool> Extreme<T, LARGEST, SKIP_NAN, P> {
    /// A NaN that is skipped loses to everything else, and one that is not beats everything else.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn beats(x: T, y: T) -> bool {
        let by_nan = if SKIP_NAN { (x == x) & (y != y) } else { (x != x) & (y == y) };
        by_nan | if LARGEST { x > y } else { x < y }
    }

    /// A key with NaN at the end where [`Self::beats`] has it.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn rank(x: T) -> T::Key {
        let of_nan = if SKIP_NAN == LARGEST { T::Key::LEAST } else { T::Key::GREATEST };
        if x != x { of_nan } else { x.key() }
    }

    #[inline(always)]
    fn better(x: T::Key, y: T::Key) -> T::Key {
        if LARGEST { x.max(y) } else { x.min(y) }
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
    fn add(mut state: State<T>, element: T, position: i64) -> State<T> {
        // No position is negative, so this flips nothing. If the compiler knew that a float may stay as it is, it would
        // use a masked store, which is several times slower on AMD's cores.
        if T::NAN.is_some() {
            state.parts[0] = state.parts[0].flip_bits(position >> 63);
        }
        choose(Self::beats(element, state.parts[0]), State { parts: [element; MAX_PARTS], position }, state)
    }

    /// It finds the extreme first, and looks for its position only if that is news.
    #[inline(always)]
    fn add_run(state: State<T>, run: &[T], first: i64) -> State<T> {
        let (chunk_len, mut best, mut start) = (CHUNK_BYTES / size_of::<T>(), Self::rank(state.parts[0]), None);
        for (index, chunk) in run.chunks(chunk_len).enumerate() {
            if size_of_val(run) >= PREFETCHED_BYTES {
                memory::prefetch(Cache::L2, chunk.as_ptr() as usize + 2 * CHUNK_BYTES, CHUNK_BYTES);
            }
            let own = chunk.iter().fold(best, |best, &x| Self::better(best, Self::rank(x)));
            if own != best {
                (best, start) = (own, Some(index * chunk_len));
            }
        }
        let Some(mut at) = start else { return state };
        let (groups, rest) = run[at..].as_chunks::<GROUP>();
        let matches =
            |group: &[T; GROUP]| (0..GROUP).fold(0u32, |bits, i| bits | u32::from(Self::rank(group[i]) == best) << i);
        at += match groups.iter().map(matches).enumerate().find(|&(_, bits)| bits != 0) {
            Some((group, bits)) => group * GROUP + bits.trailing_zeros() as usize,
            None => groups.len() * GROUP + rest.iter().take_while(|&&x| Self::rank(x) != best).count(),
        };
        State { parts: [run[at]; MAX_PARTS], position: first + at as i64 }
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
