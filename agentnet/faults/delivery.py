"""Carrying out each message's status: a queue of arrivals, and what each edge reads.

Where a message is used in the round of its arrival or never, `point_at_newest` aims the edge at the
sender's row on the board. Otherwise `collect` moves it to the edge's own row, `held`, and
`hand_over` aims the edge there.

`lag` is zero in lockstep. Under another clock, the message of step k left `lag[0]` periods after k,
and it is now `lag[1]` periods after k.
"""

from typing import NamedTuple

import numpy as np

from agentnet.engine.arrays import Cube, Flags, IntColumns, IntMatrix, Ints, Vector
from agentnet.engine.board import copy
from agentnet.engine.groups import Board, Edges, edges_into, in_ring, level, places, within
from agentnet.engine.kernels import group, helper, kernel, vectorised
from agentnet.faults.status import (
    AGE,
    CRASHED,
    DELIVERED,
    DOWN,
    EXPIRED,
    IN_FLIGHT,
    OLDEST,
    OVERFLOW,
    SENT,
    UNSENT,
    USED,
    Transit,
)

# An entry of the queue has a count in its low bits. The 40 above them hold any round's number.
COUNT_BITS = 23
COUNT = (1 << COUNT_BITS) - 1
NEVER = -1
# Up to this length, a vectorised pass for each slot of the queue is faster than indexing.
_FEW_SLOTS = 6
# What an edge reads when nothing new has come.
OWN_VALUE, LAST_VALUE, LAST_TOTAL, NO_INCREMENT = range(4)


@group(due="arrival_queue")
class Queue(NamedTuple):
    # At [edge, r % length]: when the newest message for round r was sent, and how many there are.
    due: IntColumns
    # If it has columns: for each message, the last one before it that arrives in the same round.
    arrived_with: IntMatrix
    # When the newest message that has arrived was sent.
    heard: Ints
    ledger: IntColumns
    # A bit for each status that some message has had.
    fates_met: Ints


@group(wanted="has_copy", messages="edge_copy")
class Copies(NamedTuple):
    """An edge's own copies of recent messages, where it needs them."""

    wanted: Flags
    messages: Cube


@group(messages="held", first_row="held_row")
class Held(NamedTuple):
    """What has arrived on each edge, in rows of the board."""

    messages: Cube
    first_row: int
    unread: Flags
    fallback: int
    max_age: int


@helper
def copy_level(k: int, lag: Ints, edge_copy: Cube) -> int:
    place: int = (k + lag[0]) % edge_copy.shape[1]
    return place


@vectorised
@kernel
def open_transit(k: int, edges: Edges, transit: Transit) -> None:
    for edge in places(edges.span):
        transit.status[edge] = IN_FLIGHT if edges.on[edge] else UNSENT
        transit.delay[edge] = 0


@kernel
def heed_silence(k: int, edges: Edges, board: Board, transit: Transit, flag_column: int) -> None:
    first = level(board, k)
    for edge in places(edges.span):
        silent = board.messages[first + edges.column[edge], flag_column] == 0.0
        transit.status[edge] = max(transit.status[edge], silent * UNSENT)


@kernel
def take_copies(
    k: int, edges: Edges, board: Board, transit: Transit, copies: Copies, lag: Ints
) -> None:
    first, place = level(board, k), copy_level(k, lag, copies.messages)
    width = copies.messages.shape[2]
    for edge in places(edges.span):
        if copies.wanted[edge] and transit.status[edge] == IN_FLIGHT:
            copy(board.messages[first + edges.column[edge], :width], copies.messages[edge, place])


@helper
def _count_sent(ledger: IntColumns, edge: int, status: int, on_its_way: int) -> int:
    """Returns the status as a bit, for `_count_other_fates`."""
    ledger[edge, SENT] += status < UNSENT
    ledger[edge, on_its_way] += status == IN_FLIGHT
    return 1 << status


