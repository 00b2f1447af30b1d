//! The Ruby extension. This file only starts it.

#[macro_use]
mod boundary;

mod api;
mod classes;
mod convert;
mod description;
mod object;

use magnus::rb_sys::AsRawValue;
use magnus::{Error, Ruby};

#[global_allocator]
static ALLOCATOR: cumo_cpu::SmallBlocks = cumo_cpu::SmallBlocks::new();

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    check_ruby_version(ruby)?;
    // SAFETY: it is called from the extension's entry point. No method relies on Ruby's lock for what Ractors share.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    // With M:N threads Ruby moves the others between native threads.
    if ruby.thread_current().as_raw() == ruby.thread_main().as_raw() {
        cumo_ir::main_thread::claim();
    }
    boundary::start();
    convert::arguments::start();
    api::define(ruby, classes::define(ruby)?)
}

/// The bindings hold the layout of one Ruby's objects, and would crash another.
fn check_ruby_version(ruby: &Ruby) -> Result<(), Error> {
    let (built_major, built_minor) = (rb_sys::RUBY_API_VERSION_MAJOR, rb_sys::RUBY_API_VERSION_MINOR);
    // SAFETY: it is a constant of the running Ruby.
    let [major, minor, _] = unsafe { rb_sys::ruby_api_version }.map(|part| part as u32);
    if (major, minor) == (built_major, built_minor) {
        return Ok(());
    }
    let message = format!(
        "cumo-rs was built for Ruby {built_major}.{built_minor}, and this is {major}.{minor}. \
         In a checkout, run `rake compile`; for an installed gem, `gem pristine cumo-rs`."
    );
    Err(Error::new(ruby.exception_load_error(), message))
}
