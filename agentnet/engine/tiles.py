"""Several rounds for a few agents at a time, so that a large block is read from the cache.

A tile is a run of rows. It takes half a round, sending or receiving, as soon as its neighbouring
tiles have taken the half before: an order that separate processes may fall into anyway.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agentnet.engine import compiler
from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.engine.compiler import BoundKernel, call_kernel
from agentnet.engine.kernels import jit

# The bytes of one tile, and of all those that are under way together.
TILE, UNDER_WAY = 1 << 16, 1 << 23
# A pass is not interrupted, so it has at most so many rounds, and goes over so many bytes in all.
_MOST_ROUNDS, _MOST_BYTES = 16, 1 << 33


class Tiles:
    """For a block of all agents, whose arrays take `size` bytes and whose stages are `rowwise`."""

    def __init__(
        self,
        arrays: dict[str, Any],
        size: int,
        send: Sequence[BoundKernel],
        receive: Sequence[BoundKernel],
    ) -> None:
        rows = len(arrays["agents"])
        height = max(1, rows * TILE // size)
        starts = np.append(np.arange(0, rows, height), rows)
        times = _times(arrays["edge_row"] // height, arrays["edge_sender"] // height, starts, size)
        # With fewer than two rounds to a pass, tiles gain nothing.
        self.rounds = len(times) // 2
        order = np.divmod(np.argsort(times, axis=None, kind="stable"), len(starts) - 1)
        self._arguments: tuple[Any, ...] = (
            compiler.table([*send, *receive]),
            2 * len(send),
            np.column_stack(order),
            np.column_stack([starts, arrays["edge_start"][starts]]),
            *(arrays[name] for name in ("span", "edge_span", "halt")),
        )

    def run(self, start: int, stop: int) -> int:
        """As a `Runner`."""
        for first in range(start, stop, self.rounds):
            if halted := _pass(first, min(first + self.rounds, stop), *self._arguments):
                return halted
        return 0


def _times(receivers: Ints, senders: Ints, starts: Ints, size: int) -> list[Ints]:
    """For each half round of a pass, when each tile takes it. Tile t first sends at time t."""
    count = len(starts) - 1
    one, other = np.divmod(np.unique((receivers * count + senders)[receivers != senders]), count)
    # A sender must not overwrite what is yet to be read, so waiting goes both ways.
    one, other = np.append(one, other), np.append(other, one)
    times, rounds = [np.arange(count)], 1.0
    while len(times) < 2 * int(rounds):
        times.append(times[-1].copy())
        np.maximum.at(times[-1], one, times[-2][other])
        reach = max(float(np.median(times[1] - times[0])), 1) * size / count
        rounds = min(_MOST_ROUNDS, UNDER_WAY / (2 * reach), _MOST_BYTES / size)
    return times


@jit
def _pass(
    start: int,
    stop: int,
    table: Ints,
    middle: int,
    order: IntMatrix,
    starts: IntMatrix,
    span: Ints,
    edge_span: Ints,
    halt: Ints,
) -> int:
    """Of the halts that it meets, it keeps the one that comes first by round, kernel and row."""
    first, why = (stop, 0, 0), (0, 0, 0)
    for task in range(len(order)):
        half, tile = order[task, 0], order[task, 1]
        k = start + half // 2
        if k >= stop or k > first[0]:
            continue
        span[0], span[1] = starts[tile, 0], starts[tile + 1, 0]
        edge_span[0], edge_span[1] = starts[tile, 1], starts[tile + 1, 1]
        for at in range(middle, len(table), 2) if half % 2 else range(0, middle, 2):
            call_kernel(table[at], table[at + 1], k)
            if halt[0]:
                if (k, at, tile) < first:
                    first, why = (k, at, tile), (halt[0], halt[1], halt[2])
                halt[0] = 0
    span[0], span[1], edge_span[0], edge_span[1] = 0, starts[-1, 0], 0, starts[-1, 1]
    halt[0], halt[1], halt[2] = why
    return first[0] + 1 if halt[0] else 0
