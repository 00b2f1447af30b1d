//! A `Program`: a flat list of steps over an iteration space, ending in stores, reductions or a scan.
//!
//! Every back end keeps these promises:
//!
//! - Each step rounds to its dtype, and no two steps are contracted or rewritten, so a step gives the same bits
//!   whatever program it is in.
//! - The order in which a fold or a scan combines elements depends on its kind, its dtype and [`Program::extents`]
//!   alone: not on strides, alignment, the other steps, the thread count or the instruction set. A [`StepKind::Fold`]
//!   gives the same bits as the same fold in [`Ending::Reduce`].
//! - A sum of up to [`MAX_ORDERED_SUM`] elements starts from zero and adds them in their order, in 64 bits. It can
//!   therefore be written out as additions.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{DType, Op, Reduction, Scalar, Shape, Shift, Strides, per_axis};

/// A position in [`Program::steps`].
pub type StepId = u16;
/// A position in [`Program::accesses`].
pub type AccessId = u16;

/// A host pointer or a device pointer, aligned to at least 16 bytes when it is the start of a block.
/// A block is padded to a multiple of 16 bytes; the padding may be read and overwritten, and means nothing.
pub type Address = u64;

/// The longest row that a [`StepKind::Fold`] may always run over. It fits a GPU block's registers and a core's L2.
pub const MAX_SHORT_ROW: usize = 16384;
/// Longer rows, up to this, may be read again from a cache. There must be enough of them to keep a device busy.
const MAX_LONG_ROW: usize = 1 << 18;
pub const LEAST_LONG_ROWS: usize = 256;
/// The most accesses in a program, which with [`MAX_STEPS`] bounds a kernel's parameters.
pub const MAX_ACCESSES: usize = 48;
pub const MAX_STEPS: usize = 256;
pub const MAX_SHIFTS: usize = 16;
/// The most folds in [`Ending::Reduce`].
pub const MAX_FOLDS: usize = 4;
pub const MAX_ORDERED_SUM: usize = 16;

/// A strided walk over a block: at `index`, the element `offset + Σ index[axis] × strides[axis]`.
/// Bits are packed from the lowest bit of each byte, and count as elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// The start of the block. Zero for a walk that only gives coordinates.
    pub address: Address,
    /// Elements in the block.
    pub len: usize,
    pub offset: isize,
    /// One for each axis of the program's shape.
    pub strides: Strides,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fold {
    pub reduction: Reduction,
    /// If set, NaN elements (NaN in either part) count as absent; with nothing left, sums give 0, products 1,
    /// positions 0 and the rest NaN. If not, a NaN makes the result NaN, and a position that of the first NaN.
    pub skip_nan: bool,
    pub value: StepId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    Philox4x32,
    Threefry4x32,
}

/// An endless run of 32-bit words. Word `w` is lane `w % 4` of the generator's block for the 128-bit counter
/// `counter + w / 4`, whose lowest word comes first. Philox (10 rounds) takes two key words, Threefry (20) all four.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub key: [u32; 4],
    pub counter: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    /// The element that an access names.
    Load(AccessId),
    /// The element `displacement` (an Int64 step) further on than the one that an access names.
    /// Only the sum needs to lie inside the block.
    Gather { access: AccessId, displacement: StepId },
    /// The offset that an access names, as Int64. No memory is read.
    Coordinate(AccessId),
    /// Whether the position lies inside one of [`Program::shifts`], as a Bit.
    Inside(u16),
    /// One of [`Program::scalars`].
    Scalar(u16),
    /// Word `p` of one of [`Program::streams`] as UInt32, or words `2p` (low) and `2p + 1` as UInt64,
    /// where `p` is the offset that an access names.
    Random { algorithm: Algorithm, stream: u16, position: AccessId },
    /// Integers wrap. Floats truncate toward zero and saturate, with NaN giving 0. Anything but zero is a set Bit.
    Cast(StepId),
    /// An op on the dtype `on`. Entries of `args` beyond the op's arity are 0.
    Apply { op: Op, on: DType, args: [StepId; 3] },
    /// With [`Ending::Stores`] and extents that [allow it](Extents::allow_fold_steps), the fold of the current row,
    /// repeated along it, and never a position. With [`Ending::Reduce`], the result of one of the ending's folds.
    Fold(Fold),
}

