//! The tables as templates see them: `dtypes`, `ops` and `reductions`.

use minijinja::{Value, context};

use crate::dtypes::{DTYPES, DTypeRow, FLOAT, HALF, INEXACT, INTEGER};
use crate::ops::{self, ARGUMENT_NAMES, Derivatives, OpRow, Surface, ZERO};
use crate::reductions::{REDUCTIONS, ReductionRow};

pub fn tables() -> Value {
    context! {
        dtypes => list(DTYPES.iter().map(dtype)),
        ops => list(ops::table().iter().map(op)),
        reductions => list(REDUCTIONS.iter().map(reduction)),
    }
}

fn list(items: impl Iterator<Item = Value>) -> Value {
    Value::from(items.collect::<Vec<_>>())
}

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// A dtype without the columns that lead to other dtypes.
fn plain_dtype(row: &DTypeRow) -> Value {
    context! {
        name => row.name, id => row.id, family => row.family_name(), bits => row.bits, rust => row.rust,
        cuda => row.cuda, is_integer => row.is(INTEGER), is_inexact => row.is(INEXACT | HALF),
        is_half => row.is(HALF), digits => row.digits,
    }
}

fn dtype(row: &'static DTypeRow) -> Value {
    context! {
        real => plain_dtype(row.real()),
        computes_in => plain_dtype(row.computes_in()),
        word => plain_dtype(row.word()),
        casts => list(DTYPES.iter().filter(|to| row.has_kernel_to(to)).map(plain_dtype)),
        upcasts => list(DTYPES.iter().map(|other| plain_dtype(row.upcast(other)))),
        ..plain_dtype(row)
    }
}

/// `instances` has one entry for each dtype that the op runs on. One that `is_widened` has no kernel of its own.
fn op(row: &OpRow) -> Value {
    let instances = DTYPES.iter().filter_map(|on| {
        let is_widened = row.is_widened(on);
        let implementation = row.implementation(if is_widened { on.computes_in() } else { on })?;
        Some(context! {
            is_widened,
            dtype => dtype(on),
            args => list(row.args.iter().map(|arg| plain_dtype(arg.resolve(on)))),
            result => plain_dtype(row.result.resolve(on)),
            rust => &implementation.rust,
            cuda => &implementation.cuda,
            usual => row.usual.filter(|_| on.is(FLOAT)).or(row.usual_complex.filter(|_| on.is(crate::dtypes::COMPLEX))),
        })
    });
    let methods = if let Surface::Method(names) = row.surface { names } else { &[] };
    context! {
        name => row.name, variant => camel_case(row.name), doc => row.doc, arity => row.args.len(), cost => row.cost,
        has_order => row.has_order, wraps => row.wraps, compares => row.compares,
        methods => list(methods.iter().map(|&name| name.into())),
        is_math => matches!(row.surface, Surface::Math),
        guard => row.guard.map(|guard| format!("{guard:?}")),
        instances => list(instances),
        derivatives => match row.derivatives {
            Derivatives::Formulas(formulas) => list(formulas.iter().map(|formula| derivative(formula))),
            other => format!("{other:?}").into(),
        },
    }
}

/// `reads` has a bit for each argument that the formula names, and a fourth for the result.
fn derivative(formula: &str) -> Value {
    let is_named = |name: &str| formula.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == name);
    let names = ARGUMENT_NAMES.into_iter().chain(["r"]).enumerate();
    let reads: u8 = names.map(|(position, name)| u8::from(is_named(name)) << position).sum();
    context! { formula, reads, is_zero => formula == ZERO }
}

fn reduction(row: &ReductionRow) -> Value {
    let supported = DTYPES.iter().filter(|on| on.is(row.families));
    context! {
        name => row.name, variant => camel_case(row.name), doc => row.doc, skips_nan => row.skips_nan,
        outcome => format!("{:?}", row.outcome), is_method => row.is_method,
        instances => list(supported.map(|on| context! { dtype => dtype(on), result => plain_dtype(row.result(on)) })),
    }
}
