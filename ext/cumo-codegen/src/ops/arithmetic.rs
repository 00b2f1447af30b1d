//! Arithmetic, rounding, bit logic and the parts of complex numbers.

use super::row::{Guard, OpRow, Type, ZERO, op};
use crate::dtypes::*;

/// The derivatives of the ops that choose an argument. Equal arguments get half each.
pub const GREATER: &[&str] =
    &["only(or(ge(x, y), isnan(y)), shared(g, x, y))", "only(or(ge(y, x), isnan(x)), shared(g, x, y))"];
pub const LESSER: &[&str] =
    &["only(or(le(x, y), isnan(y)), shared(g, x, y))", "only(or(le(y, x), isnan(x)), shared(g, x, y))"];
const NOT_BELOW: &[&str] = &["only(not(lt(x, y)), shared(g, x, y))", "only(not(lt(y, x)), shared(g, x, y))"];
const NOT_ABOVE: &[&str] = &["only(not(gt(x, y)), shared(g, x, y))", "only(not(gt(y, x)), shared(g, x, y))"];

/// CUDA's integer arithmetic goes through an unsigned type, since signed overflow is undefined there.
fn wrapping(row: OpRow, method: &str, operator: &str) -> OpRow {
    row.wraps()
        .on(INTEGER, &format!("x.{method}(y)"), &format!("(T)(integer::wrapping(x) {operator} integer::wrapping(y))"))
        .both(INEXACT, &format!("x {operator} y"))
}

fn rounding(row: OpRow, rust: &str) -> OpRow {
    let cuda = row.name;
    row.stepwise().both(INTEGER, "x").on(FLOAT, &format!("x.{rust}()"), &format!("{cuda}(x)")).on(
        COMPLEX,
        &format!("T::new(x.re.{rust}(), x.im.{rust}())"),
        &format!("T({cuda}(x.re), {cuda}(x.im))"),
    )
}

/// `x` if `keeps_x`, else `y`.
fn choice(row: OpRow, families: Families, keeps_x: &str) -> OpRow {
    row.on(families, &format!("if {keeps_x} {{ x }} else {{ y }}"), &format!("({keeps_x}) ? x : y"))
}