/// A value for each index of the iteration space. It refers to earlier steps only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub dtype: DType,
    pub kind: StepKind,
}

/// Writes a step to the elements that an access names, and leaves all others, Bits too, as they are.
///
/// Of the elements that a program writes, it reads only the very one it is about to write, and then without a
/// displacement. Where displacements name one element twice, one of the values is kept whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub value: StepId,
    pub access: AccessId,
    pub displacement: Option<StepId>,
}

/// A fold and the new block that takes its results, dense and in the order `[outer, inner]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduced {
    pub fold: Fold,
    /// What [`Reduction::result`] says, or Int32 for a position.
    pub dtype: DType,
    pub address: Address,
}

/// Running sums or products in the value's own dtype (not Bit), into a new block that is dense in the program's shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    /// The reduction is `Sum` or `Prod`. A skipped NaN counts as 0 or 1.
    pub fold: Fold,
    pub address: Address,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Stores,
    /// Up to [`MAX_FOLDS`] folds in one pass. The program may have stores as well, without displacements.
    ///
    /// The steps from the first [`StepKind::Fold`] on, and their stores, are an *epilogue*, which runs once for each
    /// result. It reads no earlier step and nothing that the program writes, and its accesses do not move along the fold.
    Reduce(SmallVec<[Reduced; 2]>),
    /// The program has no stores.
    Scan(Scan),
}

#[derive(Debug, Default)]
pub struct Program {
    /// The iteration space. Never empty of elements; it may have no axes.
    pub shape: Shape,
    /// The axes that folds and scans run along, in row-major order. It may be empty.
    pub along: Range<usize>,
    pub accesses: SmallVec<[Access; 4]>,
    pub scalars: SmallVec<[Scalar; 4]>,
    pub streams: Vec<Stream>,
    /// None in a program with fold steps or a scan.
    pub shifts: Vec<Shift>,
    pub steps: SmallVec<[Step; 16]>,
    pub stores: SmallVec<[Store; 2]>,
    pub ending: Ending,
}

/// A derived one would go through its lists an element at a time.
impl Clone for Program {
    fn clone(&self) -> Program {
        let copy = |access: &Access| Access { strides: per_axis(&access.strides), ..*access };
        Program {
            shape: per_axis(&self.shape),
            along: self.along.clone(),
            accesses: self.accesses.iter().map(copy).collect(),
            scalars: SmallVec::from_slice(&self.scalars),
            streams: self.streams.clone(),
            shifts: self.shifts.clone(),
            steps: SmallVec::from_slice(&self.steps),
            stores: SmallVec::from_slice(&self.stores),
            ending: self.ending.clone(),
        }
    }
}

/// The iteration space as three axes: before, along and after [`Program::along`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extents {
    pub outer: usize,
    pub along: usize,
    pub inner: usize,
}

impl Extents {
    #[inline]
    pub fn of(shape: &[usize], along: &Range<usize>) -> Extents {
        Extents {
            outer: shape[..along.start].iter().product(),
            along: shape[along.clone()].iter().product(),
            inner: shape[along.end..].iter().product(),
        }
    }

    pub fn allow_fold_steps(&self) -> bool {
        self.inner == 1 && self.along <= if self.outer < LEAST_LONG_ROWS { MAX_SHORT_ROW } else { MAX_LONG_ROW }
    }
}

/// The classes of dtypes whose folds combine elements in one order, and can therefore share a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The result does not depend on it.
    Any,
    Narrow,
    Wide,
}

impl Order {
    pub fn of(folded: DType) -> Order {
        match folded.size() {
            _ if !folded.is_inexact() => Order::Any,
            ..8 => Order::Narrow,
            _ => Order::Wide,
        }
    }

    pub fn suits(self, other: Order) -> bool {
        self == other || self == Order::Any || other == Order::Any
    }
}

