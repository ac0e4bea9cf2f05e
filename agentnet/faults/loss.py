"""Faults that decide how many times a message arrives: loss, partition and duplication."""

from dataclasses import replace
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from agentnet.engine.arrays import IntColumns, Ints
from agentnet.engine.groups import places
from agentnet.engine.kernels import group, kernel, vectorised
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.errors import InputError
from agentnet.faults.base import Agents, Effect, FaultContext, FaultOrder, LinkFault
from agentnet.faults.chance import Chance
from agentnet.faults.status import DUPLICATES, IN_FLIGHT, LOST, PARTITIONED, Transit
from agentnet.inputs.fields import Probability


class Drop(LinkFault):
    """Lose messages."""

    kind: Literal["drop"] = "drop"
    probability: Probability = Field(description="The share of messages lost.")
    symmetric: bool = Field(False, description="Lose both directions of a link together.")
    burst: float | None = Field(
        None, ge=1, description="Lose messages in runs of this mean length, not independently."
    )

    @model_validator(mode="after")
    def _bursts_fit(self) -> Self:
        Chance(self.probability, self.burst).check("burst")
        return self

    @property
    def loses(self) -> bool:
        return self.probability > 0

    def build(self, context: FaultContext) -> Effect:
        if context.on_copies and self.burst is None:  # a burst takes a message and its copy alike
            context = replace(context, purpose=f"{context.purpose} copy")
        keys = context.link_keys(self.edges(context), self.symmetric)
        statuses = "copy_status" if context.on_copies else "edge_status"
        chance = Chance(self.probability, self.burst)
        return Effect(chance.part(self, context.name, Phase.TRANSIT, keys, statuses, LOST))


class Partition(LinkFault):
    """Let nothing cross between groups of agents."""

    order = FaultOrder.PARTITION

    kind: Literal["partition"] = "partition"
    groups: list[Agents] = Field(
        min_length=1, description="Lists of agents. Those not listed form one more group."
    )

    @property
    def loses(self) -> bool:
        return True

    def build(self, context: FaultContext) -> Effect:
        side = np.zeros(context.graph.agents, np.int64)
        for number, members in enumerate(self.groups, 1):
            chosen = context.flags(members, "groups")
            if (twice := np.flatnonzero(chosen & (side > 0))).size:
                raise InputError(f"groups: agent {twice[0]} is in two groups")
            side[chosen] = number
        crossing = side[context.graph.sender] != side[context.graph.receiver]
        keys = context.link_keys(crossing & self.edges(context))
        rest = np.count_nonzero(side == 0)
        return Effect(
            Chance().part(self, context.name, Phase.TRANSIT, keys, "edge_status", PARTITIONED),
            notes=[f"the {rest} agents in no group form a group of their own"] if rest else [],
        )


class Duplicate(LinkFault):
    """Send a second copy, which meets loss and delay on its own. The first to arrive counts."""

    order = FaultOrder.COPY

    kind: Literal["duplicate"] = "duplicate"
    probability: Probability = Field(description="The share of messages sent twice.")

    def build(self, context: FaultContext) -> Effect:
        keys = context.link_keys(self.edges(context))
        return Effect(
            Chance(self.probability).part(self, context.name, Phase.TRANSIT, keys, "copied", 1)
        )


@group(status="copy_status", delay="copy_delay")
class CopyTransit(NamedTuple):
    status: Ints
    delay: Ints


@vectorised
@kernel
def open_copies(k: int, transit: Transit, copy: CopyTransit, copied: Ints) -> None:
    for edge in places(transit.span):
        copy.status[edge], copy.delay[edge] = transit.status[edge], 0
        # What is already lost cannot be copied.
        copied[edge] = 0 if transit.status[edge] == IN_FLIGHT else 2


@vectorised
@kernel
def merge_copies(
    k: int, transit: Transit, copy: CopyTransit, copied: Ints, ledger: IntColumns
) -> None:
    for edge in places(transit.span):
        if copied[edge] == 1 and copy.status[edge] == IN_FLIGHT:
            if transit.status[edge] == IN_FLIGHT:
                ledger[edge, DUPLICATES] += 1
                transit.delay[edge] = min(transit.delay[edge], copy.delay[edge])
            else:
                transit.status[edge], transit.delay[edge] = IN_FLIGHT, copy.delay[edge]


def copy_parts() -> list[tuple[FaultOrder, Part]]:
    """What all `duplicate` faults share. It goes before them."""
    scratch = dict.fromkeys(("copy_status", "copy_delay", "copied"), Filled(dtype="int64"))
    return [
        (FaultOrder.COPY, Part([Stage(Phase.TRANSIT, open_copies)], per_edge=scratch)),
        (FaultOrder.MERGE, Part([Stage(Phase.TRANSIT, merge_copies)])),
    ]
