"""What methods and problems may call beside NumPy. Each works on real arrays and traced ones."""

from typing import Any

import numpy as np

from agentnet.agent.operation import operation
from agentnet.agent.selection import select, sort_columns
from agentnet.agent.symbolic import expressions as ex
from agentnet.agent.symbolic.array import Traced, is_traced, lift
from agentnet.engine import random
from agentnet.engine.arrays import IntMatrix, Ints, Matrix, Vector
from agentnet.engine.simd import LANES, load, store, where

_WORTH_A_BATCH = 8

_FEW = 16


def add_rows(start: Any, rows: Any) -> Any:
    """start + rows[0] + rows[1] + …, in that order, on either back end."""
    if is_traced((start, rows)):
        terms, first = lift(rows).astype(float), lift(start).astype(float)
        return Traced(ex.reduce(ex.IN_ORDER, terms.node, 0, first.node))
    return sum(rows, start + np.zeros(np.shape(rows)[1:]))


def require(condition: Any, cause: str) -> None:
    """Stop the run with a ValueError unless all of `condition` holds."""
    if is_traced(condition):
        ex.check(condition.node, f"ValueError: {cause}")
    elif not np.all(condition):
        raise ValueError(cause)


def fold(key: Any, number: Any) -> Any:
    """A new key from a key and an integer, such as an agent or a round."""
    if is_traced((key, number)):
        return Traced(ex.elementwise("fold", lift(key).node, lift(number).node))
    with np.errstate(over="ignore"):
        return random.fold(key, number)


def uniform(key: Any, index: Any) -> Any:
    """The draws from [0, 1) with these numbers under `key`. Asking again gives the same."""
    if is_traced((key, index)):
        return Traced(ex.elementwise("uniform", lift(key).node, lift(index).node, kind="f"))
    with np.errstate(over="ignore"):
        return random.uniform(key, index)


def normal(key: Any, index: Any) -> Any:
    """Likewise, standard normal draws."""
    many = np.ndim(index) == 1 and not is_traced(np.shape(index)) and len(index) >= _WORTH_A_BATCH
    if is_traced((key, index)) and (np.ndim(key) or not many):
        return Traced(ex.elementwise("normal", lift(key).node, lift(index).node, kind="f"))
    return _normals(key, np.ravel(index))[0][0].reshape(np.shape(index))[()]


@operation(lambda key, index: [((4, *index.shape), float), ((2, *index.shape), int)])
def _normals(key: int, index: Ints, floats: Matrix, ints: IntMatrix) -> None:
    for at in range(len(index)):
        ints[0, at] = key
    random.normals(index, ints, floats)


def top_k(x: Any, k: int) -> Any:
    """The vector x with all but its k largest magnitudes zeroed. Among equals, the first stay."""
    k = _checked_count(k, x)
    return _top_k_of_few(1.0 * x, k) if len(x) <= _FEW else _top_k(1.0 * x, k)[0]


def random_k(x: Any, k: int, key: Any) -> Any:
    """The vector x with all but a uniformly random k of its entries zeroed."""
    return _random_k(1.0 * x, _checked_count(k, x), key)


def _checked_count(k: int, x: Any) -> int:
    if np.ndim(x) != 1 or not 1 <= int(k) <= len(x):
        raise ValueError(f"cannot keep {k} entries of an array of shape {np.shape(x)}")
    return int(k)


@operation(lambda x, k: [(x.shape, float)])
def _top_k_of_few(x: Vector, kept: int, out: Vector) -> None:
    """Each entry counts those that beat it. With no branch, that is quicker than selecting."""
    for at in range(len(x)):
        beaten = 0
        for other in range(len(x)):
            beaten += abs(x[other]) > abs(x[at])
            beaten += (abs(x[other]) == abs(x[at])) & (other < at)
        out[at] = x[at] if beaten < kept else 0.0


@operation(lambda x, k: [(x.shape, float)] * 2)
def _top_k(x: Vector, kept: int, out: Vector, magnitudes: Vector) -> None:
    size = len(x)
    for at in range(size):
        magnitudes[at] = abs(x[at]) if x[at] == x[at] else np.inf
    least, ties = select(magnitudes, 0, size, size - kept), 0
    for at in range(size - kept, size):
        ties += magnitudes[at] == least
    for at in range(size):
        tied = abs(x[at]) == least and ties > 0
        ties -= tied
        out[at] = 0.0 if abs(x[at]) <= least and not tied else x[at]


