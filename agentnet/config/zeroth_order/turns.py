"""An agent's turn at a black box: a token wakes it, it queries, and it tells the box of its step.

Under faults each of those is a message, so a round passes through the fault layer three times.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agentnet.durations import Durations, duration_ms, tabulate
from agentnet.engine.arrays import Flags, IntColumns, Ints, Matrix, Vector
from agentnet.engine.board import copy
from agentnet.engine.groups import Board, Edges, level, within
from agentnet.engine.kernels import group, kernel
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.random import fold, pick, random_key, uniform
from agentnet.environments.queries import QUERIED, Box, see_blocks
from agentnet.errors import InputError, RunStopped
from agentnet.faults.base import FaultOrder
from agentnet.faults.layer import Layer
from agentnet.faults.restart import clear_statuses
from agentnet.faults.status import DOWN, EXPIRED, IN_FLIGHT

_FLAG = Filled(dtype="bool")
# The events of a turn under the virtual clock, in the order that they take at one instant.
ANSWERED, REPLY_COMES, UPDATE_COMES, ASKS = range(4)


@kernel
def draw_token(k: int, token_key: int, cumulative: Vector, span: Ints) -> None:
    span[0] = pick(cumulative, uniform(token_key, k))
    span[1] = span[0] + 1


@kernel
def share_value(k: int, span: Ints, box: Box, value: Vector) -> None:
    for row in within(span):
        value[row] = box.tally[QUERIED]


def tokens(seed: int, chances: Vector | None, span: str) -> Part:
    """Puts the agent that is drawn in `span`. Without `chances`, all are woken."""
    if chances is None:
        return Part()
    shared = {"token_key": random_key(seed, "tokens"), "cumulative": np.cumsum(chances)}
    return Part([Stage(Phase.BEGIN, draw_token, {"span": span})], shared)


def direct_turn() -> Part:
    stages = [Stage(Phase.PUBLISH, share_value), Stage(Phase.REFINE, see_blocks)]
    return Part(stages, per_agent={"asking": Filled(value=True, dtype="bool")})


@group()
class Turns(NamedTuple):
    """For each agent: whether it queries now, has a `reply` to read, and is to start afresh."""

    asking: Flags
    replied: Flags
    afresh: Flags
    reply: Vector
    # What it is woken with: a value or NaN, and whether it restarts first.
    value: Vector
    restarts: Flags


@kernel
def send_tokens(k: int, holders: Ints, edges: Edges) -> None:
    for row in within(holders):
        edges.on[edges.start[row] + 1] = True


@kernel
def take_arrivals(k: int, edges: Edges, board: Board, box: Box, turns: Turns) -> None:
    """An edge is on only for the pass that sends on it."""
    agents = len(box.starts) - 1
    for edge in range(len(edges.on)):
        edges.on[edge] = False
        if edges.fresh[edge]:
            row, sender = edges.row[edge], edges.sender[edge]
            message = board.messages[level(board, k) + edges.slot[edge]]
            if sender < agents:
                start, end = box.starts[sender], box.starts[sender + 1]
                copy(message[: end - start], box.seen[start:])
            elif sender == agents:
                turns.replied[row], turns.reply[row] = True, message[0]
            else:
                turns.asking[row] = True


@kernel
def spend_tokens(
    k: int, holders: Ints, edges: Edges, turns: Turns, unread: Flags, ledger: IntColumns
) -> None:
    """A token expires if its agent is sitting the round out, or still waits for a value."""
    for row in within(holders):
        reply, came = edges.start[row], turns.asking[row]
        busy = ledger[reply, IN_FLIGHT] > 0 or turns.replied[row] or unread[reply]
        turns.asking[row] = came and not busy
        ledger[reply + 1, EXPIRED] += (came and busy) or unread[reply + 1]
        unread[reply + 1] = False


@kernel
def send_replies(k: int, edges: Edges, board: Board, box: Box, turns: Turns) -> None:
    agents = len(box.starts) - 1
    for row in range(agents):
        if turns.asking[row]:
            board.messages[level(board, k) + agents, 0] = box.tally[QUERIED]
            edges.on[edges.start[row]], turns.asking[row] = True, False


def check_replies(k: int, replied: Flags, reply: Vector) -> None:
    if not math.isfinite(sum(reply.data)):
        for agent in np.flatnonzero(replied & ~np.isfinite(reply)).tolist():
            raise RunStopped.diverged(agent, k, f"the value that reached it, {reply[agent]},")


@kernel
def wake_readers(k: int, span: Ints, active: Flags, turns: Turns) -> None:
    span[0], span[1] = len(active), 0
    for row in range(len(active)):
        active[row] = turns.replied[row] or turns.afresh[row]
        if active[row]:
            turns.value[row] = turns.reply[row] if turns.replied[row] else np.nan
            turns.restarts[row] = turns.afresh[row]
            turns.replied[row] = turns.afresh[row] = False
            span[0], span[1] = min(span[0], row), row + 1


@kernel
def send_updates(
    k: int, span: Ints, active: Flags, theta: Matrix, edges: Edges, board: Board, box: Box
) -> None:
    first = edges.start[len(box.starts) - 1]
    for row in within(span):
        if active[row]:
            copy(theta[row], board.messages[level(board, k) + row])
            edges.on[first + row] = True


@kernel
def note_present(k: int, active: Flags, present: Flags) -> None:
    copy(active, present)  # type: ignore[arg-type]


@kernel
def end_turns(k: int, span: Ints, active: Flags, present: Flags) -> None:
    """To the fault layer, an agent is `active` unless it sits the round out."""
    span[0], span[1] = 0, len(active)
    copy(present, active)  # type: ignore[arg-type]


@kernel
def note_restarts(k: int, restarted: Flags, afresh: Flags) -> None:
    for row in range(len(restarted)):
        afresh[row] |= restarted[row]


@kernel
def hold_down(k: int, dead: Flags, agent_status: Ints) -> None:
    for row in range(len(dead)):
        if dead[row]:
            agent_status[row] = max(agent_status[row], DOWN)


def faulty_turn(layer: Layer, dealer: Part | None) -> Part:
    """The fault layer, with the messages of a turn. Without a `dealer` agents need no tokens."""
    opening = [it for it in layer.part.stages if it.phase == Phase.BEGIN]
    transit = sorted(layer.part.stages, key=lambda it: it.phase)[len(opening) :]
    transit.append(Stage(Phase.DELIVER, take_arrivals))

    def sending(phase: Phase, *kernels: Callable[..., None]) -> list[Stage]:
        return [Stage(phase, it) for it in kernels] + [replace(it, phase=phase) for it in transit]

    flags = ("asking", "replied", "afresh", "dead", "present")
    ours = Part(
        per_agent=dict.fromkeys(flags, _FLAG) | {"reply": Filled()},
        per_edge=dict.fromkeys(sorted({"edge_on", "unread"} - layer.part.names()), _FLAG)
        | {"edge_weight": Filled()},
        recorded=["ledger", "dead"],
    )
    opening.append(Stage(Phase.BEGIN, note_present))
    if "restarted" in layer.part.per_agent:
        opening.append(Stage(Phase.BEGIN, note_restarts))
    if dealer is None:
        opening = [Stage(Phase.BEGIN, clear_statuses), *opening]
        ours.stages += sending(Phase.BEGIN, hold_down)
    else:
        ours += dealer + Part(shared={"holders": np.array([0, layer.traffic.setting.agents])})
        ours.stages += [*sending(Phase.BEGIN, send_tokens), Stage(Phase.BEGIN, spend_tokens)]
    ours.stages += sending(Phase.PUBLISH, send_replies)
    if any(fault.order == FaultOrder.CORRUPT for fault, _ in layer.faults):
        ours.stages.append(Stage(Phase.PUBLISH, check_replies))
    ours.stages.append(Stage(Phase.MIX, wake_readers))
    ours.stages += sending(Phase.REFINE, send_updates, end_turns)
    return replace(layer.part, stages=opening) + ours


@kernel
def time_query(k: int, span: Ints, durations: Durations, compute_key: int, step_ms: Vector) -> None:
    for row in within(span):
        step_ms[row] = duration_ms(durations, row, fold(compute_key, row), k)


def timed_turn(layer: Layer) -> Part:
    """The fault layer, with what the virtual clock keeps of each agent's turn."""
    clock, setting, nodes = layer.traffic.clock, layer.traffic.setting, layer.traffic.network.agents
    if clock.wait not in (None, "none"):
        raise InputError("clock.wait: agents of a black box have no neighbours to wait for")
    given = clock.period_ms if clock.compute_ms is None else clock.compute_ms
    durations = tabulate(given, setting.agents, "clock.compute_ms")
    if not durations.table.any(axis=1).all():
        raise InputError("clock.compute_ms: an agent's queries cannot all take no time")
    terms = {"compute_key": random_key(setting.seed, "compute"), "period_us": clock.period_us}
    ours = Part(
        [Stage(Phase.NEXT_STEP, time_query)],
        shared=durations._asdict() | terms,
        per_agent={
            # Its next event's time and kind, and its step; and the message that is under way.
            "agenda": np.tile([0, ASKS, 0], (nodes, 1)),
            "carried": Filled((layer.traffic.width,)),
            "asking": Filled(value=True, dtype="bool"),
            "afresh": _FLAG,
        },
        per_edge={"edge_weight": Filled()},
        state=["agenda", "carried", "afresh"],
        recorded=["ledger"],
    )
    return ours + layer.part
