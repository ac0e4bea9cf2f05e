"""What the blocks and the coordinator of a wall-clock run tell each other."""

from typing import Any

from agentnet.runtime.transport.messages import Message


class Steps(Message):
    """A block's report: the periods behind it, a `Chunk` of its journal, and encoded snapshots."""

    upto: int
    start: int
    events: bytes
    snapshots: list[bytes]
    # The sender, header and rows of frames whose sending may never be logged.
    frames: list[list[Any]]


class Logged(Message):
    """The journals of the periods before `upto` have come, but for those of the `lost` blocks."""

    upto: int
    lost: list[int]


class Epoch(Message):
    """The `time.monotonic()` of the block's host at which period 0 begins."""

    time: float


class Ping(Message):
    sent: float


class Pong(Message):
    """The ping's time, and the host's own."""

    sent: float
    answered: float
