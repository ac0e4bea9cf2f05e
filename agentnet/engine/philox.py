"""The draws of `random.Draws.at`, for compiled code: NumPy's Philox, and its ways to shape it.

A generator is GENERATOR_SIZE integers: the key, the counter, how many words are buffered and how
many of those used, the spare half of a word or -1, and the buffer.
"""

import math
from typing import Any

import numpy as np
from numba.np.random import _constants as ziggurat

from agentnet.engine.kernels import helper
from agentnet.engine.simd import high_product, stack_floats

KEY, COUNT, WHO, ROUND, FILLED, USED, SPARE, BUFFER = range(8)
_MOST_BLOCKS = 8
GENERATOR_SIZE = BUFFER + 4 * _MOST_BLOCKS

_M0, _M1 = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_W0, _W1 = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)
_K, _W, _F = ziggurat.ki_double, ziggurat.wi_double, ziggurat.fi_double
_TAIL, _INVERSE_TAIL = ziggurat.ziggurat_nor_r, ziggurat.ziggurat_nor_inv_r
_HALF = 0xFFFFFFFF


@helper
def seed(state: Any, key: int, who: int, round: int) -> None:
    state[KEY], state[COUNT], state[WHO], state[ROUND] = key, 0, who, round
    state[FILLED], state[USED], state[SPARE] = 0, 0, -1


@helper
def expect(state: Any, words: int) -> None:
    """If the buffer is empty, fill it for so many. Blocks that are computed together overlap."""
    if state[USED] < state[FILLED]:
        return
    blocks = min((words + 3) // 4, _MOST_BLOCKS)
    for block in range(blocks):
        _philox(state, state[COUNT] + block + 1, BUFFER + 4 * block)
    state[COUNT], state[FILLED], state[USED] = state[COUNT] + blocks, 4 * blocks, 0


@helper
def _philox(state: Any, count: int, at: int) -> None:
    """Philox4x64-10 (Salmon, Moraes, Dror and Shaw, 2011)."""
    a, b = np.uint64(count), np.uint64(0)
    c, d = np.uint64(state[WHO]), np.uint64(state[ROUND])
    low, high = np.uint64(state[KEY]), np.uint64(0)
    for _ in range(10):
        a, b, c, d = (
            high_product(_M1, c) ^ b ^ low,
            _M1 * c,
            high_product(_M0, a) ^ d ^ high,
            _M0 * a,
        )
        low, high = low + _W0, high + _W1
    state[at], state[at + 1] = np.int64(a), np.int64(b)
    state[at + 2], state[at + 3] = np.int64(c), np.int64(d)


@helper
def word(state: Any) -> int:
    expect(state, 1)
    return _buffered(state)


@helper
def _buffered(state: Any) -> int:
    state[USED] += 1
    return state[BUFFER - 1 + state[USED]]  # type: ignore[no-any-return]


@helper
def random(state: Any) -> float:
    return ((word(state) >> 11) & (2**53 - 1)) * 2.0**-53


@helper
def standard_normals(state: Any, out: Any, count: int) -> None:
    """Marsaglia and Tsang's ziggurat."""
    at = 0
    while at < count:
        expect(state, count - at)
        bits = _buffered(state)
        layer, size = bits & 255, (bits >> 9) & (2**52 - 1)
        out[at] = x = size * _W[layer] * (1 - ((bits >> 7) & 2))
        if size < np.int64(_K[layer]):
            at += 1
        elif layer == 0:
            out[at] = _tail(state) * (1 - ((size >> 7) & 2))
            at += 1
        else:
            at += (_F[layer - 1] - _F[layer]) * random(state) + _F[layer] < math.exp(-0.5 * x * x)


@helper
def _tail(state: Any) -> float:
    while True:
        beyond: float = -_INVERSE_TAIL * math.log1p(-random(state))
        if -2.0 * math.log1p(-random(state)) > beyond * beyond:
            return _TAIL + beyond  # type: ignore[no-any-return]


@helper
def standard_normal(state: Any) -> float:
    out = stack_floats(1)
    standard_normals(state, out, 1)
    return out[0]  # type: ignore[no-any-return]


@helper
def below(state: Any, count: int) -> int:
    """One of 0..count-1, for a count below 2³¹, by Lemire's method on half a word."""
    while count > 1:
        half, state[SPARE] = state[SPARE], -1
        if half < 0:
            bits = word(state)
            half, state[SPARE] = bits & _HALF, (bits >> 32) & _HALF
        product: int = half * count
        if product & _HALF >= count or product & _HALF >= (_HALF + 1 - count) % count:
            return product >> 32
    return 0
