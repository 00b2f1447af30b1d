//! Crossing between Ruby and Rust: calls, exceptions, panics, Ruby's lock and its collector.

#[macro_use]
mod definition;
mod call;
mod failure;
mod forking;
mod gvl;
mod taking_over;
mod waiting;
mod worker;

pub use call::{Call, enter, switch};
pub use definition::*;
pub use failure::{Failure, Outcome};
pub use forking::when_alone;
pub use gvl::check_interrupts;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::{RString, Ruby, TryConvert, Value};
use rb_sys::VALUE;
pub use taking_over::takes_over;
pub use waiting::{compute, compute_abandonable, compute_part};

pub fn start() {
    // A panic becomes an exception that carries its message, so it is printed only on request.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    std::sync::LazyLock::force(&call::WARNS_OF_WAITS);
    std::sync::LazyLock::force(&call::WARNS_ONCE);
    cumo_ir::blocking::forbid_by_default();
    cumo_array::note_collector();
    // SAFETY: the handler only waits, and the extension is never unloaded.
    unsafe { rb_sys::ruby_vm_at_exit(Some(worker::finish)) };
}

#[inline]
pub fn ruby() -> Ruby {
    // SAFETY: this crate's code runs in Ruby's threads, and the work that `compute` runs without the lock never calls this.
    unsafe { Ruby::get_unchecked() }
}

/// For what Ruby's C API has just returned.
#[inline]
pub fn value(raw: VALUE) -> Value {
    // SAFETY: every caller passes a live object, straight from Ruby.
    unsafe { Value::from_raw(raw) }
}

#[inline]
pub fn nil() -> Value {
    value(rb_sys::Qnil as VALUE)
}

#[inline]
pub fn boolean(truth: bool) -> Value {
    value(if truth { rb_sys::Qtrue } else { rb_sys::Qfalse } as VALUE)
}

/// Runs C calls that may raise. They must leave nothing to drop, since an exception jumps over them.
#[inline]
pub fn protect(calls: impl FnOnce() -> Value) -> Outcome<Value> {
    Ok(value(magnus::rb_sys::protect(|| calls().as_raw())?))
}

/// Unlike magnus's, it does not swallow an interrupt that arrives meanwhile.
pub fn inspect(given: Value) -> Outcome<String> {
    // SAFETY: it is live.
    let text = protect(|| value(unsafe { rb_sys::rb_inspect(given.as_raw()) }))?;
    let text = RString::try_convert(text)?;
    // SAFETY: the text is copied at once.
    Ok(unsafe { text.to_string_lossy() }.into_owned())
}

pub fn list(items: &[Value]) -> Value {
    // SAFETY: a `Value` is a `VALUE`, and the items are on the stack, where the collector sees them.
    value(unsafe { rb_sys::rb_ary_new_from_values(items.len() as _, items.as_ptr().cast()) })
}
