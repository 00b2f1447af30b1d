//! The Ruby extension. This file only starts it.

#[macro_use]
mod boundary;

mod api;
mod classes;
mod convert;
mod object;

use magnus::{Error, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    // SAFETY: it is called from the extension's entry point. No method relies on Ruby's lock for what Ractors share.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    boundary::start();
    api::define(ruby, classes::define(ruby)?)
}
