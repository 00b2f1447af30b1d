//! What lies between the CUDA libraries and our kernels: finding the libraries, GPUs, memory, compiling and launching.

#[macro_use]
pub mod library;

pub mod background;
pub mod compiler;
pub mod disk_cache;
pub mod driver;
mod gpu;
mod kernel;
pub mod mailbox;
mod memory;
mod places;
pub mod pool;
mod queue;
mod streams;
pub mod sys;
mod transfer;

pub use driver::device_count;
pub use gpu::{Gpu, describe};
pub(crate) use gpu::{TICKETS, lock};
pub(crate) use kernel::WARP;
pub use kernel::{Argument, Grid, Kernel};
pub use memory::Memory;
pub(crate) use queue::Command;
pub use streams::{Event, PageLocked, Stream};
pub use transfer::Rows;
