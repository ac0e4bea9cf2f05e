"""state.npz: the final state of the method and of the problem's agents, by name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentnet.agent.local_problem import BY_COLUMNS
from agentnet.agent.problem import LISTED
from agentnet.config.rounds import RoundsPlan
from agentnet.engine.part import Part
from agentnet.results.recorder import Recorder

_OWNERS = ("method", "problem", "averaging")
_MOST_PADDING, _ALWAYS_PADDED = 8, 1 << 16


def save_state(plan: RoundsPlan, state: dict[str, Any], recorder: Recorder, dead: Any) -> None:
    """`state` is whole, as in a checkpoint. Where names clash, the problem's is `problem.NAME`.

    `dead` flags the agents whose state is not known, which get NaN.
    """
    if "theta" not in state:
        return
    named = {"theta": state["theta"][:, : plan.dimension]}
    part, local = plan.program.part, plan.task.local
    # The method's come first, and keep their names.
    for key in sorted(part.state, key=lambda key: not key.startswith("method.")):
        owner, _, name = key.rpartition(".")
        if key in state and (owner in _OWNERS or key in plan.task.part.state):
            array = _by_agent(plan, state[key]) if key in part.per_edge else state[key]
            if key not in part.shared and isinstance(array, np.ndarray):
                named[f"problem.{name}" if name in named else name] = array
    for name, array in _attributes(state.get(LISTED, local and local.agents) or [], part):
        if f"problem.{name}" not in state:
            named[f"problem.{name}" if name in named else name] = array
    for name, array in named.items() if np.any(dead) else ():
        unknown = dead if len(array) == plan.agents else dead[plan.network.receiver]
        named[name] = np.where(unknown, np.nan, array.T).T
    recorder.save_arrays("state.npz", named)


def _by_agent(plan: RoundsPlan, rows: NDArray[Any]) -> NDArray[Any]:
    """State for each edge as agents × neighbours, with NaN where an agent has fewer.

    Where a few hubs would make that mostly NaN, it keeps a row for each edge, as links.csv has.
    """
    degrees = plan.network.in_degree
    if degrees.max() * len(degrees) > max(_MOST_PADDING * len(rows), _ALWAYS_PADDED):
        return rows
    padded = np.full((len(degrees), degrees.max(), *rows.shape[1:]), np.nan)
    padded[np.arange(degrees.max()) < degrees[:, None]] = rows
    return padded


def _attributes(agents: list[Any], part: Part) -> Iterator[tuple[str, NDArray[Any]]]:
    """Those that are numbers of one shape in every agent."""
    # Kernels have them stacked already, but padded if agents have different numbers of rows.
    padded = any(name.endswith(" rows") for name in part.per_agent)
    stacks = {
        name.removesuffix(BY_COLUMNS): it.mT if name.endswith(BY_COLUMNS) else it
        for name, it in part.per_agent.items()
    }
    for name in agents[0] if agents else ():
        try:
            stack = None if padded else stacks.get(f"problem.{name}")
            stack = np.array([agent[name] for agent in agents]) if stack is None else stack
        except (KeyError, ValueError):
            continue
        if stack.dtype.kind in "biufc" and name != "number":
            yield name, stack
