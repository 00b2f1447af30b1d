//! The vector loops of a fold, made from its rule for one lane.

use std::mem::MaybeUninit;

use crate::kernels::Byte;

/// Every rule has room for this many lanes, and one with narrow parts for more.
pub const MAX_LANES: usize = 1024;
pub const MAX_PARTS: usize = 6;
pub const RUN_LINE: usize = 256;

/// One part of the state of all lanes. The padding keeps parts from aliasing in the cache.
pub type Field = [MaybeUninit<u64>; MAX_LANES + 8];
pub type Parts = [Field; MAX_PARTS];

/// Lanes on their way through memory. If the compiler saw them being added up, it would keep them in vectors of two.
/// A vector that is stored across two cache lines is slow to load again, which tripled the time of a short row.
#[repr(align(64))]
pub struct Spilled<T>(pub T);

#[derive(Clone, Copy)]
pub struct State<P> {
    pub parts: [P; MAX_PARTS],
    /// Along the folded axes, less the lane's own row in its line.
    pub position: i64,
}

/// How one lane takes in elements and other lanes.
pub trait Rule {
    type Element: Copy;
    type Part: Copy + Default;
    const PARTS: usize;
    const HAS_POSITION: bool = false;
    /// Whether it has an [`Rule::add_run`] of its own, which is then used for long rows.
    const TAKES_RUNS: bool = false;
    const LANES: usize =
        if Self::HAS_POSITION { MAX_LANES } else { MAX_LANES * size_of::<u64>() / size_of::<Self::Part>() };

    fn empty() -> [Self::Part; MAX_PARTS];
    fn add(state: State<Self::Part>, element: Self::Element, position: i64) -> State<Self::Part>;
    fn merge(state: State<Self::Part>, other: State<Self::Part>) -> State<Self::Part>;

    /// Takes in consecutive elements. Cutting a run at a multiple of [`RUN_LINE`] must not change the outcome.
    fn add_run(state: State<Self::Part>, run: &[Self::Element], first: i64) -> State<Self::Part> {
        run.iter().zip(first..).fold(state, |state, (&element, position)| Self::add(state, element, position))
    }
}

/// What a lane's state comes to, after `count` elements.
pub trait Outcome<R: Rule> {
    type Value;

    fn of(state: State<R::Part>, count: f64) -> Self::Value;
}

/// Gives each lane a run of its own. The runs are equally long.
type AddRuns = unsafe fn(&mut Parts, &mut Field, runs: &[Byte], lanes: usize, position: i64);

/// For all of them: `lanes` is at most [`Folder::lanes`], and the lanes that they read have been reset.
#[derive(Clone, Copy)]
pub struct Folder {
    pub parts: usize,
    pub part_size: usize,
    pub has_position: bool,
    pub lanes: usize,
    pub reset: unsafe fn(&mut Parts, &mut Field, lanes: usize, position: i64),
    /// The last line may be short. The position goes up by `rows` from line to line.
    pub add: unsafe fn(&mut Parts, &mut Field, lines: &[Byte], lanes: usize, position: i64, rows: i64),
    pub add_runs: Option<AddRuns>,
    pub merge: unsafe fn(&mut Parts, &mut Field, &Parts, &Field, lanes: usize, shift: i64),
    pub finish: unsafe fn(&Parts, &Field, lanes: usize, count: f64, results: *mut u8),
}

impl Folder {
    pub fn of<R: Rule, O: Outcome<R>>() -> Folder {
        Folder {
            parts: R::PARTS,
            part_size: size_of::<R::Part>(),
            has_position: R::HAS_POSITION,
            lanes: R::LANES,
            reset: reset::<R>,
            add: best_build!(add<R: Rule>(
                parts: &mut Parts, positions: &mut Field, lines: &[Byte], lanes: usize, position: i64, rows: i64,
            )),
            add_runs: if R::TAKES_RUNS {
                Some(best_build!(add_runs<R: Rule>(
                    parts: &mut Parts, positions: &mut Field, runs: &[Byte], lanes: usize, position: i64,
                )))
            } else {
                None
            },
            merge: best_build!(merge<R: Rule>(
                parts: &mut Parts, positions: &mut Field, others: &Parts, later: &Field, lanes: usize, shift: i64,
            )),
            finish: finish::<R, O>,
        }
    }
}

