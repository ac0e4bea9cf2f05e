"""The coordinator's side of a wall-clock run. No agent waits for it, and it waits for no agent."""

import math
import signal
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from agentnet.config.rounds import RoundsPlan
from agentnet.engine.program import Job
from agentnet.errors import RunStopped
from agentnet.faults.real_time import Kill, Signal, Stop
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks.stream import ChunkRequest, stream_server
from agentnet.runtime.clocks.wall import worker
from agentnet.runtime.clocks.wall.host_clocks import HostClock
from agentnet.runtime.clocks.wall.journal import TimelineEvent
from agentnet.runtime.clocks.wall.messages import Epoch, Ping, Pong, Steps
from agentnet.runtime.clocks.wall.monitor import ProcessMonitor
from agentnet.runtime.clocks.wall.pace import judge_pace, possible_steps
from agentnet.runtime.clocks.wall.real_time import RealTime
from agentnet.runtime.clocks.wall.rows import Row, WallRecords, wall_jobs
from agentnet.runtime.clocks.wall.states import ProcessState, Status
from agentnet.runtime.clocks.wall.unconfirmed import Unconfirmed
from agentnet.runtime.processes.agent_processes import AgentProcesses, Launch
from agentnet.runtime.processes.messages import Death, Failure, Go, HostLost, Raised, Ready
from agentnet.runtime.processes.placement import Placement
from agentnet.runtime.transport.control import DirectChannel
from agentnet.runtime.transport.messages import Message

# How long a row waits for a block that has not reported, and the run's end for one that is stuck.
_SECONDS_FOR_A_ROW = 2.0
_SECONDS_TO_FINISH = 20.0
_SECONDS_TO_BEGIN = 60.0
_BYTES_A_QUEUE = 16 << 20
_FRAMES_A_QUEUE = 4096
_FIRST_PINGS = 5
_PING_EVERY = 1.0
# Rows are left out when measuring them has fallen this far behind the clock.
_SECONDS_BEHIND = 10.0
_LEFT_OUT = "measuring fell behind the clock, so some records are left out; raise record_every"