impl StepKind {
    /// The steps that this one reads.
    #[inline]
    pub fn inputs(&self) -> &[StepId] {
        match self {
            StepKind::Gather { displacement: input, .. }
            | StepKind::Cast(input)
            | StepKind::Fold(Fold { value: input, .. }) => std::slice::from_ref(input),
            StepKind::Apply { op, args, .. } => &args[..op.arity()],
            _ => &[],
        }
    }

    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [StepId] {
        match self {
            StepKind::Gather { displacement: input, .. }
            | StepKind::Cast(input)
            | StepKind::Fold(Fold { value: input, .. }) => std::slice::from_mut(input),
            StepKind::Apply { op, args, .. } => &mut args[..op.arity()],
            _ => &mut [],
        }
    }

    /// The access that it reads, or takes positions from.
    #[inline]
    pub fn access_mut(&mut self) -> Option<&mut AccessId> {
        match self {
            StepKind::Load(access)
            | StepKind::Gather { access, .. }
            | StepKind::Coordinate(access)
            | StepKind::Random { position: access, .. } => Some(access),
            _ => None,
        }
    }
}

impl Program {
    #[inline]
    pub fn over(shape: &[usize]) -> Program {
        Program { shape: Shape::from_slice(shape), ..Program::default() }
    }

    #[inline]
    pub fn push(&mut self, dtype: DType, kind: StepKind) -> StepId {
        self.steps.push(Step { dtype, kind });
        (self.steps.len() - 1) as StepId
    }

    #[inline]
    pub fn add_access(&mut self, access: Access) -> AccessId {
        self.accesses.push(access);
        (self.accesses.len() - 1) as AccessId
    }

    #[inline]
    pub fn push_scalar(&mut self, scalar: Scalar) -> StepId {
        self.scalars.push(scalar);
        self.push(scalar.dtype(), StepKind::Scalar((self.scalars.len() - 1) as u16))
    }

    /// # Panics
    /// If the op does not run on `on`.
    #[inline]
    pub fn push_op(&mut self, op: Op, on: DType, inputs: &[StepId]) -> StepId {
        let signature = op.signature(on).unwrap_or_else(|| panic!("{} does not run on {on}", op.name()));
        let mut args = [0; 3];
        args[..inputs.len()].copy_from_slice(inputs);
        self.push(signature.result, StepKind::Apply { op, on, args })
    }

    #[inline]
    pub fn dtype_of(&self, step: StepId) -> DType {
        self.steps[step as usize].dtype
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn extents(&self) -> Extents {
        Extents::of(&self.shape, &self.along)
    }

    #[inline]
    fn first_fold(&self) -> Option<usize> {
        self.steps.iter().position(|step| matches!(step.kind, StepKind::Fold(_)))
    }

    /// Whether it broadcasts folds back along their rows.
    #[inline]
    pub fn has_fold_steps(&self) -> bool {
        matches!(self.ending, Ending::Stores) && self.first_fold().is_some()
    }

    /// The steps that run at every position: all but the epilogue.
    #[inline]
    pub fn body(&self) -> &[Step] {
        match self.ending {
            Ending::Reduce(_) => &self.steps[..self.first_fold().unwrap_or(self.steps.len())],
            _ => &self.steps,
        }
    }

    /// A rough measure of the time for the whole program, in additions.
    pub fn cost(&self) -> usize {
        let step_cost = |step: &Step| match step.kind {
            StepKind::Apply { op, on, .. } => op.cost() as usize * on.size().div_ceil(4),
            StepKind::Gather { .. } | StepKind::Random { .. } => 8,
            StepKind::Scalar(_) => 0,
            _ => step.dtype.size().div_ceil(4),
        };
        (self.body().iter().map(step_cost).sum::<usize>() + self.stores.len() + 1).saturating_mul(self.size())
    }

    /// [`Program::cost`] with the time that depends on values, which must not shape a GPU's kernel.
    /// Orders that come from an array count as the greatest.
    pub fn cost_with_values(&self) -> usize {
        const COST_PER_ORDER: usize = 20;
        let order = |step: &Step| match step.kind {
            StepKind::Apply { op, args, .. } if op.has_order() => match self.steps[args[0] as usize].kind {
                StepKind::Scalar(given) => self.scalars[given as usize].get::<i32>().unsigned_abs().min(Op::MAX_ORDER),
                _ => Op::MAX_ORDER,
            },
            _ => 0,
        };
        let orders: usize = self.steps.iter().map(|step| order(step) as usize).sum();
        self.cost().saturating_add(self.size().saturating_mul(orders * COST_PER_ORDER))
    }
}
