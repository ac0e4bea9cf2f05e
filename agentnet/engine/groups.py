"""What every block has, in the typed groups that stages take as parameters."""

from typing import NamedTuple

import numpy as np

from agentnet.engine.arrays import Flags, Ints, Matrix, Vector
from agentnet.engine.kernels import group, helper

_EDGE_FIELDS = ("span", "start", "row", "sender", "weight", "on", "fresh", "column", "own", "slot")


@group(numbers="agents")
class Rows(NamedTuple):
    """The block's agents, ascending. A stage acts on the `active` ones in `span`."""

    span: Ints
    numbers: Ints
    active: Flags
    self_weight: Vector


@group(**{field: f"edge_{field}" for field in _EDGE_FIELDS})
class Edges(NamedTuple):
    """Incoming edges: row r has `start[r]`..`start[r + 1] - 1`, with its senders ascending."""

    # The edges into the rows of `Rows.span`.
    span: Ints
    start: Ints
    row: Ints
    sender: Ints
    weight: Vector
    # Whether the edge exists in this round, and whether a new message came on it.
    on: Flags
    fresh: Flags
    # The board's columns for the sender's message and for the receiver's own.
    column: Ints
    own: Ints
    # The board row that the edge reads, counted from the start of this round's level.
    slot: Ints


@group(messages="board")
class Board(NamedTuple):
    """Recent messages: round k's from column c is row `level(board, k) + c`."""

    messages: Matrix
    depth: int
    columns: int
    # The column of the block's first message.
    own_column: int


@helper
def in_ring(k: int, length: int) -> int:
    """k % length, for a k that is not negative, without Numba's care for signs."""
    return np.int64(np.uint64(k) % np.uint64(length))  # type: ignore[return-value]


@helper
def level(board: Board, k: int) -> int:
    return 0 if board.depth == 1 else in_ring(k, board.depth) * board.columns


@helper
def within(span: Ints) -> range:
    # Telling the compiler that no index is negative spares it a test on each.
    return range(max(span[0], 0), span[1])


@helper
def edges_into(edges: Edges, row: int) -> range:
    return range(max(edges.start[row], 0), edges.start[row + 1])


@helper
def places(span: Ints) -> range:
    """As `within`, for indexing alone: unsigned, which lets the compiler vectorise the loop."""
    return range(np.uint64(span[0]), np.uint64(span[1]))
