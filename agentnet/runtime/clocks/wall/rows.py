"""From the blocks' snapshots to a run's records, for a live run and for its replay alike."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from agentnet.config.rounds import RoundsPlan
from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.engine.program import Job
from agentnet.faults.real_time import Kill
from agentnet.faults.status import CRASHED, IN_FLIGHT, OVERFLOW, SENT, UNSENT
from agentnet.network.schedule import places_among_hearers
from agentnet.results.network_records import NetworkRecords
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks.wall.stepper import Snapshot


class Row(NamedTuple):
    """What decides a row of metrics. Each list has an entry for each block."""

    round: int
    seconds: float
    # Which snapshot stands for the block, the frames that it had sent, and whether it was running.
    steps: list[int]
    sends: list[int]
    alive: list[bool]


def wall_jobs(plan: RoundsPlan, blocks: list[Ints]) -> list[Job]:
    """Each block's job, with what its `Stepper` needs."""
    returning = {
        agent
        for fault in plan.experiment.faults
        if isinstance(fault, Kill) and fault.end < plan.rounds
        for agent in fault.agents
    }
    wall = {
        "period_ms": plan.experiment.clock.period_ms,
        "may_lose": plan.assembly.rule.messages != "increments",
    }
    return [
        job | {"wall": wall | {"number": number, "restarts": blocks[number][0] in returning}}
        for number, job in plan.program.jobs(blocks)
    ]


class WallRecords:
    def __init__(self, plan: RoundsPlan, recorder: Recorder, blocks: list[Ints]) -> None:
        self._plan, self._recorder, self._blocks = plan, recorder, blocks
        self._records = NetworkRecords(plan, recorder)
        self.happened = self._records.ledger.happened
        self._owner = np.empty(plan.agents, np.int64)
        for number, agents in enumerate(blocks):
            self._owner[agents] = number
        # That of the newest row.
        self.theta = np.empty(0)
        self._crashed = np.zeros(len(plan.network.sender), np.int64)
        recorder.summary["killed"] = []

    def can_measure(self, alive: list[bool]) -> bool:
        return bool((self._records.honest & np.array(alive)[self._owner]).any())

    def add(self, row: Row, snapshots: list[Snapshot]) -> None:
        def whole(key: str) -> dict[str, Any]:
            return self._plan.program.gather(self._blocks, [each[key] for each in snapshots])

        alive = np.array(row.alive)[self._owner]
        tallies = dict(whole("tallies"))
        tallies["ledger"] = self._with_unread(tallies["ledger"], row)
        if "silent" in tallies and self._plan.format > 1:
            self._take_out_silence(tallies["ledger"], tallies["silent"], row)
        sums = {name: tally.sum(axis=0) for name, tally in tallies.items()}
        arrays = whole("arrays") | {"alive": alive}
        self.theta = arrays["estimate"]
        self._records.add(row.round, row.seconds, arrays, sums)
        self._recorder.summary["killed"] = np.flatnonzero(~alive).tolist()
        if row.round == self._plan.rounds:
            self._records.finish(self._final_state(row, snapshots) | tallies, ~alive)
            self._summarise(row)

    def _final_state(self, row: Row, snapshots: list[Snapshot]) -> dict[str, Any]:
        """A process that has died took its state with it, so another's first row stands in."""
        program = self._plan.program
        living = next(it["final"] for it in compress(snapshots, row.alive))

        def stand_in(name: str, agents: Ints) -> Any:
            value, part = living[name], program.part
            rows = len(agents if name in part.per_agent else program.edges_into(agents))
            if isinstance(value, list):
                return value[:1] * rows
            return np.resize(value, (rows, *value.shape[1:]))

        names = living.keys() & {*program.part.per_agent, *program.part.per_edge}
        pieces = [
            {name: it["final"][name] if lives else stand_in(name, agents) for name in names}
            for it, lives, agents in zip(snapshots, row.alive, self._blocks, strict=True)
        ]
        return program.gather(self._blocks, pieces)

    def _with_unread(self, ledger: IntMatrix, row: Row) -> IntMatrix:
        """Receivers keep the ledger, so it lacks the frames that they have not read."""
        network, ledger = self._plan.network, ledger.copy()
        sender, receiver = self._owner[network.sender], self._owner[network.receiver]
        dead = ~np.array(row.alive)
        unread = np.maximum(np.array(row.sends)[sender] - ledger[:, SENT] - ledger[:, UNSENT], 0)
        # What went to a dead process stays lost until its successor has counted that for itself.
        at_least = ledger[:, CRASHED] + dead[receiver] * (ledger[:, IN_FLIGHT] + unread)
        self._crashed = np.maximum(self._crashed, at_least)
        more = self._crashed - ledger[:, CRASHED]
        queued = np.minimum(more, ledger[:, IN_FLIGHT])
        ledger[:, CRASHED] += more
        ledger[:, IN_FLIGHT] -= queued
        ledger[:, SENT] += more - queued
        if row.round == self._plan.rounds:
            unread = np.maximum(unread - (more - queued), 0)
            ledger[:, SENT] += unread
            ledger[np.arange(len(ledger)), np.where(dead[sender], CRASHED, IN_FLIGHT)] += unread
        return ledger

    def _take_out_silence(self, ledger: IntMatrix, silent: IntMatrix, row: Row) -> None:
        """A frame that nobody read was counted as a message, even on an edge that was silent."""
        network = self._plan.network
        if network.schedule and network.schedule.one_way:
            steps = silent[network.sender, places_among_hearers(network)]
        else:
            # On a graph that does not vary, any edge into the sender tells.
            back = np.where(network.reverse < 0, network.start[network.sender], network.reverse)
            steps = silent[back, 0]
        said = np.array(row.sends)[self._owner[network.sender]] - steps
        for column in (CRASHED, OVERFLOW, IN_FLIGHT):
            excess = np.clip(ledger[:, SENT] - said, 0, ledger[:, column])
            ledger[:, [SENT, column]] -= excess[:, None]

    def _summarise(self, row: Row) -> None:
        steps = np.array(row.steps)[self._owner]
        summary, typical = self._recorder.summary, int(np.median(steps))
        summary["steps"] = {"least": int(steps.min()), "median": typical, "most": int(steps.max())}
