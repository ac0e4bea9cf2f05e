"""The event loop: it runs one agent's stages, or one message's, in the order of simulated time.

Period p holds the instants in (pP, (p + 1)P], so that steps of one period are lockstep's rounds.
"""

from typing import NamedTuple

import numpy as np

from agentnet.durations import Durations, duration_ms, micros
from agentnet.engine.arrays import IntCube, IntMatrix, Ints, Matrix, Vector
from agentnet.engine.board import copy
from agentnet.engine.compiler import call_kernel
from agentnet.engine.groups import Board, Edges, Rows, places
from agentnet.engine.kernels import group, helper, kernel
from agentnet.engine.random import fold
from agentnet.faults.status import IN_FLIGHT, OVERFLOW, UNSENT, UP, Transit
from agentnet.faults.timing import NOW as NOW_MS
from agentnet.faults.timing import SENT_AT
from agentnet.faults.uplink import Fanout, is_sent
from agentnet.runtime.clocks.virtual.agenda import (
    ARRIVED_BY,
    AT_BARRIER,
    AT_STEP,
    COMPUTING,
    DOING,
    FETCHED,
    FREE_SLOTS,
    HORIZON,
    IN_PYTHON,
    KEY,
    NEVER,
    NOW,
    PERIOD,
    POSTED,
    READ,
    READY,
    REASON,
    ROW,
    SINCE,
    STEP,
    UNTIL,
    Agenda,
    schedule,
)

# The chains of stages that the loop calls.
PUBLISH, SEND, UPDATE, NEXT_STEP, RELEASE, FETCH_SAMPLES = range(6)
# Why it returns.
DONE, BUSY, NO_ROOM = range(3)
# A row of the outbox or the inbox: these, and then the message.
EDGE, PEER, TIME, OF_STEP, STATUS, UPLINK_MS = range(6)
HEADER = 6
# An agent's row of `activity`; and a step's row of `first_steps`.
STEPS, COMPUTED, WAITED = range(3)
BEGAN, PUBLISHED, UPDATED, WAS_UP = range(4)

# Python is let in this often, for Ctrl-C and for progress.
_EVENTS_AT_ONCE = 1 << 16


@group(calls="chain_calls", starts="chain_starts")
class Chains(NamedTuple):
    # For each stage, its address and then its packed arguments.
    calls: Ints
    starts: Ints


@group(out="event_outbox", came="event_inbox")
class Mail(NamedTuple):
    """Messages for other blocks, and theirs for this one in order of time."""

    out: Matrix
    came: Matrix


@group(key="compute_key")
class Timing(NamedTuple):
    period_us: int
    key: int
    # What stages are told of the time, and what they say of it.
    lag: Ints
    times: Vector
    edge_ms: Vector
    step_ms: Vector
    stopped_until: Ints


@group(steps="first_steps", place="first_steps_row", totals="activity")
class Activity(NamedTuple):
    totals: IntMatrix
    # A few agents' first steps, and each agent's place among those, or -1.
    steps: IntCube
    place: Ints


@helper
def _run(chains: Chains, chain: int, k: int) -> None:
    for at in places(chains.starts[chain:]):
        call_kernel(chains.calls[at + at], chains.calls[at + at + np.uint64(1)], k)


@kernel
def enter_python(k: int, event: Ints) -> None:
    event[IN_PYTHON] += 1


@helper
def _set_time(event: Ints, timing: Timing, now: int, k: int) -> None:
    if now > (event[PERIOD] + 1) * timing.period_us:
        event[PERIOD] = (now - 1) // timing.period_us
    event[NOW] = event[ARRIVED_BY] = now
    event[AT_STEP] = k
    timing.lag[0] = timing.lag[1] = event[PERIOD] - k
    timing.times[NOW_MS] = now / 1000


@helper
def _note(activity: Activity, row: int, k: int, column: int, value: int) -> None:
    if k < activity.steps.shape[1] and activity.place[row] >= 0:
        activity.steps[activity.place[row], k, column] = value


@helper
def _send(
    k: int,
    edge: int,
    status: int,
    uplink_ms: float,
    transit: Transit,
    timing: Timing,
    chains: Chains,
) -> None:
    edge = max(edge, 0)
    transit.span[0], transit.span[1] = edge, edge + 1
    transit.status[edge], transit.delay[edge], timing.edge_ms[edge] = status, 0, uplink_ms
    timing.times[SENT_AT] = timing.times[NOW_MS] + uplink_ms
    _run(chains, SEND, k)


@helper
def _draw_step(k: int, row: int, agent: int, durations: Durations, timing: Timing) -> None:
    timing.step_ms[row] = duration_ms(durations, agent, fold(timing.key, agent), k)


@helper
def _begin_step(
    k: int, row: int, agenda: Agenda, timing: Timing, activity: Activity, chains: Chains
) -> None:
    event, progress, now = agenda.event, agenda.progress, agenda.event[NOW]
    progress[row, STEP], progress[row, DOING], progress[row, SINCE] = k, COMPUTING, now
    # A step that begins as a period ends lies in the next.
    timing.lag[0] = event[PERIOD] + (now == (event[PERIOD] + 1) * timing.period_us) - k
    _run(chains, NEXT_STEP, k)
    schedule(agenda, row, now + max(micros(timing.step_ms[row]), 1))
    _note(activity, row, k, BEGAN, now)


