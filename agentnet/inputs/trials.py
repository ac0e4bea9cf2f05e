"""Trying users' code before a run: for exceptions, shapes, determinism and changed inputs."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from inspect import isfunction
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentnet.errors import InputError, user_traceback
from agentnet.user_code.unrepeatable import Unrepeatable
from agentnet.user_code.variables import Variables


class BadResult(ValueError):
    """What the user's code did is of no use. The message starts with a verb, as "returned"."""


def as_floats(result: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """`result` as real numbers of this shape. NumPy would broadcast, or read None as NaN."""
    try:
        array = np.asarray(result)
    except ValueError:
        raise BadResult("returned rows that differ in length") from None
    if array.dtype.kind not in "biuf":
        what = f"{array.dtype} values" if array.ndim else repr(result)[:60]
        raise BadResult(f"returned {what} where real numbers are expected")
    if array.shape != shape and not (array.size == 1 and np.prod(shape) == 1):
        raise BadResult(f"returned the shape {array.shape} where {shape} is expected")
    return array.astype(np.float64, copy=False).reshape(shape)


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Turn an exception in the user's code into an InputError with their traceback."""
    try:
        yield
    except BadResult as error:
        raise InputError(f"{key} {error}") from None
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{key} failed:\n{user_traceback(error)}") from error


@contextmanager
def keeping_nothing(instance: Any, later: Collection[str]) -> Iterator[set[str]]:
    """Refuse a change, made here in the coordinator, that the functions named `later` would read.

    Gives the names that those mention.
    """
    before, words, functions = Variables([instance]), set(later), dict[str, Any]()
    while called := {
        it for it in words - functions.keys() if isfunction(getattr(type(instance), it, None))
    }:
        functions |= {name: getattr(type(instance), name) for name in called}
        words |= Variables(functions.values()).words
    yield words
    afterwards = Variables(functions.values())
    own = {*afterwards.assigned, *afterwards.only_appended}
    if hidden := sorted(words.intersection(before.changed()) - own):
        raise BadResult(
            f"changes `{hidden[0]}` as it sets up, which agents do not see. "
            "Keep it in each agent's state"
        )


def try_out(
    key: str,
    function: Callable[..., Any],
    arguments: Mapping[str, Any],
    *,
    shape: tuple[int, ...] | None = None,
    may_change: Collection[str] = (),
    timed: Any = None,
) -> Any:
    """Call `function` twice, on copies of `arguments` in order, and return its result.

    Raises InputError, naming `key`, if it fails, returns another `shape`, changes an argument that
    is not in `may_change`, or does something else the second time. The code `timed`, which it
    calls, may take times that decide nothing.
    """
    outcomes = []
    for _ in range(2):
        given = copy.deepcopy(dict(arguments))
        with blaming(key):
            result = function(*given.values())
            result = copy.deepcopy(result if shape is None else as_floats(result, shape))
        for name, value in given.items():
            if name not in may_change and not same(value, arguments[name]):
                raise InputError(
                    f"{key} changes its argument `{name}` in place. That is the run's to change, "
                    f"so the change would be lost or would corrupt it: work on a copy"
                )
        outcomes.append((result, [given[name] for name in may_change]))
    one, other = outcomes
    if not (same(one, other) or (timed and _same_but_for_times(one, other, timed))):
        raise InputError(
            f"{key} gave different results for the same arguments, so runs would differ between "
            "placements and after a resume. Draw random numbers from `rng` alone, read no clock, "
            "and keep nothing in global variables"
        )
    return outcomes[0][0]


def _same_but_for_times(one: Any, other: Any, code: Any) -> bool:
    found = Unrepeatable([code])
    # A metric may return a time and nothing else.
    timings = {"metrics", getattr(code, "__name__", "")}.intersection(found.timings)
    return bool(timings) or same(one, other, found.timings)


def same(one: Any, other: Any, but: Collection[str] = ()) -> bool:
    """Whether nested plain data are equal, NaN included, `but` for entries that end in these names.

    Other objects always count as equal.
    """
    if type(one) is type(other) and type(one).__name__ in ("Agent", "SimpleNamespace"):
        return same(vars(one), vars(other), but)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        names = [it for it in one if str(it).rpartition(".")[2] not in but] if but else one
        return one.keys() == other.keys() and all(same(one[it], other[it], but) for it in names)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other, repeat(but)))
    if isinstance(one, np.ndarray | np.generic | int | float | str | None):
        one, other = np.asarray(one), np.asarray(other)
        return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")
    return True
