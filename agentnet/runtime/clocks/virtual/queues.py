"""Messages on their way: for each edge a list in order of arrival, in slots of one pool.

An arrival is no event. It is found when its receiver updates, or a record is due. Where agents
wait, a message that was lost or never sent stays in the list, to say when it would have come.
"""

from typing import NamedTuple

from agentnet.durations import micros
from agentnet.engine.arrays import IntColumns, IntMatrix, Ints, Matrix, Vector
from agentnet.engine.board import copy
from agentnet.engine.compiler import either
from agentnet.engine.groups import Board, Edges, within
from agentnet.engine.kernels import group, helper, kernel
from agentnet.faults.delivery import NO_INCREMENT, Copies, Held, hold
from agentnet.faults.status import CRASHED, DELIVERED, DOWN, IN_FLIGHT, SENT, UNSENT, Transit
from agentnet.runtime.clocks.virtual.agenda import (
    ARRIVED_BY,
    FREE_SLOT,
    FREE_SLOTS,
    NEVER,
    NOW,
    PERIOD,
    STEP,
)

NO_SLOT = -1
# A slot's row of `pool`.
NEXT, OF_STEP, OF_PERIOD, SENT_AT, ARRIVES, STATUS = range(6)
SLOT_SIZE = 6
# Row e of `pool` is no slot but the head of edge e's list, so an empty list is no special case.
# It has `NEXT`, an `ARRIVES` of -1, and the list's last row.
LAST = OF_STEP


@group(pool="slot_pool", payloads="slot_payloads")
class Queues(NamedTuple):
    pool: IntMatrix
    # A row for each slot.
    payloads: Matrix
    # The latest step whose message has been taken off the list.
    reached: Ints
    # 1 if somebody may wait for a message; 1 if step j uses none but the messages of step j.
    awaited: int
    synchronous: int


@group(period="heard_period", step="heard")
class Heard(NamedTuple):
    """When the newest message that has arrived on each edge was sent."""

    step: Ints
    period: Ints


@helper
def _payload_row(queues: Queues, slot: int) -> int:
    return max(slot - len(queues.reached), 0)


@helper
def link_in(queues: Queues, edge: int, slot: int) -> None:
    """Of messages that arrive together the newest is first, as in lockstep."""
    pool, arrives = queues.pool, queues.pool[slot, ARRIVES]
    before, after = max(pool[edge, LAST], 0), NO_SLOT
    if pool[before, ARRIVES] < arrives:
        pool[edge, LAST] = slot
    else:
        before, after = edge, pool[edge, NEXT]
        while pool[after, ARRIVES] < arrives:
            before, after = after, pool[after, NEXT]
    pool[before, NEXT], pool[slot, NEXT] = slot, after


@helper
def unlink(queues: Queues, event: Ints, edge: int, before: int, slot: int) -> None:
    after = queues.pool[before, NEXT] = queues.pool[slot, NEXT]
    queues.pool[edge, LAST] = either(after == NO_SLOT, before, queues.pool[edge, LAST])
    queues.pool[slot, NEXT], event[FREE_SLOT] = event[FREE_SLOT], slot
    event[FREE_SLOTS] += 1


@helper
def take_slot(queues: Queues, event: Ints) -> int:
    slot: int = max(event[FREE_SLOT], 0)
    event[FREE_SLOT] = queues.pool[slot, NEXT]
    event[FREE_SLOTS] -= 1
    return slot


@kernel
def enqueue(
    k: int,
    edges: Edges,
    board: Board,
    transit: Transit,
    copies: Copies,
    queues: Queues,
    event: Ints,
    edge_ms: Vector,
    period_ms: float,
    ledger: IntColumns,
) -> None:
    edge, pool = max(edges.span[0], 0), queues.pool
    status = max(transit.status[edge], 0)
    ledger[edge, SENT] += status < UNSENT
    # Two branches, since a store whose address takes long holds up the next loads.
    if status == IN_FLIGHT:
        ledger[edge, IN_FLIGHT] += 1
    else:
        ledger[edge, status] += 1
        if not queues.awaited:
            return
    slot = take_slot(queues, event)
    pool[slot, OF_STEP], pool[slot, OF_PERIOD], pool[slot, STATUS] = k, event[PERIOD], status
    pool[slot, SENT_AT] = event[NOW]
    pool[slot, ARRIVES] = event[NOW] + micros(edge_ms[edge] + transit.delay[edge] * period_ms)
    copy(board.messages[edges.column[edge]], queues.payloads[_payload_row(queues, slot)])
    if copies.wanted[edge]:
        copy(copies.messages[edge, 0], queues.payloads[_payload_row(queues, slot)])
    link_in(queues, edge, slot)


@kernel
def collect(
    k: int,
    edges: Edges,
    queues: Queues,
    held: Held,
    heard: Heard,
    event: Ints,
    step_progress: IntMatrix,
    agent_status: Ints,
    ledger: IntColumns,
    transit: IntMatrix,
) -> None:
    """Whether this is done early or late changes nothing, so long as no agent's status changes."""
    pool = queues.pool
    for edge in within(edges.span):
        row, before, slot = max(edges.row[edge], 0), edge, pool[edge, NEXT]
        while slot >= 0 and pool[slot, ARRIVES] <= event[ARRIVED_BY]:
            step, status, after = pool[slot, OF_STEP], pool[slot, STATUS], pool[slot, NEXT]
            if status == IN_FLIGHT:
                down = agent_status[row] >= DOWN
                status = pool[slot, STATUS] = CRASHED if down else DELIVERED
                ledger[edge, IN_FLIGHT] -= 1
                ledger[edge, DELIVERED] += not down
                ledger[edge, CRASHED] += down
                transit[edge, 0] += 1
                transit[edge, 1] += pool[slot, ARRIVES] - pool[slot, SENT_AT]
            if queues.synchronous and step > step_progress[row, STEP]:
                before, slot = slot, after
                continue
            newest = step > heard.step[edge]
            if status == DELIVERED and (newest or held.fallback == NO_INCREMENT):
                hold(held, edge, queues.payloads[_payload_row(queues, slot)])
                if newest:
                    heard.step[edge], heard.period[edge] = step, pool[slot, OF_PERIOD]
            queues.reached[edge] = max(queues.reached[edge], step)
            unlink(queues, event, edge, before, slot)
            slot = after


@helper
def first_arrival(queues: Queues, edge: int, step: int) -> int:
    """When a message that will do for `step` comes: 0 if one has, NEVER if none is on its way."""
    if queues.reached[edge] >= step:
        return 0
    slot = queues.pool[edge, NEXT]
    while slot >= 0:
        found = queues.pool[slot, OF_STEP]
        if found == step or (found > step and not queues.synchronous):
            return int(queues.pool[slot, ARRIVES])
        slot = queues.pool[slot, NEXT]
    return NEVER
