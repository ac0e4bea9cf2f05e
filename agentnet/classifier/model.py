"""A torch module as two flat vectors: θ, which agents mix, and buffers, which they keep."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from agentnet.engine.arrays import Ints, Vector
from agentnet.errors import InputError
from agentnet.limits import MAX_DIMENSION

Inputs = NDArray[np.float32]
_SCORED_AT_ONCE = 512


@contextmanager
def _repeatably(seed: int, *, again: bool = False) -> Iterator[None]:
    """One thread and a seeded generator, for less than `fork_rng` takes.

    Setting the threads empties torch's caches. But only that reaches MKL, so it is left out only
    when this has been entered before, and there is still one thread.
    """
    generator, threads = torch.default_generator, torch.get_num_threads()
    state, sets_threads = generator.get_state(), threads != 1 or not again
    if sets_threads:
        torch.set_num_threads(1)
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(state)
        if sets_threads:
            torch.set_num_threads(threads)


def _mlp(shape: Sequence[int], hidden: Sequence[int], classes: int) -> nn.Module:
    widths = list(pairwise([math.prod(shape), *hidden, classes]))
    if sum((a + 1) * b for a, b in widths) > MAX_DIMENSION:
        raise InputError(f"the network has more than the limit of {MAX_DIMENSION:,} parameters")
    layers = [layer for a, b in widths for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*[nn.Flatten()] * (len(shape) > 1), *layers[:-1])


def _users(make: Callable[..., Any], shape: Sequence[int], classes: int) -> nn.Module:
    try:
        inspect.signature(make).bind()
    except TypeError:
        module = make(tuple(shape), classes)
    else:
        module = make()
    if not isinstance(module, nn.Module):
        raise InputError(f"expected a torch.nn.Module, not {type(module).__name__}")
    return module


def _pieces(tensors: Sequence[Tensor]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *(it.numel() for it in tensors)]))]


class Model:
    """`network` is the user's function or class, or else the widths of an MLP's hidden layers."""

    def __init__(self, network: Any, shape: Sequence[int], classes: int, seed: int) -> None:
        with _repeatably(seed):
            if callable(network):
                self.module = _users(network, shape, classes)
            else:
                self.module = _mlp(shape, network, classes)
            self._parameters = [it for it in self.module.parameters() if it.requires_grad]
            if not self._parameters:
                raise InputError("the module has no parameters to train")
            self.dtype = self._parameters[0].dtype
            # This also gives lazy layers their shapes.
            with torch.no_grad():
                logits = self.module.eval()(torch.zeros(2, *shape, dtype=self.dtype))
        if not isinstance(logits, Tensor) or logits.shape != (2, classes):
            found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise InputError(f"for 2 records it must give 2 × {classes} logits, and gave {found}")
        self.module.train()
        self._pieces = _pieces(self._parameters)
        self._weights = [it.detach() for it in self._parameters]
        # By name, since a module may replace a buffer and not change it in place.
        self._buffers = [
            (layer, name)
            for layer in self.module.modules()
            for name, _ in layer.named_buffers(recurse=False)
        ]
        self._buffer_pieces = _pieces([getattr(*it) for it in self._buffers])

    def theta(self) -> Vector:
        return np.concatenate([it.numpy() for it in self._weights], axis=None, dtype=float)

    def buffers(self) -> Vector:
        held = (getattr(*it).detach().numpy() for it in self._buffers)
        return np.concatenate([[], *held], axis=None, dtype=float)

    @np.errstate(over="ignore")
    def load(self, theta: Vector, buffers: Vector | None) -> None:
        for weight, piece in zip(self._weights, self._pieces, strict=True):
            weight.numpy()[...] = theta[piece].reshape(weight.shape)
        if buffers is not None:
            for (layer, name), piece in zip(self._buffers, self._buffer_pieces, strict=True):
                held = getattr(layer, name).detach().numpy()
                held[...] = buffers[piece].reshape(held.shape)

    def _logits(self, inputs: Inputs) -> Any:
        # A copy in torch's own memory, whose fixed alignment keeps BLAS results repeatable.
        return self.module(torch.from_numpy(inputs).to(self.dtype, copy=True))

    def gradient(self, inputs: Inputs, labels: Ints, seed: int) -> Vector:
        """Of the mean cross-entropy, in training mode. `seed` is for dropout."""
        with _repeatably(seed, again=True), torch.enable_grad():
            loss = cross_entropy(self._logits(inputs), torch.from_numpy(labels))
            slopes = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        dense = [it.detach().to_dense().numpy() for it in slopes]
        return np.concatenate(dense, axis=None, dtype=float)

    def score(self, inputs: Inputs, labels: Ints) -> tuple[float, float]:
        """The mean cross-entropy and the accuracy, in evaluation mode."""
        self.module.eval()
        with _repeatably(0), torch.no_grad():
            batches = np.split(inputs, range(_SCORED_AT_ONCE, len(inputs), _SCORED_AT_ONCE))
            logits = torch.cat([self._logits(batch) for batch in batches])
            loss = cross_entropy(logits.double(), torch.from_numpy(labels))
        self.module.train()
        return float(loss), float(np.mean(logits.numpy().argmax(axis=1) == labels))
