"""The coordinator's side of a lockstep run. It relays no parameters; only a node is a barrier."""

import time
from functools import partial
from typing import Any

from agentnet.config.rounds import RoundsPlan
from agentnet.engine.block import Block
from agentnet.engine.kernels import is_kernel
from agentnet.engine.program import STREAM_CHUNK, Job
from agentnet.results.network_records import NetworkRecords
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks import lockstep_worker
from agentnet.runtime.clocks.lockstep_protocol import (
    SECONDS_TO_SETTLE,
    Collector,
    Endings,
    Item,
    Report,
    TargetReached,
    Timing,
)
from agentnet.runtime.clocks.node_server import NodeChannel, NodeServer
from agentnet.runtime.clocks.schedule import Schedule
from agentnet.runtime.clocks.stream import ChunkRequest, stream_server
from agentnet.runtime.processes.agent_processes import AgentProcesses, Launch
from agentnet.runtime.processes.messages import Failure, Finished, Go
from agentnet.runtime.processes.placement import Placement
from agentnet.runtime.processes.system import FORKS
from agentnet.runtime.transport.control import DirectChannel
from agentnet.runtime.transport.messages import Message
from agentnet.runtime.transport.peers import COORDINATOR

# From this many floats to a frame, blocks of one host share a board and frames carry no rows.
_SHARE_FROM = 512
_BYTES_IN_FLIGHT = 32 << 20


class Lockstep(Schedule):
    plan: RoundsPlan
    records_type: Any = NetworkRecords
    block_type: Any = Block

    def __init__(self, plan: RoundsPlan, recorder: Recorder, placement: Placement) -> None:
        super().__init__(plan, recorder, placement)
        blocks, start = len(placement.blocks), recorder.resumed["round"] if recorder.resumed else 0
        window = max(3, min(1024, _BYTES_IN_FLIGHT // (8 * plan.agents * plan.dimension)))
        if self._waits_for_records:
            window = 1
        # Five reports a second from each block, and at most 250 from all.
        pause = max(0.2, blocks / 250)
        self._timing = Timing(start, list(plan.record_rounds), plan.checkpoint_every, window, pause)
        self._rounds: list[int] = [start] * blocks
        self._collector = Collector(blocks, window)
        self._has_stopped = False
        self._state = recorder.resumed["state"] if recorder.resumed else None
        self._records = self.records_type(plan, recorder)
        self._serve = stream_server(plan.task.stream)

    @property
    def _waits_for_records(self) -> bool:
        """With a target any record may be the last, so no block may have gone beyond it."""
        return bool(self.plan.experiment.stop)

    def _jobs(self, boards: list[list[int]] | None = None, *, apart: bool = False) -> list[Job]:
        jobs = dict(self.plan.program.jobs(self.placement.blocks, boards, self._state, apart=apart))
        return [jobs[index] | {"timing": list(self._timing)} for index in range(len(jobs))]

    def _answer_here(self, message: Message) -> list[Message]:
        """Reply to the one block of a run in this process."""
        if isinstance(message, ChunkRequest):
            return [self._serve(message.index)]
        assert isinstance(message, Report)
        replies = self._take(0, message)
        self.recorder.tick(self._rounds)
        return replies

    def run_here(self) -> None:
        (job,) = self._jobs()
        block = self.block_type(job)
        worker = lockstep_worker.LockstepWorker(job, block, DirectChannel(self._answer_here))
        del job
        self.recorder.begin()
        worker.run(block.advance)

    def launch(self) -> Launch:
        program, hosts = self.plan.program, self.placement.hosts
        shares = FORKS and program.width >= _SHARE_FROM
        jobs = self._jobs([blocks for blocks in hosts if blocks] if shares else None, apart=True)
        if program.node:
            jobs = [job | {"peers": [*job["peers"], COORDINATOR]} for job in jobs]
        memory = [
            8 * program.width * jobs[blocks[0]]["board_rows"] if shares and blocks else 0
            for blocks in hosts
        ]
        stages = jobs[0]["stages"]
        return Launch(lockstep_worker.__name__, jobs, stages, memory, pin=self._is_compiled)

    @property
    def _is_compiled(self) -> bool:
        return all(is_kernel(stage.function) for stage in self.plan.program.part.stages)

    def drive(self, processes: AgentProcesses) -> None:
        if self.plan.task.stream is not None and self.plan.rounds:
            self._serve(self._rounds[0] // STREAM_CHUNK)
        endings, for_node = Endings(self._rounds, processes.failure), list[Message]()

        def handle(block: int, message: Message) -> None:
            """The node counts as the last block."""
            if isinstance(message, Report):
                for reply in self._take(block, message):
                    processes.broadcast(reply)
                    for_node.extend([reply] if self.plan.program.node else [])
            elif isinstance(message, ChunkRequest) and block == len(self._rounds):
                for_node.append(self._serve(message.index))
            elif isinstance(message, ChunkRequest):
                processes.send(block, self._serve(message.index))
            elif isinstance(message, Finished | Failure):
                endings.take(block, message, time.monotonic())

        def look(timeout: float) -> None:
            for block, message in processes.poll(timeout):
                handle(block, message)
            self.recorder.tick(self._rounds)
            if endings.are_settled(time.monotonic()) and (failure := endings.first_failure()):
                raise failure

        node = None
        if self.plan.program.node:
            self._collector = Collector(len(self._rounds) + 1, self._timing.window)
            job = self.plan.program.node_job(self._state) | {"timing": list(self._timing)}
            channel = NodeChannel(partial(handle, len(self._rounds)), look, for_node)
            node = NodeServer(job, processes, channel)
        self.recorder.begin()
        processes.broadcast(Go())
        try:
            if node:
                node.run()
        except Exception:
            # The blocks are waiting for an answer, and have yet to hand in their last records.
            deadline = time.monotonic() + SECONDS_TO_SETTLE
            while node and min(self._rounds) < node.round and time.monotonic() < deadline:
                look(0.1)
            raise
        while not endings.are_settled(time.monotonic()):
            look(0.1)
        look(0)

    def _take(self, block: int, report: Report) -> list[Message]:
        """Returns what every block is to be told."""
        if block < len(self._rounds):
            self._rounds[block] = report.round
        replies: list[Message] = []
        for pieces in self._collector.take(block, report.items):
            self._store(pieces)
            if pieces[0]["kind"] == "record" and self.has_reached_target():
                self._has_stopped = True
                replies.append(TargetReached())
        return replies + self._collector.credit()

    def _store(self, pieces: list[Item]) -> None:
        kind, round = pieces[0]["kind"], pieces[0]["round"]
        arrays = self.plan.program.gather(self.placement.blocks, [it["arrays"] for it in pieces])
        seconds = max(piece["seconds"] for piece in pieces)
        if kind == "record":
            names = {name: None for it in pieces for name in it["sums"]}
            sums = {name: sum(it["sums"].get(name, 0) for it in pieces) for name in names}
            self._records.add(round, seconds, arrays, sums)
        elif kind == "final":
            self._records.finish(arrays)
        # One of the last round lets a run be extended, unless its target has ended it.
        if kind != "record" and self.plan.checkpoint_every and not self._has_stopped:
            self.recorder.checkpoint(round, seconds, {"state": arrays})