#[rustfmt::skip]
pub fn rows() -> Vec<OpRow> {
    vec![
        wrapping(op("add", 2, "Sum. Integers wrap.").methods(&["+"]), "wrapping_add", "+").derivatives(&["g", "g"]),
        wrapping(op("sub", 2, "Difference. Integers wrap.").methods(&["-"]), "wrapping_sub", "-")
            .derivatives(&["g", "-g"]),
        wrapping(op("mul", 2, "Product. Integers wrap.").methods(&["*"]), "wrapping_mul", "*")
            .derivatives(&["g * y", "g * x"]),
        // On integers: x / 0 is 0 and MIN / -1 is MIN. The complex quotient is scaled, so it does not overflow early.
        op("div", 2, "Quotient. Integers truncate toward zero.").methods(&["/"]).guard(Guard::ZeroDivisor).cost(4)
            .both(FLOAT, "x / y").library(INTEGER | COMPLEX).derivatives(&["g / y", "-g * r / y"]),
        // On integers: x % 0 and MIN % -1 are 0. On floats: C's fmod.
        op("rem", 2, "Remainder with the sign of the dividend.").methods(&["%"]).guard(Guard::ZeroDivisor).cost(16)
            .library(REAL).usual("is_usual_quotient(x, y)").derivatives(&["g", "-g * quotient(x, y)"]),
        op("quotient", 2, "The whole quotient that goes with `%`.").guard(Guard::ZeroDivisor).cost(20)
            .on(INTEGER, "math::integer::div(x, y)", "integer::div(x, y)")
            .on(FLOAT, "if x.is_finite() && y != 0.0 { ((x - math::real::rem(x, y)) / y).round() } else { x / y }",
                "isfinite(x) && y != 0 ? round((x - real::rem(x, y)) / y) : x / y").stepwise(),
        op("floor_quotient", 2, "The quotient, rounded down.").guard(Guard::ZeroDivisor).cost(8).library(REAL).stepwise(),
        // On integers: wraps, and a negative exponent gives 0 unless x is 1 or -1.
        op("pow", 2, "Power.").cost(40).library(NUMBER)
            .derivatives(&["g * y * pow(x, select(and(eq(x, 0.0), eq(y, 0.0)), 0.0, y - 1.0))", "g * r * log(nonzero(x))"]),
        // By repeated squaring for |y| <= 64, and its reciprocal if y < 0; beyond that as pow. x ** 0 is 1.
        op("pow_int", 2, "Power with a whole exponent.").args(&[Type::Same, Type::Int32]).cost(16).library(INEXACT)
            .usual("is_usual_whole_exponent(y)")
            .derivatives(&["g * y * pow_int(x, select(eq(y, 0.0), y, y - 1.0))", ZERO]),
        op("neg", 1, "Negation.").methods(&["-@"])
            .on(INTEGER, "x.wrapping_neg()", "(T)(0 - integer::wrapping(x))").both(INEXACT, "-x").derivatives(&["-g"]),
        op("abs", 1, "Absolute value.").methods(&["abs"]).result(Type::Real).guard(Guard::SignedMinimum)
            .on(SIGNED, "x.wrapping_abs()", "x < 0 ? (T)(0 - integer::wrapping(x)) : x").both(UNSIGNED, "x")
            .on(FLOAT, "x.abs()", "fabs(x)").on(COMPLEX, "math::real::hypot(x.re, x.im)", "real::hypot(x.re, x.im)")
            .derivatives(&["g * conj(direction(x))"]),
        op("square", 1, "The product with itself.").methods(&["square"])
            .on(INTEGER, "x.wrapping_mul(x)", "(T)(integer::wrapping(x) * integer::wrapping(x))").both(INEXACT, "x * x")
            .derivatives(&["g * 2.0 * x"]),
        op("reciprocal", 1, "One divided by the element.").methods(&["reciprocal"]).guard(Guard::ZeroDivisor).cost(4)
            .on(INTEGER, "math::integer::div(1, x)", "integer::div((T)1, x)").on(FLOAT, "1.0 / x", "1 / x")
            .on(COMPLEX, "math::complex::div(T::new(1.0, 0.0), x)", "complex::div(T(1, 0), x)")
            .derivatives(&["-g * square(r)"]),
        // On floats: either zero gives 0.0 and NaN gives NaN.
        op("sign", 1, "-1, 0 or 1; for a complex number, the sign of each part.").methods(&["sign"])
            .on(SIGNED, "x.signum()", "(x > 0) - (x < 0)").on(UNSIGNED, "x.min(1)", "x != 0").library(FLOAT)
            .on(COMPLEX, "T::new(math::real::sign(x.re), math::real::sign(x.im))", "T(real::sign(x.re), real::sign(x.im))")
            .stepwise(),
        rounding(op("floor", 1, "Rounds down.").methods(&["floor"]), "floor"),
        rounding(op("ceil", 1, "Rounds up.").methods(&["ceil"]), "ceil"),
        rounding(op("round", 1, "Rounds to the nearest, halves away from zero.").methods(&["round"]), "round"),
        rounding(op("trunc", 1, "Rounds toward zero.").methods(&["trunc"]), "trunc"),
        rounding(op("rint", 1, "Rounds to the nearest, halves to even.").methods(&["rint"]), "round_ties_even"),
        op("fraction", 1, "What `trunc` drops, with the sign of the element.")
            .on(FLOAT, "(if x.is_infinite() { 0.0 } else { x - x.trunc() }).copysign(x)",
                "copysign(isinf(x) ? (T)0 : x - trunc(x), x)").derivatives(&["g"]),
        op("copysign", 2, "The magnitude of the receiver with the sign of the argument.").methods(&["copysign"])
            .on(FLOAT, "x.copysign(y)", "copysign(x, y)")
            .on(COMPLEX, "T::new(x.re.copysign(y.re), x.im.copysign(y.im))", "T(copysign(x.re, y.re), copysign(x.im, y.im))")
            .derivatives(&["flipped(flipped(g, x), y)", ZERO]),

        choice(choice(op("maximum", 2, "The larger; NaN loses."), INTEGER, "x >= y"), FLOAT, "(x >= y) | (y != y)")
            .derivatives(GREATER),
        choice(choice(op("minimum", 2, "The smaller; NaN loses."), INTEGER, "x <= y"), FLOAT, "(x <= y) | (y != y)")
            .derivatives(LESSER),
        choice(op("maximum_or_nan", 2, "The larger; NaN wins."), FLOAT, "(x >= y) | (x != x)").derivatives(NOT_BELOW),
        choice(op("minimum_or_nan", 2, "The smaller; NaN wins."), FLOAT, "(x <= y) | (x != x)").derivatives(NOT_ABOVE),
        choice(op("clip_below", 2, "Raises to a lower limit."), REAL, "!(x < y)").derivatives(NOT_BELOW),
        choice(op("clip_above", 2, "Lowers to an upper limit."), REAL, "!(x > y)").derivatives(NOT_ABOVE),
        op("select", 3, "`y` where `x` is set, else `z`.").args(&[Type::Bit, Type::Same, Type::Same])
            .on(NUMBER | HALF, "if x { y } else { z }", "x ? y : z").on(BIT, "(x & y) | (!x & z)", "x ? y : z")
            .derivatives(&[ZERO, "only(x, g)", "only(not(x), g)"]),

        op("and", 2, "Bitwise and.").methods(&["&"]).wraps().both(INTEGER | BIT, "x & y"),
        op("or", 2, "Bitwise or.").methods(&["|"]).wraps().both(INTEGER | BIT, "x | y"),
        op("xor", 2, "Bitwise exclusive or.").methods(&["^"]).wraps().both(INTEGER | BIT, "x ^ y"),
        op("not", 1, "Bitwise complement.").methods(&["~"]).on(INTEGER, "!x", "~x").both(BIT, "!x"),
        // A count that is negative or at least the width shifts every bit out.
        op("shift_left", 2, "Shifts left.").methods(&["<<"]).library(INTEGER),
        op("shift_right", 2, "Shifts right, keeping the sign.").methods(&[">>"]).library(INTEGER),
        op("swap_bytes", 1, "Reverses the bytes of each number, or of each part of it.")
            .on(INTEGER, "x.swap_bytes()", "integer::swap_bytes(x)")
            .on(FLOAT, "T::from_bits(x.to_bits().swap_bytes())", "real::swap_bytes(x)")
            .library(COMPLEX | HALF).without_derivative(),
        // Keeps 14 digits, and sets the last if any beyond it is set. Rounding that to a half is rounding only once.
        op("round_to_odd", 1, "Readies a number for a half float.").library(FLOAT).derivatives(&["g"]),

        op("conj", 1, "Complex conjugate.").methods(&["conj", "conjugate"])
            .both(REAL, "x").on(COMPLEX, "x.conj()", "T(x.re, -x.im)").derivatives(&["conj(g)"]),
        op("im", 1, "A complex element times i; a real one unchanged.").methods(&["im"])
            .both(REAL, "x").on(COMPLEX, "T::new(-x.im, x.re)", "T(-x.im, x.re)").derivatives(&["im(g)"]),
        op("real", 1, "Real part.").methods(&["real"]).result(Type::Real).both(COMPLEX, "x.re").derivatives(&["g"]),
        op("imag", 1, "Imaginary part.").methods(&["imag"]).result(Type::Real).both(COMPLEX, "x.im")
            .derivatives(&["joined(0.0, -g)"]),
        op("arg", 1, "Angle to the positive real axis.").methods(&["arg", "angle"]).result(Type::Real).cost(30)
            .on(COMPLEX, "math::real::atan2(x.im, x.re)", "real::atan2(x.im, x.re)")
            .derivatives(&["joined(0.0, -g) / x"]),
        op("complex", 2, "Joins a real and an imaginary part.").args(&[Type::Real, Type::Real])
            .on(COMPLEX, "T::new(x, y)", "T(x, y)").derivatives(&["real(g)", "-imag(g)"]),
    ]
}
