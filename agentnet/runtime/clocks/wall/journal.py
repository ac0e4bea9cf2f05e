"""The record of a block's steps, kept where it outlives a SIGKILL, and steps.bin, which gathers it.

A journal is a sequence of events of three integers. It holds the order of things, and no vectors.
"""

import hashlib
import os
import struct
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import msgpack
import numpy as np

from agentnet.codec import decode
from agentnet.engine.arrays import IntMatrix
from agentnet.runtime.clocks.wall.stepper import Snapshot

STEPS = "steps.bin"

# (SEND, round, micros); (peer ≥ 0, serial, 0) for each frame that the step took; (FINISH, its last
# period, micros). (RESTART, life, whether with a fresh state) comes between steps.
SEND, FINISH, RESTART = -1, -2, -3
_EVENT_BYTES = 24
# Before each entry of steps.bin: its size and CRC-32. A replay's kernels check no bounds.
_PREFIX = struct.Struct("<QI")

# A real kill, stop or death: a row of timeline.csv, and a note for the summary.
TimelineEvent = TypedDict(
    "TimelineEvent",
    {
        "fault": int | str,
        "kind": str,
        "from": int,
        "until": int,
        "agents": list[int],
        "hits": int,
        "note": str,
    },
)


class Chunk(NamedTuple):
    # The number of events before these.
    start: int
    events: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.events) // _EVENT_BYTES


class Journal:
    """Files in `folder`, which the supervisor sends to the coordinator if the process dies.

    Each kind of file comes in a pair that takes turns, so that one is whole at any moment.
    """

    def __init__(self, folder: Path, start: int) -> None:
        folder.mkdir(exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT
        self._events = [os.open(folder / f"events{n}", flags | os.O_APPEND, 0o600) for n in (0, 1)]
        self._snapshots = [os.open(folder / f"snapshot{n}", flags, 0o600) for n in (0, 1)]
        self._start, self._unsent = start, bytearray()
        self._turn()

    def _turn(self) -> None:
        self._events.reverse()
        os.ftruncate(self._events[0], 0)
        os.write(self._events[0], self._start.to_bytes(8, "little"))

    def add(self, *numbers: int) -> None:
        events = array("q", numbers).tobytes()
        self._unsent += events
        _check_whole(os.write(self._events[0], events), events)

    def keep(self, steps: int, snapshot: bytes) -> None:
        """It counts once the step's FINISH has been added."""
        data = len(snapshot).to_bytes(8, "little") + snapshot
        _check_whole(os.pwrite(self._snapshots[steps % 2], data, 0), data)

    def take(self) -> Chunk:
        """What is new. The caller has sent the chunk before this one, so that file is free."""
        chunk = Chunk(self._start, bytes(self._unsent))
        self._start, self._unsent = chunk.end, bytearray()
        if chunk.events:
            self._turn()
        return chunk


def _check_whole(written: int, data: bytes) -> None:
    if written != len(data):
        raise OSError("the temporary folder has no room for the log of steps")


def chunks_left(crash_log: dict[str, bytes]) -> list[Chunk]:
    files = [
        data for name, data in crash_log.items() if name.startswith("events") and len(data) > 8
    ]
    return sorted(
        Chunk(
            int.from_bytes(data[:8], "little"), data[8 : len(data) - (len(data) - 8) % _EVENT_BYTES]
        )
        for data in files
    )


def snapshot_left(crash_log: dict[str, bytes], steps: int) -> Snapshot | None:
    data = crash_log.get(f"snapshot{steps % 2}", b"")
    try:
        snapshot: Snapshot = decode(data[8 : 8 + int.from_bytes(data[:8], "little")])
    except ValueError:
        return None
    return snapshot if snapshot["steps"] == steps else None


def as_events(data: bytes) -> IntMatrix:
    return np.frombuffer(data, "<i8").reshape(-1, 3)


def config_digest(folder: Path) -> str:
    return hashlib.sha256((folder / "config.yaml").read_bytes()).hexdigest()


class StepsFile:
    """A stream of msgpack maps: a header, then journals, rows, timeline events and lost hosts."""

    def __init__(self, folder: Path, header: dict[str, Any]) -> None:
        self._file = (folder / STEPS).open("xb")
        self.add(header)

    def add(self, entry: dict[str, Any]) -> None:
        packed = msgpack.packb(entry)
        self._file.write(_PREFIX.pack(len(packed), zlib.crc32(packed)) + packed)
        self._file.flush()

    def add_events(self, block: int, events: IntMatrix) -> None:
        # Bytes of the same rank lie together, which deflates several times better.
        by_rank = np.ascontiguousarray(events.view(np.uint8).T)
        self.add({"block": block, "events": zlib.compress(by_rank.data, 1)})

    def close(self) -> None:
        self._file.close()


def read_steps(folder: Path) -> Iterator[dict[str, Any]]:
    """The entries of steps.bin, up to the last whole one. Raises ValueError at a damaged one."""
    data, at = memoryview((folder / STEPS).read_bytes()), 0
    while at + _PREFIX.size <= len(data):
        size, checksum = _PREFIX.unpack_from(data, at)
        at += _PREFIX.size + size
        if at > len(data):
            return
        if zlib.crc32(packed := data[at - size : at]) != checksum:
            raise ValueError(f"the entry at byte {at - size:,} fails its checksum")
        entry = msgpack.unpackb(packed)
        if "events" in entry:
            by_rank = np.frombuffer(zlib.decompress(entry["events"]), np.uint8)
            entry["events"] = as_events(by_rank.reshape(_EVENT_BYTES, -1).T.tobytes())
        yield entry
