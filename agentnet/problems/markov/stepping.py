"""Stepping a Gymnasium environment of each agent's own."""

import operator
import struct
from bisect import bisect
from typing import Any, cast

import numpy as np

from agentnet.agent.problem import Agent
from agentnet.engine.arrays import IntMatrix, Matrix
from agentnet.engine.groups import Rows
from agentnet.engine.random import Draws
from agentnet.environments.numbered import NumberedEnvironment
from agentnet.errors import AgentError, describe
from agentnet.inputs.code import UserCode
from agentnet.inputs.trials import same
from agentnet.problems.markov.features import encoder_from
from agentnet.problems.markov.model import END
from agentnet.problems.markov.policy_loops import reinforce

_SEEDS = 2**63
# A row of `transition`. Packing it takes a quarter of the time that assigning a tuple does.
_ROW = struct.Struct("5q")
_LONGEST_VERIFIED = 2000
_NOT_BY_ITS_SEED = (
    "its environment gave another episode for the same seed and actions, so results would depend "
    "on --processes and a resume. Draw from `self.np_random`, and keep nothing between episodes"
)


def chosen_by(policy: UserCode, live: NumberedEnvironment, rng: np.random.Generator) -> int:
    action = policy.target(live.observation, rng)
    if not 0 <= (number := operator.index(action) - live.first_action) < live.actions:
        raise ValueError(f"the policy chose {action}, which is not in {live.env.action_space}")
    return number


class Stepping:
    """A stage that writes each agent's `transition`, for a `ValueLearner`.

    An agent's `episode` is the seed of its last reset, then its actions since: that is the whole
    of an environment's checkpoint. With an `encoder`, the two states are rows of the agent's own
    `features`.
    """

    def __init__(
        self,
        rows: Rows,
        theta: Matrix,
        environment: list[dict[str, Any]],
        behaviour: list[Any],
        episode: list[list[int]],
        encoder: dict[str, Any] | None,
        features: Any,
        longest: int,
        epsilon: float,
        step_key: int,
        transition: IntMatrix,
        rewards: Matrix,
    ) -> None:
        self._span, self._active, self._numbers = (
            rows.span.data,
            rows.active.data,
            rows.numbers.data,
        )
        self._draws = Draws(step_key)
        self._lives = [NumberedEnvironment(it) for it in environment]
        self._theta, self._behaviour, self._episodes = theta, behaviour, episode
        self._features, self._longest, self._epsilon = features, longest, epsilon
        self._transition, self._rewards = transition.data, cast(Any, rewards.data)
        self._encode = encoder_from(encoder) if encoder else None
        # The episode that each environment is really in. A resume or a restart replaces the list.
        self._current: list[list[int] | None] = [None] * len(environment)
        self._given, self._spares, self._round = environment, dict[int, NumberedEnvironment](), 0

    def verify(self) -> None:
        """Play one agent's episode again, as a resume would. The trial saw only the first ones."""
        rows = [
            row
            for row, episode in enumerate(self._episodes)
            if episode is self._current[row] and 1 < len(episode) <= _LONGEST_VERIFIED
        ]
        for row in rows[:1]:
            if row not in self._spares:
                self._spares = {row: NumberedEnvironment(self._given[row])}
            spare, (seed, *actions) = self._spares[row], self._episodes[row]
            spare.reset(seed)
            reward = [spare.step(action)[0] for action in actions][-1]
            if not same((spare.state, reward), (self._lives[row].state, self._rewards[row, 0])):
                raise AgentError(self._numbers[row], self._round, _NOT_BY_ITS_SEED)

    def __call__(self, k: int) -> None:
        self._round = k
        for row in range(*self._span):
            if self._active[row]:
                number = self._numbers[row]
                try:
                    self._act(row, self._lives[row], self._draws.at(number, k))
                except (Exception, SystemExit) as error:
                    raise AgentError(number, k, describe(error)) from error

    def _act(self, row: int, live: NumberedEnvironment, rng: np.random.Generator) -> None:
        episode, encode = self._episodes[row], self._encode
        if fresh := not episode:
            episode = self._episodes[row] = [int(rng.integers(_SEEDS))]
        if episode is not self._current[row]:
            self._current[row] = episode
            live.reset(episode[0])
            for action in episode[1:]:
                live.step(action)
            if encode:
                self._features[row, 1] = encode(live.state[None])[0]
        if encode:
            self._features[row, 0] = self._features[row, 1]
        state = 0 if encode else live.state
        action = self._choose(row, live, rng)
        self._rewards[row, 0], terminated, truncated = live.step(action)
        if encode:
            self._features[row, 1] = encode(live.state[None])[0]
        following = END if terminated else 1 if encode else live.state
        _ROW.pack_into(self._transition, row * _ROW.size, state, following, 0, fresh, action)
        episode.append(action)
        if terminated or truncated or len(episode) == self._longest + 1:
            episode.clear()

    def _choose(self, row: int, live: NumberedEnvironment, rng: np.random.Generator) -> int:
        if self._epsilon < 1 and rng.random() >= self._epsilon:
            weights = self._theta[row].reshape(-1, live.actions)
            if self._encode:
                values = self._features[row, 0] @ weights
            elif self._features is not None:
                values = self._features[live.state] @ weights
            else:
                values = weights[live.state]
            best = np.flatnonzero(values == values.max())
            return int(best[int(rng.random() * len(best))]) if len(best) else 0
        behaviour = self._behaviour[row]
        if behaviour is None:
            return int(rng.random() * live.actions)
        if isinstance(behaviour, UserCode):
            return chosen_by(behaviour, live, rng)
        return _draw(behaviour[live.state].tolist(), rng)


def _draw(cumulative: list[float], rng: np.random.Generator) -> int:
    return bisect(cumulative, rng.random() * cumulative[-1], 0, len(cumulative) - 1)


class Player:
    """Plays whole episodes, so its environment holds nothing that a checkpoint needs."""

    def __init__(self, environment: dict[str, Any], longest: int, key: int) -> None:
        self._live, self._draws = NumberedEnvironment(environment), Draws(key)
        self._visited, self._taken = np.zeros((2, longest), np.int64)
        self._returns = np.zeros(longest)

    def credit(
        self, choices: Matrix, agent: Agent, round: int, episodes: int, discount: float
    ) -> Matrix:
        """As `rollouts`. The agent's baseline changes in place."""
        live, visited, taken, returns = self._live, self._visited, self._taken, self._returns
        rng = self._draws.at(agent.number, round)
        credit, rows = np.zeros(choices.shape), choices.tolist()
        for episode in range(episodes):
            live.reset(None if episode else int(rng.integers(_SEEDS)))
            steps, terminated, truncated = 0, False, False
            while not (terminated or truncated or steps == len(returns)):
                action = _draw(rows[live.state], rng)
                visited[steps], taken[steps] = live.state, action
                returns[steps], terminated, truncated = live.step(action)
                steps += 1
            last, share = END if terminated else live.state, 1 / episodes
            reinforce(
                visited, taken, returns[:steps], last, discount, share, agent.baseline, credit
            )
        return credit
