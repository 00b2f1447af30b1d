//! The functions of NMath. Infinities, NaN, signed zeros and branch cuts follow C.

use super::arithmetic::{GREATER, LESSER};
use super::row::{OpRow, Type, ZERO, op};
use crate::dtypes::*;

const TRANSCENDENTAL_COST: u32 = 16;
/// Of a function that does not vectorise.
const SCALAR_COST: u32 = 200;

fn hankel(name: &'static str, order: usize) -> OpRow {
    let cuda = format!("cast<T>(hankel::at(cast<hankel::C>(x), {order}))");
    op(name, 1, "A result of hankel_01.").cost(10 * SCALAR_COST).on(COMPLEX, &format!("math::hankel::{name}(x)"), &cuda)
}

fn bessel(name: &'static str, is_y: bool, doc: &'static str) -> OpRow {
    let row = op(name, 2, doc).math().args(&[Type::Int32, Type::Same]).cost(SCALAR_COST).with_order();
    row.on(FLOAT, &format!("math::real::{name}(x, y)"), &format!("(T)bessel::at(x, y, {is_y})"))
}

fn function(name: &'static str, arity: usize, families: Families, doc: &'static str) -> OpRow {
    op(name, arity, doc).math().cost(TRANSCENDENTAL_COST).library(families)
}

