"""Prints mpmath's values of every NMath function at seeded points: python3 functions.py COUNT > functions.jsonl

A line has a function, a class, and base64 of doubles: each argument, the value as a sum `high + low`, and the
magnitude in whose last place errors are counted. That is the value's own, except near the zeros of a function that is
not elementary. Complex numbers are pairs.
"""

import base64
import json
import multiprocessing
import sys

import mpmath as mp
import numpy as np

mp.mp.prec = 160


class Points:
    """Draws that cover a domain: some over all its binades, some at everyday sizes, and some close to its ends."""

    def __init__(self, real, count):
        self.random, self.count, self.info = np.random.default_rng(1), count, np.finfo(real)

    def mixed(self, *parts):
        return np.choose(self.random.integers(len(parts), size=self.count), parts)

    def binades(self, least=None, most=None):
        least = self.info.minexp - self.info.nmant if least is None else least
        return np.exp2(self.random.uniform(least, self.info.maxexp - 0.01 if most is None else most, self.count))

    def signed(self, values):
        return values * self.random.choice([-1, 1], self.count)

    def between(self, low, high):
        return self.random.uniform(low, high, self.count)

    def near(self, centre):
        return centre + self.signed(self.binades(-self.info.nmant, -1))

    def positive(self):
        return self.mixed(self.binades(), self.between(0, 4), self.binades(-12, 12), self.near(1))

    def anywhere(self):
        return self.signed(self.positive())

    def within(self, limit):
        return self.mixed(self.between(-limit, limit), self.between(-1, 1), self.signed(self.binades(most=np.log2(limit))))

    def unit(self):
        return self.signed(self.mixed(self.between(0, 1), self.binades(most=0), 1 - self.binades(-self.info.nmant, -1)))

    def exponents(self, base):
        return self.within((self.info.nmant - self.info.minexp) / np.log2(base))

    def orders(self):
        return np.floor(self.mixed(self.between(0, 3), self.between(-10, 60)))

    def plane(self, part):
        return self.mixed(part(), self.between(-3, 3)) + 1j * self.mixed(part(), self.between(-3, 3))


def exactly(function, extra):
    """For formulas that cancel `extra(x)` bits."""

    def precise(*arguments):
        with mp.extraprec(int(extra(*arguments))):
            return function(*arguments)

    return precise


def spread(*arguments):
    return 2 * sum(abs(mp.mag(part)) for x in arguments for part in (mp.re(x), mp.im(x)) if part)


def erfcinv(x):
    if x > 1e-10:
        return mp.erfinv(1 - x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y) / x), mp.sqrt(-mp.log(x)))


def remainder(rounded):
    return exactly(lambda x, y: x - y * rounded(x / y), spread)


def bessel(kind):
    def value(n, x):
        both = mp.besselj(int(n), x), mp.bessely(int(n), x)
        return both[kind], mp.hypot(*both) if x > abs(n) / 2 else abs(both[kind])

    return value


def hankel(order):
    # By K where the J and Y of the definition would cancel.
    return lambda z: 2 / mp.pi * 1j ** (-order - 1) * mp.besselk(order, -1j * z) if z.imag > 0 else mp.hankel1(order, z)


def lgamma(x):
    value = mp.re(mp.loggamma(x))
    return value, max(abs(value), 1) if x < 0 else abs(value)


def power_arguments(p):
    x = p.positive()
    return [x, p.mixed(p.exponents(2) / np.maximum(abs(np.log2(x)), 1e-30), p.between(-4, 4))]


ANY, PAIR = lambda p: [p.anywhere()], lambda p: [p.anywhere(), p.anywhere()]
POSITIVE, UNIT = lambda p: [p.positive()], lambda p: [p.unit()]
GROWING = lambda p: [p.exponents(np.e)]
ORDERS = lambda p: [p.orders(), p.mixed(p.binades(-30, 30), p.between(0, 100), p.between(0, 10))]