class WallClock(RealTime):
    plan: RoundsPlan

    def __init__(self, plan: RoundsPlan, recorder: Recorder, placement: Placement) -> None:
        super().__init__(plan, recorder, placement)
        self._period = (plan.experiment.clock.period_ms or 0) / 1000
        self._epoch = math.inf
        self._clocks = [HostClock() for _ in placement.hosts]
        self._records = WallRecords(plan, recorder, placement.blocks)
        self._next_row: int | None = 0
        self._timeline: list[TimelineEvent] = []
        self._serve = stream_server(plan.task.stream)
        frame = 8 * plan.program.width * max(map(len, placement.blocks))
        self._queue = max(8, min(_FRAMES_A_QUEUE, _BYTES_A_QUEUE // frame))
        self._jobs = wall_jobs(plan, placement.blocks)
        self._host_of = {it: host for host, blocks in enumerate(placement.hosts) for it in blocks}
        self._unconfirmed = Unconfirmed(self.states, together=1.0 / self._period)

    def _job(self, state: ProcessState, after: Signal | None = None) -> Job:
        """It says in which periods no step may begin, and `after` a kill, where to rejoin."""
        rounds, faults = self.plan.rounds, [fault for _, fault in state.signals]
        host, peers = self._host_of.get(state.number), self._jobs[state.number]["peers"]
        timing = worker.WallTiming(
            records=list(self.plan.record_rounds),
            queue=self._queue,
            first=after.end if after else 0,
            stops=[(it.since, min(it.end, rounds)) for it in faults if isinstance(it, Stop)],
            killed_at=next((it.since for it in faults if isinstance(it, Kill)), rounds + 1),
            events=state.events,
            far=[peer for peer in peers if self._host_of[peer] != host],
        )
        job = self._jobs[state.number] | {"timing": list(timing)}
        if after:
            last = {"last": state.snapshots[-1], "sends": state.sends, "life": state.restarts}
            job["rejoin"] = last | {"reset": after.resets}
        return job

    def run_here(self) -> None:
        (state,) = self.states

        def answer(message: Message) -> list[Message]:
            replies = self._answer(state, message)
            if state.status is Status.RUNNING:
                self._write_rows()
            elif state.snapshots:
                self._begin(0.0)
                replies.append(Epoch(self._epoch))
            return replies

        with tempfile.TemporaryDirectory(prefix="agentnet-") as scratch:
            worker.WallWorker(self._job(state), DirectChannel(answer), None, Path(scratch)).run()
        state.status = Status.FINISHED
        self._write_rows()

    def launch(self) -> Launch:
        jobs = [self._job(state) for state in self.states]
        return Launch(worker.__name__, jobs, jobs[0]["stages"], queue=self._queue)

    def drive(self, processes: AgentProcesses) -> None:
        monitor = ProcessMonitor(self, processes, self._note, self._job)
        self._start_together(processes)
        pinged, due = time.monotonic(), 0.0
        while self._next_row is not None:
            arrived = processes.poll(max(0.0, min(0.1, due * self._period - self._now())))
            monitor.act(self._now() / self._period)
            for block, message in arrived:
                state = self.states[block]
                if isinstance(message, Failure) and self._ends_the_run(state, message):
                    self._gather_journals(processes, state)
                    raise processes.failure(block, message, state.upto)
                monitor.take(state, message)
                self._reply(processes, block, message)
            due = monitor.act(self._now() / self._period)
            if time.monotonic() - pinged > _PING_EVERY:
                pinged = time.monotonic()
                self._ping(processes)
                self._end_the_stuck(processes)
            self._write_rows()

    def _start_together(self, processes: AgentProcesses) -> None:
        processes.broadcast(Go())
        deadline = time.monotonic() + _SECONDS_TO_BEGIN

        def listen() -> None:
            for block, message in processes.poll(0.1):
                if isinstance(message, Failure):
                    raise processes.failure(block, message, 0)
                self._reply(processes, block, message)
            if time.monotonic() > deadline:
                raise RunStopped(f"the agents did not answer within {_SECONDS_TO_BEGIN:.0f} s")

        while not all(state.snapshots for state in self.states):
            listen()
        clocks = [self._clocks[host] for host in set(processes.host_of.values())]
        for samples in range(_FIRST_PINGS):
            self._ping(processes)
            while any(clock.samples == samples for clock in clocks):
                listen()
        # Long enough for every block to be told before it is time.
        self._begin(0.02 + 0.0005 * len(self.states))
        self._tell_epoch(processes, processes.host_of)

    def _begin(self, seconds_ahead: float) -> None:
        self.recorder.begin()
        self._epoch = time.monotonic() + seconds_ahead
        for state in self.states:
            state.status = Status.RUNNING

    def _now(self) -> float:
        return time.monotonic() - self._epoch

    def _ping(self, processes: AgentProcesses) -> None:
        """One block of each host. Before the start, any block can answer."""
        able = Status.RUNNING if self._epoch < math.inf else Status.WAITING
        blocks = {
            processes.host_of[it.number]: it.number for it in self.states if it.status is able
        }
        for block in blocks.values():
            processes.send(block, Ping(time.monotonic()))

    def _tell_epoch(self, processes: AgentProcesses, blocks: Iterable[int]) -> None:
        for block in blocks:
            processes.send(
                block, Epoch(self._epoch + self._clocks[processes.host_of[block]].offset)
            )

    def _answer(self, state: ProcessState, message: Message) -> list[Message]:
        if isinstance(message, Steps):
            state.take_steps(message)
            if len(self.placement.hosts) > 1:
                return [self._unconfirmed.take(state, message)]
        return [self._serve(message.index)] if isinstance(message, ChunkRequest) else []

    def _reply(self, processes: AgentProcesses, block: int, message: Message) -> None:
        host = processes.host_of[block]
        if isinstance(message, Ready):
            self._tell_epoch(processes, [block])
        elif isinstance(message, HostLost):
            self._unconfirmed.lose(block)
        elif isinstance(message, Pong):
            moved = self._clocks[host].take(message, time.monotonic())
            if moved and self._epoch < math.inf:
                self._tell_epoch(processes, self.placement.hosts[host])
        for reply in self._answer(self.states[block], message):
            processes.send(block, reply)

    def _end_the_stuck(self, processes: AgentProcesses) -> None:
        if self._now() > self.plan.rounds * self._period + _SECONDS_TO_FINISH:
            for state in self.states:
                if state.status in (Status.RUNNING, Status.WAITING):
                    processes.signal(state.number, signal.SIGKILL)

    def _note(self, event: TimelineEvent) -> None:
        self._timeline.append(event)
        self.log.add({"happened": event})
        self._records.happened(dict(event))

    def _ends_the_run(self, state: ProcessState, failure: Failure) -> bool:
        loses_mass = (
            self.plan.assembly.rule.messages == "increments" and state.status is not Status.FINISHED
        )
        return loses_mass or isinstance(failure, Raised)

    def _gather_journals(self, processes: AgentProcesses, failed: ProcessState) -> None:
        """End the other blocks and take their journals, so that a replay reaches the failure."""
        left = {it.number for it in self.states if it.status not in (Status.DEAD, Status.FINISHED)}
        left.discard(failed.number)
        for block in left:
            processes.signal(block, signal.SIGKILL)
        deadline = time.monotonic() + _SECONDS_FOR_A_ROW
        while left and time.monotonic() < deadline:
            for block, message in processes.poll(0.1):
                if isinstance(message, Steps):
                    self.states[block].take_steps(message)
                elif isinstance(message, Death):
                    self.states[block].take_crash_log(message)
                    left.discard(block)

    def _write_rows(self) -> None:
        states, rounds = self.states, self.plan.rounds
        pause = time.monotonic() + 0.05
        while (round := self._next_row) is not None and self._is_ready(round):
            alive = [state.alive_at(round) for state in states]
            snapshots = [state.snapshot_at(round) for state in states]
            behind = self._now() - round * self._period > _SECONDS_BEHIND and 0 < round < rounds
            if self._records.can_measure(alive) and not behind:
                sends = [
                    snapshot["sends"] if round < rounds else state.sends
                    for snapshot, state in zip(snapshots, states, strict=True)
                ]
                steps = [snapshot["steps"] for snapshot in snapshots]
                row = Row(round, round * self._period, steps, sends, alive)
                self.log.add({"row": row})
                self._records.add(row, snapshots)
            elif round == rounds:
                raise RunStopped("every honest agent's process has ended", round=round)
            elif behind and _LEFT_OUT not in self.recorder.summary["notes"]:
                self.recorder.summary["notes"].append(_LEFT_OUT)
            self._next_row = self.plan.record_rounds.after(round) if round < rounds else None
            if round == rounds:
                self._judge_pace()
            if time.monotonic() > pause and not all(state.is_over for state in states):
                break
        self.recorder.tick([state.upto for state in states], [state.status for state in states])

    def _is_ready(self, round: int) -> bool:
        if round == self.plan.rounds:
            return all(state.is_over for state in self.states)
        overdue = self._now() > round * self._period + _SECONDS_FOR_A_ROW
        return overdue or all(state.has_reported(round) for state in self.states)

    def _judge_pace(self) -> None:
        steps = []
        for state, agents in zip(self.states, self.placement.blocks, strict=True):
            possible = possible_steps(self.plan, int(agents[0]), self._timeline)
            steps += [(state.steps, possible)] * len(agents)
        self.recorder.summary["notes"] += judge_pace(self.plan, steps)