#[rustfmt::skip]
pub fn rows() -> Vec<OpRow> {
    vec![
        op("sqrt", 1, "Square root.").math().cost(4).on(FLOAT, "x.sqrt()", "sqrt(x)").library(COMPLEX)
            .derivatives(&["g / (2.0 * r)"]),
        function("cbrt", 1, INEXACT, "Cube root.").derivatives(&["g / (3.0 * square(r))"]),
        function("log", 1, INEXACT, "Natural logarithm.").derivatives(&["g / x"]),
        function("log2", 1, INEXACT, "Base-2 logarithm.").derivatives(&["g / (x * LN_2)"]),
        function("log10", 1, INEXACT, "Base-10 logarithm.").derivatives(&["g / (x * LN_10)"]),
        function("log1p", 1, FLOAT, "log(1 + x), accurate near zero.").derivatives(&["g / (1.0 + x)"]),
        function("exp", 1, INEXACT, "e to the power x.").usual_complex("is_usual_exponent(x)").derivatives(&["g * r"]),
        function("exp2", 1, INEXACT, "2 to the power x.").derivatives(&["g * r * LN_2"]),
        function("exp10", 1, INEXACT, "10 to the power x.").derivatives(&["g * r * LN_10"]),
        function("expm1", 1, FLOAT, "exp(x) - 1, accurate near zero.").derivatives(&["g * exp(x)"]),
        function("sin", 1, INEXACT, "Sine.").usual("is_usual_angle(x)").derivatives(&["g * cos(x)"]),
        function("cos", 1, INEXACT, "Cosine.").usual("is_usual_angle(x)").derivatives(&["-g * sin(x)"]),
        function("tan", 1, INEXACT, "Tangent.").usual("is_usual_angle(x)").derivatives(&["g * (1.0 + square(r))"]),
        function("asin", 1, INEXACT, "Inverse sine.").derivatives(&["g / cathetus(x)"]),
        function("acos", 1, INEXACT, "Inverse cosine.").derivatives(&["-g / cathetus(x)"]),
        function("atan", 1, INEXACT, "Inverse tangent.").derivatives(&["g / (1.0 + square(x))"]),
        function("sinh", 1, INEXACT, "Hyperbolic sine.").derivatives(&["g * cosh(x)"]),
        function("cosh", 1, INEXACT, "Hyperbolic cosine.").derivatives(&["g * sinh(x)"]),
        function("tanh", 1, INEXACT, "Hyperbolic tangent.").derivatives(&["g * (1.0 - square(r))"]),
        function("asinh", 1, INEXACT, "Inverse hyperbolic sine.").derivatives(&["g / cosh(r)"]),
        function("acosh", 1, INEXACT, "Inverse hyperbolic cosine.")
            .derivatives(&["g / (sqrt(x - 1.0) * sqrt(x + 1.0))"]),
        function("atanh", 1, INEXACT, "Inverse hyperbolic tangent.").derivatives(&["g / ((1.0 - x) * (1.0 + x))"]),
        function("sinc", 1, INEXACT, "sin(x) / x, and 1 at zero.").usual("is_usual_angle(x)")
            .derivatives(&["g * sinc_slope(x)"]),
        function("erf", 1, FLOAT, "Error function.").derivatives(&["g * FRAC_2_SQRT_PI * exp(-square(x))"]),
        function("erfc", 1, FLOAT, "1 - erf(x), accurate for large x.")
            .derivatives(&["-g * FRAC_2_SQRT_PI * exp(-square(x))"]),
        function("atan2", 2, FLOAT, "The angle of the point whose ordinate is x and whose abscissa is y.")
            .derivatives(&["g * over_squares(y, x)", "-g * over_squares(x, y)"]),
        function("hypot", 2, FLOAT, "sqrt(x**2 + y**2), without overflow on the way.")
            .derivatives(&["g * (x / nonzero(r))", "g * (y / nonzero(r))"]),
        function("ldexp", 2, FLOAT, "x times 2 to the whole part of y.").usual("is_usual_exponent(y)")
            .derivatives(&["ldexp(g, y)", ZERO]),
        function("sinpi", 1, FLOAT, "sin(pi * x), exact at whole and half numbers.")
            .derivatives(&["g * PI * cospi(x)"]),
        function("cospi", 1, FLOAT, "cos(pi * x), exact at whole and half numbers.")
            .derivatives(&["-g * PI * sinpi(x)"]),
        function("tanpi", 1, FLOAT, "tan(pi * x).").derivatives(&["g * PI * (1.0 + square(r))"]),
        function("asinpi", 1, FLOAT, "asin(x) / pi.").derivatives(&["g / (PI * cathetus(x))"]),
        function("acospi", 1, FLOAT, "acos(x) / pi.").derivatives(&["-g / (PI * cathetus(x))"]),
        function("atanpi", 1, FLOAT, "atan(x) / pi.").derivatives(&["g / (PI * (1.0 + square(x)))"]),
        function("atan2pi", 2, FLOAT, "atan2(x, y) / pi.")
            .derivatives(&["g * over_squares(y, x) / PI", "-g * over_squares(x, y) / PI"]),
        function("lgamma", 1, FLOAT, "The logarithm of the gamma function's magnitude.").cost(SCALAR_COST)
            .derivatives(&["g * digamma(x)"]),
        function("tgamma", 1, FLOAT, "The gamma function.").cost(SCALAR_COST).derivatives(&["g * r * digamma(x)"]),
        function("erfinv", 1, FLOAT, "The inverse of erf.").derivatives(&["g * exp(square(r)) / FRAC_2_SQRT_PI"]),
        function("erfcinv", 1, FLOAT, "The inverse of erfc.").usual("is_usual_tail(x)")
            .derivatives(&["-g * exp(square(r)) / FRAC_2_SQRT_PI"]),
        function("sigmoid", 1, FLOAT, "1 / (1 + exp(-x)).").derivatives(&["g * r * (1.0 - r)"]),
        function("silu", 1, FLOAT, "x * sigmoid(x).").derivatives(&["g * gated_slope(x, x)"]),
        function("gelu", 1, FLOAT, "x times the normal distribution function at x.")
            .derivatives(&["g * gelu_slope(x)"]),
        function("gelu_tanh", 1, FLOAT, "The approximation of gelu through tanh that GPT-2 has.")
            .derivatives(&["g * gelu_tanh_slope(x)"]),
        function("softplus", 1, FLOAT, "log(1 + exp(x)), without overflow.").derivatives(&["g * sigmoid(x)"]),
        function("logb", 1, FLOAT, "The binary exponent, as a float.").cost(4).stepwise(),
        function("ilogb", 1, FLOAT, "The binary exponent: Int32's least for 0 and NaN, its greatest for infinity.")
            .result(Type::Int32).cost(4),
        function("fmod", 2, FLOAT, "The remainder of a division that truncates.").usual("is_usual_quotient(x, y)")
            .derivatives(&["g", "-g * quotient(x, y)"]),
        function("remainder", 2, FLOAT, "The remainder of a division that rounds to even.").cost(SCALAR_COST)
            .derivatives(&["g", "-g * rint((x - r) / y)"]),
        function("nextafter", 2, FLOAT | HALF, "The neighbour of x in the direction of y.").cost(2)
            .derivatives(&["g", ZERO]),
        op("fdim", 2, "x - y if that is positive, else 0.").math()
            .on(FLOAT, "if x <= y { 0.0 } else { x - y }", "x <= y ? 0 : x - y")
            .derivatives(&["only(not(le(x, y)), g)", "only(not(le(x, y)), -g)"]),
        op("fma", 3, "x * y + z, rounded once.").math().on(FLOAT, "x.mul_add(y, z)", "fma(x, y, z)")
            .derivatives(&["g * y", "g * x", "g"]),
        op("fmax", 2, "The larger; NaN loses.").math()
            .on(FLOAT, "if x >= y || y != y { x } else { y }", "x >= y || y != y ? x : y").derivatives(GREATER),
        op("fmin", 2, "The smaller; NaN loses.").math()
            .on(FLOAT, "if x <= y || y != y { x } else { y }", "x <= y || y != y ? x : y").derivatives(LESSER),
        bessel("bessel_jn", false, "The Bessel function of the first kind, of the whole order x, at y.")
            .derivatives(&[ZERO, "g * 0.5 * (bessel_jn(x - 1.0, y) - bessel_jn(x + 1.0, y))"]),
        bessel("bessel_yn", true, "The Bessel function of the second kind, of the whole order x, at y.")
            .derivatives(&[ZERO, "g * 0.5 * (bessel_yn(x - 1.0, y) - bessel_yn(x + 1.0, y))"]),
        hankel("hankel_0", 0).derivatives(&["-g * hankel_1(x)"]),
        hankel("hankel_1", 1).derivatives(&["g * (hankel_0(x) - r / x)"]),
        // Zero, the infinities and NaN are their own mantissa, with exponent 0.
        op("mantissa", 1, "The first result of frexp.").cost(4).library(FLOAT).derivatives(&["ldexp(g, -exponent(x))"]),
        op("exponent", 1, "The second result of frexp.").result(Type::Int32).cost(4).library(FLOAT),
    ]
}
