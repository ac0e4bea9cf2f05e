"""Repeating a wall-clock run in one process, from its config and the order of its events."""

import heapq
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from agentnet.codec import decode, encode
from agentnet.config.rounds import RoundsPlan
from agentnet.engine.arrays import IntMatrix
from agentnet.engine.program import Job
from agentnet.errors import InputError, RunStopped
from agentnet.faults.outage import sleep
from agentnet.results.folder import read_summary
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks.schedule import Schedule
from agentnet.runtime.clocks.stream import StreamFeed, stream_server
from agentnet.runtime.clocks.wall.journal import (
    FINISH,
    RESTART,
    SEND,
    STEPS,
    config_digest,
    read_steps,
)
from agentnet.runtime.clocks.wall.rows import Row, WallRecords, wall_jobs
from agentnet.runtime.clocks.wall.stepper import Frame, Header, Stepper, revived
from agentnet.runtime.processes.placement import Placement

_TICK_EVERY = 1000


class StepEvent(NamedTuple):
    """Sorting by the first two fields puts every frame's sending before its taking."""

    period: int
    finishes: bool
    block: int
    what: int
    # As in the journal: a time, or whether a restart is from a fresh state.
    value: int
    # (peer, serial) of the frames that a FINISH took.
    taken: list[tuple[int, int]]


