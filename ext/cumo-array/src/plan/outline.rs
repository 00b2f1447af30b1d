//! The structure of a window of recorded work: all that a plan depends on, and so the key of the plan cache.
//!
//! It holds no scalar, size or offset, only what those decide. Shapes and views appear as numbers, given out in the
//! order in which the window meets them.

use cumo_ir::Order;
use smallvec::SmallVec;

use crate::backend::Prices;

/// A smaller part of an array than one in this many is written by a kernel of its own.
pub const MAX_BOX_DIVISOR: usize = 8;

/// A position in [`Outline::entries`].
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outline {
    /// Operands come before their users, and pending entries are in the order in which they were recorded.
    pub entries: Vec<Entry>,
    pub prices: Prices,
    /// What fits in a kernel's parameters, given the number of axes.
    pub max_accesses: usize,
    /// If not, only the steps of one method call share a kernel.
    pub may_fuse: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub kind: Kind,
    pub future: Future,
    /// It is what a method returned, and not one of the method's inner steps.
    pub is_result: bool,
    /// An earlier kernel has computed some or all of it.
    pub was_visited: bool,
    pub shape: u32,
    /// The shape that its operands broadcast to.
    pub space: u32,
    /// The logarithm to base 4 of its size.
    pub magnitude: u8,
    pub bits: u8,
    /// For one element, in additions.
    pub cost: u16,
    /// The operands that are scalars, and those that are positions or random words.
    pub scalars: u8,
    /// The steps that take halves to single precision and back.
    pub conversions: u8,
    pub generated: u8,
    /// It only converts all of its operand to a wider dtype.
    pub widens: bool,
    /// Each operand's offset is proportional to the flat position, so it can be computed in any shape and order.
    pub is_flat: bool,
    pub edges: SmallVec<[Edge; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Stored,
    Map,
    /// A copy of a small part of an array, taken so that the rest is free to be overwritten.
    Extract,
    Roll,
    Reduce {
        along: u32,
        order: Order,
        /// Set if it folds rows that are short enough for a kernel to use the results at once.
        rows: Option<u32>,
        /// The number of additions that it is better written out as, or 0.
        terms: u8,
    },
    Scan,
    Update {
        /// Numbered as views are.
        region: u32,
        /// If the region is a box, the array's elements over the region's, rounded up.
        box_divisor: Option<u8>,
        scatters: bool,
    },
    Routine,
}

/// Whether anything beyond the window will read a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Future {
    /// Known or guessed not to.
    Never,
    Unknown,
    Likely,
    /// It is what the window is run for.
    Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub source: Id,
    /// The operand's position among the primitive's inputs.
    pub input: u8,
    pub reading: Reading,
    /// Equal for equal views, and 0 for [`Reading::Same`].
    pub view: u32,
    /// The logarithm to base 2 of the elements read over the elements that the source has.
    pub share: i8,
    pub index_lists: u8,
}

/// How a user's positions map to its operand's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    Same,
    /// All elements in their order, in a shape that only splits axes or adds ones of extent 1.
    Whole,
    /// One element for each of these rows.
    Rows(u32),
    /// Each of the operand's indices is a linear function of the user's: a slice, a transpose or a broadcast.
    Linear,
    /// Only the flat position is known, as after a gather or a reshape that joins axes.
    Flat,
    /// Not element by element: the base of an update, or an operand of a routine.
    Block,
}

impl Entry {
    pub fn stored(future: Future, bits: u8) -> Entry {
        Entry {
            kind: Kind::Stored,
            future,
            is_result: false,
            was_visited: false,
            shape: 0,
            space: 0,
            magnitude: 0,
            bits,
            cost: 0,
            scalars: 0,
            conversions: 0,
            generated: 0,
            widens: false,
            is_flat: false,
            edges: SmallVec::new(),
        }
    }

    /// The old values of an update, unless they are all one number.
    pub fn base(&self) -> Option<&Edge> {
        self.edges.iter().find(|edge| edge.reading == Reading::Block)
    }

    /// For one element, in additions.
    pub fn read_price(&self, prices: Prices) -> f32 {
        f32::from(self.bits) / 32.0 * prices.word as f32
    }
}
