//! Recorded work: a graph of primitives, and what is known or guessed about the future of each value.

mod liveness;
mod node;
mod primitive;
pub mod registry;
pub mod tape;

pub use liveness::{Fate, Habit, Site};
pub use node::{Flag, Handle, Node, State};
pub use primitive::{Draws, Expression, FoldRequest, Leaf, Primitive, Use, Value};
