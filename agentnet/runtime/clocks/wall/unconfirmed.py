"""What a replay could not compute again, if a host were lost now with the end of its journals.

That is the frames which others took from it, and the snapshots which it reported. They are kept
until every journal has come in beyond them, and reach steps.bin only if the host is lost first.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

from agentnet.codec import encode
from agentnet.runtime.clocks.wall.messages import Logged, Steps
from agentnet.runtime.clocks.wall.states import ProcessState, Status
from agentnet.runtime.clocks.wall.stepper import Frame, Header, Snapshot


class FarFrames:
    """A block's side: the frames that it took from its `far` peers, which are on other hosts."""

    def __init__(self, far: Collection[int], most: int, sent_in: Callable[[Header], int]) -> None:
        self._far, self._sent_in, self._lost = set(far), sent_in, set[int]()
        self._frames = deque[Frame](maxlen=most * len(far))

    def keep(self, frames: Iterable[Frame]) -> None:
        self._frames += [frame for frame in frames if frame.peer in self._far]

    def confirm(self, logged: Logged) -> None:
        self._lost = set(logged.lost)
        self._remove(
            lambda it: it.peer not in self._lost and self._sent_in(it.header) < logged.upto
        )

    def hand_in(self, *, everything: bool) -> list[list[Any]]:
        """Those of lost hosts, or as the process ends, all."""
        if not (everything or self._lost):
            return []
        frames = self._remove(lambda it: everything or it.peer in self._lost)
        return [[it.peer, list(it.header), bytes(it.rows)] for it in frames]

    def _remove(self, test: Callable[[Frame], bool]) -> list[Frame]:
        removed = list(filter(test, self._frames))
        self._frames = deque((it for it in self._frames if not test(it)), self._frames.maxlen)
        return removed


class Unconfirmed:
    """The coordinator's side. Hosts that fall silent within `together` periods are lost as one."""

    def __init__(self, states: list[ProcessState], together: float) -> None:
        self._states, self._together, self._lost = states, together, set[int]()
        self._snapshots: list[list[Snapshot]] = [[] for _ in states]
        # By sender, each with its receiver.
        self._frames: list[list[list[Any]]] = [[] for _ in states]

    def take(self, state: ProcessState, report: Steps) -> Logged:
        """Call it once `state` has taken the report."""
        upto = self._logged_upto()
        new = islice(reversed(state.snapshots), len(report.snapshots))
        kept = self._snapshots[state.number]
        kept[:] = [it for it in (*kept, *new) if it["upto"] > upto]
        for sender, *frame in report.frames:
            self._frames[sender].append([state.number, *frame])
        for sender in self._lost:
            self._log(sender)
        return Logged(upto, sorted(self._lost))

    def lose(self, block: int) -> None:
        self._lost.add(block)
        self._log(block)

    def _logged_upto(self) -> int:
        stepping = (Status.RUNNING, Status.DYING)
        upto = min((it.upto for it in self._states if it.status in stepping), default=0)
        ends = (self._states[block].upto for block in self._lost)
        return min([upto, *(end for end in ends if end > upto - self._together)])

    def _log(self, block: int) -> None:
        snapshots, frames = self._snapshots[block], self._frames[block]
        if snapshots or frames:
            entry = {"lost": block, "snapshots": list(map(encode, snapshots)), "frames": frames}
            self._states[block].steps_file.add(entry)
            self._snapshots[block], self._frames[block] = [], []
