"""A problem written in the language, and where its agents' data and state are kept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from agentnet.agent.emit.loops import STRETCH
from agentnet.agent.problem import (
    COLUMNS,
    LISTED,
    LISTED_BEFORE,
    NUMBER,
    ROW,
    WHOLE,
    Agent,
    ChangesKind,
    ProblemRoutines,
)
from agentnet.agent.scope import Scope
from agentnet.agent.symbolic.graph import DTYPES, Untraceable
from agentnet.agent.trace.tracer import trace
from agentnet.agent.translate import Translator
from agentnet.engine.part import Part, Setting
from agentnet.engine.random import random_key
from agentnet.exact import ExactDict
from agentnet.inputs.code import UserCode
from agentnet.user_code.variables import Variables

# Agents' records are padded to the longest, unless that takes so many times the room and bytes.
_MOST_PADDING, _HARMLESS_BYTES = 8, 2**28
# Ends the name of an array that holds each agent's matrix transposed.
BY_COLUMNS = " by columns"


@dataclass
class LocalProblem:
    """A function, or a class with `direction` and perhaps `sample` and `prox`."""

    code: UserCode
    # The class's keyword arguments. None for a function.
    options: dict[str, Any] | None = None
    # `agent.<name>`: arrays or `Filled`, with a row for each agent or whole for all.
    per_agent: dict[str, Any] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)
    # Likewise, by the block's name for them, arrays that some other part holds.
    borrowed: dict[str, str] = field(default_factory=dict)
    # In place of those, each agent's attributes as `setup` left them.
    agents: list[ExactDict] | None = None
    # Whether records need the agents' live state.
    watched: bool = False
    # False for code that no kernel can hold, such as a torch module.
    traceable: bool = True
    # Makes the routines that call it: a learner has others.
    routines: Callable[..., ProblemRoutines] = ProblemRoutines

    @classmethod
    def of(cls, kind: type, options: dict[str, Any], **arrays: Any) -> "LocalProblem":
        return cls(UserCode.from_object(kind), options, **arrays)

    def build(
        self, setting: Setting, scope: Scope, translator: Translator
    ) -> tuple[Part, ProblemRoutines]:
        routines = self.routines(
            owner="problem",
            code=self.code,
            options=self.options,
            dimension=scope.arrays["theta"].shape[1],
            key=random_key(setting.seed, "operator"),
            replays=bool(setting.asks & {"direction_at", "sample"}),
        )
        promoted: set[tuple[str, str]] = set()
        while self.traceable and not translator.declines(routines):
            data = self._arrays(routines, scope, promoted)
            if part := self._compiled(routines, data, scope, translator):
                return part, routines
            if not isinstance(obstacle := translator.obstacles["problem"], ChangesKind):
                break
            if obstacle.promotion[1] == "float" and _truncates(routines, scope + data):
                break
            promoted.add(obstacle.promotion)
        routines.interpreted = True
        data = self._listed(routines) if self.agents else self._arrays(routines, scope, promoted)
        if not self.agents:
            routines.state = list(self.per_agent)
            data = self._with_state(routines, data)
        return data + translator.python(routines, routines.calls), routines

    def _compiled(
        self, routines: ProblemRoutines, data: Part, scope: Scope, translator: Translator
    ) -> Part | None:
        if not (kernels := translator.kernels(routines, routines.calls, scope + data)):
            return None
        written = {name for stage in kernels.stages for name in stage.writes}
        routines.state = [it for it, (array, _) in routines.attributes.items() if array in written]
        if routines.state and any(_share_memory(it, routines.state) for it in self.agents or ()):
            translator.obstacles["problem"] = Untraceable(
                "an agent's attributes overlap. Copy them"
            )
            return None
        data = self._with_state(routines, data)
        turned = self.agents and _hold_by_columns(routines, data, translator.picked)
        if turned or (routines.replays and routines.state):
            kernels = translator.kernels(routines, routines.calls, scope + data)
        return kernels and data + kernels

    def _with_state(self, routines: ProblemRoutines, data: Part) -> Part:
        state = [routines.attributes[name][0] for name in routines.state or ()]
        before = {f"{it} before": data.per_agent[it] for it in state if routines.replays}
        return data + Part(per_agent=before, state=state, recorded=state * self.watched)

    def _listed(self, routines: ProblemRoutines) -> Part:
        routines.listed, routines.attributes, routines.constants = True, {}, {}
        part = Part(
            per_agent={LISTED: self.agents}, state=[LISTED], recorded=[LISTED] * self.watched
        )
        if routines.replays:
            part.per_agent[LISTED_BEFORE] = self.agents
        return part

    def _arrays(
        self, routines: ProblemRoutines, scope: Scope, promoted: set[tuple[str, str]]
    ) -> Part:
        part, held = Part(), dict[str, list[str]]()
        for name, array in self.borrowed.items():
            held[name] = [array, WHOLE if array in scope.shared else ROW]
        for given, table, how in (
            (self.per_agent, part.per_agent, ROW),
            (self.shared, part.shared, WHOLE),
        ):
            for name, value in given.items():
                table[f"problem.{name}"], held[name] = value, [f"problem.{name}", how]
        routines.attributes, routines.constants, routines.unstackable = held, {}, []
        for name, values in _by_name(self.agents or []).items():
            if (stacked := _stacked(values)) is None:
                if _is_constant(values):
                    routines.constants[name] = values[0]
                else:
                    routines.unstackable.append(name)
                continue
            array, rows = stacked
            pythons = type(values[0]) in (bool, int, float) and (name, "numpy") not in promoted
            how = NUMBER if pythons else ROW
            if rows is not None:
                counts = {key: it for key, it in part.per_agent.items() if key.endswith(" rows")}
                same = (key for key, it in counts.items() if np.array_equal(it, rows))
                part.per_agent[how := next(same, f"problem.{name} rows")] = rows
            part.per_agent[f"problem.{name}"] = (
                array.astype(float) if (name, "float") in promoted else array
            )
            held[name] = [f"problem.{name}", how]
        return part

    def live_agents(self, arrays: Mapping[str, Any]) -> list[Agent]:
        """The agents as they are, from what has been recorded of their state."""
        if LISTED in arrays:
            return [Agent(dict(entry)) for entry in arrays[LISTED]]
        agents = [Agent(dict(entry)) for entry in self.agents or ()]
        for name, first in vars(agents[0]).copy().items() if agents else ():
            if (array := arrays.get(f"problem.{name}")) is not None:
                values = array.tolist() if type(first) in (bool, int, float) else array
                for agent, value in zip(agents, values, strict=True):
                    setattr(agent, name, value)
        return agents


def _hold_by_columns(routines: ProblemRoutines, data: Part, picked: set[str]) -> bool:
    """Many records of a few features fill the lanes only by columns. Gives whether any now are."""
    for name, (array, how) in routines.attributes.items():
        if how == ROW and array not in (*picked, *data.state) and array in data.per_agent:
            stack = data.per_agent[array]
            if getattr(stack, "ndim", 0) == 3 and stack.shape[2] < STRETCH <= stack.shape[1]:
                data.per_agent[array + BY_COLUMNS] = data.per_agent.pop(array).mT.copy()
                routines.attributes[name] = [array + BY_COLUMNS, COLUMNS]
    return any(how == COLUMNS for _, how in routines.attributes.values())


def _truncates(routines: ProblemRoutines, scope: Scope) -> bool:
    """Whether it stores a float among integers, which it might not if it began with floats."""
    if not Variables(routines.targets).assigns_items:
        return False
    probe = replace(routines, probing=True)
    try:
        traces = [trace(getattr(probe, it.function), it.over, probe, scope) for it in probe.calls]
    except Untraceable:
        return True
    found = {(node.op, node.kind) for it in traces for node in it.graph.nodes}
    return {("to_int", "i"), ("put", "i")} <= found


def _by_name(agents: list[Any]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for agent in agents for name in agent if name != "number")
    return {name: [agent.get(name, _MISSING) for agent in agents] for name in names}


_MISSING = object()


def _is_constant(values: list[Any]) -> bool:
    return all(type(it) in (str, type(None)) and it == values[0] for it in values)


def _stacked(values: list[Any]) -> tuple[Any, Any] | None:
    """One array, and each agent's number of rows if those differ."""
    kind = type(values[0])
    if kind not in (bool, int, float, np.ndarray, np.float64, np.int64, np.bool_):
        return None
    if any(type(it) is not kind for it in values):
        return None
    if kind is not np.ndarray:
        return (array, None) if (array := np.array(values)).dtype in DTYPES.values() else None
    forms = {(it.dtype, it.ndim, it.shape[1:]) for it in values}
    if len(forms) > 1 or not values[0].ndim or values[0].dtype not in DTYPES.values():
        return None
    if len({it.shape for it in values}) == 1:
        return np.array(values), None
    rows = np.array([len(it) for it in values])
    room = len(values) * values[rows.argmax()].nbytes
    if rows.max() > _MOST_PADDING * rows.mean() and room > _HARMLESS_BYTES:
        return None
    padded = np.zeros((len(values), rows.max(), *values[0].shape[1:]), values[0].dtype)
    padded[np.arange(rows.max()) < rows[:, None]] = np.concatenate(values)
    return padded, rows


def _share_memory(agent: dict[str, Any], changed: list[str]) -> bool:
    arrays = {name: it for name, it in agent.items() if isinstance(it, np.ndarray)}
    return any(
        np.shares_memory(arrays[name], other)
        for name in arrays.keys() & changed
        for key, other in arrays.items()
        if key != name
    )
