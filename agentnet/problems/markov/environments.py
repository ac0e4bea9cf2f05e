"""Gymnasium environments as the coordinator sees them: checked, shipped, and used for metrics."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from agentnet.engine.arrays import Matrix
from agentnet.engine.part import Part, Phase, Setting, Stage
from agentnet.engine.random import generator, random_key
from agentnet.environments.config import Environment
from agentnet.environments.numbered import NumberedEnvironment
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode
from agentnet.inputs.trials import blaming, same
from agentnet.problems.checks import check_size, for_each
from agentnet.problems.markov.gridworld import cell_coordinates
from agentnet.problems.markov.gym_tables import read_tables
from agentnet.problems.markov.model import Mdp
from agentnet.problems.markov.sample_source import SampleSource
from agentnet.problems.markov.stepping import Stepping, chosen_by
from agentnet.problems.markov.task_set import TaskSet
from agentnet.problems.markov.visits import NoAnswer

_EVALUATION_EPISODES = 10
# For evaluating a policy in an environment whose episodes need never end.
_USUAL_HORIZON = 1000


def open_task_set(environments: list[Environment], *, stepped: bool, trusted: bool) -> TaskSet:
    given = [dict(environment) for environment in environments]
    envs = []
    for at, environment in enumerate(given):
        with blaming(f"problem.environments.{at}"):
            envs.append(env := NumberedEnvironment(environment))
            env.reset(0)
            if _spaces(env) != _spaces(envs[0]):
                raise InputError("its observations or actions differ from the first environment's")
    first, observation = envs[0], envs[0].state
    check_size("problem.environments", "the states", first.states or 1, first.actions)
    mdp: Mdp | str
    with blaming("problem.environments"):
        try:
            mdp = read_tables(envs, trusted=trusted)
        except NoAnswer as reason:
            mdp = str(reason)
    if isinstance(mdp, str) and not stepped:
        raise InputError(f"problem.stepped: {mdp}, so it must be stepped")
    return TaskSet(
        first.states,
        first.actions,
        mdp,
        _coordinates(envs),
        observation,
        environments=given * stepped,
    )


def _spaces(env: NumberedEnvironment) -> tuple[Any, ...]:
    return env.sizes, env.actions, None if env.bounds is None else env.bounds.shape


def _coordinates(envs: list[NumberedEnvironment]) -> Matrix | None:
    first = envs[0]
    if first.states is None:
        return np.vstack([env.bounds for env in envs if env.bounds is not None])
    if len(first.sizes) > 1:
        return np.argwhere(np.ones(first.sizes)).astype(float)
    inner = vars(first.env.unwrapped)
    grid = inner.get("shape", (inner.get("nrow", 0), inner.get("ncol", 0)))
    return cell_coordinates(*grid) if np.size(grid) == 2 and np.prod(grid) == first.states else None


def stepping_part(
    source: SampleSource, setting: Setting, horizon: int | None, epsilon: float
) -> Part:
    policy, agents = source.policy, setting.agents
    behaviour: Any = [policy] * agents
    if isinstance(policy, np.ndarray):
        behaviour = for_each(policy.cumsum(axis=2), agents)
    tabular = {"features": None} if source.features is None else {}
    names = {
        it: f"problem.{it}" for it in ("transition", "rewards", "features") if it not in tabular
    }
    environments = source.task_set.environments
    return Part(
        [Stage(Phase.DIRECTION, Stepping, names)],
        shared={
            **tabular,
            "encoder": source.encoder.plain if source.encoder else None,
            "longest": horizon or 0,
            "epsilon": epsilon,
            "step_key": random_key(setting.seed, "steps"),
        },
        per_agent={
            "environment": environments * (agents // len(environments)),
            "behaviour": behaviour,
            "episode": [[] for _ in range(agents)],
        },
        state=["episode"],
    ).owned_by("environment")


def try_environments(task_set: TaskSet, policy: UserCode | None) -> list[str]:
    """A used environment and a new one must play the same episode from the same seed.

    The new one has company, as it has in a process with other agents.
    """

    def play(env: NumberedEnvironment, beside: NumberedEnvironment | None = None) -> list[Any]:
        rng, seen = generator(0, "trial"), []
        env.reset(1)
        for step in range(50):
            if beside and (not step or any(beside.step(0)[1:])):
                beside.reset(2)
            action = chosen_by(policy, env, rng) if policy else int(rng.integers(env.actions))
            seen.append((env.state, action, outcome := env.step(action)))
            if any(outcome[1:]):
                break
        return seen

    for at, environment in enumerate(task_set.environments):
        with blaming(f"problem.environments.{at}"):
            used = NumberedEnvironment(environment)
            play(used)
            if not same(play(used), play(NumberedEnvironment(environment), used)):
                raise InputError(
                    "the same seed gave different episodes, so a run could not be repeated or "
                    "resumed. Draw from `self.np_random` in an environment, and `rng` in a policy"
                )
    return []


def _honest_copies(task_set: TaskSet) -> list[tuple[NumberedEnvironment, float]]:
    """A copy of each environment that an honest agent has, with its share of those agents."""
    counts = task_set.honest_counts(len(task_set.environments))
    pairs = zip(task_set.environments, counts.tolist(), strict=True)
    return [
        (NumberedEnvironment(environment), count / counts.sum())
        for environment, count in pairs
        if count
    ]


def _mean_return(
    envs: list[tuple[NumberedEnvironment, float]],
    act: Callable[[Any], int],
    horizon: int,
    discount: float,
) -> float:
    """Over the same few starts at every record, so that records differ by the policy alone."""
    total = 0.0
    for env, share in envs:
        for seed in range(_EVALUATION_EPISODES):
            env.reset(seed)
            for step in range(horizon):
                reward, terminated, truncated = env.step(act(env.state))
                total += share * discount**step * reward
                if terminated or truncated:
                    break
    return total / _EVALUATION_EPISODES


def sampled_value(task_set: TaskSet, horizon: int, discount: float) -> Callable[[Matrix], float]:
    """An estimate of an S×A policy's mean value over the tasks."""
    envs = _honest_copies(task_set)

    def value(policy: Matrix) -> float:
        rng, cumulative = generator(0, "judging"), policy.cumsum(axis=1)[:, :-1]

        def act(state: int) -> int:
            return int(cumulative[state].searchsorted(rng.random()))

        return _mean_return(envs, act, horizon, discount)

    return value


