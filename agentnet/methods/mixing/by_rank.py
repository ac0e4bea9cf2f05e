"""The trimmed mean and the median, which work on each coordinate and ignore W."""

from typing import Any

import numpy as np

from agentnet.agent.operation import operation
from agentnet.agent.selection import select, sort_columns
from agentnet.engine.arrays import Ints, Matrix, Vector
from agentnet.engine.groups import Board, Edges, Rows, edges_into, level, within
from agentnet.engine.kernels import helper, kernel
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.simd import LANES

MEDIAN = -1
# Sifting costs two comparisons a value for each one trimmed, and beyond this selecting is cheaper.
_MOST_SIFTED = 8
# Coordinates sifted together, which is few enough to stay in the first-level cache.
_TILE = 256
_SIEVE = (2 * _MOST_SIFTED + 1, _TILE)
# A median of so many is found by sorting in the sieve, several coordinates at once.
_FEWEST_SORTED, _MOST_SORTED = 7, 512


@helper
def _orderable(value: float) -> float:
    """A NaN counts as the greatest value, so that it is trimmed like any other lie."""
    return value if value < np.inf else np.inf


@helper
def _sum_by_sifting(board: Matrix, rows: Ints, trim: int, sieve: Matrix, out: Vector) -> None:
    """Adds each column of the board's `rows` to `out`, less its `trim` least and greatest.

    The sieve holds the least so far, then the greatest, and each new value is exchanged with them
    in turn. Nothing branches on a value, so many coordinates go through at once.
    """
    for first in range(0, len(out), _TILE):
        sums = out[first : first + _TILE]
        for seen in range(len(rows)):
            held = min(seen, 2 * trim)
            heard, passing = board[rows[seen], first:], sieve[held]
            for c in range(len(sums)):
                passing[c] = _orderable(heard[c])
            for at in range(held):
                less, more = (sieve[at], passing) if at < trim else (passing, sieve[at])
                for c in range(len(sums)):
                    a, b = less[c], more[c]
                    less[c], more[c] = a if a < b else b, b if a < b else a
            if seen >= 2 * trim:
                for c in range(len(sums)):
                    sums[c] += passing[c]


@helper
def _sum_by_selecting(board: Matrix, rows: Ints, trim: int, ranked: Vector, out: Vector) -> None:
    """The same sum, in a time that does not grow with `trim`."""
    count = len(rows)
    for c in range(len(out)):
        for at in range(count):
            ranked[at] = _orderable(board[rows[at], c])
        select(ranked, 0, count, trim)
        if count - trim > trim + 1:
            select(ranked, trim + 1, count, count - trim - 1)
        for at in range(trim, count - trim):
            out[c] += ranked[at]


@helper
def _sum_by_sorting(board: Matrix, rows: Ints, trim: int, room: Vector, out: Vector) -> None:
    count = len(rows)
    tile = len(room) // count // LANES * LANES
    for first in range(0, len(out), tile):
        sums = out[first : first + tile]
        width = len(sums)
        for at in range(count):
            heard, held = board[rows[at], first:], room[at * width :]
            for c in range(width):
                held[c] = _orderable(heard[c])
        sort_columns(room, count, width)
        for at in range(trim, count - trim):
            for c in range(width):
                sums[c] += room[at * width + c]


@helper
def _rank(
    board: Matrix, own: int, rows: Ints, trim: int, ranked: Vector, sieve: Matrix, out: Vector
) -> None:
    """The trimmed mean. For the median, the agent's own is among `rows`, and most are trimmed."""
    count, median = len(rows), trim == MEDIAN
    dropped = (count - 1) // 2 if median else trim
    for c in range(len(out)):
        out[c] = 0.0 if median else board[own, c]
    if count > 2 * dropped:
        if median and _FEWEST_SORTED <= count <= _MOST_SORTED:
            _sum_by_sorting(board, rows, dropped, sieve.reshape(sieve.size), out)
        elif dropped <= _MOST_SIFTED:
            _sum_by_sifting(board, rows, dropped, sieve, out)
        else:
            _sum_by_selecting(board, rows, dropped, ranked, out)
        terms = count - 2 * dropped + (not median)
        for c in range(len(out)):
            out[c] /= terms


@kernel
def by_rank(
    k: int,
    rows: Rows,
    edges: Edges,
    board: Board,
    trim: int,
    places: Ints,
    ranked: Vector,
    sieve: Matrix,
    mixed: Matrix,
) -> None:
    """Reads the messages where they lie on the board."""
    first = level(board, k)
    for row in within(rows.span):
        own = first + board.own_column + row
        places[0], count = own, int(trim == MEDIAN)
        for edge in edges_into(edges, row):
            places[count] = first + edges.slot[edge]
            count += edges.on[edge] | edges.fresh[edge]
        _rank(board.messages, own, places[:count], trim, ranked, sieve, mixed[row])


class ByRank:
    """The same, for vectors that something has changed since."""

    def __init__(self, trim: int) -> None:
        self.trim = trim

    def __call__(self, own: Any, heard: Any, weights: Any) -> Any:
        return _of_rows(np.vstack([own, heard]), self.trim)[0]


@operation(
    lambda x, trim: [
        (x.shape[1:], float),
        (x.shape[:1], int),
        (x.shape[:1], float),
        (_SIEVE, float),
    ]
)
def _of_rows(x: Matrix, trim: int, out: Vector, rows: Ints, ranked: Vector, sieve: Matrix) -> None:
    for row in range(len(x)):
        rows[row] = row
    _rank(x, 0, rows[int(trim != MEDIAN) :], trim, ranked, sieve, out)


def ranking_part(trim: int, most_neighbours: int) -> Part:
    shared = {
        "trim": trim,
        "places": Filled((most_neighbours + 1,), dtype="int64"),
        "ranked": Filled((most_neighbours + 1,)),
        "sieve": Filled(_SIEVE),
    }
    return Part([Stage(Phase.MIX, by_rank)], shared).owned_by("mixing")
