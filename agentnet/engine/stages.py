"""Stages bound to arrays, and functions that run some of them round after round."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any

from agentnet.engine.arrays import Ints, Layout
from agentnet.engine.kernels import generated, is_kernel
from agentnet.engine.part import Phase, StageName
from agentnet.engine.registry import GROUPS, parameters

# Runs rounds start..stop-1. Returns 0, or the rounds completed if a kernel set `halt`.
Runner = Callable[[int, int], int]


def _function(home: str, name: str) -> Callable[..., Any]:
    return generated(home, name) if "\n" in home else getattr(import_module(home), name)


def warm(stages: Iterable[StageName]) -> None:
    """Import stages and compile their kernels, so that forked processes share them."""
    from agentnet.engine import compiler

    compiler.driver()
    for _, home, name, _ in stages:
        if is_kernel(function := _function(home, name)):
            compiler.compile_kernel(function)


class BoundStages:
    """Runners from `phases` are valid for as long as this object lives.

    With `plain`, kernels run as Python: for a few small rounds that beats loading Numba.
    """

    def __init__(
        self, stages: Iterable[StageName], arrays: dict[str, Any], *, plain: bool = False
    ) -> None:
        self._halt = arrays["halt"]
        self._stages = [
            (phase, _bind(_function(home, name), names, arrays, plain))
            for phase, home, name, names in stages
        ]

    @property
    def stages(self) -> list[Any]:
        return [stage for _, stage in self._stages]

    def between(self, first: Phase, last: Phase) -> list[Any]:
        return [stage for phase, stage in self._stages if first <= phase <= last]

    def phases(self, first: Phase, last: Phase) -> Runner:
        runners: list[Runner] = []
        for interpreted, stages in itertools.groupby(self.between(first, last), callable):
            if interpreted:
                runners += [partial(_run_python, stage, self._halt) for stage in stages]
            else:
                from agentnet.engine import compiler

                runners.append(compiler.chain(list(stages), self._halt))
        return runners[0] if len(runners) == 1 else partial(_run_in_turn, runners)


def _bind(
    function: Callable[..., Any], names: dict[str, str], arrays: dict[str, Any], plain: bool
) -> Any:
    arguments = _arguments(function, names, arrays, checked=is_kernel(function))
    if is_kernel(function) and not plain:
        from agentnet.engine import compiler

        return compiler.BoundKernel(function, arguments)
    return function(**arguments) if isinstance(function, type) else partial(function, **arguments)


def _arguments(
    stage: Any, names: dict[str, str], arrays: dict[str, Any], *, checked: bool
) -> dict[str, Any]:
    arguments = {}
    for name, kind in parameters(stage).items():
        if isinstance(kind, type) and kind in GROUPS:
            fields = {field: names.get(it, it) for field, it in GROUPS[kind].items()}
            value = kind(**_arguments(kind, fields, arrays, checked=checked))
        else:
            value = arrays if name == "arrays" else arrays[names.get(name, name)]
        if checked and isinstance(kind, Layout):
            value = _laid_out(value, kind, f"{stage.__name__}({name})")
        arguments[name] = value
    return arguments


def _laid_out(value: Any, kind: Layout, label: str) -> Any:
    if not value.flags[kind.order] or not value.flags.aligned:
        raise TypeError(f"{label} must be contiguous and aligned")
    if kind.ndim == 0 or (kind.view and kind.ndim == 1):
        value = value.reshape(-1)
    elif kind.view:
        value = value.reshape(len(value), value[:1].size).view(kind.dtype)
    if (value.dtype, value.ndim) != (kind.dtype, kind.ndim or 1):
        raise TypeError(f"{label} must be {kind}, not {value.dtype} of shape {value.shape}")
    return value


def _run_python(stage: Callable[[int], None], halt: Ints, start: int, stop: int) -> int:
    for k in range(start, stop):
        stage(k)
        if halt[0]:
            return k + 1
    return 0


def _run_in_turn(runners: list[Runner], start: int, stop: int) -> int:
    for k in range(start, stop):
        halted = 0
        for runner in runners:
            halted = runner(k, k + 1) or halted
        if halted:
            return halted
    return 0