@operation(lambda x, k, key: [(x.shape, float)])
def _random_k(x: Vector, wanted: int, key: int, out: Vector) -> None:
    """Knuth's selection sampling. Drawing first, no draw waits for the choice before it."""
    for at in range(len(x)):
        out[at] = random.uniform(key, at) * (len(x) - at)
    for at in range(len(x)):
        # Against an integer, the whole part decides.
        chosen = int(out[at]) < wanted
        out[at] = where(chosen, x[at], 0.0)
        wanted -= chosen


@operation(lambda x: [(x.shape, int), ((1,), int)])
def nonzero(x: Vector, places: Ints, count: Ints) -> None:
    count[0] = 0
    for at in range(len(x)):
        places[count[0]] = at
        count[0] += x[at] != 0.0


@operation(lambda x: [((1, x.shape[1]), int)])
def argmax(x: Matrix, places: IntMatrix) -> None:
    """Down each column, as are the next two. As in NumPy, the first NaN wins."""
    for column in range(x.shape[1]):
        best = 0
        for row in range(1, len(x)):
            if not x[row, column] <= x[best, column] and x[best, column] == x[best, column]:
                best = row
        places[0, column] = best


@operation(lambda x: [(x.shape, float)])
def cumsum(x: Matrix, out: Matrix) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            out[row, column] = x[row, column] + out[row - 1, column] if row else x[row, column]


@operation(lambda x: [(x.shape, float)])
def sort(x: Matrix, out: Matrix) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            out[row, column] = x[row, column]
    sort_columns(out.reshape(out.size), len(x), x.shape[1])


@operation(lambda x: [(x.shape, int)])
def argsort(x: Matrix, places: IntMatrix) -> None:
    """Shell's sort, NaNs last. NumPy leaves the order of equals open; here they keep theirs."""
    for column in range(x.shape[1]):
        for row in range(len(x)):
            places[row, column] = row
        gap = len(x)
        while gap > 1:
            gap = max(gap * 4 // 11, 1)
            for row in range(gap, len(x)):
                place, at = places[row, column], row
                value = x[place, column]
                while at >= gap:
                    other = x[places[at - gap, column], column]
                    tied = other == value or (other != other and value != value)
                    if (
                        places[at - gap, column] < place
                        if tied
                        else other < value or value != value
                    ):
                        break
                    places[at, column] = places[at - gap, column]
                    at -= gap
                places[at, column] = place


@operation(lambda matrix, right: [(right.shape, float), ((1,), int), (matrix.shape, float)])
def solve(matrix: Matrix, right: Matrix, x: Matrix, regular: Ints, upper: Matrix) -> None:
    """Gaussian elimination with partial pivoting."""
    size, regular[0] = len(matrix), 1
    for row in range(size):
        for column in range(size):
            upper[row, column] = matrix[row, column]
        for column in range(x.shape[1]):
            x[row, column] = right[row, column]
    for pivot in range(size):
        best = pivot
        for row in range(pivot + 1, size):
            best = row if abs(upper[row, pivot]) > abs(upper[best, pivot]) else best
        regular[0] *= upper[best, pivot] != 0.0
        for column in range(pivot, size):
            upper[pivot, column], upper[best, column] = upper[best, column], upper[pivot, column]
        for column in range(x.shape[1]):
            x[pivot, column], x[best, column] = x[best, column], x[pivot, column]
        for row in range(pivot + 1, size):
            factor = upper[row, pivot] / upper[pivot, pivot]
            # Lanes may start left of the pivot, where nothing is read again.
            for at in range(size - LANES, max(pivot + 1 - LANES, -1), -LANES):
                store(upper[row], at, load(upper[row], at) - factor * load(upper[pivot], at))
            for column in range(pivot + 1, size % LANES):
                upper[row, column] -= factor * upper[pivot, column]
            for column in range(x.shape[1]):
                x[row, column] -= factor * x[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(x.shape[1]):
            for later in range(row + 1, size):
                x[row, column] -= upper[row, later] * x[later, column]
            x[row, column] /= upper[row, row]
