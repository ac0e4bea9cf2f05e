"""Noisy fixed-point iteration.

    F_i = H_i(θ) − θ + σξ,    H_i(θ) = M_i θ + c_i,    ξ ~ N(0, I)

θ* is the fixed point of the mean of the H_i. If that is a δ-contraction, a step without noise
shrinks the error by 1 − α + αδ. With noise a constant step reaches a ball of squared radius O(α).
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from agentnet.agent import add_rows, fold, normal
from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Cube, Matrix, Vector
from agentnet.engine.part import Part, Setting
from agentnet.engine.random import generator, random_key
from agentnet.errors import InputError
from agentnet.inputs.fields import Array, shaped
from agentnet.limits import MAX_DIMENSION
from agentnet.problems.answers import MOST_WORK, TOO_LARGE, times, unique_solution
from agentnet.problems.base import NetworkedProblem, Record, Task
from agentnet.problems.checks import check_size, each_or_all, for_each, refuse_unused


@dataclass
class AffineMap:
    """An agent has `intercept` = c and `slope` = (M − I)ᵀ."""

    noise: float
    key: int

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        exact = add_rows(agent.intercept, theta[:, None] * agent.slope)
        if not self.noise:
            return exact
        key = fold(fold(self.key, agent.number), round)
        return exact + self.noise * normal(key, np.arange(len(theta)))


class FixedPoint(NetworkedProblem):
    """Find the fixed point of the agents' mean affine map, from noisy evaluations."""

    kind: Literal["fixed_point"] = "fixed_point"
    matrix: Array | None = Field(None, description="M: N×d×d, or d×d for all.")
    offset: Array | None = Field(None, description="c: N×d, or d for all.")
    dimension: int = Field(10, ge=1, le=MAX_DIMENSION, description="d, for a generated map.")
    contraction: float = Field(0.9, ge=0, lt=1, description="δ = ‖M‖₂, for a generated map.")
    noise: float = Field(0.0, ge=0, description="σ, the deviation of each coordinate's noise.")

    def agents(self) -> int | None:
        return len(self.matrix) if self.matrix is not None and self.matrix.ndim == 3 else None

    def _maps(self, setting: Setting) -> tuple[Cube, Matrix]:
        if (self.matrix is None) != (self.offset is None):
            raise InputError("problem: `matrix` and `offset` go together; give both or neither")
        size = self.dimension if self.matrix is None else np.atleast_1d(self.matrix).shape[-1]
        check_size("problem.dimension", "the agents' matrices", setting.agents, size, size)
        if self.matrix is None or self.offset is None:
            rng = generator(setting.seed, "map")
            # A reflection with its rows shuffled is orthogonal, and costs only d² to make.
            mirror = rng.normal(size=size)
            turn = rng.permutation(np.eye(size) - 2 * np.outer(mirror, mirror / (mirror @ mirror)))
            return self.contraction * turn[None], rng.normal(size=(setting.agents, size))
        refuse_unused(self, "with `matrix`", "dimension", "contraction")
        matrix = np.atleast_2d(self.matrix)
        matrix = each_or_all("problem.matrix", matrix, setting.agents, rows=size, columns=size)
        if size == 1 and self.offset.size > 1:
            return matrix, shaped("problem.offset", self.offset, agents=setting.agents)[:, None]
        return matrix, each_or_all("problem.offset", self.offset, setting.agents, dimension=size)

    def build(self, setting: Setting) -> Task:
        matrix, offset = self._maps(setting)
        dimension = offset.shape[1]
        slope = np.eye(dimension) - matrix
        mean_slope, mean_offset = (
            (np.delete(rows, setting.liars, axis=0) if len(rows) > 1 else rows).mean(axis=0)
            for rows in (slope, offset)
        )
        local = LocalProblem.of(
            AffineMap,
            {"noise": self.noise, "key": random_key(setting.seed, "noise")},
            per_agent={
                "slope": for_each(-slope.mT, setting.agents),
                "intercept": for_each(offset, setting.agents),
            },
        )

        def measure(record: Record) -> dict[str, Any]:
            gap = mean_offset - times(mean_slope, record.mean)
            return {"residual": np.sqrt(np.vecdot(gap, gap))}

        solution: Vector | str = TOO_LARGE
        if dimension**3 <= MOST_WORK:
            found = unique_solution(mean_slope, mean_offset)
            why_not = "the mean matrix has the eigenvalue 1, so there is no single fixed point"
            solution = why_not if found is None else found
        return Task(
            dimension,
            Part(),
            solution,
            measure,
            score_work=dimension**2,
            scores_rows=True,
            local=local,
        )
