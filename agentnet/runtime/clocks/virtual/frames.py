"""What blocks tell each other: a frame is a promise, and then rows of mail.

The promise is the earliest time at which the block may publish to another again.
"""

from typing import NamedTuple

from agentnet.durations import Durations, duration_ms, micros
from agentnet.engine.arrays import Flags, Ints, Vector
from agentnet.engine.board import copy
from agentnet.engine.kernels import group, helper, kernel
from agentnet.engine.random import fold
from agentnet.runtime.clocks.virtual.agenda import (
    COMPUTING,
    DOING,
    DUE,
    FETCHED,
    HORIZON,
    NEVER,
    POSTED,
    READ,
    STEP,
    UNSORTED,
    UNTIL,
    WAITING_FOR_ALL,
    Agenda,
)
from agentnet.runtime.clocks.virtual.events import EDGE, PEER, TIME, Mail


@group(rows="border_rows", numbers="agents", key="compute_key")
class Border(NamedTuple):
    """The agents that other blocks hear, and what decides when they next publish."""

    rows: Ints
    numbers: Ints
    key: int
    synchronous: int
    waiting: int


@helper
def _promise(border: Border, agenda: Agenda, durations: Durations) -> int:
    """Faults only lengthen steps."""
    event, progress, earliest = agenda.event, agenda.progress, NEVER
    # No update is earlier. One who waits for all stays put until the blocks agree on the barrier.
    not_before = event[UNTIL] + 1
    if border.waiting != WAITING_FOR_ALL:
        not_before = min(event[HORIZON], not_before)
    for row in border.rows:
        due = progress[row, DUE]
        if progress[row, DOING] != COMPUTING:
            if due == NEVER or not border.synchronous or progress[row, DOING] == WAITING_FOR_ALL:
                due = not_before
            step, agent = progress[row, STEP] + 1, border.numbers[row]
            due += max(micros(duration_ms(durations, agent, fold(border.key, agent), step)), 1)
        earliest = min(earliest, due)
    return earliest


@kernel
def seal_frames(
    k: int,
    border: Border,
    agenda: Agenda,
    durations: Durations,
    mail: Mail,
    frames: Vector,
    frame_ends: Ints,
) -> None:
    """Empty the outbox into a frame for each peer, one after another."""
    promise, size, start = _promise(border, agenda, durations), mail.out.shape[1], 0
    for peer in range(len(frame_ends)):
        frame_ends[peer] = 1
    for row in range(agenda.event[POSTED]):
        frame_ends[int(mail.out[row, PEER])] += size
    for peer in range(len(frame_ends)):
        frames[start] = promise
        frame_ends[peer], start = start + 1, start + frame_ends[peer]
    for row in range(agenda.event[POSTED]):
        peer = int(mail.out[row, PEER])
        copy(mail.out[row], frames[frame_ends[peer] :])
        frame_ends[peer] += size
    agenda.event[POSTED] = 0


@kernel
def sort_mail(k: int, mail: Mail, event: Ints, is_remote: Flags) -> None:
    """Put the rows that have come in order of time. A row for no edge of ours stays unsorted."""
    came = mail.came
    while event[UNSORTED]:
        row, edge = event[FETCHED], came[event[FETCHED], EDGE]
        if not (0 <= edge < len(is_remote) and is_remote[int(edge)]):
            return
        while row > event[READ] and came[row - 1, TIME] > came[row, TIME]:
            for at in range(came.shape[1]):
                came[row - 1, at], came[row, at] = came[row, at], came[row - 1, at]
            row -= 1
        event[FETCHED] += 1
        event[UNSORTED] -= 1
