//! The Ruby object that wraps an array.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use cumo_array::{Array, Axes, Selection};
use cumo_cpu::{Earlier, Trail};
use cumo_ir::{DType, Number, bail, error};
use magnus::Value;
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use rb_sys::{VALUE, rb_data_type_t};

use crate::boundary::{Outcome, compute, nil, value};
use crate::classes::classes;
use crate::convert::class_name;
use crate::description::Description;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Numeric(DType),
    /// RObject and Struct. Their array only gives the layout; Ruby keeps the elements.
    Ruby,
}

/// Its fields change only under Ruby's lock and while it is not frozen, and only a frozen one is shared by Ractors.
pub struct Object {
    pub kind: Kind,
    /// `None` before `initialize`, and where `deferred` stands for it.
    array: UnsafeCell<Option<Array>>,
    deferred: Option<Box<Deferred>>,
    /// For a view, the array that it was first taken from; otherwise nil.
    owner: Cell<VALUE>,
    pub is_inplace: Cell<bool>,
    pub is_byte_swapped: Cell<bool>,
    /// The axes that its subscripts marked for reductions.
    pub marked_axes: Cell<Axes>,
    /// The number that `coerce` made it from, where the other operand's dtype could not hold that.
    pub literal: Cell<Option<i128>>,
    pub description: OnceLock<Box<Description>>,
    earlier: Earlier<4>,
}

/// A selection that becomes an array when something first needs its elements or its size.
struct Deferred {
    selection: Mutex<Option<Selection>>,
    array: OnceLock<Array>,
}

impl Deferred {
    fn selection(&self) -> MutexGuard<'_, Option<Selection>> {
        self.selection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resolve(&self) -> Outcome<()> {
        let Some(selection) = self.selection().clone() else { return Ok(()) };
        let array = compute(|| selection.to_array())?;
        self.array.get_or_init(|| array);
        *self.selection() = None;
        Ok(())
    }
}

struct DataType(rb_data_type_t);

// SAFETY: it is never changed, and its pointers are to statics.
unsafe impl Sync for DataType {}
// SAFETY: as above.
unsafe impl Send for DataType {}

/// It refers to no other object, so a collection need not look inside it.
static DATA_TYPE: LazyLock<DataType> = LazyLock::new(|| {
    unsafe extern "C" fn free(object: *mut c_void) {
        // SAFETY: it came from `Box::into_raw`, and Ruby frees it once.
        let object = unsafe { Box::from_raw(object.cast::<Object>()) };
        let [buffer, content, elements] = Array::PART_BYTES;
        object.earlier.fetch([size_of::<Object>(), buffer, content, elements]);
    }

    use rb_sys::rbimpl_typeddata_flags::*;
    // SAFETY: all zeros are null pointers and no flags.
    let mut data_type: rb_data_type_t = unsafe { std::mem::zeroed() };
    data_type.wrap_struct_name = c"Cumo::NArray".as_ptr();
    data_type.function.dfree = Some(free);
    // An owner is set before the object exists and never to another object, so no write barrier is needed.
    data_type.flags =
        RUBY_TYPED_FREE_IMMEDIATELY as VALUE | RUBY_TYPED_WB_PROTECTED as VALUE | RUBY_TYPED_FROZEN_SHAREABLE as VALUE;
    DataType(data_type)
});

static VIEW_TYPE: LazyLock<DataType> = LazyLock::new(|| {
    unsafe extern "C" fn mark(object: *mut c_void) {
        // SAFETY: Ruby passes the pointer that was wrapped.
        unsafe { rb_sys::rb_gc_mark_movable((*object.cast::<Object>()).owner.get()) };
    }

    unsafe extern "C" fn compact(object: *mut c_void) {
        // SAFETY: as above.
        unsafe {
            let owner = &(*object.cast::<Object>()).owner;
            owner.set(rb_sys::rb_gc_location(owner.get()));
        }
    }

    let mut data_type = rb_data_type_t { parent: &DATA_TYPE.0, ..DATA_TYPE.0 };
    data_type.function.dmark = Some(mark);
    data_type.function.dcompact = Some(compact);
    DataType(data_type)
});

