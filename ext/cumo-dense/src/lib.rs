//! Dense linear algebra on the CPU. The entry points are not generic, so that faer is instantiated here alone.

mod lu;
mod packing;
mod product;
mod solvers;

pub use packing::prepare_thread;
pub use product::{Matrix, Product};
pub use solvers::solve;
