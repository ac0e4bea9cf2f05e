"""Random draws as pure functions of (seed, purpose, agent or link, round).

Nothing depends on placement or on the order of calls, and drawing for one purpose leaves every
other as it was.
"""

import hashlib
import math

import numpy as np

from agentnet.engine.arrays import IntMatrix, Ints, Matrix, Vector
from agentnet.engine.kernels import helper, vectorised

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def random_key(seed: int, purpose: str) -> int:
    """The key of one purpose's draws; it fits a kernel's `int`."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}".encode()).digest()[:8]) >> 1


def generator(seed: int, purpose: str) -> np.random.Generator:
    """For draws that are made once, before the run: graphs, data and starting points."""
    return np.random.default_rng(random_key(seed, purpose))


class Draws:
    """A NumPy generator that can be set to the start of any (agent or link, round)'s own stream."""

    def __init__(self, key: int) -> None:
        self._bits = np.random.Philox(key=key)
        self._generator = np.random.Generator(self._bits)
        self._counter = [0, 0, 0, 0]
        self._state = self._bits.state
        self._state["state"] = {"counter": self._counter, "key": [key, 0]}  # type: ignore[typeddict-item]
        self._state["buffer"] = [0, 0, 0, 0]  # type: ignore[typeddict-item]

    def at(self, who: int, round: int) -> np.random.Generator:
        self._counter[2:] = who, round
        self._bits.state = self._state
        return self._generator


@helper
def fold(key: int, number: int) -> int:
    """A new key from a key and a number: the `number`-th output of SplitMix64 seeded with `key`."""
    x = np.uint64(key) + (np.uint64(number) + np.uint64(1)) * _GOLDEN
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> np.uint64(31)))  # type: ignore[return-value]


@helper
def uniform(key: int, index: int) -> float:
    """The `index`-th draw from [0, 1) under a key such as `fold(fold(key, agent), round)`."""
    return np.int64(np.uint64(fold(key, index)) >> np.uint64(11)) * 2.0**-53


@helper
def _in_square(key: int, attempt: int) -> tuple[float, float]:
    """A uniform point's x, and its squared radius."""
    x = 2.0 * uniform(key, 2 * attempt) - 1.0
    y = 2.0 * uniform(key, 2 * attempt + 1) - 1.0
    return x, x * x + y * y


@helper
def _is_rejected(radius: float) -> bool:
    return (radius <= 0.0) | (radius >= 1.0)


@helper
def _polar(x: float, radius: float, log_radius: float) -> float:
    return x * math.sqrt(-2.0 * log_radius / radius)


@helper
def normal(key: int, index: int) -> float:
    """The `index`-th standard normal draw under `key`, by Marsaglia's polar method."""
    key, attempt = fold(key, index), 0
    while True:
        x, radius = _in_square(key, attempt)
        if not _is_rejected(radius):
            return _polar(x, radius, math.log(radius))
        attempt += 1


@vectorised
@helper
def normals(index: Ints, ints: IntMatrix, floats: Matrix) -> None:
    """floats[0, i] = normal(ints[0, i], index[i]). They have 2 and 4 rows, as room to work.

    Each pass is vectorised or has no branch on a draw, which the processor would guess wrong.
    """
    keys, rejected, count = ints[0], ints[1], len(index)
    out, radii, logs = floats[0], floats[1], floats[2]
    for at in range(count):
        keys[at] = fold(keys[at], index[at])
        out[at], radii[at] = _in_square(keys[at], 0)
        rejected[at] = _is_rejected(radii[at])
    _accept(count, ints, floats)
    for at in range(count):
        out[at] = _polar(out[at], radii[at], logs[at])


@helper
def _accept(count: int, ints: IntMatrix, floats: Matrix) -> None:
    """Draw again for the points that are rejected, until none is. Then take the radii's logs."""
    keys, places, left, attempt = ints[0], ints[1], 0, 1
    out, radii, new_x, new_radii = floats[0], floats[1], floats[2], floats[3]
    for at in range(count):
        is_rejected = places[at]
        keys[np.uint64(left)], places[np.uint64(left)] = keys[at], at
        left += is_rejected
    while left:
        _draw_points(keys[:left], attempt, new_x, new_radii)
        tried, left, attempt = left, 0, attempt + 1
        for at in range(tried):
            place, radius = places[at], new_radii[at]
            out[np.uint64(place)], radii[np.uint64(place)] = new_x[at], radius
            keys[np.uint64(left)], places[np.uint64(left)] = keys[at], place
            left += _is_rejected(radius)
    for at in range(count):
        floats[2, at] = math.log(radii[at])


@vectorised
@helper
def _draw_points(keys: Ints, attempt: int, x: Vector, radii: Vector) -> None:
    for at in range(len(keys)):
        x[at], radii[at] = _in_square(keys[at], attempt)


@helper
def pick(cumulative: Vector, draw: float) -> int:
    """The first index whose cumulative weight exceeds `draw` (in [0, 1)) times the total."""
    target = draw * cumulative[len(cumulative) - 1]
    low, size = 0, len(cumulative)
    while size > 1:
        half = size >> 1
        low += half * int(cumulative[low + half - 1] <= target)
        size -= half
    return low
