//! The Ruby extension. This file only starts it.

#[macro_use]
mod boundary;

mod api;
mod classes;
mod convert;
mod object;

use magnus::{Error, Ruby};

#[global_allocator]
static ALLOCATOR: cumo_cpu::SmallBlocks = cumo_cpu::SmallBlocks::new();

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    // SAFETY: it is called from the extension's entry point. No method relies on Ruby's lock for what Ractors share.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    cumo_ir::favoured::claim();
    boundary::start();
    convert::arguments::start();
    api::define(ruby, classes::define(ruby)?)
}
