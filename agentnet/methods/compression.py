"""Compressors, which act on each array of a message that is more than one number."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from agentnet.agent import random_k, top_k, uniform
from agentnet.agent.method import Compressor
from agentnet.engine.random import random_key
from agentnet.errors import InputError
from agentnet.inputs.fields import Section, kind_from_word

_DEFAULT_FRACTION = 0.1
_DEFAULT_BITS = 4


@dataclass(kw_only=True)
class TopK(Compressor):
    k: int | None
    fraction: float

    def kept(self, entries: int) -> int:
        # Rounded first, since 0.07 × 100 is a little over 7.
        return min(self.k or max(1, math.ceil(round(self.fraction * entries, 9))), entries)

    def compress(self, x: Any, key: Any) -> Any:
        return top_k(x, self.kept(len(x)))

    def size(self, entries: int) -> int:
        """The entries, and their positions as numbers or as a bit each."""
        kept = self.kept(entries)
        position_bits = min(kept * (entries - 1).bit_length(), entries) * (kept < entries)
        return 8 * kept + math.ceil(position_bits / 8)

    def contraction(self, entries: int) -> float:
        return self.kept(entries) / entries


@dataclass(kw_only=True)
class RandomK(TopK):
    def compress(self, x: Any, key: Any) -> Any:
        return random_k(x, self.kept(len(x)), key)

    def size(self, entries: int) -> int:
        """The receiver can draw the positions for itself."""
        return 8 * self.kept(entries)

    def contraction(self, entries: int) -> float:
        return super().contraction(entries) / 2


@dataclass(kw_only=True)
class Quantise(Compressor):
    bits: int

    @property
    def levels(self) -> int:
        return (1 << self.bits - 1) - 1

    def compress(self, x: Any, key: Any) -> Any:
        """Rounds each magnitude at random to a multiple of ‖x‖/levels, then shrinks to contract."""
        unit = np.linalg.norm(x) / self.levels
        scaled = abs(x) / np.where(unit > 0, unit, np.inf)
        level = np.floor(scaled + uniform(key, np.arange(len(x))))
        return np.copysign(level * unit * self.contraction(len(x)), x)

    def size(self, entries: int) -> int:
        return 8 + math.ceil(entries * self.bits / 8)

    def contraction(self, entries: int) -> float:
        return 1 / (1 + min(entries / self.levels**2, math.sqrt(entries) / self.levels))


class Compression(Section):
    """What is left of a vector when it is sent."""

    kind: Literal["top_k", "random_k", "quantise"] = Field("top_k", description="The compressor.")
    k: int | None = Field(None, ge=1, description="Entries that top_k or random_k keeps.")
    fraction: float | None = Field(
        None, gt=0, le=1, description="The same as a share of d, rounded up. Default: 0.1."
    )
    bits: int | None = Field(
        None, ge=2, le=32, description="For each quantised entry, with its sign. Default: 4."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_one_word(cls, given: object) -> object:
        return kind_from_word(given)

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        given = [key for key in ("k", "fraction", "bits") if getattr(self, key) is not None]
        if len(given) > 1:
            raise InputError(f"give only one of {' and '.join(given)}")
        if given and (given == ["bits"]) != (self.kind == "quantise"):
            raise InputError(f"`{given[0]}` does not go with {self.kind}")
        return self

    def build(self, dimension: int, seed: int) -> Compressor:
        key = random_key(seed, "compression")
        if self.kind == "quantise":
            return Quantise(key=key, bits=self.bits or _DEFAULT_BITS)
        if (self.k or 0) > dimension:
            raise InputError(f"method.compress.k: is {self.k}, but θ has only {dimension} entries")
        kind = TopK if self.kind == "top_k" else RandomK
        return kind(key=key, k=self.k, fraction=self.fraction or _DEFAULT_FRACTION)
