"""Derives the constants of the CPU's real functions. Needs mpmath.

    python3 ext/cumo-cpu/tools/fit_coefficients.py > ext/cumo-cpu/src/math/real/coefficients.rs

Each approximation is a weighted least-squares fit at Chebyshev nodes, pushed toward minimax by Lawson's reweighting.
"""

import textwrap
from typing import Callable, Optional, Sequence

import mpmath as mp
from mpmath import mpf

mp.mp.dps = 80

Function = Callable[[mpf], mpf]
Fit = tuple[list[mpf], Optional[mpf]]

SINGLE, DOUBLE = 24, 53
NODES_PER_TERM = 6
REWEIGHTINGS = 8
# These leading coefficients are rounded one at a time, so that the later ones make up for the rounding.
ROUNDED_FIRST = 3


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def nodes(low: mpf, high: mpf, count: int) -> list[mpf]:
    return [(low + high) / 2 + (high - low) / 2 * mp.cospi((i + mpf(0.5)) / count) for i in range(count)]


def least_squares(columns: Sequence[list[mpf]], target: list[mpf], weights: list[mpf]) -> list[mpf]:
    weighted = [[value * weight for value, weight in zip(column, weights)] for column in columns]
    gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in weighted])
    with mp.workdps(200):
        return list(mp.lu_solve(gram, [mp.fdot(row, target) for row in weighted]))


def fit(function: Function, scale: Function, span: tuple, terms: int, bits: int, divisor_terms: int = 0) -> Fit:
    """Minimises |scale(x) * (P(x) / Q(x) - function(x))|. Gives P's coefficients, then Q's after its leading 1."""
    xs = nodes(mpf(span[0]), mpf(span[1]), 2 * (NODES_PER_TERM * (terms + divisor_terms) // 2))
    values, scales = [function(x) for x in xs], [abs(scale(x)) for x in xs]
    columns = [[x**power for x in xs] for power in range(terms)]
    columns += [[-value * x**power for x, value in zip(xs, values)] for power in range(1, divisor_terms + 1)]
    emphasis, divisors = [mpf(1)] * len(xs), [mpf(1)] * len(xs)
    fixed: list[mpf] = []
    for step in range(REWEIGHTINGS + min(ROUNDED_FIRST, terms - 1) + 1):
        target = [value - mp.polyval(fixed[::-1], x) for x, value in zip(xs, values)]
        weights = [e * (s / d) ** 2 for e, s, d in zip(emphasis, scales, divisors)]
        solution = fixed + least_squares(columns[len(fixed) :], target, weights)
        divisors = [mp.polyval(solution[terms:][::-1] + [1], x) for x in xs]
        quotients = [mp.polyval(solution[:terms][::-1], x) / divisor for x, divisor in zip(xs, divisors)]
        errors = [s * abs(quotient - value) for s, quotient, value in zip(scales, quotients, values)]
        if step >= REWEIGHTINGS:
            fixed.append(rounded(solution[len(fixed)], bits))
        elif step > 1 or not divisor_terms:
            emphasis = [e * (error / max(errors) + mpf(0.01)) for e, error in zip(emphasis, errors)]
    return [rounded(coefficient, bits) for coefficient in solution], max(errors)


def pieces(value: mpf, *widths: int) -> Fit:
    """Numbers of the given significand widths whose sum is close to the value."""
    parts: list[mpf] = []
    for width in widths:
        parts.append(rounded(value - sum(parts), width))
    return parts, None


def rust_slice(numbers: list[mpf]) -> str:
    text = ", ".join(repr(float(number)).replace("e-0", "e-").replace("e+", "e") for number in numbers)
    return "&[\n" + textwrap.fill(text + ",", 120, initial_indent=" " * 8, subsequent_indent=" " * 8) + "\n    ]"


def emit(name: str, doc: str, *fits: Fit) -> None:
    """One fit makes a slice; two make a table of both precisions."""
    errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in fits if error)
    print("\n" + textwrap.fill(doc + (f" Error {errors}." if errors else ""), 120, initial_indent="/// ", subsequent_indent="/// "))
    slices = [rust_slice(numbers) for numbers, _ in fits]
    if len(fits) == 1:
        print(f"pub const {name}: &[f64] = {slices[0]};".replace("\n    ", "\n"))
    else:
        print(f"pub const {name}: Table = Table {{\n    single: {slices[0]},\n    double: {slices[1]},\n}};")


def both(function: Function, scale: Function, span: tuple, single: int, double: int) -> tuple[Fit, Fit]:
    return fit(function, scale, span, single, SINGLE), fit(function, scale, span, double, DOUBLE)


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd_tail(function: Function) -> tuple[Function, Function]:
    """The function and scale for P in function(x) = x + x^3 P(x^2)."""
    return of_square(lambda x: (function(x) - x) / x**3), of_square(lambda x: x**3 / function(x))


def exponentials() -> None:
    emit("LN_2", "ln 2, whose first piece times any exponent is exact.", pieces(mp.ln2, 15, SINGLE), pieces(mp.ln2, 41, DOUBLE))
    emit("EXP", "exp(r) = 1 + r + r^2 P(r) for |r| <= ln(2) / 2.",
         *both(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r), (-0.3467, 0.3467), 5, 11))
    exp2 = (lambda r: (2**r - 1) / r, lambda r: r / 2**r, (-0.5, 0.5))
    emit("EXP2", "2^r = 1 + r P(r) for |r| <= 1/2.", *both(*exp2, 6, 11))


