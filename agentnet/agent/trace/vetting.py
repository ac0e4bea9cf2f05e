"""Sparing a sweep's runs the watch over code that its first seed was traced under."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Vetting:
    """Digests of traces' outlines. They hold for the same text, options and data files only."""

    def __init__(self, cleared: Iterable[str]) -> None:
        self.cleared = frozenset(cleared)
        self._passed: set[str] = set()
        self.has_failed = False

    def has_cleared(self, outline: Any) -> bool:
        return _digest(outline) in self.cleared

    def note(self, outline: Any) -> None:
        self._passed.add(_digest(outline))

    @property
    def passed(self) -> list[str]:
        """None at all if some code could not be traced, since that must never run unwatched."""
        return [] if self.has_failed else sorted(self._passed)


def _digest(outline: Any) -> str:
    """The same in any process, though an operation's address is not."""
    return hashlib.sha256(re.sub(r" at 0x\w+", "", repr(outline)).encode()).hexdigest()[:24]


VETTING: ContextVar[Vetting | None] = ContextVar("vetting", default=None)


@contextmanager
def vetting(cleared: Iterable[str] = ()) -> Iterator[Vetting]:
    token = VETTING.set(current := Vetting(cleared))
    try:
        yield current
    finally:
        VETTING.reset(token)
