"""Multi-task Q-learning: each agent follows a behaviour policy in a task of its own.

    F_i = φ(s, a) (r_i + γ max_b φ(s', b)ᵀθ − φ(s, a)ᵀθ)

θ has a row for each state or feature, and a column for each action. The tabular limit is Q* of the
tasks' blend, in which each is weighted at (s, a) by how often its agent is there.
Zeng, Doan and Romberg, arXiv 2010.15088.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from agentnet.agent import add_rows
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Cube, Matrix, Vector
from agentnet.engine.part import Setting
from agentnet.inputs.fields import Probability
from agentnet.problems.answers import honest_agents
from agentnet.problems.base import Record, Task
from agentnet.problems.checks import check_size, refuse_unused
from agentnet.problems.markov.control import (
    PolicyValue,
    q_learning_answer,
    record_count,
    scoring_work,
)
from agentnet.problems.markov.model import Mdp
from agentnet.problems.markov.sample_source import SampleSource
from agentnet.problems.markov.transitions import ValueLearner
from agentnet.problems.markov.values import ValueProblem
from agentnet.problems.markov.visits import answer_or_reason

_POLICIES_KEPT = 16


@dataclass
class ActionValues(ValueLearner):
    actions: int

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        seen, weights = self.sample(agent, round, rng), theta.reshape(-1, self.actions)
        if self.table_size:
            now, then = weights[seen["state"]], weights[seen["next_state"]]
        else:
            now, then = (add_rows(0.0, seen[it][:, None] * weights) for it in ("phi", "next_phi"))
        error = seen["reward"] + seen["discount"] * then.max() - now[seen["action"]]
        if self.table_size:
            direction = np.zeros_like(theta)
            direction[seen["state"] * self.actions + seen["action"]] = error
            return direction
        taken = np.where(np.arange(self.actions, dtype=float) == seen["action"], error, 0.0)
        return np.outer(seen["phi"], taken).reshape(-1)


class QLearning(ValueProblem):
    """Learn one set of action values from all the agents' tasks."""

    kind: Literal["q_learning"] = "q_learning"
    epsilon: Probability = Field(
        1.0, description="In a stepped environment, the chance of following `policy`, not θ."
    )

    def build(self, setting: Setting) -> Task:
        self._need_discounting()
        task_set = self._task_set(setting, walks=True)
        if not task_set.environments:
            refuse_unused(self, "without stepped `environments`", "epsilon")
        source = self._source(task_set, setting)
        shape = (source.size, task_set.actions)
        check_size("problem.features", "θ", setting.agents, *shape)
        part, local = self._on_own_transitions(
            ActionValues, source, setting, self.epsilon, actions=task_set.actions
        )
        evaluate = self._evaluator(source, len(honest_agents(setting)))

        def tables(record: Record) -> tuple[Matrix, Cube]:
            shared, own = record.mean.reshape(shape), record.theta.reshape(-1, *shape)
            return source.by_state(shared), source.by_state(own)

        def measure(record: Record) -> dict[str, float]:
            solved = task_set.grid.measure(*tables(record)) if task_set.grid else {}
            return evaluate(record.mean.reshape(shape)) | solved

        def save(record: Record, folder: Path) -> None:
            if task_set.grid:
                task_set.grid.save(*tables(record), folder)

        return Task(
            shape[0] * shape[1],
            part,
            self._solution(source),
            measure,
            save,
            rows=record_count(task_set.mdp),
            score_work=scoring_work(task_set.mdp),
            local=local,
            notes=task_set.notes,
            try_code=partial(self._try_code, source),
        )

    def _solution(self, source: SampleSource) -> Vector | str:
        known = source.task_set.honest_part(source.chains)
        if isinstance(known, str):
            return known
        if source.features is not None:
            return "Q-learning with features has no known limit"
        if self.epsilon < 1 and (known.tasks > 1 or self.epsilon == 0):
            return "with `epsilon` below 1, what the agents visit depends on what they have learnt"
        return answer_or_reason(partial(q_learning_answer, known, self.gamma))

    def _evaluator(self, source: SampleSource, agents: int) -> Callable[[Matrix], dict[str, float]]:
        """What the mean θ expects at the start, and what its greedy policy really earns."""
        mdp = source.task_set.honest_part(source.task_set.mdp)
        if not isinstance(mdp, Mdp):
            from agentnet.problems.markov.environments import RolloutEvaluator

            rollouts = RolloutEvaluator(source, self.horizon)
            return lambda weights: {
                "objective": agents * rollouts.greedy_return(weights, self.gamma),
                "start_value": rollouts.start_value(weights),
            }
        start = mdp.mean(mdp.start)

        # Agents near agreement have one greedy policy, and it seldom changes between records.
        @lru_cache(maxsize=_POLICIES_KEPT)
        def earned(actions: bytes) -> float:
            policy = 1.0 * (np.frombuffer(actions, np.intp)[:, None] == np.arange(mdp.actions))
            return float(mdp.mean(PolicyValue(mdp, policy, self.gamma).from_start()))

        def evaluate(weights: Matrix) -> dict[str, float]:
            values = source.by_state(weights)
            columns = {"start_value": float(start @ values.max(axis=1))}
            if not mdp.affords(1):
                return columns
            return {"objective": agents * earned(values.argmax(axis=1).tobytes())} | columns

        return evaluate
