"""The variables that users' code can reach: its globals, closures and objects' attributes."""

import dis
import pickle
import random
import sys
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from itertools import islice, pairwise
from operator import is_, setitem
from types import CodeType, FunctionType, GeneratorType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from agentnet.user_code.caches import Cache, CachedFunction
from agentnet.user_code.libraries import is_own_namespace

# Anything larger is taken to be data, which would be slow to copy.
_MOST_BYTES = 1 << 20
_MOST_SUMMED = 1 << 26
_MOST_ENTRIES = 1000
_ABSENT = object()
GLOBAL_GENERATOR = "a global random generator"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=4096)
def words_in(code: CodeType) -> frozenset[str]:
    """Every global and attribute that the code may name."""
    mentions = (it for part in _nested(code) for it in (*part.co_names, *part.co_consts))
    return frozenset(it for it in mentions if isinstance(it, str))


@lru_cache(maxsize=4096)
def _assigned_in(code: CodeType) -> set[str]:
    steps = (step for part in _nested(code) for step in dis.get_instructions(part))
    return {it.argval for it in steps if it.opname in ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")}


@lru_cache(maxsize=4096)
def _loads_in(code: CodeType) -> list[tuple[str, bool]]:
    """Each global or attribute that the code reads, and whether only to append to it."""
    return [
        (step.argval, following.argval == "append")
        for part in _nested(code)
        for step, following in pairwise(dis.get_instructions(part))
        if step.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_DEREF")
    ]


def is_own_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or is_own_namespace(vars(module))


def _package(module: str) -> str:
    """Of agentnet, only the part that holds a method or a problem counts as its code."""
    return ".".join(module.split(".")[: 1 + module.startswith("agentnet.")])


class Variable(NamedTuple):
    name: str
    value: Any
    get: Callable[[], Any]
    set: Callable[[Any], None]


class Variables:
    """All that `targets` can reach, as it is now.

    It follows the user's files, and the packages that the targets come from.
    """

    def __init__(self, targets: Iterable[Any]) -> None:
        waiting = [("", target) for target in targets]
        self._packages = {_package(getattr(it, "__module__", "")) for _, it in waiting}
        self._packages -= {"", "builtins", "functools"}
        self._packages |= {"agentnet.methods"}
        self._lists: list[tuple[str, Any, int]] = []
        self.words: set[str] = set()
        self.all: list[Variable] = []
        self.arrays: list[Any] = []
        self._large: list[tuple[str, Any]] = []
        self.caches: list[tuple[str, Cache]] = []
        # Objects whose insides cannot be seen, by the name that leads to each.
        self.opaque: list[tuple[str, Any]] = []
        self.namespaces: dict[int, dict[str, Any]] = {}
        # Each holds a namespace, and a function that finds the names that are new in it.
        self._unset: list[tuple[dict[str, Any], Callable[[Any], set[str]]]] = []
        self.functions: list[FunctionType] = []
        # Each holds a name, a test for whether that is as it was, and what puts it back.
        self._saved: list[tuple[str, Callable[[], bool], Callable[[], object]]] = []
        # With their states as values.
        self.generators: list[Variable] = []
        self._generator(GLOBAL_GENERATOR, random.getstate, random.setstate)
        self._generator(GLOBAL_GENERATOR, _numpys_state, np.random.set_state)
        seen, named = {}, set()
        while waiting:
            name, value = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                waiting += self._visit(name, value)
            if not waiting:
                for place, namespace in self.namespaces.items():
                    words = [it for it in self.words & namespace.keys() if (place, it) not in named]
                    named |= {(place, word) for word in words}
                    waiting += [self._entry(word, namespace, word) for word in sorted(words)]
        self.uses_torch = "torch" in self.words and "torch" in sys.modules
        if self.uses_torch:
            self._generator(GLOBAL_GENERATOR, _torchs_state, _set_torchs_state)
        for namespace in self.namespaces.values():
            self._unset.append((namespace, (self.words - namespace.keys()).intersection))

    def follows(self, namespace: dict[str, Any]) -> bool:
        name = namespace.get("__name__", "")
        return _package(name) in self._packages or is_own_namespace(namespace)

    @cached_property
    def assigned(self) -> set[str]:
        """The names that the code assigns to, other than as it sets itself up."""
        later = (it for it in self.functions if it.__name__ not in ("__init__", "setup"))
        return {name for function in later for name in _assigned_in(function.__code__)}

    @property
    def assigns_items(self) -> bool:
        codes = (part for it in self.functions for part in _nested(it.__code__))
        stores = {dis.opmap.get(name) for name in ("STORE_SUBSCR", "STORE_SLICE")}
        return any(stores.intersection(it.co_code[::2]) for it in codes)

    @cached_property
    def only_appended(self) -> set[str]:
        """The names of logs: all that the code does with one is to append to it."""
        steps = [it for function in self.functions for it in _loads_in(function.__code__)]
        return {it for it, appends in steps if appends} - {
            it for it, appends in steps if not appends
        }

    def changed(self) -> list[str]:
        """The names of whatever is no longer as it was."""
        found = [it.name for it in self.all if it.get() is not it.value]
        found += [name for holder, unset in self._unset for name in unset(holder)]
        return found + [name for name, same, _ in self._saved if not same()]

    def checksums(self) -> list[tuple[str, int]]:
        """Of the data that `changed` cannot see into. Each takes a pass over it."""
        sums = [(name, _checksum(value)) for name, value in self._large + self.opaque]
        return sums + [(name, cache.changes()) for name, cache in self.caches]

    def grown(self) -> list[tuple[str, Any, list[Any]]]:
        """Each list that has become longer, with its name and its new entries."""
        return [(name, it, list(it)[was:]) for name, it, was in self._lists if len(it) > was]

    def restore(self) -> None:
        for _, cache in self.caches:
            cache.forget_if_grown()
        for _, same, undo in self._saved:
            if not same():
                undo()
        for holder, unset in self._unset:
            for name in unset(holder):
                del holder[name]
        for variable in self.all:
            if variable.get() is not variable.value:
                variable.set(variable.value)

    def _save(self, name: str, get: Callable[[], Any], put: Callable[[Any], object]) -> Any:
        state = get()
        self._saved.append((name, lambda: _equal(get(), state), partial(put, state)))
        return state

    def _generator(self, name: str, get: Callable[[], Any], put: Callable[[Any], Any]) -> None:
        self.generators.append(Variable(name, self._save(name, get, put), get, put))

    def _variable(self, name: str, get: Callable[[], Any], put: Any) -> tuple[str, Any]:
        self.all.append(Variable(name, value := get(), get, put))
        return name, None if value is _ABSENT else value

    def _entry(self, name: str, holder: dict[Any, Any], key: Any) -> tuple[str, Any]:
        def put(value: Any) -> None:
            holder.pop(key) if value is _ABSENT else setitem(holder, key, value)

        return self._variable(name, partial(holder.get, key, _ABSENT), put)

    def _attribute(self, name: str, holder: Any, key: str) -> tuple[str, Any]:
        def get() -> Any:
            try:
                return vars(holder)[key] if isinstance(holder, type) else getattr(holder, key)
            except (ValueError, AttributeError, KeyError):
                return _ABSENT

        def put(value: Any) -> None:
            delattr(holder, key) if value is _ABSENT else setattr(holder, key, value)

        return self._variable(name, get, put)

    def _contents(self, name: str, container: Any) -> None:
        before = container.copy()
        if isinstance(container, list | deque):
            self._lists.append((name, container, len(container)))

        def same() -> bool:
            if isinstance(container, dict) and not all(
                map(is_, container.values(), before.values())
            ):
                return False
            return len(container) == len(before) and all(map(is_, container, before))

        self._saved.append((name, same, partial(_refill, container, before)))

    def _visit(self, name: str, value: Any) -> list[tuple[str, Any]]:
        """Remember how to restore `value`, and return what it holds."""
        if isinstance(value, dict):
            self._contents(name, value)
            return [self._entry(name, value, key) for key in islice(value, _MOST_ENTRIES)]
        if isinstance(value, list | set | deque | tuple):
            if not isinstance(value, tuple):
                self._contents(name, value)
            return [(name, entry) for entry in islice(value, _MOST_ENTRIES)]
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays.append(value)
            if value.flags.writeable and value.nbytes <= _MOST_BYTES:
                self._save(name, value.copy, partial(np.copyto, value))
            elif value.flags.writeable:
                self._large.append((name, value))
        elif isinstance(value, np.random.Generator):
            bits = value.bit_generator
            self._generator(name, lambda: bits.state, partial(setattr, bits, "state"))
        elif isinstance(value, np.random.RandomState):
            self._generator(name, value.get_state, value.set_state)
        elif isinstance(value, random.Random):
            self._generator(name, value.getstate, value.setstate)
        elif isinstance(value, ModuleType):
            if self.follows(vars(value)):
                self.namespaces[id(vars(value))] = vars(value)
        elif isinstance(value, FunctionType):
            return self._function(name, value) if self.follows(value.__globals__) else []
        elif isinstance(value, MethodType):
            return [(name, value.__func__), (name, value.__self__)]
        elif isinstance(value, partial):
            return [(name, value.func), (name, value.args), (name, value.keywords)]
        elif isinstance(value, staticmethod | classmethod | property):
            return [(name, value.fget if isinstance(value, property) else value.__func__)]
        elif isinstance(value, type):
            return self._class(value) if self._follows_class(value) else []
        elif isinstance(value, SimpleNamespace) or self._follows_class(type(value)):
            return self._object(name, value)
        else:
            self.opaque.append((name, value))
            inner = value.__wrapped__ if type(value) is CachedFunction else None
            if isinstance(inner, FunctionType) and is_own_namespace(inner.__globals__):
                self.caches.append((name, Cache(value, _deep_checksum)))
                return [(name, inner)]
        return []

    def _follows_class(self, kind: type) -> bool:
        return is_own_class(kind) or _package(kind.__module__) in self._packages

    def _function(self, name: str, function: FunctionType) -> list[tuple[str, Any]]:
        self.functions.append(function)
        self.words |= words_in(function.__code__)
        self.namespaces[id(function.__globals__)] = function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        held = (vars(function), *filter(None, (function.__defaults__, function.__kwdefaults__)))
        return [
            *(self._attribute(free, cell, "cell_contents") for free, cell in cells),
            *((function.__name__, it) for it in held),
        ]

    def _class(self, kind: type) -> list[tuple[str, Any]]:
        names = set(vars(kind))

        def undo() -> None:
            for key in vars(kind).keys() - names:
                delattr(kind, key)

        self._saved.append((kind.__name__, lambda: names >= vars(kind).keys(), undo))
        own = [it for it in names if not it.startswith(("__", "_abc")) or callable(vars(kind)[it])]
        bases = [(kind.__name__, base) for base in kind.__bases__]
        return [*(self._attribute(key, kind, key) for key in sorted(own)), *bases]

    def _object(self, name: str, value: Any) -> list[tuple[str, Any]]:
        slots = [it for kind in type(value).__mro__ for it in vars(kind).get("__slots__", ())]
        held = [self._attribute(slot, value, slot) for slot in slots if slot != "__weakref__"]
        if (attributes := getattr(value, "__dict__", None)) is not None:
            before = set(attributes)
            self._unset.append((attributes, lambda now: now.keys() - before))
            held += [self._entry(key, attributes, key) for key in attributes]
        return [(name, type(value)), *held]


def _checksum(value: Any) -> int:
    """Of an array, tensor, table, torch module or iterator. Logs, locks and the like give 0."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if isinstance(value, GeneratorType):
            frame = value.gi_frame
            return zlib.crc32(repr(frame and (frame.f_lasti, frame.f_locals)).encode())
        if isinstance(value, Iterator):
            return zlib.crc32(pickle.dumps(value))
        if hasattr(type(value), "named_buffers"):
            return hash(tuple(map(_checksum, value.state_dict().values())))
        if hasattr(type(value), "__array__"):
            array = np.atleast_1d(value.detach() if hasattr(type(value), "detach") else value)
            rows = np.ascontiguousarray(array[:: 1 + array.nbytes // _MOST_SUMMED])
            return 0 if rows.dtype == object else zlib.crc32(rows.view(np.uint8).data)
    return 0


def _deep_checksum(value: Any, depth: int = 3) -> int:
    if isinstance(value, int | float | str):
        return hash(repr(value))
    if isinstance(value, np.random.Generator):
        return hash(repr(value.bit_generator.state))
    parts = getattr(value, "__dict__", value) if is_own_class(type(value)) else value
    if depth and isinstance(parts, dict | list | tuple | deque):
        entries = islice(parts.values() if isinstance(parts, dict) else parts, _MOST_ENTRIES)
        return hash(
            (len(parts), _checksum(value), *(_deep_checksum(it, depth - 1) for it in entries))
        )
    return _checksum(value)


def _numpys_state() -> Any:
    return np.random.get_state(legacy=False)


def _torchs_state() -> Any:
    return sys.modules["torch"].get_rng_state().numpy()


def _set_torchs_state(state: Any) -> None:
    torch = sys.modules["torch"]
    torch.set_rng_state(torch.from_numpy(state))


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray):
        return bool(one.tobytes() == other.tobytes())
    if isinstance(one, dict):
        return all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, tuple) and len(one) < 10:
        return all(map(_equal, one, other))
    return bool(one == other)


def _refill(container: Any, entries: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list | deque) else container.update)(entries)


@contextmanager
def undoing_changes(targets: Iterable[Any]) -> Iterator[Variables]:
    """Put back what calling `targets` does to their variables and to the global generators."""
    variables = Variables(targets)
    try:
        yield variables
    finally:
        variables.restore()
