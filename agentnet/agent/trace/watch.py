"""Watching users' code as it is traced, to stop at whatever a kernel would freeze or drop.

A call that is not known to be pure is stopped before it happens.
"""

import dis
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from enum import Enum
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path, PurePath
from random import SystemRandom
from types import BuiltinFunctionType, CodeType, FrameType, MemberDescriptorType
from typing import Any

import numpy as np

from agentnet.agent.symbolic.graph import OURS, Untraceable
from agentnet.user_code.variables import GLOBAL_GENERATOR, Variable, Variables, words_in

_MOST_INSTRUCTIONS = 300_000
_PURE_BUILT_INS = {
    *("abs", "all", "any", "callable", "divmod", "getattr", "hasattr", "isinstance", "issubclass"),
    *("iter", "len", "max", "min", "pow", "round", "setattr", "sorted", "sum"),
}
_PURE_MODULES = ("math", "_operator", "_functools")
# Python's own helpers for containers and classes. Code that `exec` made has no module.
_HELPERS = (
    "abc",
    "collections",
    "copy",
    "dataclasses",
    "enum",
    "functools",
    "namedtuple_",
    "typing",
)
_IMPURE_NUMPY = (
    "numpy.random",
    "numpy.lib._npyio",
    "numpy._core.memmap",
    "numpy._core._ufunc_config",
)
_FILE_METHODS = ("tofile", "dump", "fromfile")
_CONTAINERS = (dict, list, tuple, set, frozenset, str, int, float, np.ndarray, np.generic, np.ufunc)
# What reads a NamedTuple's field.
_FIELD = type(vars(Variable)["name"])
_INERT = (
    _FIELD,
    *(type(None), int, float, complex, str, bytes, slice, range, frozenset, PurePath, Enum),
    *(np.generic, np.dtype, np.ufunc, type(np.sum), MemberDescriptorType),
)


def _is_pure(function: Any) -> bool:
    module, name = function.__module__ or "", function.__name__
    if name in _FILE_METHODS or module.startswith(_IMPURE_NUMPY):
        return False
    if module == "builtins":
        return name in _PURE_BUILT_INS
    owner = function.__self__
    of_a_container = issubclass(owner if type(owner) is type else type(owner), _CONTAINERS)
    return module in _PURE_MODULES or module.startswith("numpy") or of_a_container


@lru_cache(maxsize=4096)
def _refuse_blind_spots(code: CodeType) -> None:
    for before, step in pairwise(dis.get_instructions(code)):
        if step.opname == "IS_OP" and (before.opname, before.argval) != ("LOAD_CONST", None):
            raise Untraceable("`is` sees the tracer's own values. Write `if flag:`, or use ==")
        if step.opname == "LOAD_CONST" and step.argval in ("__len__", "__iter__"):
            raise Untraceable("the tracer's numbers have a `__len__` too. Use np.ndim")
        if step.opname == "PUSH_EXC_INFO":
            raise Untraceable("a kernel has no exceptions for `try` or `with`. Test with `if`")
        if step.opname == "LOAD_GLOBAL" and step.argval == "type":
            raise Untraceable("`type` sees the tracer's own arrays. Use isinstance")


def _stop(frame: FrameType, cause: str) -> None:
    obstacle = Untraceable(cause)
    obstacle.place = f"{Path(frame.f_code.co_filename).name} line {frame.f_lineno}"
    raise obstacle


class _Watcher:
    """Its hooks are called for the tracer's own code too, so they must be quick to pass that by."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        # By identity: a code object's hash covers all of its contents.
        self._theirs: dict[int, CodeType] = {}
        self._instructions = 0

    def on_c_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and id(frame.f_code) in self._theirs and not _is_pure(function):
            _stop(frame, f"it calls {function.__name__}(), which a kernel would not do again")

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if code.co_filename.startswith(OURS[0]):
            return None
        ours = code.co_filename.startswith(OURS)
        if id(code) in self._theirs or (not ours and self._variables.follows(frame.f_globals)):
            self._theirs[id(code)] = code
            _refuse_blind_spots(code)
            frame.f_trace_opcodes = True
            return self._on_instruction
        if code is SystemRandom.getrandbits.__code__:
            raise HiddenState(GLOBAL_GENERATOR)
        if (caller := frame.f_back) and id(caller.f_code) in self._theirs:
            module = frame.f_globals.get("__name__", "")
            # A new generator makes a lock, and then, if it has no seed, asks the system for one.
            locks = (module, code.co_name) == ("threading", "RLock")
            known = ours or locks or module.startswith(_HELPERS)
            if not known or module.startswith(_IMPURE_NUMPY):
                _stop(caller, f"it calls {module}.{code.co_name}(), which is not traced")
        return None

    def _on_instruction(self, frame: FrameType, event: str, _: Any) -> Any:
        self._instructions += 1
        if self._instructions > _MOST_INSTRUCTIONS:
            _stop(frame, "it runs too many lines. Write the loop with whole arrays")
        return self._on_instruction

    def refuse_hidden_state(self) -> None:
        if changed := self._variables.changed():
            raise HiddenState(changed[0])
        called = self._theirs.values()
        words = {
            word for code in called for word in (*words_in(code), *code.co_freevars, code.co_name)
        }
        for name, value in self._variables.opaque:
            pure = isinstance(value, BuiltinFunctionType) and _is_pure(value)
            ours = type(value).__module__.startswith("agentnet.agent.")
            if name in words and not (pure or ours or isinstance(value, _INERT)):
                raise Untraceable(f"it uses `{name}`, a {type(value).__name__}, which may change")


class HiddenState(Untraceable):
    def __init__(self, name: str) -> None:
        self.name = name
        draws = name == GLOBAL_GENERATOR
        super().__init__(
            f"it draws from {name}. Draw from `rng`"
            if draws
            else f"it changes `{name}`, which is not an agent's declared state"
        )


@contextmanager
def watching(variables: Variables) -> Iterator[None]:
    watcher, before = _Watcher(variables), (sys.gettrace(), sys.getprofile())
    with redirect_stdout(io.StringIO()) as printed:
        sys.setprofile(watcher.on_c_call)
        sys.settrace(watcher.on_call)
        try:
            yield
        finally:
            sys.settrace(before[0])
            # What cProfile installs cannot be called from Python, so it must install itself again.
            getattr(before[1], "enable", partial(sys.setprofile, before[1]))()
    if printed.getvalue():
        raise Untraceable("it prints, which a kernel would not do again")
    watcher.refuse_hidden_state()
