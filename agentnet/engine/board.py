"""Kernels that move messages between the board and frames, and that look for divergence.

A frame is the round, then the rows that its receiver needs.
"""

from typing import NamedTuple

import numpy as np

from agentnet.engine.arrays import Flags, Ints, Matrix, Vector
from agentnet.engine.groups import Board, Rows, level, within
from agentnet.engine.kernels import group, helper, kernel, vectorised

# A kernel stops the block by writing to `halt[0]`: 1 + an agent that diverged, or one of these.
# With FAILED come the agent, and a number for the cause, a key of `kernels.FAILURES`.
OUT_OF_STEP, FAILED = -1, -2


@group(frames="out_frames", at="out_at", column="out_column")
class Outgoing(NamedTuple):
    outbox: Vector
    # Where each frame starts; where each message lies in the box, and on the board.
    frames: Ints
    at: Ints
    column: Ints


@group(frames="in_frames", at="in_at", column="in_column")
class Incoming(NamedTuple):
    inbox: Vector
    frames: Ints
    at: Ints
    column: Ints


@vectorised
@helper
def copy(source: Vector, target: Vector) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@kernel
def pack(k: int, board: Board, out: Outgoing) -> None:
    first = level(board, k)
    for frame in range(len(out.frames) - 1):
        out.outbox[out.frames[frame]] = k
    for row in range(len(out.at)):
        copy(board.messages[first + out.column[row]], out.outbox[out.at[row] :])


@kernel
def blank_silent(k: int, board: Board, out: Outgoing) -> None:
    """Nobody reads a message that ends in "not sent", and zeros cost next to nothing on a wire."""
    width = board.messages.shape[1]
    for at in out.at:
        if out.outbox[at + width - 1] == 0.0:
            out.outbox[at : at + width] = 0.0


@kernel
def unpack(k: int, board: Board, came: Incoming, halt: Ints) -> None:
    first, width = level(board, k), board.messages.shape[1]
    for frame in range(len(came.frames) - 1):
        if came.inbox[came.frames[frame]] != k:
            halt[0] = OUT_OF_STEP
    for row in range(len(came.at)):
        at = came.at[row]
        copy(came.inbox[at : at + width], board.messages[first + came.column[row]])


@helper
def all_finite(values: Vector) -> bool:
    # No early exit, so that the loop is vectorised.
    bad = 0
    for at in range(len(values)):
        bad += not abs(values[at]) < np.inf
    return bad == 0


@kernel
def check_finite(
    k: int, rows: Rows, suspect: Flags, theta: Matrix, honest: Flags, halt: Ints
) -> None:
    """A stage that writes θ sets `suspect` if some of it may not be finite."""
    if halt[0] or not suspect[0]:
        return
    suspect[0] = False
    for row in within(rows.span):
        if honest[row] and not all_finite(theta[row]):
            halt[0] = 1 + rows.numbers[row]
            return
