//! What arrays and back ends share: element types, layouts, and the programs that back ends run.

mod collapse;
#[macro_use]
mod dtype;
pub mod blocking;
mod error;
pub mod extent;
mod free_ranges;
mod halves;
pub mod heap;
pub mod interrupt;
mod layout;
pub mod main_thread;
mod op;
mod program;
pub mod routines;
mod scalar;
mod shift;
pub mod solvers;
pub mod sparse_algebra;
pub mod stats;
mod validate;

pub use dtype::{DType, Element, Family};
pub use error::{Error, ErrorKind, Result};
pub use free_ranges::FreeRanges;
pub use halves::{BFloat16, Float16, Half, round_to_odd};
pub use layout::{INLINE_AXES, Layout, Shape, Strides, per_axis, same_axes, zero_per_axis};
pub use num_complex::Complex;
pub use op::{Derivative, Guard, Op, Reduction, Signature};
pub use program::*;
pub use scalar::{Number, Scalar};
pub use shift::{Shift, Span};