/// # Safety
/// The lane exists and has been written.
#[inline(always)]
unsafe fn read<R: Rule>(parts: &Parts, positions: &Field, lane: usize) -> State<R::Part> {
    let mut state = State { parts: Default::default(), position: 0 };
    // SAFETY: the caller's promise; no part is larger than a field's word.
    unsafe {
        for (part, field) in state.parts.iter_mut().zip(parts).take(R::PARTS) {
            *part = field.as_ptr().cast::<R::Part>().add(lane).read();
        }
        if R::HAS_POSITION {
            state.position = positions.as_ptr().cast::<i64>().add(lane).read();
        }
    }
    state
}

/// # Safety
/// The lane exists.
#[inline(always)]
unsafe fn write<R: Rule>(parts: &mut Parts, positions: &mut Field, lane: usize, state: State<R::Part>) {
    // SAFETY: the caller's promise; no part is larger than a field's word.
    unsafe {
        for (part, field) in state.parts.iter().zip(parts).take(R::PARTS) {
            field.as_mut_ptr().cast::<R::Part>().add(lane).write(*part);
        }
        if R::HAS_POSITION {
            positions.as_mut_ptr().cast::<i64>().add(lane).write(state.position);
        }
    }
}

unsafe fn reset<R: Rule>(parts: &mut Parts, positions: &mut Field, lanes: usize, position: i64) {
    // SAFETY: see `Folder`.
    (0..lanes).for_each(|lane| unsafe { write::<R>(parts, positions, lane, State { parts: R::empty(), position }) });
}

#[inline(always)]
unsafe fn add<R: Rule>(parts: &mut Parts, positions: &mut Field, lines: &[Byte], lanes: usize, first: i64, rows: i64) {
    let (mut line, mut left, mut position) =
        (lines.as_ptr().cast::<R::Element>(), lines.len() / size_of::<R::Element>(), first);
    while left > 0 {
        let width = lanes.min(left).min(R::LANES);
        for lane in 0..width {
            // SAFETY: see `Folder`; the line holds `width` elements.
            unsafe {
                let state = R::add(read::<R>(parts, positions, lane), line.add(lane).read(), position);
                write::<R>(parts, positions, lane, state);
            }
        }
        (line, left, position) = (line.wrapping_add(width), left - width, position + rows);
    }
}

#[inline(always)]
unsafe fn add_runs<R: Rule>(parts: &mut Parts, positions: &mut Field, runs: &[Byte], lanes: usize, first: i64) {
    let len = runs.len() / size_of::<R::Element>() / lanes;
    for lane in 0..lanes.min(MAX_LANES) {
        // SAFETY: see `Folder`; the bytes are elements.
        unsafe {
            let run = std::slice::from_raw_parts(runs.as_ptr().cast::<R::Element>().add(lane * len), len);
            let state = R::add_run(read::<R>(parts, positions, lane), run, first);
            write::<R>(parts, positions, lane, state);
        }
    }
}

#[inline(always)]
unsafe fn merge<R: Rule>(
    parts: &mut Parts,
    positions: &mut Field,
    others: &Parts,
    later: &Field,
    lanes: usize,
    shift: i64,
) {
    for lane in 0..lanes.min(R::LANES) {
        // SAFETY: see `Folder`.
        unsafe {
            let other = read::<R>(others, later, lane);
            let state =
                R::merge(read::<R>(parts, positions, lane), State { position: other.position + shift, ..other });
            write::<R>(parts, positions, lane, state);
        }
    }
}

unsafe fn finish<R: Rule, O: Outcome<R>>(parts: &Parts, positions: &Field, lanes: usize, count: f64, results: *mut u8) {
    for lane in 0..lanes {
        // SAFETY: see `Folder`; there is room for a result for each lane.
        unsafe { results.cast::<O::Value>().add(lane).write(O::of(read::<R>(parts, positions, lane), count)) };
    }
}
