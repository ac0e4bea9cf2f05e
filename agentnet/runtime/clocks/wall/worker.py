"""A block's side of a wall-clock run: it steps once a period, and waits for nobody."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agentnet.codec import encode
from agentnet.config.record_rounds import RecordRounds
from agentnet.engine.program import Job
from agentnet.runtime.clocks.stream import StreamChunk, StreamFeed
from agentnet.runtime.clocks.wall.exchange import FrameExchange
from agentnet.runtime.clocks.wall.journal import FINISH, RESTART, SEND, Journal
from agentnet.runtime.clocks.wall.messages import Epoch, Logged, Ping, Pong, Steps
from agentnet.runtime.clocks.wall.stepper import Stepper, revived
from agentnet.runtime.clocks.wall.unconfirmed import FarFrames
from agentnet.runtime.transport.control import ControlChannel

if TYPE_CHECKING:
    from agentnet.runtime.processes.block_process import WorkerContext
    from agentnet.runtime.transport.peers import PeerLinks

_REPORT_EVERY = 0.1
# A wait on the coordinator's channel is rounded up to a millisecond, so the last part is slept.
_SLEEP_BELOW = 0.005
# Queues' worth of frames kept for each peer on another host: at 1 ms, more than a host's timeout.
_QUEUES_KEPT = 4


class WallTiming(NamedTuple):
    # The fields of a `RecordRounds`.
    records: list[int]
    queue: int
    # No step begins before `first`, within one of `stops`, or from `killed_at` on.
    first: int
    stops: list[tuple[int, int]]
    killed_at: int
    # How many events the block's earlier processes have logged.
    events: int
    # Its peers on other hosts.
    far: list[int]


def work(job: Job, context: "WorkerContext") -> None:
    worker = WallWorker(job, context.control, context.links, context.crash_log)
    context.await_start()
    worker.run()


class WallWorker:
    def __init__(
        self, job: Job, control: ControlChannel, links: "PeerLinks | None", crash_log: Path
    ) -> None:
        self._control = control
        self._timing = timing = WallTiming(*job["timing"])
        self._records = RecordRounds(*timing.records)
        self._period: float = job["wall"]["period_ms"] / 1000
        self._rounds = self._records.rounds
        rejoin = job.get("rejoin")
        self._journal = Journal(crash_log, timing.events)
        self._stepper = stepper = revived(job, **rejoin) if rejoin else Stepper(job)
        if rejoin:
            self._journal.add(RESTART, stepper.life, rejoin["reset"])
        self._exchange = links and FrameExchange(links, stepper, timing.queue, timing.first)
        self._far = FarFrames(timing.far, _QUEUES_KEPT * timing.queue, stepper.sent_in)
        self._feed = StreamFeed(stepper.stream, self._rounds, control.send)
        self._epoch: float | None = None
        self._snapshot = encode(stepper.snapshot())
        self._unsent = [] if rejoin else [self._snapshot]
        self._snapshot_sent = True
        self._reported = 0.0

    def run(self) -> None:
        self._feed.request(self._timing.first)
        self._report()
        while self._epoch is None:
            self._listen(1.0)
        try:
            while (k := self._next_round()) < self._rounds:
                self._step(k)
            stepper = self._stepper
            self._unsent.append(encode(stepper.snapshot() | {"final": stepper.block.state()}))
        finally:
            self._report(last=True)

    def _micros(self) -> int:
        assert self._epoch is not None
        return int((time.monotonic() - self._epoch) * 1e6)

    def _next_round(self) -> int:
        """Wait for a period in which a step may begin."""
        earliest = max(self._stepper.upto, self._timing.first)
        while True:
            self._wait_until(min(earliest, self._rounds))
            k = max(earliest, self._stepper.period_of(self._micros()))
            # A signal may come late on a busy host, but no step begins in its window.
            earliest = next((end for since, end in self._timing.stops if since <= k < end), k)
            if min(earliest, self._rounds) >= self._timing.killed_at:
                self._report(last=True)
                self._wait_until(math.inf)
            if earliest == k:
                if k >= self._rounds or self._feed.load(k):
                    return k
                self._listen(0.1)

    def _wait_until(self, period: float) -> None:
        while (left := period * self._period - self._micros() / 1e6) > 0:
            if left > _SLEEP_BELOW:
                self._listen(min(1.0, left - _SLEEP_BELOW / 2))
            else:
                time.sleep(left)

    def _step(self, k: int) -> None:
        stepper, journal, exchange = self._stepper, self._journal, self._exchange
        # A step that raises is logged too, so that a replay meets the same exception.
        try:
            stepper.send(k)
        finally:
            header = stepper.stamp(self._micros())
            journal.add(SEND, k, header.micros)
        if exchange:
            exchange.send(header)
        stops_next = any(since == k + 1 for since, _ in self._timing.stops)
        if stops_next or time.monotonic() - self._reported > _REPORT_EVERY:
            self._report()
        self._listen(0)
        sent = min(stepper.sent_in(header), self._rounds - 1)
        self._wait_until(sent + 1)

        now, before = self._micros(), stepper.upto
        last = min(max(sent, stepper.period_of(now) - 1), self._rounds - 1)
        frames = exchange.take(last) if exchange else []
        self._far.keep(frames)
        if self._records.after(before) <= last:  # a record fell in the periods that were skipped
            self._offer_snapshot()
        try:
            stepper.finish(last, now, frames)
            self._snapshot, self._snapshot_sent = encode(stepper.snapshot()), False
            journal.keep(stepper.steps, self._snapshot)
        finally:
            taken = [n for frame in frames for n in (frame.peer, frame.header.serial, 0)]
            journal.add(*taken, FINISH, last, now)
        if self._records.includes(stepper.upto):
            self._offer_snapshot()

    def _offer_snapshot(self) -> None:
        if not self._snapshot_sent:
            self._unsent.append(self._snapshot)
            self._snapshot_sent = True

    def _report(self, *, last: bool = False) -> None:
        snapshots, self._unsent = self._unsent, []
        frames = self._far.hand_in(everything=last)
        self._control.send(Steps(self._stepper.upto, *self._journal.take(), snapshots, frames))
        self._reported = time.monotonic()

    def _listen(self, timeout: float) -> None:
        for message in self._control.receive(timeout):
            if isinstance(message, Epoch):
                self._epoch = message.time
            elif isinstance(message, Logged):
                self._far.confirm(message)
            elif isinstance(message, Ping):
                self._control.send(Pong(message.sent, time.monotonic()))
            elif isinstance(message, StreamChunk):
                self._feed.receive(message)
