//! The native methods, a subject to a file. Those that follow from the tables are generated.

mod binary;
mod bits;
mod creation;
mod cuda;
mod distributed;
mod elements;
mod exchange;
mod files;
mod fourier;
mod gemm;
mod gradients;
mod iteration;
mod joining;
mod layout;
mod library;
mod nmath;
mod objects;
mod operators;
mod random;
mod reductions;
mod routines;
mod selections;
mod sequences;
mod solvers;
mod sorting;
mod sparse;
mod views;

use cumo_ir::{DType, Number, Scalar};
use magnus::value::ReprValue;
use magnus::{Class, Error, Module, RClass, RModule, Ruby, TryConvert};

use crate::classes::Classes;
use crate::convert::numbers::{from_integer, from_scalar, from_size};
use crate::object::Kind;

#[allow(clippy::all)]
mod generated {
    use cumo_ir::{Op, Reduction};
    use magnus::Value;

    use super::*;
    use crate::boundary::{Call, Outcome};

    include!(concat!(env!("OUT_DIR"), "/methods.rs"));
}

pub fn define(ruby: &Ruby, classes: &Classes) -> Result<(), Error> {
    let cumo = RModule::try_convert(classes.cumo())?;
    library::define(classes.cumo());
    cuda::define(cumo.define_module("CUDA")?)?;
    generated::define_nmath(cumo.define_module("NMath")?.as_value());

    distributed::define(cumo.define_module("Transport")?.as_value());
    files::define(cumo)?;
    sparse::define(cumo)?;
    gradients::define(cumo)?;
    exchange::define(cumo, classes.narray())?;
    objects::define(classes.robject());

    RClass::try_convert(classes.narray())?.undef_default_alloc_func();
    define_allocator!(classes.robject(), Kind::Ruby);
    define_allocator!(classes.record(), Kind::Ruby);
    for define_shared in [
        creation::define_shared,
        gemm::define_shared,
        joining::define,
        layout::define,
        views::define,
        binary::define,
        sequences::define_shared,
        operators::define_shared,
        fourier::define,
        solvers::define,
        routines::define,
        random::define,
    ] {
        define_shared(classes.narray());
    }

    for dtype in DType::ALL {
        let class = RClass::try_convert(classes.of(dtype))?;
        let math = dtype.is_inexact().then(|| class.define_module("Math")).transpose()?;
        define_constants(ruby, classes, class, dtype)?;
        generated::define_dtype(dtype, class.as_value(), math.map(RModule::as_value));
        for define_for in [
            elements::define,
            iteration::define,
            operators::define,
            reductions::define,
            sequences::define,
            sorting::define,
            bits::define,
            gemm::define,
        ] {
            define_for(class.as_value(), dtype);
        }
    }
    Ok(())
}

fn define_constants(ruby: &Ruby, classes: &Classes, class: RClass, dtype: DType) -> Result<(), Error> {
    let float = |value: f64| from_scalar(Scalar::new(value));
    class.const_set("ELEMENT_BIT_SIZE", from_size(dtype.bits()))?;
    class.const_set("ELEMENT_BYTE_SIZE", if dtype == DType::Bit { float(0.125) } else { from_size(dtype.size()) })?;
    class.const_set("CONTIGUOUS_STRIDE", from_size(dtype.size()))?;
    if let Some((least, greatest)) = dtype.integer_range().filter(|_| dtype != DType::Bit) {
        class.const_set("MIN", from_integer(least))?;
        class.const_set("MAX", from_integer(greatest))?;
    } else if dtype.is_inexact() {
        ["MIN", "MAX", "EPSILON"]
            .into_iter()
            .zip(dtype.float_limits())
            .try_for_each(|(name, limit)| class.const_set(name, float(limit)))?;
    }

    let upcast = ruby.hash_new();
    upcast.aset(ruby.class_array(), class)?;
    let samples = [
        (ruby.class_integer(), Number::Integer(0)),
        (ruby.class_float(), Number::Float(0.0)),
        (ruby.class_complex(), Number::Complex(Default::default())),
    ];
    for (number_class, sample) in samples {
        upcast.aset(number_class, classes.of(cumo_array::with_number(dtype, sample)))?;
    }
    // Numo lists neither of Bit's own pairs.
    if dtype != DType::Bit {
        upcast.aset(classes.robject(), classes.robject())?;
    }
    for other in DType::ALL.into_iter().filter(|&other| other != DType::Bit) {
        upcast.aset(classes.of(other), classes.of(dtype.upcast(other)))?;
    }
    upcast.freeze();
    class.const_set("UPCAST", upcast)
}
