//! Matrix products.

use cumo_ir::{DType, Scalar};
use magnus::Value;
use magnus::value::ReprValue;

use crate::boundary::{Call, Outcome, compute, nil};
use crate::convert::numbers;
use crate::convert::operands::{self, deliver};
use crate::object::{Kind, Object};

pub fn define_shared(narray: Value) {
    private_methods!(narray, { "plain_dot" => plain_dot });
}

pub fn define(class: Value, dtype: DType) {
    if dtype.is_inexact() {
        methods!(class, { "gemm" => gemm });
        private_methods!(class, { "vector_product" => vector_product });
    }
}

/// `dot` of two matrices or vectors of one inexact class that fit. Anything else gives nil.
fn plain_dot(call: Call<'_>) -> Outcome<Value> {
    let (own, [given]) = (Object::expect(call.receiver)?, call.exactly()?);
    let is_inexact = matches!(own.kind, Kind::Numeric(dtype) if dtype.is_inexact());
    let Some(other) = Object::of(given).filter(|other| is_inexact && other.kind == own.kind) else { return Ok(nil()) };
    let (a, b) = (own.array()?, other.array()?);
    match (a.shape(), b.shape()) {
        (&[m, k], &[len, n]) if k == len && m.min(k).min(n) > 0 => {
            let (one, zero) = (Scalar::integer(a.dtype(), 1), Scalar::zero(a.dtype()));
            compute(|| a.gemm(&b, None, one, zero)).map(Object::numeric)
        }
        (&[k] | &[_, k], &[len]) | (&[k], &[len, _]) if k == len => {
            operands::extracted(compute(|| a.vector_product(&b))?, operands::is_compatible_mode())
        }
        _ => Ok(nil()),
    }
}

fn vector_product(call: Call<'_>) -> Outcome<Value> {
    let (a, [b]) = (Object::expect(call.receiver)?.array()?, call.exactly()?);
    let b = operands::cast(b, a.dtype(), a.device())?;
    operands::extracted(compute(|| a.vector_product(&b))?, operands::is_compatible_mode())
}

fn gemm(call: Call<'_>) -> Outcome<Value> {
    let (call, [alpha, beta]) = call.keywords(["alpha", "beta"])?;
    let (a, [b, c]) = (Object::expect(call.receiver)?.array()?, call.at_most(1)?);
    let factor = |given: Option<Value>, default| {
        given.map_or(Ok(Scalar::integer(a.dtype(), default)), |given| numbers::scalar(a.dtype(), given))
    };
    let (alpha, beta, target) = (factor(alpha, 1)?, factor(beta, 0)?, c.filter(|c| !c.is_nil()));
    let operand = |given: Value| operands::cast(given, a.dtype(), a.device());
    let (b, c) = (operand(b.expect("it is required"))?, target.map(operand).transpose()?);
    let product = compute(|| a.gemm(&b, c.as_ref(), alpha, beta))?;
    match target {
        None => Ok(Object::numeric(product)),
        Some(target) => deliver(&[target], &|| product.as_recipe()),
    }
}
