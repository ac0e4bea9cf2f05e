"""Decentralised policy gradient: one softmax policy for every agent's task.

    F_i[s, a] = d_i(s) π(a|s) A_i(s, a) / (1 − γ) + (λ/|S|) (1/|A| − π(a|s))

That is the gradient of V_i(ρ_i) less λ times a log barrier, with d_i the discounted visit law and
A_i the advantage. Zeng, Anwar, Doan, Raychowdhury and Romberg, arXiv 2006.04338.

The natural gradient is F_i = A_i / (1 − γ), with A_i the advantage for the reward r_i − τ log π.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from agentnet.agent import Arrays, add_rows, fold
from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Cube, Matrix, Vector
from agentnet.engine.part import Filled, Part, Setting
from agentnet.engine.random import random_key
from agentnet.errors import InputError
from agentnet.limits import MAX_STEPS_A_ROUND
from agentnet.problems.answers import honest_agents
from agentnet.problems.base import Record, Task
from agentnet.problems.checks import check_size, for_each, refuse_unused
from agentnet.problems.markov import control
from agentnet.problems.markov.model import Mdp
from agentnet.problems.markov.policy_loops import evaluate_policy, rollouts
from agentnet.problems.markov.problem import MarkovProblem
from agentnet.problems.markov.task_set import TaskSet
from agentnet.problems.markov.transitions import task_tables

# Past these, LAPACK or a sparse solver is faster than the kernel's plain elimination.
_KERNEL_STATES, _KERNEL_WORK = 2000, 3e6
_NEGLIGIBLE_DISCOUNT = 1e-3


@dataclass
class SoftmaxPolicy:
    actions: int
    discount: float
    regularization: float

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        logits = theta.reshape(-1, self.actions)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        choices = weights.cumsum(axis=1)
        policy = weights / choices[:, -1:]
        credit, barrier = (
            self.credit(policy, choices, agent, round),
            self.regularization / len(policy),
        )
        spent = add_rows(barrier, credit.T)[:, None]
        return (credit + (barrier / self.actions - policy * spent)).reshape(-1)

    def credit(self, policy: Matrix, choices: Matrix, agent: Agent, round: int) -> Any:
        """Σ_t γᵗ P(s_t = s, a_t = a) (Q(s, a) − any b(s)), or an estimate of it."""
        raise NotImplementedError


@dataclass
class ExactGradient(SoftmaxPolicy):
    # None where the library's solver is the faster.
    band: int | None
    # For that solver, by the addresses of their tables, which agents may share.
    _tasks: dict[tuple[int, ...], Mdp] = field(default_factory=dict, init=False)

    def credit(self, policy: Matrix, choices: Matrix, agent: Agent, round: int) -> Any:
        action_values, values, occupancy = self._solve(policy, agent.rewards, agent)
        return occupancy[:, None] * policy * (action_values - values[:, None])

    def _solve(self, policy: Matrix, rewards: Matrix, agent: Agent) -> Any:
        task = agent.probability, agent.successor, agent.start
        if self.band:
            return evaluate_policy(policy, rewards, *task, self.discount, self.band)[:3]
        if (place := tuple(table.ctypes.data for table in task)) not in self._tasks:
            probability, successor, start = (table[None] for table in task)
            unpaid, endless = np.zeros((1, 1, 1, 1)), np.zeros(1, np.int64)
            self._tasks[place] = Mdp(probability, successor, unpaid, start, endless)
        value = control.PolicyValue(self._tasks[place].paying(rewards[None]), policy, self.discount)
        return value.action_values()[0], value.values[0], value.occupancy()[0]


@dataclass
class NaturalGradient(ExactGradient):
    entropy: float

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        _, action_values, values = self._soft_values(theta, agent)
        return ((action_values - values[:, None]) / (1 - self.discount)).reshape(-1)

    def sample(self, agent: Agent, round: int, rng: Any) -> Arrays:
        """The agent's own policy, and q = r + γPV, which leaves out the first step's bonus."""
        log_policy, action_values, _ = self._soft_values(agent.theta, agent)
        return {
            "log_policy": log_policy,
            "action_values": action_values + self.entropy * log_policy,
            "discount": self.discount,
            "entropy": self.entropy,
        }

    def _soft_values(self, theta: Vector, agent: Agent) -> tuple[Matrix, Matrix, Vector]:
        logits = theta.reshape(-1, self.actions)
        logits = logits - logits.max(axis=1, keepdims=True)
        log_policy = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        rewards = agent.rewards - self.entropy * log_policy
        action_values, values, _ = self._solve(np.exp(log_policy), rewards, agent)
        return log_policy, action_values, values


@dataclass
class SampledGradient(SoftmaxPolicy):
    episodes: int
    longest: int
    key: int

    def credit(self, policy: Matrix, choices: Matrix, agent: Agent, round: int) -> Any:
        task = agent.cumulative, agent.successor, agent.rewards, agent.start, agent.horizon[0]
        key, steps = fold(fold(self.key, agent.number), round), np.arange(self.longest)
        credit, agent.baseline, *_ = rollouts(
            choices, agent.baseline, steps, *task, self.episodes, self.discount, key
        )
        return credit


@dataclass
class PlayedGradient(SampledGradient):
    """The episodes are played in Gymnasium."""

    environments: list[dict[str, Any]]
    _players: dict[int, Any] = field(default_factory=dict)

    def credit(self, policy: Matrix, choices: Matrix, agent: Agent, round: int) -> Any:
        if agent.number not in self._players:
            from agentnet.problems.markov.stepping import Player

            environment = self.environments[agent.number % len(self.environments)]
            self._players[agent.number] = Player(environment, self.longest, self.key)
        player = self._players[agent.number]
        return player.credit(choices, agent, round, self.episodes, self.discount)


class PolicyGradient(MarkovProblem):
    """Maximise the sum of the tasks' values with one tabular softmax policy."""

    kind: Literal["policy_gradient"] = "policy_gradient"
    regularization: float = Field(0.0, ge=0, description="λ, the weight of the log barrier.")
    gradient: Literal["exact", "sampled", "natural"] = Field(
        "exact",
        description="Solve for the gradient, estimate it from episodes, or solve for the natural "
        "gradient.",
    )
    entropy: float = Field(0.0, ge=0, description="τ, the natural gradient's entropy bonus.")
    episodes_per_round: int = Field(
        10, ge=1, le=MAX_STEPS_A_ROUND, description="Sampled episodes for each agent and round."
    )
    horizon: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS_A_ROUND,
        description="The longest sampled episode. Default: until γᵗ is 0.001.",
    )

    def build(self, setting: Setting) -> Task:
        self._need_discounting()
        unused = "regularization" if self.gradient == "natural" else "entropy"
        refuse_unused(self, f"with `gradient: {self.gradient}`", unused)
        task_set = self._task_set(setting, walks=False)
        if task_set.states is None:
            raise InputError(
                "problem.environments: a tabular policy needs finite observations; "
                "for continuous ones, use `kind: neural_policy`"
            )
        shape = (task_set.states, task_set.actions)
        check_size("network.agents", "θ", setting.agents, *shape)
        options = {
            "actions": shape[1],
            "discount": self.gamma,
            "regularization": self.regularization,
        }
        by = self._sampled if self.gradient == "sampled" else self._exact
        tables, local = by(task_set, setting, options)
        local.borrowed |= {name: f"problem.{name}" for name in tables.names()}
        evaluate = self._evaluator(task_set, len(honest_agents(setting)))

        def logits(record: Record) -> tuple[Matrix, Cube]:
            return record.mean.reshape(shape), record.theta.reshape(-1, *shape)

        def measure(record: Record) -> dict[str, float]:
            solved = task_set.grid.measure(*logits(record)) if task_set.grid else {}
            return evaluate(control.softmax(record.mean.reshape(shape))) | solved

        def save(record: Record, folder: Path) -> None:
            if task_set.grid:
                task_set.grid.save(*logits(record), folder)

        def try_code() -> list[str]:
            if not task_set.environments:
                return []
            from agentnet.problems.markov.environments import try_environments

            return try_environments(task_set, None)

        return Task(
            shape[0] * shape[1],
            tables.owned_by("problem"),
            "many θ give the same softmax policy; `objective` judges it",
            measure,
            save,
            rows=control.record_count(task_set.mdp),
            score_work=control.scoring_work(task_set.mdp),
            local=local,
            notes=task_set.notes,
            try_code=try_code,
        )

    def _exact(
        self, task_set: TaskSet, setting: Setting, options: dict[str, Any]
    ) -> tuple[Part, LocalProblem]:
        mdp, agents = task_set.mdp, setting.agents
        if isinstance(mdp, str):
            raise InputError(f"problem.gradient: {mdp}, so say `gradient: sampled`")
        each = mdp.repeated(len(mdp.reward))
        expected = np.einsum("tsak,tsak->tsa", each.probability, mdp.reward)
        tables = Part(per_agent={"rewards": for_each(expected, agents)}) + task_tables(
            agents, probability=mdp.probability, successor=mdp.successor, start=mdp.start
        )
        small = mdp.states <= _KERNEL_STATES and mdp.work <= mdp.tasks * _KERNEL_WORK
        check_size("problem.gradient", "an exact gradient", mdp.states, mdp.bandwidth)
        options["band"] = mdp.bandwidth if small else None
        if self.gradient == "exact":
            return tables, LocalProblem.of(ExactGradient, options, traceable=small)
        if not mdp.has_one_dynamics:
            raise InputError(
                "problem.gradient: these tasks differ in their transitions, so the mean of their "
                "natural gradients is not that of their sum. Say `gradient: exact`"
            )
        options["entropy"] = self.entropy
        own = {"theta": "theta"} if "sample" in setting.asks else {}
        return tables, LocalProblem.of(NaturalGradient, options, borrowed=own, traceable=small)

    def _longest_episode(self) -> int:
        steps = math.log(_NEGLIGIBLE_DISCOUNT) / math.log(self.gamma) if self.gamma else 1
        return self.horizon or min(math.ceil(steps), MAX_STEPS_A_ROUND)

    def _sampled(
        self, task_set: TaskSet, setting: Setting, options: dict[str, Any]
    ) -> tuple[Part, LocalProblem]:
        longest, mdp, agents = self._longest_episode(), task_set.mdp, setting.agents
        options |= {"episodes": self.episodes_per_round, "longest": longest}
        options["key"] = random_key(setting.seed, "episodes")
        state = {"baseline": Filled((task_set.states or 0,))}
        if task_set.environments or isinstance(mdp, str):
            options["environments"] = task_set.environments
            return Part(), LocalProblem.of(
                PlayedGradient, options, per_agent=state, traceable=False
            )
        shape = (len(mdp.reward), mdp.states, mdp.actions, mdp.reward.shape[3])
        limits = np.where(mdp.horizon > 0, np.minimum(mdp.horizon, longest), longest)
        tables = Part(per_agent={"rewards": for_each(np.broadcast_to(mdp.reward, shape), agents)})
        tables += task_tables(
            agents,
            cumulative=mdp.probability.cumsum(axis=3),
            successor=mdp.successor,
            start=mdp.start.cumsum(axis=1),
            horizon=limits[:, None],
        )
        return tables, LocalProblem.of(SampledGradient, options, per_agent=state)

    def _evaluator(self, task_set: TaskSet, agents: int) -> Callable[[Matrix], dict[str, float]]:
        """The mean θ's policy in every task: a large step can fit each agent to its own alone."""
        mdp = task_set.honest_part(task_set.mdp)
        if isinstance(mdp, str):
            from agentnet.problems.markov.environments import sampled_value

            value = sampled_value(task_set, self._longest_episode(), self.gamma)
            return lambda policy: {"objective": agents * value(policy)}
        if not mdp.affords(2):
            task_set.notes.append(
                "`objective` is left out: it is too large to solve at each record"
            )
            return lambda policy: {}
        best = control.best_mean_value(mdp, self.gamma, self.entropy)
        if self.instance == "five_state" and mdp.weights.tolist() == [1, 1]:
            best = self.gamma / (2 - self.gamma**2)
        if best is not None:
            task_set.notes.append(f"the best `objective` is {agents * best:.6g}")

        def evaluate(policy: Matrix) -> dict[str, float]:
            value = control.PolicyValue(mdp, policy, self.gamma, self.entropy)
            earned = value.from_start()
            gradient = mdp.mean(value.gradient())
            gradient += control.barrier_gradient(policy, self.regularization)
            columns = {
                "objective": agents * float(mdp.mean(earned)),
                "gradient_norm": agents * float(np.linalg.norm(gradient)),
            }
            if best is not None:
                columns["optimality_gap"] = agents * best - columns["objective"]
            return columns

        return evaluate