@vectorised
@helper
def _count_other_fates(transit: Transit, queue: Queue, met: int) -> None:
    """A pass for each is faster than indexing, and they stay `met` so that no draw decides it."""
    met, fate = met | queue.fates_met[0], OVERFLOW
    queue.fates_met[0] = met
    while met >> fate:
        if met >> fate & 1:
            for edge in places(transit.span):
                queue.ledger[edge, fate] += transit.status[edge] == fate
        fate += 1


@helper
def _join(due: IntColumns, edge: int, slot: int, comes: bool, sent: int) -> None:
    # No branch and no choice of what to store: either would hold up the next stage.
    entry = due[edge, slot]
    due[edge, slot] = max(entry, comes * (sent << COUNT_BITS | entry & COUNT)) + comes


@vectorised
@kernel
def enqueue(k: int, transit: Transit, queue: Queue, lag: Ints) -> None:
    """Each delay becomes a slot of the queue, or -1 for a message that will not come."""
    due, slots, length, sent = queue.due, transit.delay, queue.due.shape[1], k + lag[0]
    span, now, passed = places(transit.span), in_ring(k + lag[1], length), lag[1] - lag[0]
    met = 0
    for edge in span:
        status = transit.status[edge]
        # The queue is cut short only where the run ends first.
        slot = now + min(max(slots[edge] - passed, 0), length - 1)
        slot -= length * (slot >= length)
        slots[edge] = slot if status == IN_FLIGHT else -1
        met |= _count_sent(queue.ledger, edge, status, IN_FLIGHT)
    if queue.arrived_with.shape[1]:
        _link_arrivals(transit, queue, in_ring(sent, length))
    if length <= _FEW_SLOTS:
        for slot in range(length):
            for edge in span:
                _join(due, edge, slot, slots[edge] == slot, sent)
    else:
        _join_each(transit, due, sent)
    _count_other_fates(transit, queue, met)


@helper
def _join_each(transit: Transit, due: IntColumns, sent: int) -> None:
    for edge in places(transit.span):
        _join(due, edge, max(transit.delay[edge], 0), transit.delay[edge] >= 0, sent)


@helper
def _link_arrivals(transit: Transit, queue: Queue, place: int) -> None:
    for edge in places(transit.span):
        if transit.delay[edge] >= 0:
            queue.arrived_with[edge, place] = queue.due[edge, transit.delay[edge]] >> COUNT_BITS


@helper
def _take_due(due: IntColumns, ledger: IntColumns, edge: int, now: int, fate: int) -> int:
    count: int = due[edge, now] & COUNT
    due[edge, now] -= count
    ledger[edge, IN_FLIGHT] -= count
    ledger[edge, fate] += count
    return count


@kernel
def lose_due(k: int, span: Ints, edges: Edges, queue: Queue, agent_status: Ints) -> None:
    """What reaches an agent that is down is lost."""
    for row in within(span):
        if agent_status[row] >= DOWN:
            for edge in edges_into(edges, row):
                _take_due(queue.due, queue.ledger, edge, k % queue.due.shape[1], CRASHED)


@kernel
def lose_at_once(k: int, span: Ints, edges: Edges, edge_status: Ints, agent_status: Ints) -> None:
    """As `lose_due`, where there is no queue."""
    for row in within(span):
        if agent_status[row] >= DOWN:
            for edge in edges_into(edges, row):
                edge_status[edge] = edge_status[edge] or CRASHED


@helper
def count_use(ledger: IntColumns, edge: int, used: bool, age: int) -> None:
    ledger[edge, USED] += used
    ledger[edge, AGE] += used * age
    ledger[edge, OLDEST] = max(ledger[edge, OLDEST], used * age)


