"""The results that `functools.lru_cache` holds, which all the agents of a process share."""

import gc
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

CachedFunction = type(cache(int))
_MOST_RESULTS = 1000
# A cache that is still filling after so many looks is looked into at checkpoints only.
_MOST_LOOKS = 100


class Cache:
    """It may gain and lose results, but none may change."""

    def __init__(self, function: Any, checksum: Callable[[Any], int]) -> None:
        self._function, self._checksum = function, checksum
        self._seen: dict[int, tuple[Any, int]] = {}
        self._misses = self._looks = 0
        self._at_first = function.cache_info().misses

    def forget_if_grown(self) -> None:
        """What a trace put there is no real array."""
        if self._function.cache_info().misses != self._at_first:
            self._function.cache_clear()

    def note_new(self) -> None:
        misses = self._function.cache_info().misses
        if misses != self._misses and self._looks < _MOST_LOOKS:
            self._misses, self._looks = misses, self._looks + 1
            self._look()

    def changes(self) -> int:
        """A number that moves with each change to a result, and is 0 until the first."""
        self._look()
        return sum(self._checksum(result) - first for result, first in self._seen.values())

    def _look(self) -> None:
        self._seen = {
            id(it): self._seen.get(id(it)) or (it, self._checksum(it)) for it in self._results()
        }

    def _results(self) -> list[Any]:
        """Only the collector sees them: in the last table or, if there is a limit, before it."""
        held = [it for it in gc.get_referents(self._function) if it is not vars(self._function)]
        table = next(it for it in reversed(held) if type(it) is dict)
        if self._function.cache_info().maxsize is None:
            return list(islice(table.values(), _MOST_RESULTS))
        others = {id(table), *map(id, table)}
        return [it for it in held if id(it) not in others and not callable(it)][:_MOST_RESULTS]
