//! All that a kernel's source depends on. Sizes, strides, addresses and scalars are its arguments instead.

use cumo_ir::{Access, AccessId, DType, Ending, Fold, Program, Shift, Span, Step, StepKind, Store};
use smallvec::SmallVec;

pub const BLOCK_THREADS: usize = 256;
/// Up to this size the launch takes longer than the kernel, so the plainest kernel, which compiles soonest, will do.
pub const SMALL_SIZE: usize = 1 << 13;
/// Beyond this cost for an element, more elements to a thread only take longer to compile.
const HEAVY_COST: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Skeleton {
    Map,
    MapSquares,
    MapRows,
    MapLongRows,
    ReduceRows,
    ReduceColumns,
    ScanRows,
    ScanColumns,
}

/// How a skeleton shares out the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub skeleton: Skeleton,
    /// Neighbouring elements in a pack.
    pub pack: usize,
    /// Packs that a thread works on at once; with none, it goes an element at a time.
    pub packs: usize,
    /// Threads that share a row.
    pub group: usize,
    /// Several blocks share a fold.
    pub is_segmented: bool,
    pub is_one_row: bool,
    /// Each thread asks for all its elements of the dense operands before it reads the first.
    pub prefetches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    /// A bit for each axis whose stride is not zero; `None` if the walk is dense in the iteration space.
    pub moving: Option<u32>,
    /// The first access with the same strides, whose arithmetic this one shares.
    pub strides_of: u16,
    /// Each pack is dense and aligned.
    pub is_packed: bool,
    pub shift: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Design {
    pub shape: Shape,
    pub axes: usize,
    /// Positions and offsets fit 31 bits.
    pub is_narrow: bool,
    pub packs_stay_in_rows: bool,
    /// No pack is cut short by the end of a row or of the space.
    pub packs_are_whole: bool,
    pub walks: SmallVec<[Walk; 8]>,
    /// For each shift, a bit for each axis that it moves, and for each that it cuts.
    pub shifts: Vec<[u32; 2]>,
    pub scalars: usize,
    pub streams: usize,
    pub steps: SmallVec<[Step; 16]>,
    /// The steps from here on are the epilogue.
    pub body_len: usize,
    pub stores: SmallVec<[Store; 2]>,
    /// Those of the ending, with the dtypes of their results.
    pub folds: SmallVec<[(Fold, DType); 2]>,
}

impl Shape {
    pub fn of(skeleton: Skeleton, pack: usize, packs: usize) -> Shape {
        Shape { skeleton, pack, packs, group: 1, is_segmented: false, is_one_row: false, prefetches: false }
    }

    pub fn threads(&self) -> usize {
        self.group.max(BLOCK_THREADS)
    }
}

pub fn is_heavy(program: &Program) -> bool {
    program.cost() / program.size() > HEAVY_COST
}

fn is_dense(program: &Program, access: &Access) -> bool {
    let mut step = 1;
    program.shape.iter().zip(&access.strides).rev().all(|(&extent, &stride)| {
        let is_next = stride == step;
        step *= extent as isize;
        is_next
    })
}

/// Whether packs that start at multiples of `pack` in the iteration space are dense and aligned in the access.
pub fn is_packed(program: &Program, id: AccessId, pack: usize) -> bool {
    let (access, shift) = (&program.accesses[id as usize], program.shift_of(id));
    let is_aligned = |number: &isize| number % pack as isize == 0;
    let has_dense_rows = || match (access.strides.split_last(), program.shape.last()) {
        (Some((1, outer)), Some(row)) => row.is_multiple_of(pack) && outer.iter().all(is_aligned),
        _ => false,
    };
    let keeps_rows =
        |shift: usize| program.shifts[shift].spans.last().copied() == program.shape.last().copied().map(Span::whole);
    is_aligned(&access.offset)
        && (shift.is_none() && is_dense(program, access) || shift.is_none_or(keeps_rows) && has_dense_rows())
}

