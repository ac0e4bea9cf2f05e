"""A block's side of a lockstep run: it waits for its neighbours, and for a node if there is one."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from agentnet.config.record_rounds import RecordRounds
from agentnet.engine.block import Block
from agentnet.engine.node import Counter
from agentnet.engine.program import STREAM_CHUNK, Job
from agentnet.errors import RunStopped
from agentnet.runtime.clocks.lockstep_protocol import (
    Credit,
    Item,
    ItemKind,
    Report,
    TargetReached,
    Timing,
)
from agentnet.runtime.clocks.stream import StreamChunk, StreamFeed
from agentnet.runtime.transport.control import ControlChannel
from agentnet.runtime.transport.link import Idle, Link, Transfer, make_transfers
from agentnet.runtime.transport.peers import COORDINATOR

if TYPE_CHECKING:
    from agentnet.runtime.processes.block_process import WorkerContext

# A stretch of rounds grows while it is quicker than this, and shrinks when it is much slower.
_STRETCH_SECONDS = 0.05

# Runs rounds start..stop-1, and returns the number completed.
Advance = Callable[[int, int], int]


def warm() -> None:
    """Called before a supervisor forks."""
    from agentnet.runtime.transport import native

    native.compiled()


def work(job: Job, context: "WorkerContext") -> None:
    block = Block(job, context.memory)
    worker = LockstepWorker(job, block, context.control)
    transfers = context.links.transfers(block.outgoing(), block.incoming())

    def idle() -> None:
        worker.idle(int(transfers[0].frame[0]))

    exchange = partial(make_transfers, transfers, idle)
    advance: Advance = partial(block.advance, exchange=exchange if transfers else None)
    near = all(type(it.link) is Link for it in transfers)
    compiled = not any(map(callable, block.stages))
    if block.counter:
        ask = partial(_ask, block.counter, context.links[COORDINATOR], worker)
        advance = partial(block.advance_meeting, ask, exchange=lambda _: exchange())
    elif transfers and near and compiled:
        advance = _without_python(block, transfers, idle)
    context.await_start()
    worker.run(advance)


def _without_python(block: Block, transfers: list[Transfer], idle: Idle) -> Advance:
    """Python takes over only to see a long wait through."""
    from agentnet.runtime.transport import native

    (send, receive), halt = block.halves, block.arrays["halt"]
    rounds = native.rounds(send, transfers, receive, halt)

    def advance(k: int, stop: int) -> int:
        while k < stop:
            k, waiting = rounds(k, stop)
            if waiting >= 0:
                idle()
                make_transfers(transfers[waiting:], idle)
                k += not block.receive(k, k + 1)
            if halt[0]:
                return block.halted(k)
        return stop

    return advance


def _ask(counter: Counter, node: Link, worker: "LockstepWorker", k: int) -> None:
    idle = partial(worker.idle, k)
    node.send(counter.frame(k), idle)
    counter.hear(k, node.receive(idle))


class LockstepWorker:
    """Runs stretches of rounds, and between them records, checkpoints and takes the stream."""

    def __init__(self, job: Job, block: Block, control: ControlChannel) -> None:
        self._block, self._control = block, control
        self._timing = timing = Timing(*job["timing"])
        self._records = RecordRounds(*timing.records)
        self._round, self._end = timing.start, self._records.rounds
        self._feed = StreamFeed(block.arrays.get("stream"), self._end, control.send)
        self._unsent: list[Item] = []
        self._items, self._credit = 0, timing.window
        self._reported_round, self._reported_at, self._began = self._round, 0.0, 0.0

    def run(self, advance: Advance) -> None:
        self._began = time.perf_counter()
        self._feed.request(self._round)
        try:
            self._run(advance)
            self._add("final", self._block.state())
        finally:
            self._report()

    def _run(self, advance: Advance) -> None:
        block, checkpoint_every = self._block, self._timing.checkpoint_every
        periods = [STREAM_CHUNK, *filter(None, [checkpoint_every])]
        k, stretch = self._round, block.rounds_at_once
        if k == 0:
            self._record()
        while k < self._end:
            while not self._feed.load(k):
                self._listen(1.0)
            next_record = self._records.after(k)
            stop = min(next_record, k + stretch, *(k - k % period + period for period in periods))
            began = time.perf_counter()
            done = advance(k, stop) - k
            now = time.perf_counter()
            k = self._round = k + done
            if block.diverged is not None:
                raise RunStopped.diverged(block.diverged, k - 1)
            stretch = min(4 * stretch, STREAM_CHUNK, int(done * _STRETCH_SECONDS / (now - began)))
            stretch = max(stretch // block.rounds_at_once, 1) * block.rounds_at_once
            if k == next_record:
                self._record()
            if checkpoint_every and k % checkpoint_every == 0 and k < self._end:
                self._add("checkpoint", block.state())
            if now - self._reported_at > self._timing.seconds_a_report:
                self._report()

    def _record(self) -> None:
        sums = {name: tally.sum(axis=0) for name, tally in self._block.tallies().items()}
        self._add("record", self._block.record(), sums)

    def _add(self, kind: ItemKind, arrays: dict[str, Any], sums: Any = None) -> None:
        seconds = time.perf_counter() - self._began
        self._unsent.append(
            {"kind": kind, "round": self._round, "seconds": seconds, "arrays": arrays, "sums": sums}
        )
        self._items += 1
        if 4 * len(self._unsent) >= self._timing.window or self._items >= self._credit:
            self._report()
        while self._items >= self._credit:
            self._listen(1.0)

    def idle(self, k: int) -> None:
        """While a neighbour keeps us waiting, the coordinator may be waiting for our records."""
        self._round = k
        if self._unsent or self._round != self._reported_round:
            self._report()
        else:
            self._listen(0)

    def _report(self) -> None:
        items, self._unsent = self._unsent, []
        self._control.send(Report(self._round, items))
        self._reported_round, self._reported_at = self._round, time.perf_counter()
        self._listen(0)

    def _listen(self, timeout: float) -> None:
        for message in self._control.receive(timeout):
            if isinstance(message, Credit):
                self._credit = message.items
            elif isinstance(message, StreamChunk):
                self._feed.receive(message)
            elif isinstance(message, TargetReached):
                self._end = self._round
