"""Logistic regression, with labels y = ±1.

    F_i = Σ_records y a / (1 + exp(y aᵀθ)) / m − μθ

θ* minimises the mean of log(1 + exp(−y aᵀθ)) over the honest agents' records, plus μ‖θ‖²/2
and any nonsmooth term.
"""

from typing import Any, Literal

import numpy as np

from agentnet.agent import add_rows
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Matrix, Vector
from agentnet.engine.part import Part, Setting
from agentnet.errors import InputError
from agentnet.problems.answers import MOST_WORK, TOO_LARGE, times, unique_solution
from agentnet.problems.base import Record, Task
from agentnet.problems.logistic_prox import logistic_prox
from agentnet.problems.regression import LinearModel, Regression

_NEWTON_STEPS = 60
_USUAL_NEWTON_STEPS = 10
_WORK_OF_A_LOSS = 50


class LogisticLoss(LinearModel):
    def pull(self, theta: Vector, inputs: Matrix, targets: Vector, weight: float) -> Any:
        pulls = weight * (targets / (1.0 + np.exp(targets * (inputs @ theta))))
        return add_rows(-self.regularization * theta, pulls[:, None] * inputs)

    def prox(self, v: Vector, rho: float, agent: Agent) -> Any:
        ridge, (inputs, targets) = self.regularization + rho, self.held(agent)
        return logistic_prox(targets[:, None] * inputs, ridge / self.weight, rho / ridge * v)[0]


class WideLogisticLoss(LogisticLoss):
    """With fewer records than inputs, a prox moves v only along the `axes` that they span."""

    def prox(self, v: Vector, rho: float, agent: Agent) -> Any:
        ridge = self.regularization + rho
        shrunk = rho / ridge * v
        along = agent.axes @ shrunk
        moved = logistic_prox(agent.signed_along_axes, ridge / self.weight, along)[0]
        return shrunk + (moved - along) @ agent.axes


class Logistic(Regression):
    """Fit one linear classifier to the records of all agents."""

    classifies = True

    kind: Literal["logistic"] = "logistic"

    def _given_targets(self, targets: Matrix) -> Matrix:
        labels = set(np.unique(targets).tolist())
        if not (labels <= {0, 1} or labels <= {-1, 1}):
            found = ", ".join(f"{label:g}" for label in sorted(labels)[:5])
            raise InputError(f"problem.targets: labels are -1 and 1, or 0 and 1; found {found}")
        return np.where(targets > 0, 1.0, -1.0)

    def _generated_targets(self, predictions: Matrix, rng: np.random.Generator) -> Matrix:
        return np.where(predictions > rng.logistic(size=predictions.shape), 1.0, -1.0)

    def build(self, setting: Setting) -> Task:
        records = self._records(setting)
        signed = records.pooled_inputs * records.pooled_targets[:, None]
        penalty = self.regularization * records.excess

        def gradient(theta: Vector) -> Any:
            return -np.exp(-np.logaddexp(0, signed @ theta)) @ signed / len(signed)

        def measure(record: Record) -> dict[str, Any]:
            margins = times(signed, record.mean)
            right = _count(margins > 0) + _count(margins == 0) / 2
            return {
                "objective": _objective(margins, record.mean, penalty),
                "accuracy": right / len(signed),
            }

        _, each, dimension = records.inputs.shape
        wide = "prox" in setting.asks and each < dimension
        local = self._local(WideLogisticLoss if wide else LogisticLoss, records, setting.seed)
        if wide:
            axes, lengths = np.linalg.qr((records.targets[..., None] * records.inputs).mT)
            local.per_agent |= {"axes": axes.mT.copy(), "signed_along_axes": lengths.mT.copy()}
        solution = "it is found below" if self.nonsmooth else self._minimum(signed, penalty)
        task = Task(
            dimension,
            Part(),
            solution,
            measure,
            score_work=signed.size + _WORK_OF_A_LOSS * len(signed),
            scores_rows=True,
            split=records.split,
            local=local,
            notes=records.notes,
        )
        if not isinstance(solution, str):
            least = _objective(signed @ solution, solution, penalty)
            task.suboptimality = lambda theta, objective: np.maximum(objective - least, 0.0)
        return self._with_term(task, records, gradient, 0.25) if self.nonsmooth else task

    def _minimum(self, signed: Matrix, penalty: float) -> Vector | str:
        """By Newton's method, halving steps that go uphill."""
        count, dimension = signed.shape
        if _USUAL_NEWTON_STEPS * (count + dimension) * dimension**2 > MOST_WORK:
            return TOO_LARGE
        theta = np.zeros(dimension)
        for _ in range(_NEWTON_STEPS):
            margins = signed @ theta
            doubt = np.exp(-np.logaddexp(0, margins))
            curvature = (signed.T * (doubt * (1 - doubt))) @ signed / count
            step = unique_solution(
                curvature + penalty * np.eye(dimension), doubt @ signed / count - penalty * theta
            )
            if step is None:
                break
            change = signed @ step
            if abs(change).max() < 1e-8:
                return theta + step
            # The slack lets the last steps through, whose gain is below rounding error.
            ceiling = _objective(margins, theta, penalty) * (1 + 1e-12)
            while _objective(margins + change, theta + step, penalty) > ceiling:
                step, change = step / 2, change / 2
            theta += step
        return (
            "the classes are separable or the inputs' columns are dependent; "
            "`regularization` would pick one θ"
        )


def _count(flags: Any) -> Any:
    """Along the last axis, where `count_nonzero` would add them one by one."""
    return np.bitwise_count(np.packbits(flags, axis=-1)).sum(axis=-1)


def _objective(margins: Any, theta: Any, penalty: float) -> Any:
    losses = np.log1p(np.exp(-abs(margins))) - np.minimum(margins, 0)
    return losses.mean(axis=-1) + np.vecdot(penalty * theta, theta) / 2
