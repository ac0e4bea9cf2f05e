"""From the agents' arrays at a round to a row of metrics."""

from typing import Any

import numpy as np

from agentnet.config.rounds import RoundsPlan
from agentnet.engine.arrays import Matrix, Vector
from agentnet.problems.base import Record
from agentnet.results.final_state import save_state
from agentnet.results.ledger import Ledger
from agentnet.results.recorder import Recorder
from agentnet.results.split_file import save_split

_PIECE = 1 << 15


class NetworkRecords:
    def __init__(self, plan: RoundsPlan, recorder: Recorder) -> None:
        self._plan = plan
        self._recorder = recorder
        honest = plan.faults.honest
        self.honest = np.ones(plan.agents, bool) if honest is None else honest
        self.ledger = Ledger(plan.faults, recorder)
        save_split(plan.task.split, recorder.path)

    def add(self, round: int, seconds: float, arrays: dict[str, Any], sums: dict[str, Any]) -> None:
        """`arrays` are the recorded ones, whole; `sums` are the tallies' column sums.

        Agents that are not honest, or not `arrays["alive"]`, are left out of the metrics.
        """
        plan = self._plan
        counted = self.honest & arrays.get("alive", True)
        estimate = arrays["estimate"][:, : plan.dimension]
        theta = estimate if counted.all() else estimate[counted]
        with np.errstate(all="ignore"):
            self._last = Record(round, theta, np.einsum("ij->j", theta) / len(theta), arrays)
            solution = plan.task.solution
            if plan.task.coupled or np.ndim(solution) == 2:
                metrics = _own_distances(theta, solution, counted)
            else:
                metrics = distances(theta, self._last.mean, solution)
            metrics |= {name: float(it) for name, it in plan.task.measure(self._last).items()}
        messages, size = self.ledger.add(round, sums), self.ledger.message_bytes
        metrics |= {"messages": messages["sent"], "bytes": messages["sent"] * size}
        if plan.format > 1 and plan.task.has_direction:
            counted_by_agents = np.sum(sums.get("gradients", plan.agents * round))
            metrics.setdefault("gradients", int(counted_by_agents))
        if plan.experiment.clock.virtual:
            metrics["time_ms"] = round * plan.experiment.clock.period_us / 1000
        self._recorder.record(round, seconds, metrics, estimate)
        self._recorder.summary["messages"] = messages

    def finish(self, tallies: dict[str, Any], dead: Any = False) -> None:
        """Write what only a finished run has. `tallies` are whole, keyed by agent or edge."""
        self.ledger.finish(tallies)
        save_state(self._plan, tallies, self._recorder, dead)
        self._plan.task.save(self._last, self._recorder.path)


def distances(theta: Matrix, mean: Vector, solution: Vector | str) -> dict[str, float]:
    """Squared distances, each from centred values: sums of squares cancel near consensus."""
    disagreement = float(_squared_distances(theta, mean).sum()) / len(theta)
    if isinstance(solution, str):
        return {"disagreement": disagreement}
    errors = _squared_distances(theta, solution)
    return {
        "error": float(errors.sum()) / len(theta),
        "disagreement": disagreement,
        "worst_error": float(errors.max(initial=0.0)),
        "drift": float(_squared_distances(mean[None], solution)[0]),
    }


def _own_distances(theta: Matrix, solution: Matrix | str, counted: Any) -> dict[str, float]:
    """Where agents have their own answers, they are not meant to agree."""
    if isinstance(solution, str):
        return {}
    errors = np.square(theta - solution[counted]).sum(axis=1)
    return {"error": float(errors.sum()) / len(theta), "worst_error": float(errors.max(initial=0))}


def _squared_distances(rows: Matrix, point: Vector) -> Vector:
    """In pieces that stay in the cache: a θ-sized temporary costs more than the arithmetic."""
    if rows.size <= _PIECE:
        gap = rows - point
        return np.einsum("ij,ij->i", gap, gap)  # type: ignore[no-any-return]
    height = max(1, _PIECE // len(point))
    found = np.zeros(len(rows))
    for left in range(0, len(point), _PIECE):
        for top in range(0, len(rows), height):
            gap = rows[top : top + height, left : left + _PIECE] - point[left : left + _PIECE]
            found[top : top + height] += np.einsum("ij,ij->i", gap, gap)
    return found
