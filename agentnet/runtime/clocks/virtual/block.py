"""A block of agents under the virtual clock. It reads no clock and does no I/O."""

import ctypes
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from agentnet.engine.arrays import Ints, Vector
from agentnet.engine.block import Block
from agentnet.engine.part import Phase, Stage
from agentnet.engine.program import Job
from agentnet.engine.stages import BoundStages, Runner
from agentnet.errors import RunStopped
from agentnet.runtime.clocks.virtual import agenda, events, frames, queues, waiting
from agentnet.runtime.clocks.virtual.agenda import NEVER
from agentnet.runtime.clocks.virtual.pool import Pool
from agentnet.runtime.clocks.virtual.samples import SampleFeed, load_sample

# As `call_kernel` calls it: room for a result and an exception, the packed arguments, and k.
_PYTHON_STAGE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64)


def clock_kernels(job: Job) -> list[Any]:
    """Those of the clock's own that a block needs."""
    values, clock = job["values"], job["clock"]
    return [
        *(events.run_events, events.enter_python, queues.enqueue, queues.collect),
        events.begin_first_steps if clock["in_flight"] is None else agenda.schedule_all,
        *[agenda.release_barrier] * clock["barrier"],
        *[waiting.begin_waiting, waiting.shorten_wait] * values["awaited"],
        *[load_sample] * ("stream" in job["filled"]),
        *[frames.seal_frames, frames.sort_mail] * bool(job["peers"]),
    ]