fn is_narrow(program: &Program) -> bool {
    // Room for the positions of the last block's idle threads.
    const LIMIT: usize = (1 << 31) - (1 << 20);
    let reach = |access: &Access| {
        let strides = program.shape.iter().zip(&access.strides);
        strides.fold(access.offset.unsigned_abs(), |reach, (extent, stride)| {
            reach.saturating_add(extent.saturating_mul(stride.unsigned_abs()))
        })
    };
    program.size() < LIMIT && program.accesses.iter().all(|access| reach(access) < LIMIT)
}

impl Design {
    /// `run` is the length of the stretches that the skeleton cuts into packs.
    pub fn new(program: &Program, shape: Shape, run: usize) -> Design {
        let (pack, size) = (shape.pack, program.size());
        let packs_are_whole = run.is_multiple_of(pack);
        let takes_short_packs_apart =
            matches!(shape.skeleton, Skeleton::Map | Skeleton::MapLongRows | Skeleton::ReduceRows);
        let packs_are_aligned =
            pack > 1 && shape.packs > 0 && (packs_are_whole || run == size && takes_short_packs_apart);
        let walk = |(position, access): (usize, &Access)| {
            let moving = access
                .strides
                .iter()
                .enumerate()
                .fold(0, |moving, (axis, &stride)| moving | u32::from(stride != 0) << axis);
            let shift = program.shift_of(position as AccessId).map(|shift| shift as u8);
            let moving = (shift.is_some() || !is_dense(program, access)).then_some(moving);
            // On one axis there is no arithmetic worth sharing, and equal strides are mere chance.
            let may_share = moving.is_some() && program.shape.len() > 1 && size > SMALL_SIZE;
            let twin = program.accesses.iter().position(|other| may_share && other.strides == access.strides);
            Walk {
                moving,
                strides_of: twin.unwrap_or(position) as u16,
                is_packed: packs_are_aligned && is_packed(program, position as AccessId, pack),
                shift,
            }
        };
        let axes_where = |shift: &Shift, test: fn(Span, usize) -> bool| {
            (0..program.shape.len()).map(|axis| u32::from(test(shift.spans[axis], program.shape[axis])) << axis).sum()
        };
        let kind_of_shift =
            |shift| [axes_where(shift, |span, _| span.by > 0), axes_where(shift, |span, extent| span.len < extent)];
        let folds = match &program.ending {
            Ending::Stores => SmallVec::new(),
            Ending::Reduce(outputs) => outputs.iter().map(|output| (output.fold, output.dtype)).collect(),
            Ending::Scan(scan) => [(scan.fold, program.dtype_of(scan.fold.value))].into_iter().collect(),
        };
        Design {
            shape,
            axes: program.shape.len().max(1),
            is_narrow: is_narrow(program),
            packs_stay_in_rows: packs_are_aligned
                && program.shape.last().is_some_and(|row| row.is_multiple_of(pack))
                && program.shape.len() > 1,
            packs_are_whole: packs_are_whole && !takes_short_packs_apart,
            walks: program.accesses.iter().enumerate().map(walk).collect(),
            shifts: program.shifts.iter().map(kind_of_shift).collect(),
            scalars: program.scalars.len(),
            streams: program.streams.len(),
            steps: SmallVec::from_slice(&program.steps),
            body_len: program.body().len(),
            stores: SmallVec::from_slice(&program.stores),
            folds,
        }
    }

    /// Names the kernel in errors, such as `ReduceRows(sub square sum)`.
    pub fn title(&self) -> String {
        let name = |step: &Step| match step.kind {
            StepKind::Apply { op, .. } => Some(op.name()),
            StepKind::Fold(fold) => Some(fold.reduction.name()),
            _ => None,
        };
        let (body, epilogue) = self.steps.split_at(self.body_len);
        let folds = self.folds.iter().map(|(fold, _)| fold.reduction.name());
        let late = epilogue.iter().filter(|step| !matches!(step.kind, StepKind::Fold(_))).filter_map(name);
        let names: Vec<_> = body.iter().filter_map(name).chain(folds).chain(late).collect();
        format!("{:?}({})", self.shape.skeleton, if names.is_empty() { "copy".into() } else { names.join(" ") })
    }
}