impl Object {
    #[inline(always)]
    fn new(kind: Kind, array: Option<Array>, owner: Value) -> Box<Object> {
        static TRAIL: Trail<4> = Trail::new();
        // Allocating first lets it be built in place.
        let place = Box::<Object>::new_uninit();
        let [buffer, content, elements] = array.as_ref().map_or([0; 3], Array::parts);
        let earlier = TRAIL.earlier();
        TRAIL.add([place.as_ptr() as usize, buffer, content, elements]);
        Box::write(
            place,
            Object {
                kind,
                array: UnsafeCell::new(array),
                deferred: None,
                owner: owner.as_raw().into(),
                is_inplace: false.into(),
                is_byte_swapped: false.into(),
                marked_axes: Cell::default(),
                literal: Cell::new(None),
                description: OnceLock::new(),
                earlier,
            },
        )
    }

    #[inline]
    fn into_wrapper(self: Box<Object>, class: Value) -> Value {
        let owner = self.owner.get();
        let data_type = if value(owner).is_nil() { &DATA_TYPE.0 } else { &VIEW_TYPE.0 };
        // SAFETY: the data type's functions take an `Object`.
        let wrapper =
            value(unsafe { rb_sys::rb_data_typed_object_wrap(class.as_raw(), Box::into_raw(self).cast(), data_type) });
        // The allocation may have run the collector, which sees the owner only while it is on the stack.
        std::hint::black_box(owner);
        wrapper
    }

    #[inline]
    fn wrap(class: Value, kind: Kind, array: Option<Array>, owner: Value) -> Value {
        Object::new(kind, array, owner).into_wrapper(class)
    }

    pub fn blank(class: Value, kind: Kind) -> Value {
        Object::wrap(class, kind, None, nil())
    }

    /// A new array, in its dtype's class.
    #[inline]
    pub fn numeric(array: Array) -> Value {
        Object::boxed(array).into_numeric()
    }

    /// `owner` is nil unless it is a view.
    pub fn deferred(class: Value, selection: Selection, owner: Value) -> Value {
        let mut object = Object::new(Kind::Numeric(selection.whole().dtype()), None, owner);
        object.deferred = Some(Box::new(Deferred { selection: Mutex::new(Some(selection)), array: OnceLock::new() }));
        object.into_wrapper(class)
    }

    /// The half of [`Object::numeric`] that does not call Ruby.
    #[inline(always)]
    pub fn boxed(array: Array) -> Box<Object> {
        Object::new(Kind::Numeric(array.dtype()), Some(array), nil())
    }

    #[inline]
    pub fn into_numeric(self: Box<Object>) -> Value {
        let Kind::Numeric(dtype) = self.kind else { unreachable!("it was boxed with numbers") };
        self.into_wrapper(classes().of(dtype))
    }

    #[inline]
    pub fn of<'a>(candidate: Value) -> Option<Handle<'a>> {
        let raw = candidate.as_raw();
        // SAFETY: the type is checked before the data is read, and the handle keeps the wrapper on the stack.
        unsafe {
            let is_data = !rb_sys::macros::SPECIAL_CONST_P(raw)
                && rb_sys::macros::RB_BUILTIN_TYPE(raw) == rb_sys::ruby_value_type::RUBY_T_DATA;
            let is_ours = |found| ptr::eq(found, &DATA_TYPE.0) || ptr::eq(found, &VIEW_TYPE.0);
            (is_data && rb_sys::macros::RTYPEDDATA_P(raw) && is_ours(rb_sys::macros::RTYPEDDATA_TYPE(raw)))
                .then(|| Handle { value: candidate, object: &*rb_sys::macros::RTYPEDDATA_GET_DATA(raw).cast() })
        }
    }

    #[inline]
    pub fn expect<'a>(candidate: Value) -> Outcome<Handle<'a>> {
        Object::of(candidate).ok_or_else(|| error!(Type, "expected an array, not {}", class_name(candidate)).into())
    }
}

/// A wrapper and what it wraps. Whoever holds one must keep the wrapper alive, as Ruby does a call's arguments.
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub value: Value,
    object: &'a Object,
}