REAL = {
    "sqrt": (mp.sqrt, POSITIVE), "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), ANY),
    "log": (mp.log, POSITIVE), "log2": (lambda x: mp.log(x, 2), POSITIVE), "log10": (mp.log10, POSITIVE),
    "log1p": (mp.log1p, lambda p: [p.mixed(p.positive(), p.unit())]),
    "exp": (mp.exp, GROWING), "expm1": (mp.expm1, GROWING),
    "exp2": (lambda x: 2**x, lambda p: [p.exponents(2)]), "exp10": (lambda x: 10**x, lambda p: [p.exponents(10)]),
    "**": (mp.power, power_arguments),
    "sin": (mp.sin, ANY), "cos": (mp.cos, ANY), "tan": (mp.tan, ANY), "sinc": (mp.sinc, ANY),
    "asin": (mp.asin, UNIT), "acos": (mp.acos, UNIT), "atan": (mp.atan, ANY), "atan2": (mp.atan2, PAIR),
    "sinh": (mp.sinh, GROWING), "cosh": (mp.cosh, GROWING), "tanh": (mp.tanh, lambda p: [p.within(30)]),
    "asinh": (mp.asinh, ANY), "acosh": (mp.acosh, lambda p: [1 + p.positive()]), "atanh": (mp.atanh, UNIT),
    "sinpi": (mp.sinpi, ANY), "cospi": (mp.cospi, ANY), "tanpi": (lambda x: mp.sinpi(x) / mp.cospi(x), ANY),
    "asinpi": (lambda x: mp.asin(x) / mp.pi, UNIT), "acospi": (lambda x: mp.acos(x) / mp.pi, UNIT),
    "atanpi": (lambda x: mp.atan(x) / mp.pi, ANY), "atan2pi": (lambda x, y: mp.atan2(x, y) / mp.pi, PAIR),
    "hypot": (mp.hypot, PAIR), "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), GROWING),
    "erf": (mp.erf, lambda p: [p.within(7)]), "erfc": (mp.erfc, lambda p: [p.within(28)]),
    "erfinv": (mp.erfinv, UNIT), "erfcinv": (erfcinv, lambda p: [p.mixed(1 + p.unit(), p.binades(most=0))]),
    "lgamma": (lgamma, lambda p: [p.mixed(p.anywhere(), p.near(2))]), "tgamma": (mp.gamma, lambda p: [p.within(180)]),
    "bessel_jn": (bessel(0), ORDERS), "bessel_yn": (bessel(1), ORDERS),
    "fmod": (remainder(int), PAIR), "remainder": (remainder(mp.nint), PAIR),
    "fma": (exactly(lambda x, y, z: x * y + z, spread), lambda p: [p.anywhere(), p.anywhere(), p.anywhere()]),
    "fdim": (lambda x, y: max(x - y, 0), PAIR), "fmax": (max, PAIR), "fmin": (min, PAIR),
    "ldexp": (lambda x, n: mp.ldexp(x, int(n)), lambda p: [p.anywhere(), np.rint(p.exponents(2))]),
    "logb": (lambda x: mp.frexp(x)[1] - 1, ANY), "ilogb": (lambda x: mp.frexp(x)[1] - 1, ANY),
}  # fmt: skip

PLANE, STRIP = lambda p: [p.plane(p.anywhere)], lambda p: [p.plane(lambda: p.exponents(np.e))]
WAVES = lambda p: [p.mixed(p.plane(lambda: p.within(60)), p.signed(p.binades(-20, 20)) + 1j * p.between(-2, 2))]
COMPLEX = {
    **{name: (exactly(REAL[name][0], spread), PLANE) for name in "sqrt log log2 log10 asin acos atan asinh acosh atanh".split()},
    **{name: (REAL[name][0], STRIP) for name in "exp exp2 exp10 sin cos tan sinh cosh tanh sinc".split()},
    "cbrt": (mp.cbrt, PLANE), "hankel_0": (hankel(0), WAVES), "hankel_1": (hankel(1), WAVES),
}  # fmt: skip
SLOW = ("bessel", "hankel", "erfcinv")


def line(task):
    name, kind, count = task
    dtype = {"SFloat": np.float32, "DFloat": np.float64, "SComplex": np.complex64, "DComplex": np.complex128}[kind]
    (function, domain), number = (COMPLEX[name], complex) if "Complex" in kind else (REAL[name], float)
    with np.errstate(all="ignore"):
        points = zip(*(column.astype(dtype) for column in domain(Points(dtype, count))))
    rows = []
    for point in points:
        try:
            value = function(*(mp.mpmathify(number(x)) for x in point))
        except (ValueError, ZeroDivisionError):  # A pole.
            continue
        value, scale = value if isinstance(value, tuple) else (value, abs(value))
        if np.isfinite(point).all() and scale < np.finfo(dtype).max / 2:
            rows.append([*map(number, point), number(value), number(value - mp.mpmathify(number(value))), float(scale)])
    *arguments, high, low, scale = (base64.b64encode(np.array(column).tobytes()).decode() for column in zip(*rows))
    return json.dumps({"function": name, "class": kind, "arguments": arguments, "high": high, "low": low, "scale": scale})


if __name__ == "__main__":
    count = int(sys.argv[1])
    groups = ((REAL, ("SFloat", "DFloat"), count), (COMPLEX, ("SComplex", "DComplex"), count // 2))
    tasks = [(name, kind, min(size, 2000) if name.startswith(SLOW) else size) for table, kinds, size in groups for name in table for kind in kinds]
    with multiprocessing.Pool() as pool:
        print(*pool.imap(line, tasks), sep="\n")
