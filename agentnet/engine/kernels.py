"""Marking functions for Numba, which is imported only when one of them is first needed."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, wraps
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from agentnet.engine.registry import GROUPS, VECTORISED, unregistered

Function = TypeVar("Function", bound=Callable[..., Any])
Group = TypeVar("Group", bound=type)
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_kernels: set[Callable[..., Any]] = set()
# Why generated kernels may stop a block, by the number that they leave in `halt`.
FAILURES: dict[int, str] = {}


def helper(function: Function) -> Function:
    """A function that compiled code may call. It neither makes nor returns an array."""
    unregistered.append((function, False))
    return function


def allocating_helper(function: Function) -> Function:
    """A helper for `jit` functions that makes arrays, and so pays for counting references."""
    unregistered.append((function, True))
    return function


def kernel(function: Function) -> Function:
    """A compiled stage, `f(k, ...)`, with its parameters annotated from `engine.arrays`.

    Each is compiled once, alone, and called through a pointer, so a new pairing of problem, method
    and faults compiles nothing. A kernel checks no bounds and cannot raise.
    """
    _kernels.add(function)
    return helper(function)


def vectorised(function: Function) -> Function:
    """A kernel or helper in whose innermost loops no pass touches what another pass writes."""
    VECTORISED.add(function)
    return function


def group(**names: str) -> Callable[[Group], Group]:
    """A NamedTuple of arrays that a stage takes as one parameter. `names` maps fields to arrays."""

    def register(kind: Any) -> Any:
        GROUPS[kind] = {field: names.get(field, field) for field in kind._fields}
        return kind

    return register


@cache
def generated(source: str, name: str) -> Callable[..., None]:
    """The kernel `name` in the text that the emitter wrote."""
    module = ModuleType(f"_agentnet_kernel_{hashlib.sha256(source.encode()).hexdigest()[:16]}")
    sys.modules[module.__name__] = module
    exec(compile(source, f"<generated {name}>", "exec"), vars(module))
    function: Callable[..., None] = vars(module)[name]
    function.source = source  # type: ignore[attr-defined]
    return function


def is_kernel(function: object) -> bool:
    return function in _kernels


def jit(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A compiled function to call from Python, cached with the kernels."""

    @cache
    def compiled() -> Any:
        from agentnet.engine.compiler import compile_function

        return compile_function(function)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        result: Result = compiled()(*args, **kwargs)
        return result

    return call
