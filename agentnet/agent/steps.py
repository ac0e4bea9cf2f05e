"""Steps that shrink: their keys in a config, and their value in the language."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from agentnet.errors import InputError
from agentnet.inputs.fields import Section


class DecayingStep(Section):
    """α_k = scale / (k + offset)^power, with rounds counted from k = 0."""

    scale: float = Field(ge=0, description="a in a/(k+b)^p.")
    offset: float = Field(1.0, ge=0, description="b in a/(k+b)^p.")
    power: float = Field(1.0, ge=0, description="p in a/(k+b)^p.")

    @model_validator(mode="after")
    def _finite_at_the_start(self) -> Self:
        if self.offset == 0 and self.power > 0:
            raise InputError("offset 0 divides by zero in round 0; rounds count from 0, so use 1")
        return self

    def has_shrunk_by(self, round: int) -> bool:
        """Whether it fell by a tenth or more in the second half of so many rounds."""
        return bool(((round / 2 + self.offset) / (round + self.offset or 1)) ** self.power < 0.9)


Step = Annotated[float, Field(ge=0)] | DecayingStep


def as_decay(step: float | DecayingStep) -> dict[str, float]:
    """The arguments of its `Decay`."""
    decaying = step if isinstance(step, DecayingStep) else DecayingStep(scale=step, power=0)
    return decaying.model_dump()


class Decay:
    def __init__(self, scale: float, offset: float, power: float) -> None:
        self.scale, self.offset, self.power = scale, offset, power

    def __call__(self, round: int, agent: int) -> Any:
        elapsed = np.add(round, self.offset)
        return self.scale / (elapsed if self.power == 1 else np.power(elapsed, self.power))
