//! Defining methods. Each takes any arguments, and goes through [`super::enter`].

use std::ffi::{CString, c_int};
use std::sync::{PoisonError, RwLock};

use magnus::Value;
use magnus::rb_sys::AsRawValue;
use rb_sys::VALUE;

pub type Entry = unsafe extern "C" fn(c_int, *const VALUE, VALUE) -> VALUE;

#[derive(Clone, Copy)]
pub enum Place {
    Public,
    Private,
    Singleton,
    ModuleFunction,
}

/// The private methods that our Ruby code calls, whose names would mean nothing to a user.
static HELPERS: RwLock<Vec<&str>> = RwLock::new(Vec::new());

pub(super) fn is_helper(name: &str) -> bool {
    HELPERS.read().unwrap_or_else(PoisonError::into_inner).contains(&name)
}

pub fn define(owner: Value, place: Place, name: &'static str, entry: Entry) {
    if matches!(place, Place::Private) && !name.starts_with("initialize") {
        HELPERS.write().unwrap_or_else(PoisonError::into_inner).push(name);
    }
    let name = CString::new(name).expect("method names hold no NUL");
    let definer = match place {
        Place::Public => rb_sys::rb_define_method,
        Place::Private => rb_sys::rb_define_private_method,
        Place::Singleton => rb_sys::rb_define_singleton_method,
        Place::ModuleFunction => rb_sys::rb_define_module_function,
    };
    // SAFETY: with an arity of -1, Ruby calls the function as an `Entry`.
    unsafe {
        definer(
            owner.as_raw(),
            name.as_ptr(),
            Some(std::mem::transmute::<Entry, unsafe extern "C" fn() -> VALUE>(entry)),
            -1,
        )
    };
}

macro_rules! define_all {
    ($owner:expr, $place:ident, { $($($name:literal)|+ => $body:expr),* $(,)? }) => {{$({
        unsafe extern "C" fn entry(count: std::ffi::c_int, arguments: *const rb_sys::VALUE, receiver: rb_sys::VALUE) -> rb_sys::VALUE {
            let body: fn($crate::boundary::Call<'_>) -> $crate::boundary::Outcome<magnus::Value> = $body;
            // SAFETY: Ruby passes that many arguments.
            unsafe { $crate::boundary::enter(count, arguments, receiver, body) }
        }
        $($crate::boundary::define($owner, $crate::boundary::Place::$place, $name, entry);)+
    })*}};
}

macro_rules! methods {
    ($owner:expr, $table:tt) => {
        define_all!($owner, Public, $table)
    };
}

macro_rules! private_methods {
    ($owner:expr, $table:tt) => {
        define_all!($owner, Private, $table)
    };
}

macro_rules! singleton_methods {
    ($owner:expr, $table:tt) => {
        define_all!($owner, Singleton, $table)
    };
}

macro_rules! module_functions {
    ($owner:expr, $table:tt) => {
        define_all!($owner, ModuleFunction, $table)
    };
}

macro_rules! define_allocator {
    ($class:expr, $kind:expr) => {{
        unsafe extern "C" fn allocate(class: rb_sys::VALUE) -> rb_sys::VALUE {
            magnus::rb_sys::AsRawValue::as_raw($crate::object::Object::blank($crate::boundary::value(class), $kind))
        }
        // SAFETY: the class is live, and the function has an allocator's signature.
        unsafe { rb_sys::rb_define_alloc_func(magnus::rb_sys::AsRawValue::as_raw($class), Some(allocate)) };
    }};
}
