//! Arrays, views, pending work and the policy that decides when to run it.
//!
//! Every operation here either succeeds or changes nothing that a user can see, so it may be tried again after
//! `WouldBlock`, an interrupt or a failed allocation.

mod array;
mod methods;
mod pending;
mod storage;
mod views;

pub use array::Array;
pub use methods::*;
pub use pending::{Recipe, fusion_is_on, set_fusion, store_hoarding_results};
pub use storage::{Device, pressure};
pub use views::{Axes, Range, Subscript};