class RolloutEvaluator:
    """The coordinator's own copies of environments that have no table, for evaluating weights."""

    def __init__(self, source: SampleSource, horizon: int | None) -> None:
        self._source = source
        self._envs = _honest_copies(source.task_set)
        self._horizon = horizon or self._envs[0][0].time_limit or _USUAL_HORIZON
        self._encode = source.encoder
        starts = []
        for env, _ in self._envs:
            for seed in range(_EVALUATION_EPISODES):
                env.reset(seed)
                starts.append(env.state)
        self._starts = np.array(starts)

    def _values(self, weights: Any, states: Any) -> Any:
        if self._encode:
            return self._encode(states) @ weights
        table = self._source.table
        return weights[states] if table is None else table[states] @ weights

    def start_value(self, weights: Any) -> float:
        """The mean estimate at a start: of the best action, if the weights have one for each."""
        best = self._values(weights, self._starts).reshape(len(self._starts), -1).max(axis=1)
        shares = np.repeat([share for _, share in self._envs], _EVALUATION_EPISODES)
        return float(np.average(best, weights=shares))

    def greedy_return(self, weights: Matrix, discount: float) -> float:
        return _mean_return(self._envs, partial(self._best, weights), self._horizon, discount)

    def _best(self, weights: Matrix, state: Any) -> int:
        return int(self._values(weights, np.array([state])).argmax())