@kernel
def begin_first_steps(
    k: int,
    rows: Rows,
    agenda: Agenda,
    durations: Durations,
    timing: Timing,
    activity: Activity,
    chains: Chains,
) -> None:
    for row in range(len(rows.numbers)):
        rows.span[0], rows.span[1] = row, row + 1
        _draw_step(0, row, rows.numbers[row], durations, timing)
        _begin_step(0, row, agenda, timing, activity, chains)


@kernel
def run_events(
    k: int,
    rows: Rows,
    edges: Edges,
    board: Board,
    transit: Transit,
    fanout: Fanout,
    agenda: Agenda,
    durations: Durations,
    timing: Timing,
    activity: Activity,
    chains: Chains,
    mail: Mail,
    agent_status: Ints,
    samples_until: Ints,
    awaited: int,
    alone: int,
    halt: Ints,
) -> None:
    """Until `event[UNTIL]`, or as far as is safe without hearing from other blocks."""
    event, progress = agenda.event, agenda.progress
    last = min(2 * event[UNTIL] + 1, 2 * event[HORIZON])
    event[REASON] = BUSY
    for _ in range(_EVENTS_AT_ONCE):
        if halt[0] or event[IN_PYTHON]:
            return
        if event[FREE_SLOTS] <= fanout.most or len(mail.out) - event[POSTED] < fanout.most:
            event[REASON] = NO_ROOM
            return
        if alone and event[AT_BARRIER] == len(progress):
            _run(chains, RELEASE, 0)
        key, row = agenda.tree[1, KEY], max(agenda.tree[1, ROW], 0)
        is_ready = event[READY] > 0 and key > 2 * event[NOW]
        if is_ready:
            key, row = 2 * event[NOW] + 1, max(agenda.ready[max(event[READY] - 1, 0)], 0)
        if event[READ] < event[FETCHED] and 2 * mail.came[event[READ], TIME] <= min(key, last):
            came = mail.came[event[READ]]
            edge, step = int(came[EDGE]), int(came[OF_STEP])
            event[READ] += 1
            _set_time(event, timing, int(came[TIME]), step)
            copy(came[HEADER:], board.messages[edges.column[edge]])
            _send(step, edge, int(came[STATUS]), came[UPLINK_MS], transit, timing, chains)
            continue
        if key > last:
            event[REASON] = DONE
            return
        now, step = key >> 1, progress[row, STEP] - is_ready
        if now <= timing.stopped_until[row]:
            schedule(agenda, row, min(timing.stopped_until[row] + 1, NEVER))
            continue
        _set_time(event, timing, now, step)
        rows.span[0], rows.span[1] = row, row + 1
        edges.span[0], edges.span[1] = edges.start[row], edges.start[row + 1]
        spent, progress[row, SINCE] = now - progress[row, SINCE], now

        if key & 1 == awaited:
            # Early, so that the processor has other work while it takes the logarithm.
            _draw_step(step + 1, row, rows.numbers[row], durations, timing)
        if key & 1:
            event[READY] -= is_ready
            _run(chains, UPDATE, step)
            activity.totals[row, STEPS] += rows.active[row]
            activity.totals[row, WAITED] += spent * rows.active[row]
            _note(activity, row, step, UPDATED, now)
        else:
            rows.active[row] = agent_status[row] == UP
            activity.totals[row, COMPUTED] += spent * rows.active[row]
            _note(activity, row, step, PUBLISHED, now)
            _note(activity, row, step, WAS_UP, rows.active[row])
            if len(samples_until) and step >= samples_until[row]:
                _run(chains, FETCH_SAMPLES, step)
            _run(chains, PUBLISH, step)
            agenda.ready[max(event[READY], 0)] = row
            event[READY] += not awaited
            for at in places(fanout.start[row:]):
                status, uplink_ms = IN_FLIGHT, fanout.uplink_ms[at]
                fanout.uplink_ms[at] = 0.0
                if not (rows.active[row] and is_sent(fanout, board, at)):
                    status = UNSENT
                elif uplink_ms < 0:
                    status, uplink_ms = OVERFLOW, 0.0
                if status == UNSENT and not awaited:
                    continue
                if fanout.peer[at] < 0:
                    _send(step, fanout.edge[at], status, uplink_ms, transit, timing, chains)
                    continue
                out = mail.out[event[POSTED]]
                event[POSTED] += 1
                out[EDGE], out[PEER], out[TIME] = fanout.edge[at], fanout.peer[at], now
                out[OF_STEP], out[STATUS], out[UPLINK_MS] = step, status, uplink_ms
                copy(board.messages[fanout.column[at]], out[HEADER:])
        # After the update where agents wait, and else as soon as they have published.
        if key & 1 == awaited:
            _begin_step(step + 1, row, agenda, timing, activity, chains)
