//! What arrays can do, a subject to a file.

mod assignment;
mod crossing;
mod elementwise;
mod foreign;
mod fourier;
mod gemm;
mod host;
mod joining;
mod masks;
mod powers;
mod random;
mod reductions;
mod sequences;
mod short_path;
mod small;
mod solvers;
mod sorting;
mod sparse;

pub use elementwise::{Input, broadcast_shapes, checked_scalar, clip, common_dtype, elementwise, math, with_number};
pub use foreign::Pinned;
pub use host::{HostElements, element_in};
pub use joining::Joining;
pub use powers::pow;
pub use random::{Generator, Reservation};
pub use reductions::ReduceOptions;
pub use short_path::elementwise_now;
pub use solvers::Decomposition;
pub use sparse::SparseParts;
