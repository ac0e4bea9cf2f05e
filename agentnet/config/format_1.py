"""Reading the state in a checkpoint of format 1, whose arrays had no owners."""

import math
from typing import Any

import numpy as np

from agentnet.agent.problem import LISTED
from agentnet.engine.part import Filled, Part
from agentnet.exact import ExactDict
from agentnet.faults.delivery import COUNT_BITS

_RENAMED = {
    "method.carry": "correction",
    "averaging.average": "estimate",
    LISTED: "attributes",
    "arrival_queue": "calendar",
    "arrived_with": "earlier",
    "unread": "waiting",
}
# Arrays that held several side by side, and how the names of those start now.
_PACKED = {"method_state": "method.", "total": "method.total_", "counted": "method.counted_"}


def upgrade_state(state: dict[str, Any], part: Part) -> dict[str, Any]:
    """A checkpoint that a later version wrote for the same run is left as it is."""
    first = part.shared | part.per_agent | part.per_edge
    wanted = [name for name in part.state if name in first and name not in state]
    found = {}
    for old, start in _PACKED.items():
        column = 0
        for name in (it for it in wanted if old in state and it.startswith(start)):
            shape = first[name].shape if isinstance(first[name], Filled) else first[name].shape[1:]
            columns = slice(column, column := column + math.prod(shape))
            found[name] = state[old][:, columns].reshape(-1, *shape)
    for name in wanted:
        bare = name.partition(".")[2]
        was = next((it for it in (_RENAMED.get(name), bare) if it in state), None)
        if name not in found and was:
            kept = state[was]
            if isinstance(first[name], list):
                found[name] = list(map(ExactDict, kept)) if name == LISTED else kept
            elif name == "arrival_queue":
                found[name] = kept[..., 1] << COUNT_BITS | kept[..., 0]
            elif name == "problem.trace":
                # Agents that never paused shared one.
                found[name] = np.broadcast_to(kept, state["theta"].shape).copy()
            else:
                found[name] = np.array(kept)
    return state | found
