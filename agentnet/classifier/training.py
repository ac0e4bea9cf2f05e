"""An agent's direction, in the language.

F_i = −w_i ∇ (the mean cross-entropy of a minibatch of its own records)
"""

from typing import Any

import numpy as np

from agentnet.classifier.model import Model
from agentnet.engine.arrays import Vector
from agentnet.inputs.code import UserCode


class Training:
    """An agent has `inputs`, `labels`, its `weight` w_i, and `buffers` if the module has any."""

    def __init__(
        self, network: UserCode | list[int], shape: list[int], classes: int, seed: int, batch: int
    ) -> None:
        made_by = network.target if isinstance(network, UserCode) else network
        self.model, self.batch = Model(made_by, shape, classes, seed), batch

    def sample(self, agent: Any, k: int, rng: np.random.Generator) -> dict[str, Any]:
        rows = (rng.random(self.batch) * len(agent.labels)).astype(np.int64)
        return {"inputs": agent.inputs.take(rows, axis=0), "labels": agent.labels[rows]}

    def direction(self, theta: Vector, agent: Any, k: int, rng: np.random.Generator) -> Vector:
        buffers = getattr(agent, "buffers", None)
        self.model.load(theta, buffers)
        gradient = self.model.gradient(
            **self.sample(agent, k, rng), seed=rng.bit_generator.random_raw()
        )
        if buffers is not None:
            agent.buffers = self.model.buffers()
        gradient *= -agent.weight
        return gradient
