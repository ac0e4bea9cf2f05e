"""The routines around a problem: its direction, and what a method may ask of it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from agentnet.agent.results import floats
from agentnet.agent.routine import Block, Call, Routines, Writes
from agentnet.agent.symbolic.array import Traced, first_rows, is_traced, lift
from agentnet.agent.symbolic.graph import Untraceable
from agentnet.engine.part import Phase

# How an attribute is held: a row for each agent, the same for a Python number or for a matrix by
# columns, or whole. Anything else names the array that says how many padded rows an agent has.
ROW, NUMBER, COLUMNS, WHOLE = "row", "number", "columns", "whole"
# The array of dicts that holds an interpreted problem's agents, and the same as the round began.
LISTED, LISTED_BEFORE = "problem:agents", "problem:agents before"


class Agent:
    """An agent as a problem sees it: `number`, and whatever `setup` gave it."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__ = attributes

    def __repr__(self) -> str:
        return f"Agent({vars(self)})"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


class _Asked(Agent):
    def __setattr__(self, name: str, value: Any) -> None:
        if name != "__dict__":
            raise Untraceable(f"the problem changes agent.{name} when a method asks it something")
        super().__setattr__(name, value)


class _Unstackable:
    """Stands for an attribute that no array can hold."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: Any) -> Any:
        raise Untraceable(
            f"agent.{self._name} is no number or float64 or int64 array of one shape in all agents"
        )


class ChangesKind(Untraceable):
    """An attribute starts as an integer or as Python's own, and becomes a float or NumPy's."""

    def __init__(self, name: str, kind: str) -> None:
        super().__init__(f"it changes the type of agent.{name}")
        self.promotion = name, kind


@dataclass(kw_only=True)
class ProblemRoutines(Routines):
    """`code` is an operator, which is given an agent's number, or a class that has `direction`."""

    calls: ClassVar[list[Call]] = [Call("direction", Phase.DIRECTION)]

    dimension: int
    key: int
    # For each of an agent's attributes: its array, and how that holds it.
    attributes: dict[str, list[str]] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    unstackable: list[str] = field(default_factory=list)
    # Whether the agents are in `LISTED` instead.
    listed: bool = False
    # Whether it must not become part of a kernel.
    interpreted: bool = False
    # The attributes that `direction` changes. None until a trace has shown them.
    state: list[str] | None = None
    # Whether a method may ask about the round again, which needs the state that it began with.
    replays: bool = False
    # Whether a trace is only to show what the code does with the attributes that it starts with.
    probing: bool = False

    def _agent(self, block: Block, row: Any, *, before: bool = False, owned: bool = False) -> Any:
        """Changes are kept if it is `owned`, and dropped on purpose `before`. Else it has none."""
        if self.interpreted and is_traced(row):
            raise Untraceable("it uses a problem that is interpreted")
        if self.options is None:
            return block.number(block["agents"][row])
        if self.listed:
            return Agent(copy.deepcopy(block[LISTED_BEFORE][row]) if before else block[LISTED][row])
        found = {"number": block.number(block["agents"][row]), **self.constants}
        for name, (array, held) in self.attributes.items():
            changes = self.state is None or name in self.state
            value = block[f"{array} before" if before and changes else array]
            if held != WHOLE:
                value = block.number(value[row]) if held == NUMBER else value[row]
            if held == COLUMNS:
                value = value.T
            elif held not in (ROW, NUMBER, WHOLE):
                value = first_rows(value, block[held][row])
            found[name] = value.copy() if changes and held == ROW and (owned or before) else value
        kind: Any = Agent if owned or before or not is_traced(row) else _Asked
        if self.unstackable:
            kind = type("Agent", (kind,), {it: _Unstackable(it) for it in self.unstackable})
        return kind(found)

    def _rng(self, block: Block, row: Any, k: Any) -> Any:
        return block.generator(self.key, block["agents"][row], k)

    def _evaluate(self, block: Block, row: Any, k: Any, theta: Any, agent: Any) -> Any:
        if self.options is not None and not hasattr(self.target, "direction"):
            return np.zeros_like(theta)
        function = self.target if self.options is None else self.target.direction
        # Ours leave θ alone, and a neural network's is long.
        given = theta.copy() if self.is_users else theta
        result = function(given, agent, block.number(k), self._rng(block, row, k))
        return floats(result, (self.dimension,))

    def direction(self, block: Block, row: Any, k: Any) -> Writes:
        def evaluate(agent: Any) -> Writes:
            return [("direction", row, self._evaluate(block, row, k, block["theta"][row], agent))]

        if self.listed and self.replays:
            block[LISTED_BEFORE][row] = copy.deepcopy(block[LISTED][row])
        writes = self._with_changes(block, row, evaluate)
        for name in (self.state or ()) if self.replays and not self.listed else ():
            array = self.attributes[name][0]
            writes.append((f"{array} before", row, block[array][row]))
        return writes

    def _with_changes(self, block: Block, row: Any, compute: Callable[[Any], Writes]) -> Writes:
        """What `compute(agent)` writes, and the agent's attributes that it changes."""
        agent = self._agent(block, row, owned=True)
        if self.listed or self.options is None or self.probing:
            return compute(agent)
        given = {
            name: (it, it.node if type(it) is Traced else None) for name, it in vars(agent).items()
        }
        writes = compute(agent)
        for name in self._changed(vars(agent), given) if is_traced(row) else self.state or ():
            writes.append((self.attributes[name][0], row, vars(agent)[name]))
        return writes

    def _changed(self, now: dict[str, Any], given: dict[str, Any]) -> list[str]:
        """The attributes that a traced call changed, each in a way that its array can follow."""
        if odd := now.keys() ^ given.keys():
            raise Untraceable(f"it makes or removes agent.{min(odd)}. Give it a value in `setup`")
        roots = [id(it.root) for it in now.values() if type(it) is Traced and it.ndim]
        if len(set(roots)) < len(roots):
            raise Untraceable("two of an agent's attributes are one array. Copy it")
        changed = []
        for name, (value, node) in given.items():
            if now[name] is value and (node is None or value.node is node):
                continue
            fits = isinstance(now[name], np.ndarray | np.generic | int | float)
            if not fits or self.attributes.get(name, ["", WHOLE])[1] not in (ROW, NUMBER):
                raise Untraceable(f"it changes agent.{name}, which is no array of a fixed shape")
            new = lift(now[name]).node
            if (new.shape, node.shape, new.kind, node.kind) == ((), (), "f", "i"):
                raise ChangesKind(name, "float")
            if self.attributes[name][1] == NUMBER and not lift(now[name]).is_python:
                raise ChangesKind(name, "numpy")
            if new.shape != node.shape or new.kind not in (
                node.kind,
                "i" * (node.kind == "f" and not node.shape),
            ):
                raise Untraceable(f"it changes the shape or the type of agent.{name}")
            changed.append(name)
        return changed

    def _replayed(self, block: Block, row: Any, name: str) -> Any:
        if not self.replays:
            raise ValueError(
                f"write me.{name} out in the method's own code, so that it is prepared"
            )
        return self._agent(block, row, before=True)

    def direction_at(self, block: Block, row: Any, k: Any, theta: Any) -> Any:
        return self._evaluate(block, row, k, theta, self._replayed(block, row, "direction_at"))

    def sample(self, block: Block, row: Any, k: Any) -> Any:
        agent = self._replayed(block, row, "sample")
        return self.target.sample(agent, block.number(k), self._rng(block, row, k))

    def prox(self, block: Block, row: Any, v: Any, rho: Any) -> Any:
        return floats(self.target.prox(v.copy(), rho, self._agent(block, row)), (self.dimension,))
