"""The black box as a node: it joins the agents' blocks and perturbations into x, and calls f."""

import math
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from agentnet.engine.arrays import Flags, Ints, Matrix, Vector
from agentnet.engine.board import copy
from agentnet.engine.groups import within
from agentnet.engine.kernels import group, kernel
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.random import Draws, random_key
from agentnet.environments.black_box import Objective, Rng
from agentnet.errors import AgentError, RunStopped, describe
from agentnet.user_code.generators import Generators

# `tally`: the last value, how many queries there have been, and who asks now.
QUERIED, QUERIES, ASKER = range(3)
NOBODY = -1
# Streams of the objective's `rng`. Where agents share a round, agent i's is OWN_STREAM + i.
ROUND_STREAM, MONITOR_STREAM, OWN_STREAM = range(3)


@dataclass
class Domain:
    """The size of each agent's block of x, where x starts, and the box that it stays in."""

    blocks: list[int]
    initial: Vector
    lower: Vector
    upper: Vector

    @cached_property
    def width(self) -> int:
        return max(self.blocks)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @cached_property
    def _used(self) -> Any:
        return np.arange(self.width) < np.array(self.blocks)[:, None]

    def padded(self, x: Vector, fill: float = 0.0) -> Matrix:
        """A row for each agent."""
        rows = np.full(self._used.shape, fill)
        rows[self._used] = x
        return rows

    def joined(self, rows: Matrix) -> Vector:
        x: Vector = rows[: len(self.blocks)][self._used]
        return x


@group(starts="box.starts", seen="box.seen", point="box.point", tally="box.tally")
class Box(NamedTuple):
    # Where each agent's block starts in x, and where the last one ends.
    starts: Ints
    # x as the black box knows it, and where it is being queried.
    seen: Vector
    point: Vector
    tally: Vector


@kernel
def see_blocks(k: int, span: Ints, theta: Matrix, box: Box) -> None:
    for row in within(span):
        copy(theta[row, : box.starts[row + 1] - box.starts[row]], box.seen[box.starts[row] :])


@kernel
def start_query(k: int, box: Box) -> None:
    copy(box.seen, box.point)


@kernel
def add_perturbations(k: int, span: Ints, asking: Flags, perturbation: Matrix, box: Box) -> None:
    box.tally[ASKER] = NOBODY
    for row in range(span[1] - 1, span[0] - 1, -1):
        if asking[row]:
            box.tally[ASKER], own = row, box.point[box.starts[row] : box.starts[row + 1]]
            for at in range(len(own)):
                own[at] += perturbation[row, at]


@kernel
def keep_within(k: int, box: Box, bounds: Matrix) -> None:
    for at in range(len(box.point)):
        box.point[at] = min(max(box.point[at], bounds[0, at]), bounds[1, at])


class Caller:
    """Calls the objective, which may keep or change each `x`.

    `code` is the user's. From its first query on, the global generators follow the run's seed.
    """

    def __init__(self, objective: Objective, seed: int, code: Sequence[Any]) -> None:
        self._objective, draws = objective.query, Draws(random_key(seed, "objective"))
        self._code, self._key = code, random_key(seed, "global generators")
        self._query = self._first_query if code else objective.query
        self._generators: Generators | None = None
        # Empty, or the generators' states as the last checkpoint has them.
        self.draws: list[str] = []
        self._shape = (len(objective.blocks),) if objective.private else ()
        # The stream and the round of the call under way. Few objectives ask for their generator.
        self._place = (ROUND_STREAM, 0)
        self._rng = lambda: draws.at(*self._place)

    def _first_query(self, x: Vector, round: int, rng: Rng) -> Any:
        self._generators = Generators(self._code)
        self._generators.seed(self._key)
        for states in self.draws:
            self._generators.restore(states)
        self._query = self._objective
        return self._query(x, round, rng)

    def note_draws(self) -> None:
        if self._generators:
            self.draws[:] = [self._generators.states()]

    def close(self) -> None:
        if self._generators:
            self._generators.give_back()

    def monitor(self, x: Vector, round: int, agent: int) -> Any:
        """A call that is no query, and leaves the queries' global draws as they would be."""
        query, self._query = self._query, self._objective
        generators = self._generators or Generators(self._code)
        try:
            with generators.aside(self._key, round + 1) if self._code else nullcontext():
                return self.call(x, round, agent, MONITOR_STREAM)
        finally:
            self._query = query

    def call(self, x: Vector, round: int, agent: int, stream: int) -> Any:
        """A number, or where values are private an array with one for each agent."""
        self._place = (stream, round)
        try:
            value = self._query(x, round, self._rng)
        except (Exception, SystemExit) as error:
            raise AgentError(agent, round, describe(error)) from error
        if isinstance(value, float) and not self._shape:
            return value
        with suppress(ValueError):
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array.astype(float).reshape(self._shape)[()]
        wanted = f"{self._shape[0]} numbers, one for each agent" if self._shape else "a number"
        raise AgentError(agent, round, f"the objective returned {value!r:.60}, not {wanted}")


class _Answering:
    def __init__(self, caller: Caller, draws: list[str]) -> None:
        caller.draws = draws
        # A block calls this of each stage before it takes its state.
        self._call, self.verify = caller.call, caller.note_draws


class Answer(_Answering):
    """A stage: one query, if anybody asks."""

    def __init__(self, caller: Caller, draws: list[str], streams: Ints, box: Box) -> None:
        super().__init__(caller, draws)
        self._streams, self._copy, self._tally = streams.data, box.point.copy, box.tally.data

    def __call__(self, k: int) -> None:
        tally: Any = self._tally
        if (agent := int(tally[ASKER])) != NOBODY:
            value = self._call(self._copy(), k, agent, self._streams[agent])
            if not math.isfinite(value):
                raise RunStopped.diverged(agent, k, f"the objective's value, {value},")
            tally[QUERIED] = value
            tally[QUERIES] += 1


class AnswerEach(_Answering):
    """A stage: one query in `every` rounds, which gives each agent its own cost."""

    def __init__(
        self, caller: Caller, draws: list[str], every: int, sign: float, box: Box, direction: Matrix
    ) -> None:
        super().__init__(caller, draws)
        self._every, self._sign, self._box, self._direction = every, sign, box, direction

    def __call__(self, k: int) -> None:
        box = self._box
        if k % self._every == 0 and box.tally[ASKER] != NOBODY:
            values = self._call(box.point.copy(), k, 0, ROUND_STREAM)
            if not math.isfinite(total := sum(values.tolist())):
                agent = int(np.isfinite(values).argmin())
                raise RunStopped.diverged(agent, k, f"its value of the objective, {values[agent]},")
            self._direction[:, 0] = self._sign * values
            box.tally[QUERIED] = total / len(values)
            box.tally[QUERIES] += 1


def black_box(domain: Domain, caller: Caller, start: Phase, answer: Stage, **terms: Any) -> Part:
    """Queries at the blocks that it had seen at `start`, perturbed by the agents `asking`."""
    part = Part(
        [Stage(start, start_query), Stage(answer.phase, add_perturbations), answer],
        shared={
            "box.starts": np.cumsum([0, *domain.blocks]),
            "box.seen": domain.initial,
            "box.point": Filled(domain.initial.shape),
            "box.tally": np.array([np.nan, 0, 0]),
            "caller": caller,
            "draws": [],
            **terms,
        },
        state=["box.seen", "box.tally", "draws"],
        recorded=["box.tally"],
    )
    if domain.is_bounded:
        part.stages.insert(2, Stage(answer.phase, keep_within))
        part.shared["bounds"] = np.array([domain.lower, domain.upper])
    return part
