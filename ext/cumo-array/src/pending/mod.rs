//! Work that has been asked for and not yet done.

mod evaluate;
mod explain;
mod formula;
mod lowering;
mod node;
mod policy;
mod writing;

pub(crate) use evaluate::{FoldRequest, Grouping, force};
pub use formula::Recipe;
pub(crate) use formula::Formula;
pub(crate) use node::{Draws, Node, Value};
pub use policy::{fusion_is_on, set_fusion};
pub(crate) use policy::is_small;
