"""Order statistics for kernels."""

import numpy as np

from agentnet.engine.arrays import Vector
from agentnet.engine.kernels import helper
from agentnet.engine.random import uniform
from agentnet.engine.simd import LANES, load, store, where


@helper
def _bring_forward(values: Vector, low: int, high: int, bound: float, or_equal: bool) -> int:
    """Moves the values below `bound` to the front of `values[low:high]`, and returns their end.

    Every value is swapped, since the processor would guess a branch wrong half of the time.
    """
    end = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        value = values[at]
        values[at] = values[end]
        values[end] = value
        end += np.uint64(value <= bound if or_equal else value < bound)
    return np.int64(end)  # type: ignore[return-value]


@helper
def select(values: Vector, low: int, high: int, rank: int) -> float:
    """Reorders `values[low:high]` so that nothing before `rank` is greater and none after is less.

    Quickselect, in linear time on average. `values` must hold no NaN.
    """
    while high - low > 1:
        # A place that is scattered, so that no orderly input is slow, yet the same in every run.
        pivot = values[low + int(uniform(low, high) * (high - low))]
        split = _bring_forward(values, low, high, pivot, False)
        if split == low:
            split = _bring_forward(values, low, high, pivot, True)
            if rank < split:
                break
        low, high = (low, split) if rank < split else (split, high)
    return values[rank]  # type: ignore[no-any-return]


@helper
def _order(values: Vector, low: int, high: int, count: int) -> None:
    """Of the `count` values from `low` and as many from `high`, each pair's less goes to `low`."""
    whole = count - count % LANES
    for at in range(0, whole, LANES):
        one, other = load(values, low + at, 4), load(values, high + at, 4)
        swap = (other < one) | (one != one)
        store(values, low + at, where(swap, other, one))
        store(values, high + at, where(swap, one, other))
    for at in range(whole, count):
        left, right = np.uint64(low + at), np.uint64(high + at)
        a, b = values[left], values[right]
        swaps = (b < a) | (a != a)
        values[left], values[right] = where(swaps, b, a), where(swaps, a, b)


@helper
def sort_columns(values: Vector, rows: int, columns: int) -> None:
    """Sorts each column of the matrix that `values` starts with, NaNs last.

    Batcher's merge exchange (Knuth, 5.2.2M). Which pairs are compared depends on no value, so
    nothing is mispredicted, and whole runs of rows go through the lanes together.
    """
    top = 1
    while 2 * top < rows:
        top *= 2
    run = top
    while run:
        first, gap, reach = 0, run, top
        while gap:
            for row in range(first, rows - gap, 2 * run):
                count = min(run, rows - gap - row)
                _order(values, row * columns, (row + gap) * columns, count * columns)
            first, gap, reach = run, reach - run, reach // 2
        run //= 2
