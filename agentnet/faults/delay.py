"""Delay, in rounds or in milliseconds."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from agentnet.durations import (
    FIXED,
    TRACE,
    Duration,
    Durations,
    Milliseconds,
    duration_ms,
    longest_ms,
    micros,
    tabulate,
)
from agentnet.engine.arrays import Ints, Vector
from agentnet.engine.board import FAILED
from agentnet.engine.groups import places
from agentnet.engine.kernels import FAILURES, helper, kernel, vectorised
from agentnet.engine.part import Part, Phase, Stage
from agentnet.engine.random import uniform
from agentnet.errors import InputError
from agentnet.faults.base import Effect, Fault, FaultContext, LinkFault, Window, is_open
from agentnet.faults.status import IN_FLIGHT, Transit
from agentnet.inputs.fields import Section
from agentnet.limits import MAX_ROUNDS

_SHORT = 3
# The wall clock's queues have a fixed length, which cuts short at most this share of the delays.
_CUT_SHORT = 1e-6
_TRACE_ENDED = 1
FAILURES[_TRACE_ENDED] = "the trace in a delay's `ms.values` has ended. Add `repeat: true`"

Rounds = Annotated[int, Field(ge=0, le=MAX_ROUNDS)]


@helper
def _add(edge: int, rounds: int, window: Window, transit: Transit) -> None:
    rounds *= window.keys[edge] != 0
    transit.delay[edge] += rounds
    window.hits[edge] += (rounds > 0) & (transit.status[edge] == IN_FLIGHT)


@vectorised
@kernel
def add_rounds(
    k: int, window: Window, transit: Transit, least: int, most: int, scale: float
) -> None:
    """Uniform on least..most, or with a `scale`, least + ⌊exponential⌋ and at most `most`."""
    if not is_open(window, k):
        return
    keys = window.keys
    # Separate loops, or the compiler takes the logarithm whether it is wanted or not.
    if scale:
        for edge in places(transit.span):
            drawn = min(least + int(-scale * math.log(1 - uniform(keys[edge], k))), most)
            _add(edge, drawn, window, transit)
    elif least == most:
        for edge in places(transit.span):
            _add(edge, least, window, transit)
    else:
        for edge in places(transit.span):
            drawn = least + int(uniform(keys[edge], k) * (most - least + 1))
            _add(edge, drawn, window, transit)


@kernel
def add_ms(
    k: int, window: Window, transit: Transit, ms: Vector, jitter_ms: float, edge_ms: Vector
) -> None:
    if is_open(window, k):
        for edge in places(transit.span):
            key = window.keys[edge]
            if key:
                jitter = jitter_ms * (2 * uniform(key, k) - 1) if jitter_ms else 0.0
                edge_ms[edge] += max(0.0, ms[edge] + jitter)
                window.hits[edge] += transit.status[edge] == IN_FLIGHT


@kernel
def draw_ms(
    k: int,
    window: Window,
    transit: Transit,
    durations: Durations,
    edge_sender: Ints,
    edge_ms: Vector,
    halt: Ints,
) -> None:
    if is_open(window, k):
        for edge in places(transit.span):
            key = window.keys[edge]
            if key:
                if durations.law == TRACE and k >= durations.table.shape[1]:
                    halt[0], halt[1], halt[2] = FAILED, edge_sender[edge], _TRACE_ENDED
                    return
                edge_ms[edge] += duration_ms(durations, edge_sender[edge], key, k)
                window.hits[edge] += transit.status[edge] == IN_FLIGHT


def ms_effect(
    fault: Fault, context: FaultContext, keys: Ints, ms: Vector, jitter_ms: float
) -> Effect:
    if context.on_copies:  # a message and its copy take the same real time
        return Effect(Part())
    rows = {"keys": keys, "ms": ms}
    part = fault.stage(context.name, Stage(Phase.TRANSIT, add_ms), {"jitter_ms": jitter_ms}, rows)
    return Effect(part, ms=float(ms[keys != 0].max(initial=0)) + jitter_ms)


class DrawnRounds(Section):
    """A delay drawn for each message, so that messages overtake each other."""

    min: Rounds = Field(0, description="The shortest delay.")
    max: Rounds = Field(description="The longest delay.")
    mean: float | None = Field(
        None, description="Draw from a geometric law with this mean, cut at `max`, not uniformly."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise InputError(f"`min` ({self.min}) is above `max` ({self.max})")
        if self.mean is not None and not self.min < self.mean < self.max:
            raise InputError("`mean` must lie between `min` and `max`")
        return self

    @property
    def scale(self) -> float:
        """The scale of the exponential whose floor has the mean that is asked for."""
        return 0.0 if self.mean is None else 1 / math.log1p(1 / (self.mean - self.min))


class Delay(LinkFault):
    """Make messages arrive late."""

    kind: Literal["delay"] = "delay"
    rounds: Rounds | DrawnRounds | None = Field(
        None, description="A number of rounds, or {min, max} to draw one for each message."
    )
    ms: Duration | None = Field(
        None, description="Or a duration, under the virtual or the wall clock. A list is by sender."
    )
    jitter_ms: Milliseconds = Field(0.0, description="Vary `ms` by up to this much either way.")
    symmetric: bool = Field(False, description="Draw one delay for both directions of a link.")

    @field_validator("rounds", mode="before")
    @classmethod
    def _is_no_list(cls, given: Any) -> Any:
        if isinstance(given, list):
            raise InputError("expected a number, or a range such as {min: 0, max: 5}")
        return given

    @model_validator(mode="after")
    def _has_one_unit(self) -> Self:
        if (self.rounds is None) == (self.ms is None):
            raise InputError("give either `rounds` or `ms`")
        if self.jitter_ms and self.ms is None:
            raise InputError("`jitter_ms` goes with `ms`; or write rounds: {min: 0, max: 5}")
        return self

    @property
    def needs_timed_clock(self) -> bool:
        return self.ms is not None

    @property
    def starves(self) -> bool:
        return self.drawn.max > _SHORT

    @property
    def drawn(self) -> DrawnRounds:
        if isinstance(self.rounds, DrawnRounds):
            return self.rounds
        return DrawnRounds(min=self.rounds or 0, max=self.rounds or 0)

    def build(self, context: FaultContext) -> Effect:
        names = {}
        if context.on_copies:
            context = replace(context, purpose=f"{context.purpose} copy")
            names = {"edge_status": "copy_status", "edge_delay": "copy_delay"}
        edges = self.edges(context)
        keys = context.link_keys(edges, self.symmetric)
        if self.ms is not None:
            return self._in_ms(context, keys)
        drawn = self.drawn
        shared = {"least": drawn.min, "most": drawn.max, "scale": drawn.scale}
        part = self.stage(
            context.name, Stage(Phase.TRANSIT, add_rounds, names), shared, {"keys": keys}
        )
        return Effect(part, rounds=edges * drawn.max)

    def _in_ms(self, context: FaultContext, keys: Ints) -> Effect:
        graph = context.graph
        law, table = durations = tabulate(self.ms, graph.agents, "ms")
        if law == FIXED or context.on_copies:
            each = np.broadcast_to(table[:, 0], graph.agents)[graph.sender]
            return ms_effect(self, context, keys, each, self.jitter_ms)
        if self.jitter_ms:
            raise InputError("jitter_ms: it goes with a fixed `ms`, not with one that is drawn")
        if law == TRACE and table.shape[1] < (steps := self._steps(context)):
            raise InputError(
                f"ms.values: the trace has {table.shape[1]:,} delays, and an agent may send "
                f"{steps:,} messages. Give more, or add `repeat: true`"
            )
        stage = Stage(Phase.TRANSIT, draw_ms)
        part = self.stage(context.name, stage, durations._asdict(), {"keys": keys})
        return Effect(part, ms=longest_ms(durations, _CUT_SHORT))

    def _steps(self, context: FaultContext) -> int:
        """The fastest agent's steps until the window ends, or 0 where only the run can tell."""
        clock, rounds = context.clock, min(self.end, context.rounds)
        if clock.compute_ms is None and clock.wait in (None, "none"):
            return rounds
        if clock.wait not in (None, "none") or not isinstance(clock.compute_ms, float | np.ndarray):
            return 0
        return rounds * clock.period_us // max(micros(float(np.min(clock.compute_ms))), 1)
