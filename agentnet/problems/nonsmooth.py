"""The nonsmooth term of a regression: h(θ) = l1·‖θ‖₁, and infinite outside a constraint set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Vector
from agentnet.engine.random import generator
from agentnet.errors import InputError
from agentnet.inputs.fields import Array, Section, kind_from_word, shaped

_KEYS = {"box": {"lower", "upper"}, "ball": {"radius"}, "simplex": {"total"}, "nonnegative": set()}
_ROUNDING, _SAME = 2e-15, 1e-8


class Constraint(Section):
    """A convex set that θ must lie in."""

    kind: Literal["box", "nonnegative", "ball", "simplex"] = Field("box", description="The set.")
    lower: Array | None = Field(None, description="box: a number, or one for each entry of θ.")
    upper: Array | None = Field(None, description="box: likewise.")
    radius: float | None = Field(None, gt=0, description="ball: the largest ‖θ‖₂.")
    total: float | None = Field(None, gt=0, description="simplex: the sum of θ ≥ 0. Default: 1.")

    @model_validator(mode="before")
    @classmethod
    def _from_one_word(cls, given: Any) -> Any:
        return kind_from_word(given)

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        given = {key for key, value in self if value is not None} - {"kind"}
        if odd := given - _KEYS[self.kind]:
            raise InputError(f"`{min(odd)}` does not go with kind: {self.kind}")
        if self.kind in ("box", "ball") and not given:
            raise InputError(f"a {self.kind} needs `{'` or `'.join(sorted(_KEYS[self.kind]))}`")
        return self

    def options(self, dimension: int) -> dict[str, Any]:
        """For `Nonsmooth`."""
        if self.kind in ("ball", "simplex"):
            return {"radius": self.radius} if self.radius else {"total": self.total or 1.0}
        bounds = {"lower": 0.0 if self.kind == "nonnegative" else -np.inf, "upper": np.inf}
        found = {key: np.full(dimension, value) for key, value in bounds.items()}
        for key in bounds:
            if (given := getattr(self, key)) is not None:
                name = f"problem.constraint.{key}"
                found[key][:] = shaped(name, given, dimension=dimension) if given.ndim else given
        if (empty := found["lower"] > found["upper"]).any():
            raise InputError(f"problem.constraint.lower: entry {empty.argmax()} is above `upper`")
        return found


@dataclass
class Nonsmooth:
    l1: float
    lower: Vector | None = None
    upper: Vector | None = None
    radius: float | None = None
    total: float | None = None

    def project(self, v: Vector) -> Any:
        """Of a vector, or of each row."""
        if self.radius:
            length = np.linalg.norm(v, axis=-1, keepdims=True)
            return v * (self.radius / np.maximum(length, self.radius))
        if self.total:
            sums = np.cumsum(-np.sort(-v), axis=-1)
            levels = (sums - self.total) / np.arange(1, v.shape[-1] + 1)
            return np.maximum(v - levels.max(axis=-1, keepdims=True), 0)
        return v if self.lower is None else np.clip(v, self.lower, self.upper)

    def proximal_step(self, v: Vector, step: Any, agent: Agent | None = None) -> Any:
        """Soft thresholding, then projection. On a simplex ‖θ‖₁ is constant."""
        if self.l1 and not self.total:
            v = v - np.clip(v, -step * self.l1, step * self.l1)
        return self.project(v)

    @property
    def separable(self) -> bool:
        """Whether each entry can have a step of its own."""
        return not (self.radius or self.total)

    def minimum(
        self, gradient: Callable[[Vector], Vector], steps: Vector, most: int
    ) -> Vector | str:
        """Of f + h, where `steps` are safe for f. Two starts must end at one point."""
        unit, starts = np.sqrt(steps), np.zeros((2, len(steps)))
        size = np.linalg.norm(unit * gradient(starts[0]))
        starts[1] = (size or 1.0) * unit * generator(0, "second start").uniform(-1, 1, len(steps))
        ends = []
        for theta in starts:
            ahead, since = theta, 0
            # FISTA, with O'Donoghue and Candès's restart whenever the momentum points uphill.
            for _ in range(most):
                new = self.proximal_step(ahead - steps * gradient(ahead), steps)
                change, moved = (new - ahead) / unit, new - theta
                if np.linalg.norm(change) <= _ROUNDING * (size + np.linalg.norm(new / unit)):
                    break
                since = since + 1 if change @ (moved / unit) > 0 else 0
                theta, ahead = new, new + since / (since + 3) * moved
            else:
                return (
                    f"{most:,} steps of a central solver did not reach the minimum; "
                    "`regularization`, or inputs of like scale, would help"
                )
            ends.append(new)
        first, second = np.array(ends) / unit
        if np.linalg.norm(first - second) > _SAME * (size + np.linalg.norm(first)):
            return "several θ are as good as each other; `regularization` would pick one"
        return np.asarray(ends[0])
