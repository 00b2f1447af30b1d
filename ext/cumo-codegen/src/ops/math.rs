//! The functions of NMath. Infinities, NaN, signed zeros and branch cuts follow C.

use super::row::{OpRow, Type, op};
use crate::dtypes::*;

const TRANSCENDENTAL_COST: u32 = 16;

fn function(name: &'static str, arity: usize, families: Families, doc: &'static str) -> OpRow {
    op(name, arity, doc).math().cost(TRANSCENDENTAL_COST).library(families)
}

#[rustfmt::skip]
pub fn rows() -> Vec<OpRow> {
    vec![
        op("sqrt", 1, "Square root.").math().cost(4).on(FLOAT, "x.sqrt()", "sqrt(x)").library(COMPLEX),
        function("cbrt", 1, INEXACT, "Cube root."),
        function("log", 1, INEXACT, "Natural logarithm."),
        function("log2", 1, INEXACT, "Base-2 logarithm."),
        function("log10", 1, INEXACT, "Base-10 logarithm."),
        function("log1p", 1, FLOAT, "log(1 + x), accurate near zero."),
        function("exp", 1, INEXACT, "e to the power x."),
        function("exp2", 1, INEXACT, "2 to the power x."),
        function("exp10", 1, INEXACT, "10 to the power x."),
        function("expm1", 1, FLOAT, "exp(x) - 1, accurate near zero."),
        function("sin", 1, INEXACT, "Sine.").usual("is_usual_angle(x)"),
        function("cos", 1, INEXACT, "Cosine.").usual("is_usual_angle(x)"),
        function("tan", 1, INEXACT, "Tangent.").usual("is_usual_angle(x)"),
        function("asin", 1, INEXACT, "Inverse sine."),
        function("acos", 1, INEXACT, "Inverse cosine."),
        function("atan", 1, INEXACT, "Inverse tangent."),
        function("sinh", 1, INEXACT, "Hyperbolic sine."),
        function("cosh", 1, INEXACT, "Hyperbolic cosine."),
        function("tanh", 1, INEXACT, "Hyperbolic tangent."),
        function("asinh", 1, INEXACT, "Inverse hyperbolic sine."),
        function("acosh", 1, INEXACT, "Inverse hyperbolic cosine."),
        function("atanh", 1, INEXACT, "Inverse hyperbolic tangent."),
        function("sinc", 1, INEXACT, "sin(x) / x, and 1 at zero.").usual("is_usual_angle(x)"),
        function("erf", 1, FLOAT, "Error function."),
        function("erfc", 1, FLOAT, "1 - erf(x), accurate for large x."),
        function("atan2", 2, FLOAT, "The angle of the point whose ordinate is x and whose abscissa is y."),
        function("hypot", 2, FLOAT, "sqrt(x**2 + y**2), without overflow on the way."),
        function("ldexp", 2, FLOAT, "x times 2 to the whole part of y.").usual("is_usual_exponent(y)"),
        // Zero, the infinities and NaN are their own mantissa, with exponent 0.
        op("mantissa", 1, "The first result of frexp.").cost(4).library(FLOAT),
        op("exponent", 1, "The second result of frexp.").result(Type::Int32).cost(4).library(FLOAT),
    ]
}
