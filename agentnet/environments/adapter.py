"""The one place where a Gymnasium environment is made, seeded and stepped."""

import copy
import hashlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium
from pydantic import ValidationError

from agentnet.errors import InputError
from agentnet.inputs import trials
from agentnet.user_code.generators import LateDraws


class GymEnvironment:
    """A new environment from the fields of an `Environment`. A reset's seed decides an episode."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        options, make = copy.deepcopy(given["options"]), given["make"]
        env = make.target(**options) if make else gymnasium.make(given["id"], **options)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{make} gave a {type(env).__name__}, not a gymnasium.Env")
        for name, value in given["attributes"].items():
            if not hasattr(env.unwrapped, name):
                raise InputError(f"{type(env.unwrapped).__name__} has no attribute {name!r}")
            setattr(env.unwrapped, name, copy.deepcopy(value))
        self.env: gymnasium.Env[Any, Any] = env
        # The wrappers from the outside in, and last the environment itself.
        self.layers = [self.env]
        while isinstance(outer := self.layers[-1], gymnasium.Wrapper):
            self.layers.append(outer.env)
        self._spaces = [space for layer in self.layers for space in _own_spaces(layer)]
        # A TimeLimit around a hand-made environment has no `spec`. Outermost first.
        self.time_limits: list[int] = [
            limit for layer in self.layers if (limit := vars(layer).get("_max_episode_steps"))
        ]
        self.time_limit = self.time_limits[0] if self.time_limits else None
        self._watch = LateDraws(make.target) if make else None

    def reset(self, seed: int | None) -> Any:
        """The first observation."""
        if self._watch:
            self._watch.before_episode()
        if seed is not None:
            for number, space in enumerate(self._spaces, 1):
                # Past the range of seeds, so that no space repeats an environment's own draws.
                _seed(space, seed + (number << 64))
        return self.env.reset(seed=seed)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        """The observation, the reward, and whether the episode terminated or was cut short."""
        observation, reward, terminated, truncated, _ = self.env.step(action)
        reward = reward.item() if hasattr(reward, "item") else reward
        if not math.isfinite(reward):
            raise ValueError("the environment gave a reward that is not finite")
        return observation, float(reward), bool(terminated), bool(truncated)


def _seed(space: gymnasium.Space[Any], seed: int) -> None:
    """`Space.seed` makes a new generator, which costs as much as a short episode."""
    if type(space) not in (gymnasium.spaces.Discrete, gymnasium.spaces.Box):
        space.seed(seed)
        return
    mixed = int.from_bytes(hashlib.blake2b(b"%d" % seed, digest_size=16).digest())
    state = {"state": {"state": mixed, "inc": 1}, "has_uint32": 0, "uinteger": 0}
    space.np_random.bit_generator.state = {"bit_generator": "PCG64", **state}


def _own_spaces(layer: gymnasium.Env[Any, Any]) -> list[gymnasium.Space[Any]]:
    """Give a layer copies of its spaces: one on a class would share its draws between agents."""
    attributes: dict[str, Any] = {}
    for holder in (*reversed(type(layer).__mro__), layer):
        attributes |= vars(holder)
    spaces = copy.deepcopy(
        {name: value for name, value in attributes.items() if isinstance(value, gymnasium.Space)}
    )
    vars(layer).update(spaces)
    return list(spaces.values())


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """As `trials.blaming`, but Gymnasium's and pydantic's own complaints need no traceback."""
    with trials.blaming(key):
        try:
            yield
        except gymnasium.error.Error as error:
            raise InputError(str(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            parts = [".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
            raise InputError(": ".join(filter(None, parts))) from None