impl std::ops::Deref for Handle<'_> {
    type Target = Object;

    #[inline]
    fn deref(&self) -> &Object {
        self.object
    }
}

impl Handle<'_> {
    /// Looks at the array. `look` must neither call Ruby nor release its lock, since either lets the array be replaced.
    #[inline]
    pub fn peek<T>(&self, look: impl FnOnce(&Array) -> T) -> Outcome<T> {
        // SAFETY: see above, and `Object`.
        match unsafe { &*self.array.get() } {
            Some(array) => Ok(look(array)),
            None => self.resolved().map(look),
        }
    }

    #[cold]
    fn resolved(&self) -> Outcome<&Array> {
        let Some(deferred) = &self.deferred else { bail!(Runtime, "the array has not been initialized") };
        deferred.resolve().map(|()| deferred.array.get().expect("it is set before the selection goes"))
    }

    /// Whether a look at it may call Ruby first.
    #[inline]
    pub fn is_deferred(&self) -> bool {
        self.deferred.as_ref().is_some_and(|deferred| deferred.array.get().is_none())
    }

    /// What it stands for, if nothing has needed its positions or flagged it yet.
    #[inline]
    pub fn selection(&self) -> Option<Selection> {
        // SAFETY: see `Object`.
        let is_plain =
            || unsafe { &*self.array.get() }.is_none() && !self.is_inplace.get() && !self.is_byte_swapped.get();
        self.deferred.as_ref().filter(|_| is_plain())?.selection().clone()
    }

    #[inline]
    pub fn array(&self) -> Outcome<Array> {
        self.peek(Array::clone)
    }

    /// The array, which must hold numbers.
    #[inline]
    pub fn numbers(&self) -> Outcome<Array> {
        if self.kind == Kind::Ruby {
            bail!(Type, "expected an array of numbers, not {}", class_name(self.value));
        }
        self.array()
    }

    /// The array, if it may be written.
    #[inline]
    pub fn writable(&self) -> Outcome<Array> {
        self.check_writable().and_then(|()| self.array())
    }

    #[inline]
    pub fn check_writable(&self) -> Outcome<()> {
        self.check_not_frozen()?;
        if self.is_view() && self.owner().is_frozen() {
            bail!(Runtime, "can't write into a view of a frozen array");
        }
        Ok(())
    }

    #[inline]
    pub fn check_not_frozen(&self) -> Outcome<()> {
        if self.value.is_frozen() {
            bail!(Runtime, "can't modify a frozen array");
        }
        Ok(())
    }

    /// Gives it another array. With `is_new`, that is no view of what it was one of.
    pub fn replace(&self, array: Array, is_new: bool) -> Outcome<()> {
        self.check_not_frozen()?;
        // SAFETY: see `Object`; a reference to the old array lives only inside `peek`.
        unsafe { *self.array.get() = Some(array) };
        self.literal.set(None);
        self.marked_axes.take();
        if is_new {
            self.owner.set(nil().as_raw());
        }
        Ok(())
    }

    #[inline]
    pub fn is_view(&self) -> bool {
        !value(self.owner.get()).is_nil()
    }

    #[inline]
    pub fn owner(&self) -> Value {
        if self.is_view() { value(self.owner.get()) } else { self.value }
    }

    /// The number that it stands for, unless it has been written since `coerce` made it.
    #[inline]
    pub fn as_literal(&self) -> Option<Number> {
        self.literal.get().filter(|_| matches!(self.peek(Array::write_count), Ok(0))).map(Number::Integer)
    }

    /// A view of its elements, in its class.
    #[inline(always)]
    pub fn wrap_view(&self, array: Array) -> Value {
        let view = Object::new(self.kind, Some(array), self.owner());
        view.is_byte_swapped.set(self.is_byte_swapped.get());
        view.into_wrapper(self.class())
    }

    /// A new array in its class.
    pub fn wrap_sibling(&self, array: Array) -> Value {
        Object::wrap(self.class(), self.kind, Some(array), nil())
    }

    #[inline]
    pub fn class(&self) -> Value {
        // SAFETY: the wrapper is live.
        value(unsafe { rb_sys::rb_obj_class(self.value.as_raw()) })
    }
}
