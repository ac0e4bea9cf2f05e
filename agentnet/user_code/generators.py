"""Global generators: making a black box's draws repeat, and noticing an environment's."""

import json
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from agentnet.user_code.variables import GLOBAL_GENERATOR, Variables

_EPISODES_A_LOOK = 8
_NUMBERS = (bool, int, float, np.float64)


class Generators:
    """The global generators, and the generators and counters of its own that the code can reach."""

    def __init__(self, targets: Sequence[Any]) -> None:
        self._targets = targets
        found = Variables(targets)
        self._globals = [it for it in found.generators if it.name == GLOBAL_GENERATOR]
        numbers = (it for it in found.all if type(it.value) in _NUMBERS)
        self._numbers = {f"{it.name}={at}": it for at, it in enumerate(numbers)}
        self._uses_torch = found.uses_torch

    def give_back(self) -> None:
        """Leave the global ones as they were found."""
        for generator in self._globals:
            generator.set(generator.value)

    def seed(self, *keys: int) -> None:
        """The global ones."""
        words = np.random.SeedSequence(keys).generate_state(4)
        np.random.seed(words)
        random.seed(words.tobytes())
        if self._uses_torch:
            sys.modules["torch"].default_generator.manual_seed(int(words[0]))

    @contextmanager
    def aside(self, *keys: int) -> Iterator[None]:
        """With global draws of its own, which move no others."""
        before = [(it.set, it.get()) for it in self._globals]
        self.seed(*keys)
        try:
            yield
        finally:
            for put, state in before:
                put(state)

    def _all(self) -> dict[str, Any]:
        found, counts = {}, dict[str, int]()
        for generator in Variables(self._targets).generators:
            counts[generator.name] = counts.get(generator.name, 0) + 1
            found[f"{generator.name} {counts[generator.name]}"] = generator
        return found

    def states(self) -> str:
        states = {name: it.value for name, it in self._all().items()}
        for name, number in self._numbers.items():
            if (now := number.get()) is not number.value and type(now) in _NUMBERS:
                states[name] = now
        return json.dumps(states, default=lambda array: array.tolist())

    def restore(self, states: str) -> None:
        saved = json.loads(states)
        for name, generator in (self._all() | self._numbers).items():
            if name in saved:
                generator.set(_like(generator.value, saved[name]))


class LateDraws:
    """Draws from a global generator that begin after a first episode, which a trial has judged."""

    def __init__(self, make: Any) -> None:
        self._episodes = 0
        # Code that seeds one may leave it just as it was, for any number of episodes.
        self._before = None if "seed" in Variables([make]).words else Variables([])

    def before_episode(self) -> None:
        """It looks before the second, and then at every eighth."""
        self._episodes += 1
        if self._before and self._episodes % _EPISODES_A_LOOK == 2 and self._before.changed():
            self._before = None
            if self._episodes > 2:
                raise ValueError(
                    "the environment has begun to draw from a global generator, so the run could "
                    "not be repeated. Draw from one that `reset` seeds"
                )


def _like(model: Any, plain: Any) -> Any:
    """JSON has neither tuples nor arrays."""
    if isinstance(model, dict):
        return {key: _like(entry, plain[key]) for key, entry in model.items()}
    if isinstance(model, tuple):
        return tuple(map(_like, model, plain))
    return np.array(plain, model.dtype) if isinstance(model, np.ndarray) else plain
