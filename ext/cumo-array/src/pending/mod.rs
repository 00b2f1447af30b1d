//! Work that has been asked for and not yet done.

mod compile_budget;
mod evaluate;
mod explain;
mod formula;
mod hoarders;
mod lone_op;
mod lowering;
mod node;
mod policy;
mod writing;

pub(crate) use evaluate::{FoldRequest, Grouping, force};
pub(crate) use formula::Formula;
pub use formula::Recipe;
pub use hoarders::store_hoarding_results;
pub(crate) use node::{Draws, Expression, Node, Value};
pub(crate) use policy::{count_structure, is_small};
pub use policy::{fusion_is_on, set_fusion};