class StepLog:
    """What steps.bin says of a run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / STEPS).exists():
            raise InputError(
                f"{folder} has no {STEPS}, so it is no wall-clock run. A lockstep "
                f"run repeats from its config: agentnet run {folder / 'config.yaml'}"
            )
        self.rows: list[Row] = []
        self.timeline: list[dict[str, Any]] = []
        # What lost hosts sent and reported after the end of their journals.
        self.lost: list[dict[str, Any]] = []
        try:
            header, *entries = read_steps(folder)
            self.blocks = [np.array(agents, np.int64) for agents in header["blocks"]]
            self.journals: list[list[IntMatrix]] = [[] for _ in self.blocks]
            for entry in entries:
                if "events" in entry:
                    self.journals[entry["block"]].append(entry["events"])
                elif "row" in entry:
                    self.rows.append(Row(*entry["row"]))
                elif "lost" in entry:
                    self.lost.append(entry)
                else:
                    self.timeline.append(entry["happened"])
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"{folder / STEPS} is damaged: {error}") from None
        if header["config"] != config_digest(folder):
            raise InputError(f"{folder / 'config.yaml'} has changed since the run")

    def copy_to(self, recorder: Recorder) -> None:
        shutil.copyfile(self.folder / STEPS, recorder.path / STEPS)
        recorder.summary["replay_of"] = str(self.folder)
        if failure := read_summary(self.folder).get("failure"):
            recorder.summary["notes"].append(f"the run itself ended thus: {failure['message']}")

    def check(self, theta: Any) -> None:
        original = self.folder / "theta.npy"
        if original.exists() and not original.read_bytes().endswith(theta.tobytes()):
            raise RunStopped(
                f"the replay's θ differs from {original}. The run used another build or type of "
                "CPU, or code that does not draw all its randomness from `rng`"
            )

    def events(self) -> Iterator[StepEvent]:
        return heapq.merge(*map(self._events_of, range(len(self.blocks))), key=lambda it: it[:2])

    def _events_of(self, block: int) -> Iterator[StepEvent]:
        taken: list[tuple[int, int]] = []
        period, finishes = 0, False
        for chunk in self.journals[block]:
            for what, number, value in chunk.tolist():
                if what >= 0:
                    taken.append((what, number))
                    continue
                if what != RESTART:
                    period, finishes = number, what == FINISH
                yield StepEvent(period, finishes, block, what, value, taken)
                taken = []

    def serials_taken(self) -> dict[tuple[int, int], Any]:
        """For each (sender, receiver), ascending."""
        serials = {}
        for block, chunks in enumerate(self.journals):
            events = np.concatenate([np.empty((0, 3), np.int64), *chunks])
            for peer in np.unique(events[events[:, 0] >= 0, 0]).tolist():
                serials[peer, block] = events[events[:, 0] == peer, 1]
        return serials


class Replay(Schedule):
    plan: RoundsPlan

    def __init__(
        self, plan: RoundsPlan, recorder: Recorder, placement: Placement, log: StepLog
    ) -> None:
        super().__init__(plan, recorder, placement)
        self._log = log
        self._records, self._unwritten = WallRecords(plan, recorder, log.blocks), deque(log.rows)
        self._jobs = [_without_sleep(job) for job in wall_jobs(plan, log.blocks)]
        self._serve = stream_server(plan.task.stream)
        self._steppers = [Stepper(job) for job in self._jobs]
        self._feeds = [self._feed(stepper) for stepper in self._steppers]
        self._wanted = [{row.steps[block] for row in log.rows} for block in range(len(log.blocks))]
        self._snapshots: list[dict[int, bytes]] = [{} for _ in log.blocks]
        self._latest = [b""] * len(log.blocks)
        self._serials = log.serials_taken()
        self._frames: dict[tuple[int, int, int], Frame] = {}
        for entry in log.lost:
            block = entry["lost"]
            self._snapshots[block] |= {decode(it)["steps"]: it for it in entry["snapshots"]}
            for receiver, numbers, rows in entry["frames"]:
                header = Header(*numbers)
                self._frames[block, receiver, header.serial] = Frame(block, header, rows)

    def _feed(self, stepper: Stepper) -> StreamFeed:
        feed: StreamFeed = StreamFeed(
            stepper.stream, self.plan.rounds, lambda asked: feed.receive(self._serve(asked.index))
        )
        return feed

    def run_here(self) -> None:
        log, recorder = self._log, self.recorder
        log.copy_to(recorder)
        for event in log.timeline:
            self._records.happened(event)
        recorder.begin()
        for block in range(len(log.blocks)):
            self._keep_snapshot(block)
        self._play()
        self._conclude()

    def _play(self) -> None:
        # Blocks that took a frame whose sending is not in the log.
        cut_off: set[int] = set()
        for count, event in enumerate(self._log.events()):
            block = event.block
            if block in cut_off:
                continue
            if event.what == SEND:
                self._send(block, event.period, event.value)
            elif event.what == RESTART:
                old, last = self._steppers[block], decode(self._latest[block])
                job, reset = self._jobs[block], bool(event.value)
                self._steppers[block] = revived(job, last, old.sends, old.life + 1, reset=reset)
                self._feeds[block] = self._feed(self._steppers[block])
            elif all((peer, block, serial) in self._frames for peer, serial in event.taken):
                frames = [self._frames.pop((peer, block, serial)) for peer, serial in event.taken]
                self._steppers[block].finish(event.period, event.value, frames)
                self._keep_snapshot(block)
            else:
                cut_off.add(block)
            if count % _TICK_EVERY == 0:
                self.recorder.tick([event.period])

    def _send(self, block: int, k: int, micros: int) -> None:
        stepper = self._steppers[block]
        self._feeds[block].load(k)
        stepper.send(k)
        header = stepper.stamp(micros)
        for peer, rows in stepper.outgoing.items():
            serials = self._serials.get((block, peer), ())
            at = np.searchsorted(serials, header.serial)
            if at < len(serials) and serials[at] == header.serial:
                self._frames[block, peer, header.serial] = Frame(block, header, rows.tobytes())

    def _keep_snapshot(self, block: int) -> None:
        stepper = self._steppers[block]
        wanted = stepper.steps in self._wanted[block]
        if wanted or self._jobs[block]["wall"]["restarts"]:
            self._latest[block] = encode(stepper.snapshot())
        if wanted:
            self._snapshots[block][stepper.steps] = self._latest[block]
            self._write_rows()

    def _write_rows(self) -> None:
        while self._unwritten:
            row = self._unwritten[0]
            pairs = list(zip(self._snapshots, row.steps, strict=True))
            if not all(steps in kept for kept, steps in pairs):
                return
            snapshots = [decode(kept[steps]) for kept, steps in pairs]
            if row.round == self.plan.rounds:
                for snapshot, stepper in zip(snapshots, self._steppers, strict=True):
                    snapshot.setdefault("final", stepper.block.state())
            self._records.add(self._unwritten.popleft(), snapshots)
            for kept, steps in pairs:
                for older in [count for count in kept if count < steps]:
                    del kept[older]

    def _conclude(self) -> None:
        rows = self._log.rows
        if self._unwritten or not rows or rows[-1].round < self.plan.rounds:
            done = (
                rows[len(rows) - len(self._unwritten) - 1].round
                if len(rows) > len(self._unwritten)
                else 0
            )
            self.recorder.summary["notes"].append(
                f"the replay stops at round {done:,}, the last that the log holds in full: the run "
                "ended early"
            )
            raise RunStopped("the log ends early", status="interrupted")
        self._log.check(self._records.theta)


def _without_sleep(job: Job) -> Job:
    ours = (sleep.__module__, sleep.__name__)
    # Its stage still runs, to count the rounds that it strikes.
    seconds = [names["seconds"] for _, *function, names in job["stages"] if tuple(function) == ours]
    return job | {"values": job["values"] | dict.fromkeys(seconds, 0.0)}
