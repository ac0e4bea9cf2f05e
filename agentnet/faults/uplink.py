"""An agent's uplink, which all that it sends must pass, one message at a time."""

from typing import NamedTuple

from agentnet.engine.arrays import Ints, Vector
from agentnet.engine.groups import Board, Edges, Rows
from agentnet.engine.kernels import group, helper, kernel
from agentnet.faults.base import Window, is_open
from agentnet.faults.timing import NOW

_FIELDS = ("start", "edge", "peer", "column", "back", "uplink_ms", "most", "flag")


@group(**{field: f"fanout_{field}" for field in _FIELDS})
class Fanout(NamedTuple):
    """Outgoing edges under the virtual clock: row r has `start[r]`..`start[r + 1] - 1`."""

    start: Ints
    # Its place in its receiver's block, and that block's place among the peers, or -1 for this one.
    edge: Ints
    peer: Ints
    # The board's column for its message, and an incoming edge that is on whenever it is.
    column: Ints
    back: Ints
    # How long its message takes to leave the sender, or -1 if the queue has no room for it.
    uplink_ms: Vector
    # The most that one agent has; and where in a message it says that it is sent, or -1.
    most: int
    flag: int


@helper
def is_sent(fanout: Fanout, board: Board, at: int) -> bool:
    return fanout.flag < 0 or board.messages[fanout.column[at], fanout.flag] != 0.0


@kernel
def queue_on_uplink(
    k: int,
    window: Window,
    rows: Rows,
    edges: Edges,
    board: Board,
    fanout: Fanout,
    ms_each: float,
    queue_ms: float,
    busy_until: Vector,
    times: Vector,
    lag: Ints,
) -> None:
    """Messages leave in the order of their receivers' numbers."""
    row = rows.span[0]
    if not (is_open(window, k + lag[0]) and window.keys[row] and rows.active[row]):
        return
    for at in range(fanout.start[row], fanout.start[row + 1]):
        if edges.on[fanout.back[at]] and is_sent(fanout, board, at) and fanout.uplink_ms[at] >= 0:
            ready = times[NOW] + fanout.uplink_ms[at]
            wait = max(0.0, busy_until[row] - ready)
            if wait > queue_ms:
                fanout.uplink_ms[at] = -1.0
            else:
                busy_until[row] = ready + wait + ms_each
                fanout.uplink_ms[at] += wait + ms_each
            window.hits[row] += 1
