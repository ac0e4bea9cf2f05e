"""exp, log and their kin as LLVM code for vectors: reduce the argument, then sum a Taylor series.

Each is within three last digits. Where its series does not hold, a lane gets the C library's.
"""

import math
from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import partialmethod
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils

_WORD = ir.IntType(64)
# Adding it rounds a float to an integer, and leaves that in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_SMALLEST, _LARGEST = float(np.finfo(float).tiny), float(np.finfo(float).max)
_MOST_RADIANS, _HIGHEST_POWER = 2.0**20, 16.0


def _parts(number: Decimal, first: float) -> list[float]:
    """Three floats whose sum is the number."""
    second = float(number - Decimal(first))
    return [first, second, float(number - Decimal(first) - Decimal(second))]


with localcontext(prec=60):
    # Its first part is short, so that a product with an exponent is exact.
    _LN_2 = _parts(Decimal(2).ln(), round(math.log(2) * 2**32) / 2**32)
    _HALF_PI = _parts(Decimal("1.57079632679489661923132169163975144209858469968755"), math.pi / 2)


def call_llvm(name: str, builder: Any, *values: Any) -> Any:
    kind = values[0].type
    count, prototype = getattr(kind, "count", None), ir.FunctionType(kind, [kind] * len(values))
    full = f"llvm.{name}.{f'v{count}' if count else ''}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, full), values)


class Floats:
    """An LLVM vector of floats, with Python's operators. Comparisons give plain LLVM masks."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self._words = ir.VectorType(_WORD, value.type.count)

    def _plain(self, other: Self | float) -> Any:
        kind = self.value.type
        return other.value if isinstance(other, Floats) else kind([float(other)] * kind.count)

    def like(self, value: Any) -> "Floats":
        """From a number, or from an LLVM vector of floats or of their bits."""
        plain = self._plain(value) if isinstance(value, float) else value
        return Floats(self.builder, self.builder.bitcast(plain, self.value.type))

    def __add__(self, other: Self | float) -> "Floats":
        return self.like(self.builder.fadd(self.value, self._plain(other)))

    def __sub__(self, other: Self | float) -> "Floats":
        return self.like(self.builder.fsub(self.value, self._plain(other)))

    def __mul__(self, other: Self | float) -> "Floats":
        return self.like(self.builder.fmul(self.value, self._plain(other)))

    def __truediv__(self, other: Self | float) -> "Floats":
        return self.like(self.builder.fdiv(self.value, self._plain(other)))

    def _compare(self, symbol: str, other: Any) -> Any:
        return self.builder.fcmp_ordered(symbol, self.value, self._plain(other))

    __lt__, __gt__ = partialmethod(_compare, "<"), partialmethod(_compare, ">")
    equals = partialmethod(_compare, "==")

    def __neg__(self) -> "Floats":
        return self.like(self.builder.fneg(self.value))

    def __abs__(self) -> "Floats":
        return self.call("fabs")

    def call(self, name: str, *others: Any) -> "Floats":
        return self.like(call_llvm(name, self.builder, self.value, *map(self._plain, others)))

    def fma(self, factor: Any, term: Any) -> "Floats":
        return self.call("fma", factor, term)

    def unless(self, mask: Any, other: Any) -> "Floats":
        return self.like(self.builder.select(mask, self._plain(other), self.value))

    def within(self, low: float, high: float) -> Any:
        return self.builder.and_(self._compare(">=", low), self._compare("<=", high))

    def clipped(self, low: float, high: float) -> "Floats":
        """A NaN passes both comparisons by."""
        return self.unless(self < low, low).unless(self > high, high)

    @property
    def bits(self) -> Any:
        return self.builder.bitcast(self.value, self._words)

    def words(self, number: int) -> Any:
        return self._words([number] * self._words.count)

    def rounded(self, factor: float) -> tuple["Floats", Any]:
        """The integer nearest to the product, as floats and as integers."""
        shifted = self.fma(factor, _ROUNDER)
        return shifted - _ROUNDER, self.builder.sub(shifted.bits, self.like(_ROUNDER).bits)

    def two_to(self, n: Any) -> "Floats":
        return self.like(self.builder.shl(self.builder.add(n, self.words(1023)), self.words(52)))

    def series(self, coefficients: list[float]) -> "Floats":
        """By Estrin's scheme, whose chain of operations is a third as long as Horner's."""
        terms, power = [self.like(it) for it in coefficients], self
        while len(terms) > 1:
            pairs, odd = zip(terms[::2], terms[1::2], strict=False), terms[-1:] * (len(terms) % 2)
            terms, power = [high.fma(power, low) for low, high in pairs] + odd, power * power
        return terms[0]

    def if_holds(self, mask: Any, name: str, x: "Floats", *rest: "Floats") -> "Floats":
        """Elsewhere the C library's `name` of the arguments, which is called only if need be."""
        builder = self.builder
        flags, before = builder.bitcast(mask, ir.IntType(mask.type.count)), builder.block
        with builder.if_then(builder.icmp_signed("!=", flags, flags.type(-1)), likely=False):
            mended, rare = x.call(name, *rest).unless(mask, self), builder.block
        result = builder.phi(self.value.type)
        result.add_incoming(self.value, before)
        result.add_incoming(mended.value, rare)
        return Floats(builder, result)