@vectorised
@kernel
def point_at_newest(k: int, edges: Edges, board: Board, queue: Queue) -> None:
    now, newest_level = max(in_ring(k, queue.due.shape[1]), 0), in_ring(k, board.depth)
    for edge in places(edges.span):
        count = _take_due(queue.due, queue.ledger, edge, now, DELIVERED)
        sent, heard, own = queue.due[edge, now] >> COUNT_BITS, queue.heard[edge], edges.own[edge]
        fresh, age = (count > 0) & (sent > heard), k - sent
        theirs = (board.depth * (age > newest_level) - age) * board.columns + edges.column[edge]
        edges.fresh[edge], edges.slot[edge] = fresh, theirs if fresh else own
        queue.heard[edge] = max(heard, sent if count else NEVER)
        count_use(queue.ledger, edge, fresh, age)


@vectorised
@kernel
def point_at_once(k: int, edges: Edges, transit: Transit, queue: Queue) -> None:
    """In place of `enqueue` and `point_at_newest`, where nothing is ever late."""
    met = 0
    for edge in places(edges.span):
        status, theirs, own = transit.status[edge], edges.column[edge], edges.own[edge]
        fresh = status == IN_FLIGHT
        edges.fresh[edge], edges.slot[edge] = fresh, theirs if fresh else own
        queue.heard[edge] = max(queue.heard[edge], k if fresh else NEVER)
        met |= _count_sent(queue.ledger, edge, status, DELIVERED)
        queue.ledger[edge, USED] += fresh
    _count_other_fates(transit, queue, met)


@helper
def hold(held: Held, edge: int, message: Vector) -> None:
    total = held.messages[edge, 0]
    if held.fallback == NO_INCREMENT and held.unread[edge]:
        for at in range(len(message)):
            total[at] += message[at]
    else:
        copy(message, total)
    held.unread[edge] = True


@kernel
def collect(k: int, edges: Edges, board: Board, queue: Queue, copies: Copies, held: Held) -> None:
    length, adds_up = queue.due.shape[1], held.fallback == NO_INCREMENT
    now = max(k % length, 0)
    for edge in places(edges.span):
        sent = queue.due[edge, now] >> COUNT_BITS
        for _ in range(_take_due(queue.due, queue.ledger, edge, now, DELIVERED)):
            if sent <= queue.heard[edge] and not adds_up:
                break
            if copies.wanted[edge]:
                hold(held, edge, copies.messages[edge, sent % length])
            else:
                hold(held, edge, board.messages[level(board, sent) + edges.column[edge]])
            queue.heard[edge] = max(queue.heard[edge], sent)
            if adds_up:
                sent = queue.arrived_with[edge, sent % length]


@helper
def _blank_read(edges: Edges, held: Held) -> None:
    for edge in places(edges.span):
        if not held.unread[edge]:
            held.messages[edge, 0] = 0.0


@vectorised
@kernel
def hand_over(
    k: int,
    edges: Edges,
    board: Board,
    held: Held,
    active: Flags,
    lag: Ints,
    heard: Ints,
    ledger: IntColumns,
) -> None:
    first, values = level(board, k), held.fallback <= LAST_VALUE
    now, keeps = k + lag[1], held.fallback == LAST_VALUE
    if held.fallback == NO_INCREMENT:
        _blank_read(edges, held)
    for edge in places(edges.span):
        acts, unread, own = active[np.uint64(edges.row[edge])], held.unread[edge], edges.own[edge]
        stands, age = keeps & (heard[edge] != NEVER) & edges.on[edge], now - heard[edge]
        came, is_young = acts & unread, age <= held.max_age
        used = acts & (unread | stands) & is_young
        held.unread[edge], edges.fresh[edge] = unread & (not acts), came & is_young
        edges.slot[edge] = own + (used | (not values)) * (
            held.first_row + np.int64(edge) - first - own
        )
        if came & (not is_young):
            ledger[edge, EXPIRED] += 1
        count_use(ledger, edge, used, age)


@kernel
def forget(k: int, edges: Edges, restarted: Flags, heard: Ints, unread: Flags) -> None:
    for edge in places(edges.span):
        if restarted[edges.row[edge]]:
            heard[edge], unread[edge] = NEVER, False