def logarithms() -> None:
    span = (0, 0.1716**2)
    emit("LOG", "2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 3 - sqrt(8).",
         *both(of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2, span, 3, 7))
    for name, value in [("LN_10", mp.ln10), ("LOG2_E", 1 / mp.ln2), ("LOG10_E", 1 / mp.ln10), ("LOG10_2", mp.log10(2)), ("TWO_THIRDS", mpf(2) / 3)]:
        emit(name, "The first piece times half a significand is exact.", pieces(value, 12, SINGLE), pieces(value, 26, DOUBLE))
    emit("POW_LOG_SINGLE", "2 atanh(s) / ln 2 = s P(s^2), for an f32 power.",
         fit(of_square(lambda s: 2 * mp.atanh(s) / s / mp.ln2), lambda z: mp.ln2 / 2, span, 5, DOUBLE))
    emit("POW_LOG_DOUBLE", "3 atanh(s) = 3 s + s^3 + s^5 P(s^2), for an f64 power.",
         fit(of_square(lambda s: (3 * mp.atanh(s) - 3 * s - s**3) / s**5), lambda z: z * z / 3, span, 7, DOUBLE))


def roots() -> None:
    emit("CBRT_SEED", "cbrt(1 + f) = P(f), roughly, for sqrt(1/2) <= 1 + f <= sqrt(2).",
         *both(lambda f: mp.cbrt(1 + f), lambda f: 1 / mp.cbrt(1 + f), (-0.293, 0.4143), 3, 6))
    correction = (lambda e: (mp.cbrt(1 + e) - 1) / e, lambda e: e)
    emit("CBRT_CORRECTION", "cbrt(1 + e) = 1 + e P(e) for the e that a shortened seed leaves.",
         fit(*correction, (-0.003, 0.027), 3, SINGLE), fit(*correction, (-1e-5, 6e-5), 3, DOUBLE))


def trigonometry() -> None:
    quarter = (0, 0.7855**2)
    emit("FRAC_1_PI", "1 / pi, whose first piece times an f32 is exact.", pieces(1 / mp.pi, 29, DOUBLE))
    emit("SIN_PI_SINGLE", "sin(pi t) = t P(t^2) for |t| <= 1/2, for an f32 result.",
         fit(of_square(lambda t: mp.sinpi(t) / t), of_square(lambda t: t / mp.sinpi(t)), (0, 0.25), 5, DOUBLE))
    emit("QUARTER_TURN", "pi / 2, whose first three pieces times a 23-bit count are exact.", pieces(mp.pi / 2, 30, 30, 30, DOUBLE))
    emit("SIN", "sin(r) = r + r^3 P(r^2) for |r| <= pi / 4.", fit(*odd_tail(mp.sin), quarter, 6, DOUBLE))
    emit("COS", "cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi / 4.",
         fit(of_square(lambda r: (mp.cos(r) - 1 + r * r / 2) / r**4), lambda z: z * z, quarter, 6, DOUBLE))
    emit("FRAC_PI_2", "pi / 2 and what its rounding drops.", pieces(mp.pi / 2, SINGLE, SINGLE), pieces(mp.pi / 2, DOUBLE, DOUBLE))
    emit("ASIN", "asin(s) = s + s^3 P(s^2) for |s| <= 1/2.", *both(*odd_tail(mp.asin), (0, 0.25), 5, 12))
    emit("ATAN", "atan(s) = s + s^3 P(s^2) for |s| <= 1.", *both(*odd_tail(mp.atan), (0, 1), 8, 20))


def error_functions() -> None:
    emit("ERF", "erf(x) = x + x P(x^2) for |x| <= 1.",
         *both(of_square(lambda x: mp.erf(x) / x - 1), of_square(lambda x: x / mp.erf(x)), (0, 1), 7, 12))
    tail = (lambda d: mp.log(mp.erfc(1 + d)), lambda d: mp.erfc(1 + d))
    emit("ERF_TAIL", "erf(1 + d) = 1 - exp(P(d)), up to where it rounds to 1.",
         fit(*tail, (0, 3), 6, SINGLE), fit(*tail, (0, 5), 17, DOUBLE))

    def scaled(t: mpf) -> mpf:
        x = 4 * (1 + t) / (1 - t)
        return mp.erfc(x) * (x + 0.5) * mp.exp(x * x)

    emit("ERFC", "erfc(x) = exp(-x^2) P((x - 4) / (x + 4)) / (x + 1/2) from 1/2 up to where it rounds to 0.",
         fit(scaled, lambda t: 1.7, (-0.778, 0.44), 10, SINGLE), fit(scaled, lambda t: 1.7, (-0.778, 0.745), 22, DOUBLE))

    def ratio(w: mpf) -> mpf:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    start = mp.sqrt(mp.pi) / 2
    inverse = (lambda w: (ratio(w) - start) / w, lambda w: w / ratio(w))
    fits = [(fit(*inverse, (0, top), terms, bits, terms), terms) for top, terms, bits in [(21.5, 5, SINGLE), (43.7, 15, DOUBLE)]]
    emit("ERFINV_DIVIDEND", "erfinv(x) = x (sqrt(pi) / 2 + w P(w) / (1 + w Q(w))) with w = -log(1 - x^2), for 1 - x >= 2^-32 and 2^-64.",
         *[(numbers[:terms], error) for (numbers, error), terms in fits])
    emit("ERFINV_DIVISOR", "The Q of `ERFINV_DIVIDEND`.", *[(numbers[terms:], None) for (numbers, _), terms in fits])


if __name__ == "__main__":
    print("//! Written by `tools/fit_coefficients.py`. Polynomials start at their constant term; errors are those of the result.")
    print("#![allow(clippy::approx_constant)]\n\nuse super::polynomial::Table;")
    for group in (exponentials, logarithms, roots, trigonometry, error_functions):
        group()
