"""The ways in which a fault picks its rounds: independently, in bursts, or all but every n-th.

Each kernel raises `statuses[at]` to `status` for the messages or agents in `span` that it hits.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from agentnet.engine.arrays import IntColumns, Ints
from agentnet.engine.groups import places
from agentnet.engine.kernels import helper, kernel, vectorised
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.random import uniform
from agentnet.errors import InputError
from agentnet.faults.base import Fault, Window, is_open


@vectorised
@kernel
def hit_independently(
    k: int, window: Window, span: Ints, probability: float, status: int, statuses: Ints
) -> None:
    keys, hits = window.keys, window.hits
    if is_open(window, k):
        for at in places(span):
            hit = (keys[at] != 0) & (statuses[at] < status) & (uniform(keys[at], k) < probability)
            statuses[at] = max(statuses[at], hit * status)
            hits[at] += hit


@helper
def next_in_burst(key: int, step: int, hit: bool, probability: float, length: float) -> bool:
    """One step of a two-state Markov chain that starts in its stationary distribution."""
    draw = uniform(key, step)
    stays, begins = draw * length >= 1, draw * length * (1 - probability) < probability
    return draw < probability if step == 0 else (hit & stays) | ((not hit) & begins)


@vectorised
@kernel
def hit_in_bursts(
    k: int,
    window: Window,
    span: Ints,
    probability: float,
    length: float,
    chains: IntColumns,
    status: int,
    statuses: Ints,
) -> None:
    """`chains[at]` is the number of steps taken and the state, so a chain can catch up."""
    if not is_open(window, k):
        return
    keys, step, behind = window.keys, k - window.since, 0
    for at in places(span):
        behind += (keys[at] != 0) & (statuses[at] < status) & (chains[at, 0] < step)
    if behind:
        _catch_up(step, keys, span, probability, length, chains, status, statuses)
    for at in places(span):
        asked, taken, was_hit = (
            (keys[at] != 0) & (statuses[at] < status),
            chains[at, 0],
            chains[at, 1] != 0,
        )
        moved = next_in_burst(keys[at], step, was_hit, probability, length)
        hit = moved if asked & (taken == step) else was_hit
        chains[at, 0], chains[at, 1] = step + 1 if asked else taken, hit
        statuses[at] = max(statuses[at], (asked & hit) * status)
        window.hits[at] += asked & hit


@helper
def _catch_up(
    until: int,
    keys: Ints,
    span: Ints,
    probability: float,
    length: float,
    chains: IntColumns,
    status: int,
    statuses: Ints,
) -> None:
    for at in places(span):
        while chains[at, 0] < until and keys[at] and statuses[at] < status:
            step, was_hit = chains[at, 0], chains[at, 1] != 0
            chains[at, 1] = next_in_burst(keys[at], step, was_hit, probability, length)
            chains[at, 0] = step + 1


@vectorised
@kernel
def hit_all_but_one(
    k: int, window: Window, span: Ints, every: int, status: int, statuses: Ints
) -> None:
    if is_open(window, k) and (k - window.since + 1) % every:
        for at in places(span):
            if window.keys[at] and statuses[at] < status:
                statuses[at] = status
                window.hits[at] += 1


class Chance(NamedTuple):
    """The share of rounds hit, and the mean length of a burst; or all but one in `every`."""

    probability: float = 1.0
    length: float | None = None
    every: int | None = None

    def check(self, key: str) -> None:
        if self.length is not None and self.probability < 1:
            least = self.probability / (1 - self.probability)
            if self.length < least * (1 - 1e-12):
                raise InputError(
                    f"{key}: spells cannot fill {self.probability:g} of the rounds unless they "
                    f"last at least {least:.3g} on average"
                )

    def part(
        self, fault: Fault, name: str, phase: Phase, keys: Ints, statuses: str, status: int
    ) -> Part:
        shared = self._asdict() | {"status": status}
        rows: dict[str, Any] = {"keys": keys}
        names = {"statuses": statuses, "span": "edge_span" if phase == Phase.TRANSIT else "span"}
        if self.every is not None:
            return fault.stage(name, Stage(phase, hit_all_but_one, names), shared, rows)
        if self.length is None or self.probability == 1:
            return fault.stage(name, Stage(phase, hit_independently, names), shared, rows)
        rows["chains"] = Filled((2,), dtype="int64")
        part = fault.stage(name, Stage(phase, hit_in_bursts, names), shared, rows, ("chains",))
        return replace(part, by_column=[f"{name}.chains"])
