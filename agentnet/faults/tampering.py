"""Faults that change what a message says: channel noise and Byzantine agents.

They work on `edge_copy`, an edge's own copy of each message, so the sender's is left as it was.
"""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from agentnet.engine.arrays import Cube, Flags, IntMatrix, Ints, Matrix, Vector
from agentnet.engine.groups import within
from agentnet.engine.kernels import kernel, vectorised
from agentnet.engine.part import Filled, Phase, Stage
from agentnet.engine.random import fold, normals
from agentnet.errors import InputError, suggestion
from agentnet.faults.attacks import SEEING, alie_z
from agentnet.faults.base import (
    Agents,
    Effect,
    FaultContext,
    FaultOrder,
    LinkFault,
    Window,
    is_open,
)
from agentnet.faults.delivery import copy_level
from agentnet.faults.python import sees, users_effect
from agentnet.faults.status import IN_FLIGHT, Transit
from agentnet.inputs.code import UserCode
from agentnet.inputs.fields import Array, Code

# About how many numbers get their noise together, which is few enough for the first-level cache.
_BATCH = 512


@vectorised
@kernel
def distort(
    k: int,
    window: Window,
    transit: Transit,
    gain: float,
    offset: Vector,
    spread: float,
    edge_copy: Cube,
    lag: Ints,
    batch: Ints,
    index: Ints,
    ints: IntMatrix,
    floats: Matrix,
) -> None:
    """m ← gain·m + offset + spread·N(0, I), for a `batch` of edges at a time."""
    if not is_open(window, k):
        return
    level, width, count = copy_level(k, lag, edge_copy), len(offset), 0
    keys, noise = ints[0], floats[0]
    for edge in within(transit.span):
        if window.keys[edge] and transit.status[edge] == IN_FLIGHT:
            key, own = fold(window.keys[edge], k), keys[count * width :]
            for at in range(width):
                own[at] = key
            batch[count] = edge
            window.hits[edge] += 1
            count += 1
        if count == len(batch) or edge == transit.span[1] - 1:
            if spread:
                normals(index[: count * width], ints, floats)
            for place in range(count):
                message, draws = edge_copy[batch[place], level], noise[place * width :]
                for at in range(width):
                    # A liar's own state may have overflowed, and 0·∞ is not 0.
                    value = (gain * message[at] if gain else 0.0) + offset[at]
                    message[at] = value + spread * draws[at] if spread else value
            count = 0