def _reduced(x: Floats) -> tuple[Any, Floats, Floats]:
    """n and r with x = n·ln 2 + r, and (exp(r) − 1 − r)/r²."""
    n, whole = x.rounded(1 / math.log(2))
    r = n.fma(-_LN_2[1], n.fma(-_LN_2[0], x))
    return whole, r, r.series([1 / math.factorial(power) for power in range(2, 14)])


def _scaled(x: Floats, n: Any) -> Floats:
    """x·2ⁿ in two factors, since 2ⁿ itself may not be a float."""
    half = x.builder.ashr(n, x.words(1))
    return x * x.two_to(half) * x.two_to(x.builder.sub(n, half))


def exp(x: Floats) -> Floats:
    # Beyond these the result is 0 or ∞ anyway.
    n, r, rest = _reduced(x.clipped(-750.0, 710.0))
    return _scaled(rest.fma(r, 1.0).fma(r, 1.0), n)


def _small_expm1(x: Floats) -> Floats:
    n, r, rest = _reduced(x.clipped(-40.0, 40.0))
    return rest.fma(r * r, r).fma(x.two_to(n), x.two_to(n) - 1.0)


def expm1(x: Floats) -> Floats:
    return _small_expm1(x).unless(x > 40.0, exp(x)).call("copysign", x)


def tanh(x: Floats) -> Floats:
    t = _small_expm1(abs(x) * 2.0)
    return (t / (t + 2.0)).call("copysign", x)


def _long_log(x: Floats) -> tuple[Floats, Floats]:
    """Two floats whose sum is log x: n·ln 2 + 2·artanh(s), with x = 2ⁿ(1 + f) and s = f/(2 + f)."""
    builder = x.builder
    whole = builder.ashr(builder.sub(x.bits, x.like(math.sqrt(0.5)).bits), x.words(52))
    n = x.like(builder.add(whole, x.like(_ROUNDER).bits)) - _ROUNDER
    f = x.like(builder.sub(x.bits, builder.shl(whole, x.words(52)))) - 1.0
    s, half_square = f / (f + 2.0), f * 0.5 * f
    series = (s * s).series([2 / power for power in range(3, 23, 2)])
    # 2s = f − f²/2 + s·f²/2. The large terms are added first, and what that rounds off is kept.
    large, near = n * _LN_2[0], f - half_square
    high = large + near
    lost = (large - high + near) + (f - near - half_square) - (f * 0.5).fma(f, -half_square)
    return high, s.fma(series.fma(s * s, half_square), n.fma(_LN_2[1], lost))


def log(x: Floats) -> Floats:
    high, low = _long_log(x)
    return (high + low).if_holds(x.within(_SMALLEST, _LARGEST), "log", x)


def log1p(x: Floats) -> Floats:
    high, low = _long_log(u := x + 1.0)
    result = (high + (low + (x - (u - 1.0)) / u)).call("copysign", x)
    return result.if_holds(u.within(_SMALLEST, _LARGEST), "log", u)


def logaddexp(a: Floats, b: Floats) -> Floats:
    gap = abs(a - b).unless(a.equals(b), 0.0)
    return a.unless(b > a, b) + log1p(exp(-gap))


def power(x: Floats, y: Floats) -> Floats:
    """exp(y·log|x|), with the digits of that product that a float cannot hold."""
    builder, (high, low) = x.builder, _long_log(abs(x))
    logarithm = high + low
    product = y * logarithm
    lost = y.fma(high - logarithm + low, y.fma(logarithm, -product))
    size = exp(product)
    whole, half = (it.equals(it.call("rint")) for it in (y, y * 0.5))
    result = size.fma(lost, size)
    holds = builder.and_(abs(x).within(_SMALLEST, _LARGEST), builder.or_(x > 0.0, whole))
    holds = builder.and_(holds, builder.and_(abs(y) < _HIGHEST_POWER, abs(product) < 700.0))
    return result.call("copysign", x).unless(half, result).if_holds(holds, "pow", x, y)


def _wave(name: str, quarters: int, x: Floats) -> Floats:
    """sin(x + quarters·π/2), from the sine or the cosine of r = x − n·π/2."""
    builder, (n, whole) = x.builder, x.rounded(2 / math.pi)
    r = x
    for part in _HALF_PI:
        r = n.fma(-part, r)
    square, terms = r * r, [(-1) ** (it // 2) / math.factorial(it) for it in range(2, 18)]
    sine = square.series(terms[1::2]).fma(square * r, r).unless(x.equals(0.0), x)
    cosine = square.series(terms[::2]).fma(square, 1.0)
    turn = builder.add(whole, x.words(quarters))
    odd, negative = (
        builder.icmp_signed("!=", builder.and_(turn, x.words(bit)), x.words(0)) for bit in (1, 2)
    )
    result = sine.unless(odd, cosine)
    return result.unless(negative, -result).if_holds(abs(x) < _MOST_RADIANS, name, x)


def _exactly(name: str) -> Callable[..., Floats]:
    return lambda x, *rest: x.call(name, *rest)


FUNCTIONS: dict[str, Callable[..., Floats]] = {
    **{it.__name__: it for it in (exp, expm1, tanh, log, log1p, logaddexp, power)},
    "sin": lambda x: _wave("sin", 0, x),
    "cos": lambda x: _wave("cos", 1, x),
    **{it: _exactly(it) for it in ("floor", "ceil", "rint", "trunc", "copysign")},
}
