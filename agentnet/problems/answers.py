"""Exact answers: solving for them, and completing them from where the agents start."""

from dataclasses import replace
from typing import Any

import numpy as np

from agentnet.engine.arrays import Ints, Matrix, Vector
from agentnet.engine.part import Setting
from agentnet.problems.base import Task

# An exact answer is not worth more than a few seconds of start-up: about this many operations.
MOST_WORK = 6e10
TOO_LARGE = "the problem is too large to solve exactly at start-up"

# In a solution, a coordinate that no step moves, and that so ends at the mean of its start.
UNMOVED = np.nan

_WORST_CONDITION = 1e12


def unique_solution(matrix: Matrix, right: Vector) -> Vector | None:
    """x with `matrix` x = `right`; None if the matrix is singular, whatever its columns' units."""
    scale = np.sqrt(abs(np.diagonal(matrix)))
    scale[scale == 0] = 1
    scaled = matrix / scale / scale[:, None]
    # A singular matrix blows up a generic right-hand side, even where `right` is in its range.
    probe = np.random.default_rng(0).normal(size=len(right))
    try:
        solved = np.linalg.solve(scaled, np.column_stack([right / scale, probe]))
    except np.linalg.LinAlgError:
        return None
    condition = abs(scaled).sum(axis=1).max() * abs(solved[:, 1]).max() / abs(probe).max()
    return solved[:, 0] / scale if condition < _WORST_CONDITION else None


def honest_agents(setting: Setting) -> Ints:
    """The agents whose data decide θ* and the scores."""
    return np.delete(np.arange(setting.agents), setting.liars)


def starting_from(task: Task, theta: Matrix, liars: tuple[int, ...] = ()) -> Task:
    """Fill in what depends on the N×d starting point, which a problem does not see."""
    if isinstance(task.solution, str) or not (unmoved := np.isnan(task.solution)).any():
        return task
    start = np.delete(theta, liars, axis=0).mean(axis=0)
    return replace(task, solution=np.where(unmoved, start, task.solution))


def times(matrix: Matrix, points: Any) -> Any:
    """matrix @ θ for one θ or for each row, with the same bits however many there are."""
    return (matrix @ points[..., None])[..., 0]
