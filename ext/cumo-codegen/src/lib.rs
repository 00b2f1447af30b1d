//! The dtype table, the op table, and the templater that turns them into Rust, CUDA C++, RBS and Markdown.

mod context;
pub mod dtypes;
pub mod ops;
pub mod reductions;
mod templater;

pub use templater::{Templater, generate};
