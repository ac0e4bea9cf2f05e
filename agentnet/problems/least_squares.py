"""Least squares.

    F_i = −A_iᵀ(A_i θ − b_i)/m − μθ

θ* minimises the mean of (aᵀθ − b)²/2 over the honest agents' records, plus μ‖θ‖²/2 and any
nonsmooth term.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from agentnet.agent import Arrays, add_rows
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Matrix, Vector
from agentnet.engine.part import Part, Setting
from agentnet.problems.answers import MOST_WORK, TOO_LARGE, times, unique_solution
from agentnet.problems.base import Record, Task
from agentnet.problems.regression import AgentData, LinearModel, Regression


class SquaredLoss(LinearModel):
    def pull(self, theta: Vector, inputs: Matrix, targets: Vector, weight: float) -> Any:
        pulls = weight * (targets - inputs @ theta)
        return add_rows(-self.regularization * theta, pulls[:, None] * inputs)

    def prox(self, v: Vector, rho: float, agent: Agent) -> Any:
        """(AᵀA/m + μ + ρ)⁻¹ (Aᵀb/m + ρv), along the principal axes of the agent's records."""
        ridge = self.regularization + rho
        shrunk = rho / ridge * v
        pulls = agent.moments - agent.curvatures * (agent.axes @ shrunk)
        return shrunk + (pulls / (agent.curvatures + ridge)) @ agent.axes


class SquaredLossByGram(SquaredLoss):
    """The same F, multiplied out: d² operations a round in place of 2md."""

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        return self.mean_direction(theta, agent)

    def mean_direction(self, theta: Vector, agent: Agent) -> Any:
        return add_rows(agent.intercept, theta[:, None] * agent.slope)


class LeastSquares(Regression):
    """Fit one linear model to the records of all agents."""

    kind: Literal["least_squares"] = "least_squares"

    def build(self, setting: Setting) -> Task:
        records = self._records(setting)
        _, each, dimension = records.inputs.shape
        inputs, targets = records.pooled_inputs, records.pooled_targets
        penalty = self.regularization * records.excess

        def objective(theta: Any) -> Any:
            residuals = times(inputs, theta) - targets
            squares = np.vecdot(residuals, residuals)
            return (squares / len(targets) + np.vecdot(penalty * theta, theta)) / 2

        def suboptimality(theta: Any, _: Any = None) -> Any:
            """The objective is a quadratic about θ*, so nothing need cancel."""
            assert not isinstance(solution, str)
            offset = theta - solution
            if curvature is not None:
                return np.vecdot(times(curvature.T, offset), offset) / 2
            squares = np.mean(times(inputs, offset) ** 2, axis=-1)
            return (squares + np.vecdot(penalty * offset, offset)) / 2

        def measure(record: Record) -> dict[str, Any]:
            if isinstance(solution, str) or curvature is None:
                return {"objective": objective(record.mean)}
            return {"objective": least + suboptimality(record.mean)}

        solution: Vector | str
        curvature = None
        if self.nonsmooth:
            solution = "it is found below"
        elif len(targets) < dimension and not penalty:
            solution = "there are fewer records than inputs; `regularization` would pick one θ"
        elif inputs.size * min(inputs.shape) > MOST_WORK:
            solution = TOO_LARGE
        elif len(targets) < dimension:
            products = inputs @ inputs.T + len(targets) * penalty * np.eye(len(targets))
            solution = np.linalg.lstsq(products, targets)[0] @ inputs
        else:
            curvature = inputs.T @ inputs / len(targets) + penalty * np.eye(dimension)
            found = unique_solution(curvature, targets @ inputs / len(targets))
            solution = _DEPENDENT if found is None else found
            least = 0.0 if found is None else objective(found)

        by_gram = self.batch is None and each >= dimension
        local = self._local(SquaredLossByGram if by_gram else SquaredLoss, records, setting.seed)
        if by_gram:
            kept = local.per_agent if "sample" in setting.asks else {}
            local.per_agent = kept | self._gram(records)
        if "prox" in setting.asks:
            local.per_agent |= _principal_axes(records)
        known = not isinstance(solution, str)
        task = Task(
            dimension,
            Part(),
            solution,
            measure,
            score_work=dimension**2 if known and curvature is not None else inputs.size,
            suboptimality=suboptimality if known else None,
            scores_rows=True,
            split=records.split,
            local=local,
            notes=records.notes,
        )
        return self._with_term(task, records, _gradient(records), 1.0) if self.nonsmooth else task

    def _gram(self, records: AgentData) -> Arrays:
        transposed = records.inputs.swapaxes(1, 2)
        slope = transposed @ records.inputs
        slope *= -records.weight
        slope -= self.regularization * np.eye(slope.shape[1])
        intercept = records.weight * (transposed @ records.targets[..., None])[..., 0]
        return {"slope": slope, "intercept": intercept}


def _gradient(records: AgentData) -> Callable[[Vector], Vector]:
    inputs, targets = records.pooled_inputs, records.pooled_targets
    if len(inputs) < inputs.shape[1] or inputs.size * inputs.shape[1] > MOST_WORK:
        return lambda theta: (inputs @ theta - targets) @ inputs / len(inputs)
    gram, moments = inputs.T @ inputs / len(inputs), targets @ inputs / len(inputs)
    return lambda theta: gram @ theta - moments


def _principal_axes(records: AgentData) -> Arrays:
    left, lengths, axes = np.linalg.svd(records.inputs, full_matrices=False)
    moments = records.weight * lengths * np.einsum("im,imk->ik", records.targets, left)
    return {"axes": axes, "curvatures": records.weight * lengths**2, "moments": moments}


_DEPENDENT = "the inputs' columns are linearly dependent; `regularization` would pick one θ"
