"""A PettingZoo parallel environment: the one place where it is made, seeded and stepped."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentnet.agent import forms
from agentnet.agent.forms import Form
from agentnet.engine.arrays import Matrix
from agentnet.errors import AgentError, InputError, import_extra
from agentnet.inputs.trials import BadResult
from agentnet.user_code.generators import LateDraws


def form_of(space: Space[Any]) -> Form:
    match space:
        case spaces.Box() | spaces.Discrete() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return ["array", list(space.shape or ()), str(space.dtype)]
        case spaces.Tuple():
            return ["tuple", list(map(form_of, space.spaces))]
        case spaces.Dict():
            return ["dict", list(map(form_of, space.spaces.values())), list(space.spaces)]
    raise InputError(
        f"{space} has no fixed size. Spaces may be Box, Discrete, MultiDiscrete or MultiBinary, "
        "or a Tuple or Dict of those"
    )


def bounds_of(space: Space[Any]) -> Matrix:
    """For each number in the space's row: the least, the most, and whether it must be whole."""
    low: Any
    high: Any
    match space:
        case spaces.Tuple():
            return np.hstack(list(map(bounds_of, space.spaces)))
        case spaces.Dict():
            return np.hstack(list(map(bounds_of, space.spaces.values())))
        case spaces.Box():
            low, high = np.nan_to_num(space.low), np.nan_to_num(space.high)
        case spaces.Discrete():
            low, high = space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case _:
            low, high = np.zeros(space.shape or ()), 1
    whole = np.dtype(space.dtype).kind != "f"
    return np.array(np.broadcast_arrays(low, high, whole), float).reshape(3, -1)


def _number(reward: Any) -> float:
    return reward if isinstance(reward, float) else np.asarray(reward, float).item()


class ParallelEnvironment:
    """A new one from the fields of a `PettingZoo` section. Agent i is `possible_agents[i]`.

    Its methods write into rows that have an entry for each agent, and raise AgentError for round k.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        pettingzoo = import_extra("pettingzoo", "pettingzoo", "a PettingZoo environment")
        self.env = env = given["make"].target(**copy.deepcopy(given["options"]))
        if not isinstance(env, pettingzoo.ParallelEnv):
            advice = ". Call parallel_env(), not env()" * isinstance(env, pettingzoo.AECEnv)
            raise InputError(
                f"{given['make']} gave a {type(env).__name__}, not a pettingzoo.ParallelEnv{advice}"
            )
        self.names = list(getattr(env, "possible_agents", ()))
        self._numbers = {name: number for number, name in enumerate(self.names)}
        if not self.names or len(self._numbers) < len(self.names):
            raise InputError("its `possible_agents` must list every agent that can appear, once")
        self.observation_spaces = [env.observation_space(name) for name in self.names]
        self.action_spaces = [env.action_space(name) for name in self.names]
        self.observation_forms = list(map(form_of, self.observation_spaces))
        self.action_forms = list(map(form_of, self.action_spaces))
        self._shapes = [it.shape for it in self.observation_spaces]
        self._is_discrete = [isinstance(it, spaces.Discrete) for it in self.action_spaces]
        # The agents that are in the episode.
        self.playing: list[int] = []
        self._watch = LateDraws(given["make"].target)

    def reset(self, k: int, seed: int, sight: Matrix) -> None:
        self._watch.before_episode()
        observations, _ = self.env.reset(seed=seed)
        self._read_agents()
        if list(self.env.possible_agents) != self.names:
            raise ValueError(
                f"its possible_agents changed from {self.names} to {self.env.possible_agents}, "
                "but a network has one set of agents"
            )
        if not self.playing:
            raise ValueError("it has no agents after a reset")
        for agent in self.playing:
            self._observe(k, agent, observations, sight)

    def step(
        self, k: int, actions: Matrix, sight: Matrix, reward: Any, terminated: Any, truncated: Any
    ) -> None:
        names, played = self.names, self.playing
        firsts = actions[:, 0].tolist()
        chosen = {
            names[it]: int(firsts[it])
            if self._is_discrete[it]
            else forms.unpacked(self.action_forms[it], actions[it])
            for it in played
        }
        observations, rewards, terminations, truncations, _ = self.env.step(chosen)
        self._read_agents()
        for agent in played:
            name = names[agent]
            try:
                reward[agent] = earned = _number(rewards[name])
                terminated[agent], truncated[agent] = terminations[name], truncations[name]
            except (KeyError, TypeError, ValueError):
                cause = f"the environment gave {name!r} no single reward, termination or truncation"
                raise AgentError(agent, k, cause) from None
            if not math.isfinite(earned):
                raise AgentError(agent, k, f"the environment gave {name!r} the reward {earned}")
            # Nothing follows a termination, so some environments leave out its observation.
            if name in observations or not terminations[name]:
                self._observe(k, agent, observations, sight)
        if self.playing != played:
            for agent in set(self.playing).difference(played):
                self._observe(k, agent, observations, sight)
            for agent in set(played).difference(self.playing):
                truncated[agent] |= not terminated[agent]
        if any(terminations.values()) or any(truncations.values()):
            ended = {it for it in played if terminated[it] or truncated[it]}
            self.playing = [it for it in self.playing if it not in ended]

    def _read_agents(self) -> None:
        try:
            self.playing = [self._numbers[name] for name in self.env.agents]
        except KeyError as error:
            raise ValueError(
                f"its agent {error} is not among the possible_agents that it began with"
            ) from None

    def _observe(self, k: int, agent: int, observations: Mapping[Any, Any], sight: Matrix) -> None:
        name = self.names[agent]
        if name not in observations:
            raise AgentError(agent, k, f"the environment gave {name!r} no observation")
        seen = observations[name]
        if type(seen) is np.ndarray and seen.shape == self._shapes[agent]:
            sight[agent, : seen.size] = seen.ravel()
            return
        try:
            row = np.concatenate(forms.pieces(self.observation_forms[agent], seen))
        except BadResult as error:
            cause = f"as the observation of {name!r}, the environment {error}"
            raise AgentError(agent, k, cause) from None
        sight[agent, : len(row)] = row
