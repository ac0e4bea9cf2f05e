"""Distributed TD(λ): evaluating a policy for the mean of the agents' private rewards.

    z ← ρ (γλ z + φ(s))
    F_i = (R_i(s, s') + (γ φ(s') − φ(s))ᵀ θ_i) z

ρ is the target policy's chance of the action over the behaviour policy's, and 1 on policy. At the
end of an episode z is reset. φ(s') is dropped on termination, never at a time limit.
Doan, Maguluri and Romberg, arXiv 1902.07393 and 1907.12530.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field

from agentnet.agent import Arrays
from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Cube, Hypercube, Ints, Vector
from agentnet.engine.part import Filled, Part, Setting
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode
from agentnet.inputs.fields import Array, Probability, shaped
from agentnet.problems.answers import times
from agentnet.problems.base import Record, Stream, Task
from agentnet.problems.checks import (
    Floats,
    distributions,
    given,
    one_source,
    refuse_unused,
    state_numbers,
)
from agentnet.problems.markov import arrays
from agentnet.problems.markov.model import Mdp
from agentnet.problems.markov.sample_source import SampleSource
from agentnet.problems.markov.stream import RecordedStream, SampledStream
from agentnet.problems.markov.task_set import TaskSet
from agentnet.problems.markov.td_answer import TdAnswer
from agentnet.problems.markov.transitions import ValueLearner, reward_rows, task_tables
from agentnet.problems.markov.values import ValueProblem
from agentnet.problems.markov.visits import NoAnswer, answer_or_reason

# A trace decays through the subnormal numbers, on which some CPUs are a hundred times slower.
_NEGLIGIBLE = 1e-200


@dataclass
class TdLambda(ValueLearner):
    trace_decay: float
    off_policy: bool

    def sample(self, agent: Agent, round: int, rng: Any) -> Arrays:
        seen = super().sample(agent, round, rng)
        ratio = agent.ratios[seen["state"], seen["action"]] if self.off_policy else 1.0
        return seen | {"ratio": ratio}

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        seen = self.sample(agent, round, rng)
        if self.table_size:
            change = seen["discount"] * theta[seen["next_state"]] - theta[seen["state"]]
        else:
            change = (seen["discount"] * seen["next_phi"] - seen["phi"]) @ theta
        trace = seen["ratio"] * seen["phi"]
        if self.trace_decay:
            # An agent that missed periods of the wall clock has lost the thread of its episode.
            decay = np.where(seen["first"] | agent.resumed, 0.0, seen["ratio"] * self.trace_decay)
            trace = np.where(abs(agent.trace) > _NEGLIGIBLE, decay * agent.trace, 0.0) + trace
            agent.trace = trace
        return (seen["reward"] + change) * trace


class Td(ValueProblem):
    """Learn the value of a fixed policy, when each agent sees only its own reward."""

    usual_actions = 1

    kind: Literal["td"] = "td"
    transitions: Array | None = Field(
        None, description="S×S, or N×S×S for a chain each. With `policy`: S×A×S or N×S×A×S."
    )
    rewards: Array | None = Field(
        None, description="N×S×S, or N×S for the state left. With `policy`: N×S×A or N×S×A×S."
    )
    lambda_: Probability = Field(0.0, alias="lambda", description="λ, the trace's memory.")
    trajectory: Array | None = Field(
        None, description="Recorded states in place of samples. Round k sees entries k and k+1."
    )
    chains: Literal["shared", "independent"] | None = Field(
        None, description="One path for all, or one each. Default: shared, if the dynamics are."
    )
    policies: Array | None = Field(
        None, description="N×S×A: each agent's part of a joint action. `transitions` is S×A^N×S."
    )
    target_policy: Array | None = Field(
        None, description="S×A: the policy to evaluate, while actions are chosen by `policy`."
    )
    radius: float | None = Field(None, gt=0, description="Project θ onto the ball of this radius.")
    average: bool = Field(False, description="Record the step-weighted mean of the iterates.")

    @property
    def _has_actions(self) -> bool:
        return bool(given(self, "policy", "policies", "target_policy"))

    def agents(self) -> int | None:
        for_all = 2 if self._has_actions else 1
        for_each = self.rewards is not None and self.rewards.ndim > for_all
        return len(self.rewards) if self.rewards is not None and for_each else None

    def _arrays(
        self, transitions: Floats, rewards: Floats, agents: int
    ) -> tuple[Hypercube, Hypercube]:
        if not self._has_actions:
            return arrays.chain_arrays(transitions, rewards, agents)
        return arrays.action_arrays(transitions, rewards, agents)

    def transforms(self, radius: float | None) -> dict[str, Any]:
        if self.radius and radius:
            raise InputError("problem.radius: give this or method.radius, not both")
        return {key: given for key in ("radius", "average") if (given := getattr(self, key))}

    def build(self, setting: Setting) -> Task:
        source = self._sample_source(setting)
        target = self._target(source)
        stream, part, local = self._sampling(source, setting, off_policy=target is not None)
        if target is not None:
            ratios = task_tables(setting.agents, ratios=_ratios(target, source))
            local.shared |= ratios.shared
            local.per_agent |= ratios.per_agent
        local.borrowed["resumed"] = "resumed"
        if self.gamma * self.lambda_:
            local.per_agent["trace"] = Filled((source.size,))
        solution, columns = self._answers(source, target)
        notes = list(source.task_set.notes)
        if self.radius and not isinstance(solution, str):
            length = np.sqrt(np.nansum(solution**2))
            if length > self.radius:
                notes.append(f"‖θ*‖ = {length:.3g} is beyond `radius`, so `error` cannot reach 0")

        def measure(record: Record) -> dict[str, Any]:
            return {name: column(record.mean) for name, column in columns.items()}

        try_code = partial(self._try_code, source)
        states = source.task_set.states or 1
        return Task(
            source.size,
            part,
            solution,
            measure,
            score_work=source.size * (1 if source.table is None and target is None else states),
            scores_rows=isinstance(source.chains, Mdp),
            initial=source.task_set.initial if self.features is None else None,
            stream=stream,
            local=local,
            notes=notes,
            try_code=try_code,
        )

    def _sample_source(self, setting: Setting) -> SampleSource:
        one_source(self, "trajectory", "policy", "policies")
        if self.trajectory is not None:
            refuse_unused(self, "with `trajectory`, which marks no time limits", "horizon")
            refuse_unused(self, "with `trajectory`, which has no actions", "target_policy")
            if self.transitions is None and self.rewards is not None:
                self._check_keys()
                states = arrays.chain_rewards(self.rewards, setting.agents, None).shape[1]
                task_set = TaskSet(
                    states, 1, "a trajectory without `transitions` has no exact answer"
                )
                return self._source(task_set, setting)
        joint = None
        if self.policies is not None:
            if self.transitions is None:
                raise InputError("problem.policies: these need `transitions` over joint actions")
            joint = arrays.joint_policy(self.policies, self.transitions, setting.agents)
        return self._source(self._task_set(setting, walks=True), setting, joint)

    def _target(self, source: SampleSource) -> Cube | None:
        task_set = source.task_set
        if self.target_policy is None:
            return task_set.target_policy
        if task_set.states is None or isinstance(source.policy, UserCode):
            raise InputError(
                "problem.target_policy: importance ratios need both policies as tables, over "
                "finite states"
            )
        key, sizes = (
            "problem.target_policy",
            {"states": task_set.states, "actions": task_set.actions},
        )
        return distributions(key, shaped(key, self.target_policy, **sizes)[None])

    def _sampling(
        self, source: SampleSource, setting: Setting, *, off_policy: bool
    ) -> tuple[Stream | None, Part, LocalProblem]:
        options: dict[str, Any] = {
            "trace_decay": self.gamma * self.lambda_,
            "off_policy": off_policy,
        }
        known = source.chains
        stream: Stream
        differ = source.task_set.environments or (isinstance(known, Mdp) and known.tasks > 1)
        if differ and self.chains == "shared":
            raise InputError("problem.chains: each agent has its own dynamics or environment")
        independent = differ or self.chains == "independent"
        if self.trajectory is not None:
            if independent or self.rewards is None:
                raise InputError("problem.trajectory: it needs `rewards`, and one chain for all")
            states = source.task_set.states or 0
            rewards = arrays.chain_rewards(self.rewards, setting.agents, states)
            stream = RecordedStream(
                _recorded_states(self.trajectory, states, setting.rounds),
                arrays.terminal_flags(self.terminal, states),
                rewards_by_pair=rewards.shape[3] > 1,
            )
        elif independent:
            return None, *self._on_own_transitions(TdLambda, source, setting, **options)
        else:
            assert isinstance(known, Mdp)
            with_actions = off_policy or "sample" in setting.asks
            stream = SampledStream(known, setting.seed, with_actions=with_actions)
            rewards = known.reward
        tables = reward_rows(rewards, setting.agents)
        local = self._learner(TdLambda, source, tables, **options, origin="stream")
        local.borrowed["stream"] = "stream"
        return stream, Part(), local

    def _answers(
        self, source: SampleSource, target: Cube | None
    ) -> tuple[Vector | str, dict[str, Callable[[Any], Any]]]:
        """θ*, and the columns of metrics.csv as functions of the mean θ."""
        known = source.task_set.honest_part(source.chains)
        if isinstance(known, str):
            if not source.task_set.environments:
                return known, {}
            from agentnet.problems.markov.environments import RolloutEvaluator

            rollouts = RolloutEvaluator(source, self.horizon)
            return known, {"start_value": lambda theta: rollouts.start_value(theta)}
        start, tasks = known.mean(known.start), cast(Mdp, source.chains).tasks

        def by_state(theta: Any) -> Any:
            return theta if source.table is None else times(source.table, theta)

        columns = {"start_value": lambda theta: np.vecdot(start, by_state(theta))}

        def find() -> Vector:
            targets, mdp = known, source.task_set.mdp
            if target is not None and isinstance(mdp, Mdp):
                under_target = source.task_set.honest_part(mdp.repeated(tasks).under(target))
                assert isinstance(under_target, Mdp)
                targets = under_target
            answer = TdAnswer(known, targets, source.table, self.gamma, self.gamma * self.lambda_)
            if (exact := answer.values()) is not None:
                law, values = exact
                columns["value_error"] = lambda theta: np.vecdot(
                    law, (by_state(theta) - values) ** 2
                )
            if target is not None or source.table is not None:
                with suppress(NoAnswer):
                    columns["projected_bellman_error"] = answer.projected_bellman_error()
            return answer.solution()

        return answer_or_reason(find), columns


def _ratios(target: Cube, source: SampleSource) -> Cube:
    """(1 or N)×S×A"""
    policy = source.policy
    behaviour = (
        policy if isinstance(policy, np.ndarray) else np.full_like(target, 1 / target.shape[2])
    )
    if (uncovered := (target > 0) & (behaviour == 0)).any():
        agent, state, action = np.argwhere(uncovered)[0]
        raise InputError(
            f"problem.target_policy: it takes action {action} in state {state}, which "
            f"{f'agent {agent}' if len(behaviour) > 1 else '`policy`'} never does, so no sample "
            "could show what follows"
        )
    return np.asarray(target / np.where(behaviour > 0, behaviour, 1))


def _recorded_states(trajectory: Floats, states: int, rounds: int) -> Ints:
    recorded = state_numbers("problem.trajectory", trajectory, states)
    if len(recorded) <= rounds:
        raise InputError(
            f"problem.trajectory: it has {len(recorded):,} states, and {rounds:,} rounds need "
            f"{rounds + 1:,}; record more, or set rounds to {len(recorded) - 1}"
        )
    return recorded
