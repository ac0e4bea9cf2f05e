"""The ways in which a fault picks its rounds: independently, in bursts, or all but every n-th.

Each kernel raises `statuses[at]` to `status` for the messages or agents in `span` that it hits.
"""

from typing import Any, NamedTuple

from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.engine.groups import places
from agentnet.engine.kernels import helper, kernel, vectorised
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.random import uniform
from agentnet.errors import InputError
from agentnet.faults.base import Fault, Window, is_open


@vectorised
@kernel
def hit_independently(
    k: int, window: Window, span: Ints, probability: float, few: int, status: int, statuses: Ints
) -> None:
    keys, hits = window.keys, window.hits
    if is_open(window, k):
        for at in places(span):
            if few and not keys[at]:
                continue
            # No branch: the processor would guess a random one wrong.
            hit = (keys[at] != 0) & (statuses[at] < status) & (uniform(keys[at], k) < probability)
            statuses[at] = max(statuses[at], hit * status)
            hits[at] += hit


@helper
def next_in_burst(key: int, step: int, hit: bool, probability: float, length: float) -> bool:
    """One step of a two-state Markov chain that starts in its stationary distribution."""
    draw = uniform(key, step)
    if step == 0:
        return draw < probability
    return draw * length >= 1 if hit else draw * length * (1 - probability) < probability


@kernel
def hit_in_bursts(
    k: int,
    window: Window,
    span: Ints,
    probability: float,
    length: float,
    chains: IntMatrix,
    status: int,
    statuses: Ints,
) -> None:
    """`chains[at]` is the number of steps taken and the state, so a chain can catch up."""
    if is_open(window, k):
        for at in places(span):
            if window.keys[at] and statuses[at] < status:
                hit, steps = chains[at, 1] != 0, k - window.since + 1
                for step in range(chains[at, 0], steps):
                    hit = next_in_burst(window.keys[at], step, hit, probability, length)
                chains[at, 0], chains[at, 1] = steps, hit
                if hit:
                    statuses[at] = status
                    window.hits[at] += 1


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
            # Skipping the others pays only where the fault hits few.
            shared["few"] = int(2 * (keys != 0).sum() < len(keys))
            return fault.stage(name, Stage(phase, hit_independently, names), shared, rows)
        rows["chains"] = Filled((2,), dtype="int64")
        return fault.stage(name, Stage(phase, hit_in_bursts, names), shared, rows, ("chains",))
