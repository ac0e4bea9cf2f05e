"""Several floats at a time, for rows that are too short for LLVM to vectorise well.

Lanes take the arithmetic, comparison and logical operators, with lanes or with one number. Each
lane is rounded as a plain float would be, on any CPU. These bodies say what the functions mean.
Compiled code uses `simd_lowering`, takes a pointer or a vector for `values`, needs each `width`,
`size` and `rows` to be a literal, and checks no bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

LANES = 4


def load(values: Any, at: int, width: int = LANES) -> Any:
    return values[at : at + width].copy()


def store(values: Any, at: int, lanes: Any) -> None:
    values[at : at + len(lanes)] = lanes


def spread(number: Any, width: int) -> Any:
    return np.full(width, number, np.float64)


def total(lanes: Any) -> Any:
    """Groups of four are added lane by lane, then across, and then the rest one by one."""
    whole = len(lanes) - len(lanes) % LANES
    if not whole:
        return sum(lanes[1:], lanes[0])
    a, b, c, d = np.add.reduce(lanes[:whole].reshape(-1, LANES))
    return sum(lanes[whole:], (a + c) + (b + d))


def dots(values: Any, at: int, stride: int, rows: int, lanes: Any) -> Any:
    """The product of `lanes` with each of so many rows. Compiled, they are summed side by side."""
    return np.array([load(values, at + row * stride, len(lanes)) @ lanes for row in range(rows)])


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(condition, chosen, otherwise)[()]


def root(lanes: Any) -> Any:
    return np.sqrt(lanes)


def fma(one: Any, other: Any, term: Any) -> Any:
    """Compiled, it rounds once."""
    return one * other + term


def _of_lanes(name: str) -> Callable[..., Any]:
    def function(*lanes: Any) -> Any:
        return getattr(np, name)(*lanes)

    function.__name__ = name
    return function


# NumPy's functions of these names, for lanes alone. `simd_math` has their formulas.
FUNCTIONS = (
    *("exp", "expm1", "log", "log1p", "logaddexp", "power", "sin", "cos", "tanh"),
    *("floor", "ceil", "rint", "trunc", "copysign"),
)
globals().update({name: _of_lanes(name) for name in FUNCTIONS})


def finite(lanes: Any) -> bool:
    return bool(np.isfinite(lanes).all())


def stack_floats(size: int) -> Any:
    """Memory that lasts for one call, and that the compiler keeps in registers if it can."""
    return np.zeros(size)


def stack_ints(size: int) -> Any:
    return np.zeros(size, np.int64)


def shifted(values: Any, at: int) -> Any:
    return values[at:]


def window(values: Any, shape: tuple[int, ...]) -> Any:
    """The array of this shape that starts at `values`."""
    return values[: int(np.prod(shape))].reshape(shape)


def high_product(one: Any, other: Any) -> Any:
    """The upper half of the product of two unsigned 64-bit integers."""
    return np.uint64(int(one) * int(other) >> 64)