def _distortion(
    fault: LinkFault, context: FaultContext, gain: float, offset: Vector, spread: float
) -> Effect:
    edges, width = fault.edges(context), context.width
    together = max(_BATCH // width, 1)
    shared = {
        "gain": gain,
        "offset": np.tile(offset, width // len(offset)),
        "spread": spread,
        "batch": Filled((together,), dtype="int64"),
        "index": np.tile(np.arange(width), together),
        "ints": Filled((2, together * width), dtype="int64"),
        "floats": Filled((4, together * width)),
    }
    part = fault.stage(
        context.name, Stage(Phase.TRANSIT, distort), shared, {"keys": context.link_keys(edges)}
    )
    # With no edge to act on, there are no copies of messages either.
    return Effect(part if edges.any() else replace(part, stages=[]), tampered=edges)


class Noise(LinkFault):
    """Add independent Gaussian noise to each number in a message."""

    order = FaultOrder.CORRUPT

    kind: Literal["noise"] = "noise"
    scale: float = Field(ge=0, description="The standard deviation.")

    def build(self, context: FaultContext) -> Effect:
        return _distortion(self, context, 1.0, np.zeros(1), self.scale)


class Byzantine(LinkFault):
    """Send something else in place of each message. Metrics cover the other agents."""

    order = FaultOrder.LIE

    kind: Literal["byzantine"] = "byzantine"
    agents: Agents = Field(description="The agents that lie.")
    attack: Literal["constant", "sign_flip", "noise", "alie", "ipm", "dissensus"] | Code = Field(
        description="constant, sign_flip, noise, alie, ipm, dissensus, or file.py:f with "
        "f(message, sender, receiver, round, rng) -> message. One more parameter, `seen`, gets "
        "the round's honest messages."
    )
    value: Array | None = Field(
        None, description="A number or a vector: the constant, or the noise's mean (default 0)."
    )
    scale: float | None = Field(
        None,
        ge=0,
        description="sign_flip sends −scale·m; the noise's deviation; the ε of ipm and "
        "dissensus. Default 1. For alie it is z, by default the paper's.",
    )

    @field_validator("attack", mode="before")
    @classmethod
    def _known_attack(cls, given: Any) -> Any:
        known = ("constant", "sign_flip", "noise", *SEEING)
        if isinstance(given, str) and ":" not in given and given not in known:
            raise InputError(f"unknown attack {given!r}{suggestion(given, [*known, 'file.py:f'])}")
        return given

    @field_validator("value", mode="wrap")
    @classmethod
    def _may_be_infinite(cls, given: Any, as_array: ValidatorFunctionWrapHandler) -> Any:
        return np.array(given) if isinstance(given, float) else as_array(given)

    @model_validator(mode="after")
    def _keys_fit_the_attack(self) -> Self:
        if self.attack == "constant" and self.value is None:
            raise InputError("the constant attack needs a `value`")
        if self.value is not None and self.attack not in ("constant", "noise"):
            raise InputError("`value` goes with the attacks constant and noise")
        if self.scale is not None and self.attack not in ("sign_flip", "noise", *SEEING):
            raise InputError(
                "`scale` goes with the attacks sign_flip, noise, alie, ipm and dissensus"
            )
        return self

    @property
    def liars(self) -> list[int]:
        return self.agents

    @property
    def needs_lockstep(self) -> bool:
        return sees(self.attack) if isinstance(self.attack, UserCode) else self.attack in SEEING

    def edges(self, context: FaultContext) -> Flags:
        return context.flags(self.agents)[context.graph.sender] & self.on_links(context)

    def build(self, context: FaultContext) -> Effect:
        if isinstance(self.attack, UserCode):
            effect = users_effect(self, context, self.attack, max_delay=0)
        elif self.attack in SEEING:
            scales, notes = self._scales(context)
            code = UserCode.from_object(SEEING[self.attack])
            effect = users_effect(self, context, code, max_delay=0, options={"scale": scales})
            effect.notes += notes
        else:
            scale = 1.0 if self.scale is None else self.scale
            gain = -scale if self.attack == "sign_flip" else 0.0
            spread = scale if self.attack == "noise" else 0.0
            effect = _distortion(self, context, gain, self._offset(context), spread)
        effect.dishonest = context.flags(self.agents)
        return effect

    def _scales(self, context: FaultContext) -> tuple[Vector, list[str]]:
        """For each receiver."""
        graph = context.graph
        if self.attack != "alie" or self.scale is not None:
            return np.full(graph.agents, 1.0 if self.scale is None else self.scale), []
        lied_to = np.bincount(graph.receiver[self.edges(context)], minlength=graph.agents) > 0
        lied_to[list(context.liars)] = False
        lying = graph.receiver[np.isin(graph.sender, context.liars)]
        z = np.where(
            lied_to, alie_z(graph.in_degree + 1, np.bincount(lying, minlength=graph.agents)), 0.0
        )
        if not np.isfinite(z).all():
            agent = graph.label(int(np.isfinite(z).argmin()))
            raise InputError(
                f"scale: liars are the majority around agent {agent}, where alie's formula gives "
                "no z. Give one"
            )
        mild = np.count_nonzero(z[lied_to] == 0)
        note = f"alie's z is 0 for {mild} agents, which are sent the honest mean; `scale` sets z"
        return z, [note] * bool(mild)

    def _offset(self, context: FaultContext) -> Vector:
        value = np.zeros(1) if self.value is None else self.value.reshape(-1)
        tiles = len(value) == context.dimension and context.width % context.dimension == 0
        if len(value) not in (1, context.width) and not tiles:
            raise InputError(
                f"value: expected one number or the {context.width} of a message, "
                f"found {len(value)}"
            )
        return value
