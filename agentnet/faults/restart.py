"""Which agents are active, and giving one that restarts the state that it started from.

Every stage skips the agents that are not active, so their state stands still by itself.
"""

import copy
from typing import Any

import numpy as np

from agentnet.engine.arrays import Flags, Ints, RowBytes
from agentnet.engine.groups import Edges, Rows, places
from agentnet.engine.kernels import kernel, vectorised
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.faults.status import DOWN, UP, WIPED


@vectorised
@kernel
def clear_statuses(k: int, span: Ints, agent_status: Ints) -> None:
    for row in places(span):
        agent_status[row] = UP


@kernel
def note_restarts(k: int, rows: Rows, agent_status: Ints, wiped: Flags, restarted: Flags) -> None:
    """An agent that starts afresh gives up the step that it was in."""
    for row in places(rows.span):
        restarted[row] = wiped[row] and agent_status[row] < DOWN
        wiped[row] = agent_status[row] == WIPED or (wiped[row] and not restarted[row])
        rows.active[row] &= not restarted[row]


@vectorised
@kernel
def activate(k: int, rows: Rows, agent_status: Ints) -> None:
    for row in places(rows.span):
        rows.active[row] = agent_status[row] == UP


@kernel
def copy_agents_rows(k: int, span: Ints, chosen: Flags, source: RowBytes, target: RowBytes) -> None:
    for row in places(span):
        if chosen[row]:
            old, new = source[row], target[row]
            for at in range(len(old)):
                new[at] = old[at]


@kernel
def copy_edges_rows(
    k: int, edges: Edges, chosen: Flags, source: RowBytes, target: RowBytes
) -> None:
    for edge in places(edges.span):
        if chosen[edges.row[edge]]:
            old, new = source[edge], target[edge]
            for at in range(len(old)):
                new[at] = old[at]


def copy_agents_entries(
    k: int, span: Ints, chosen: Flags, source: list[Any], target: list[Any]
) -> None:
    for row in span[0] + np.flatnonzero(chosen[slice(*span)]):
        target[row] = copy.deepcopy(source[row])


def opening() -> Part:
    """Goes before the faults that set `agent_status`."""
    return Part(
        [Stage(Phase.BEGIN, clear_statuses)], per_agent={"agent_status": Filled(dtype="int64")}
    )


def restarting(kept: Part, *, resets: bool) -> Part:
    """Goes after the faults that set `agent_status`, and before the stages of `kept`."""
    part = Part(
        [Stage(Phase.BEGIN, note_restarts)],
        per_agent=dict.fromkeys(("wiped", "restarted"), Filled(dtype="bool")),
        state=["wiped"],
    )
    for table, ours, copier in (
        (kept.per_agent, part.per_agent, copy_agents_rows),
        (kept.per_edge, part.per_edge, copy_edges_rows),
    ):
        for name in dict.fromkeys(kept.state + kept.recorded):
            if resets and name in table and name not in kept.tallies:
                first = ours[f"fresh.{name}"] = table[name]
                function = copy_agents_entries if isinstance(first, list) else copier
                names = {"chosen": "restarted", "source": f"fresh.{name}", "target": name}
                part.stages.append(Stage(Phase.BEGIN, function, names))
    return part