class VirtualBlock(Block):
    """Its owner connects `samples`, and may set `idle` and `run_periods`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        arrays, self._clock = self.arrays, job["clock"]
        self._event: Ints = arrays["event"]
        self._period_us: int = arrays["period_us"]
        self.pool = Pool(arrays, self._clock["in_flight"])
        self.samples = SampleFeed(arrays)
        self.run_periods: Callable[[int, int], Any] = self._run_alone
        self.idle: Callable[[int], None] = lambda period: None
        self._has_begun = self._clock["in_flight"] is not None
        self._error: BaseException | None = None
        self._kernels = clock_kernels(job)
        self._places = {peer: at for at, peer in enumerate(self.peers)}
        self._bind()
        if self._has_begun:
            self._call(agenda.schedule_all)

    def _bind(self) -> None:
        """Join the stages into the chains that the event loop calls."""
        arrays = self.arrays
        phases = [phase for phase, *_ in self._job["stages"]]

        def theirs(first: Phase, last: Phase) -> list[Any]:
            return [it for at, it in zip(phases, self.stages, strict=True) if first <= at <= last]

        def ours(*kernels: Any) -> list[Any]:
            return _bound([it for it in kernels if it in self._kernels], arrays).stages

        sample = ours(load_sample)
        chains = {
            events.PUBLISH: sample + theirs(Phase.BEGIN, Phase.POST) + ours(waiting.begin_waiting),
            events.SEND: theirs(Phase.TRANSIT, Phase.TRANSIT)
            + ours(queues.enqueue, waiting.shorten_wait),
            events.UPDATE: sample + ours(queues.collect) + theirs(Phase.ARRIVE, Phase.CHECK),
            events.NEXT_STEP: theirs(Phase.NEXT_STEP, Phase.NEXT_STEP),
            events.RELEASE: ours(agenda.release_barrier),
            events.FETCH_SAMPLES: [self.samples.fetch],
        }
        entering = ours(events.enter_python)

        def calls(stage: Any) -> list[Any]:
            return [*entering, _PYTHON_STAGE(self._guarded(stage))] if callable(stage) else [stage]

        self._alive = [list(chain(*map(calls, it))) for _, it in sorted(chains.items())]
        arrays["chain_calls"] = np.array(list(map(_address, chain(*self._alive))), np.int64).ravel()
        arrays["chain_starts"] = np.cumsum([0, *map(len, self._alive)])
        self._runners: dict[Any, tuple[Runner, BoundStages]] = {}

    def _guarded(self, stage: Callable[[int], None]) -> Callable[..., None]:
        """An exception cannot pass through compiled code, which stops if `IN_PYTHON` stays set."""

        def call(_result: Any, _exception: Any, _packed: Any, k: int) -> None:
            try:
                if self._event[agenda.IN_PYTHON] == 1:
                    stage(k)
                    self._event[agenda.IN_PYTHON] = 0
            except BaseException as error:
                self._error = error

        return call

    def _call(self, kernel: Any) -> None:
        if kernel not in self._runners:
            bound = _bound([kernel], self.arrays)
            self._runners[kernel] = bound.phases(Phase.BEGIN, Phase.BEGIN), bound
        self._runners[kernel][0](0, 1)
        if self._event[agenda.IN_PYTHON]:
            # Only a signal can reach a stage before its guard is up.
            raise self._error or KeyboardInterrupt

    def advance(self, start: int, stop: int, exchange: Any = None) -> int:
        period = start
        while period < stop:
            end = min(stop, self._next_change(period))
            self._open(period, end)
            self.run_periods(period, end)
            if self._halt[0]:
                self.halted(int(self._event[agenda.AT_STEP]))
                return int(self._event[agenda.PERIOD]) + 1
            self._collect(end * self._period_us)
            period = end
        return stop

    def _run_alone(self, start: int, stop: int) -> None:
        self.run(stop * self._period_us, NEVER)

    def _next_change(self, period: int) -> int:
        """The next period in which an agent may go down or come back."""
        changes = (
            since if period < since else min(until, period - (period - since) % every + every)
            for since, until, every in self._clock["outages"]
            if period < until
        )
        return min(changes, default=NEVER)

    def _open(self, period: int, end: int) -> None:
        """No agent's status changes in periods `period`..`end` - 1."""
        arrays = self.arrays
        self._event[[agenda.NOW, agenda.PERIOD]] = period * self._period_us, period
        if self._clock["outages"]:
            self._span_all()
            before = {name: arrays[name].copy() for name in self._clock["outage_hits"]}
            self.phases(Phase.PERIOD, Phase.PERIOD)(period, period + 1)
            for name, hits in before.items():
                arrays[name] += (arrays[name] - hits) * (end - period - 1)
        if not self._has_begun:
            self._has_begun = True
            self._call(events.begin_first_steps)

    def run(self, until: int, horizon: int) -> bool:
        """Simulate up to `until`, and short of `horizon`. False if a stage has halted the run."""
        event = self._event
        event[agenda.UNTIL], event[agenda.HORIZON] = until, horizon
        while True:
            self._call(events.run_events)
            if self._halt[0] or event[agenda.REASON] == events.DONE:
                return not self._halt[0]
            if event[agenda.REASON] == events.BUSY:
                self.idle(int(event[agenda.PERIOD]))
                continue
            # A message may yet be sent that arrives at this very instant.
            self._collect(int(event[agenda.NOW]) - 1)
            if self.pool.make_room():
                self._bind()

    def frames(self, peers: list[int]) -> dict[int, Vector]:
        """What these are to be sent. The frames are valid until the next call."""
        self._call(frames.seal_frames)
        sealed, ends = self.arrays["frames"], [0, *self.arrays["frame_ends"].tolist()]
        return {it: sealed[ends[(at := self._places[it])] : ends[at + 1]] for it in peers}

    def take(self, mail: Vector) -> None:
        size = events.HEADER + self.arrays["width"]
        if not len(mail) % size:
            if self.pool.receive(mail.reshape(-1, size)):
                self._bind()
            self._call(frames.sort_mail)
        if len(mail) % size or self._event[agenda.UNSORTED]:
            raise RunStopped("a frame of the wrong form arrived")

    def release(self, at: int) -> None:
        self._event[agenda.BARRIER] = at
        self._call(agenda.release_barrier)

    def _span_all(self) -> None:
        arrays = self.arrays
        arrays["span"][:] = 0, len(arrays["agents"])
        arrays["edge_span"][:] = 0, len(arrays["edge_id"])

    def _collect(self, until: int) -> None:
        self._span_all()
        self._event[agenda.ARRIVED_BY] = until
        self._call(queues.collect)

    def state(self) -> dict[str, Any]:
        return super().state() | self.pool.in_flight()


def _bound(kernels: list[Any], arrays: dict[str, Any]) -> BoundStages:
    return BoundStages([Stage(Phase.BEGIN, it).by_name() for it in kernels], arrays)


def _address(stage: Any) -> tuple[int, int]:
    if callable(stage):
        return ctypes.cast(stage, ctypes.c_void_p).value or 0, 0
    return stage.address, stage.packed.ctypes.data
