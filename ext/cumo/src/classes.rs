//! The classes that the extension makes and looks up.

use std::sync::OnceLock;

use cumo_ir::DType;
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Module, RClass, Ruby, Value};
use rb_sys::VALUE;

use crate::boundary::value;

/// They are pinned, so their addresses stay good.
pub struct Classes {
    cumo: VALUE,
    narray: VALUE,
    robject: VALUE,
    record: VALUE,
    dtypes: [VALUE; DType::ALL.len()],
}

static CLASSES: OnceLock<Classes> = OnceLock::new();

pub fn define(ruby: &Ruby) -> Result<&'static Classes, Error> {
    let pinned = |object: Value| {
        ruby.gc_register_mark_object(object);
        object.as_raw()
    };
    let cumo = ruby.define_module("Cumo")?;
    let narray = cumo.define_class("NArray", ruby.class_object())?;
    let subclass = |name: &str| cumo.define_class(name, narray).map(|class: RClass| pinned(class.as_value()));
    let mut dtypes = [0; DType::ALL.len()];
    for dtype in DType::ALL {
        dtypes[dtype as usize] = subclass(dtype.name())?;
    }
    let (robject, record) = (subclass("RObject")?, subclass("Struct")?);
    Ok(CLASSES.get_or_init(|| Classes {
        cumo: pinned(cumo.as_value()),
        narray: pinned(narray.as_value()),
        robject,
        record,
        dtypes,
    }))
}

#[inline]
pub fn classes() -> &'static Classes {
    CLASSES.get().expect("the extension has been started")
}

impl Classes {
    pub fn cumo(&self) -> Value {
        value(self.cumo)
    }

    pub fn narray(&self) -> Value {
        value(self.narray)
    }

    pub fn robject(&self) -> Value {
        value(self.robject)
    }

    /// `Cumo::Struct`.
    pub fn record(&self) -> Value {
        value(self.record)
    }

    #[inline]
    pub fn of(&self, dtype: DType) -> Value {
        value(self.dtypes[dtype as usize])
    }
}
