"""What the virtual clock adds to a program, and to each block's job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array

from agentnet.clock import PartialWait
from agentnet.config.rounds import RoundsPlan
from agentnet.engine.arrays import Ints
from agentnet.engine.part import Filled, Part, Phase
from agentnet.engine.program import Job, Program
from agentnet.engine.random import random_key
from agentnet.faults.outage import Straggler
from agentnet.limits import MAX_AGENTS
from agentnet.network.graph import row_starts
from agentnet.runtime.clocks.virtual import agenda, pool

_AGENTS_SHOWN, _STEPS_SHOWN = 16, 256
_INTEGER = Filled(dtype="int64")


def shown_agents(plan: RoundsPlan) -> Ints:
    """Those whose first steps are kept: some of the stragglers, and others spread evenly."""
    slow = [it.agents or [] for it, _ in plan.faults.faults if isinstance(it, Straggler)]
    first = [agent for agents in slow for agent in agents[:_AGENTS_SHOWN]][: _AGENTS_SHOWN // 4]
    even = np.linspace(0, plan.agents - 1, _AGENTS_SHOWN).round().astype(int).tolist()
    return np.sort(list(dict.fromkeys(first + even))[:_AGENTS_SHOWN])


class ClockedProgram(Program):
    def gather(self, blocks: Sequence[Ints], pieces: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Also joins the arrays that have no row for each agent or edge."""
        if pool.SLOTS not in pieces[0] or len(pieces) == 1:
            return super().gather(blocks, pieces)
        in_flight = pool.joined(pieces)
        rest = [{name: it[name] for name in it if name not in in_flight} for it in pieces]
        first_steps = np.max([it["first_steps"] for it in pieces], axis=0)
        return {**super().gather(blocks, rest), **in_flight, "first_steps": first_steps}


def clocked(plan: RoundsPlan) -> RoundsPlan:
    program, clock, shown = plan.program, plan.experiment.clock, shown_agents(plan)
    partial = clock.wait if isinstance(clock.wait, PartialWait) else PartialWait(staleness=0)
    places = np.full(plan.agents, -1)
    places[shown] = np.arange(len(shown))
    ours = Part(
        shared=clock.compute_times(plan.agents, plan.rounds)._asdict()
        | {
            "compute_key": random_key(plan.experiment.seed, "compute"),
            "period_us": clock.period_us,
            "period_ms": clock.period_us / 1000,
            "awaited": int(clock.wait not in (None, "none")),
            "synchronous": int(clock.synchronous),
            "staleness": partial.staleness or 0,
            "fastest": partial.fastest or MAX_AGENTS,
            "waiting": agenda.WAITING_FOR_ALL if clock.wait == "all" else agenda.WAITING,
            "event": Filled((agenda.EVENT_SIZE,), dtype="int64"),
            "first_steps": Filled((len(shown), _STEPS_SHOWN, 4), -1, "int64"),
        },
        per_agent={
            "step_progress": Filled((5,), dtype="int64"),
            "activity": Filled((3,), dtype="int64"),
            "first_steps_row": places,
        },
        per_edge={
            "reached": Filled(value=-1, dtype="int64"),
            "awaited_at": _INTEGER,
            "transit": Filled((2,), dtype="int64"),
        },
        state=["first_steps"],
        tallies={"activity": ("steps", "compute", "wait"), "transit": ("messages", "microseconds")},
    )
    part = program.part + ours
    part.per_agent.setdefault("direction", Filled((plan.task.dimension,)))
    part.per_agent.setdefault("active", Filled(value=True, dtype="bool"))
    part.per_edge.setdefault("edge_on", Filled(value=True, dtype="bool"))
    whole = ClockedProgram(**vars(replace(program, part=part)))
    return replace(plan, assembly=replace(plan.assembly, program=whole))


def _written(part: Part) -> list[str]:
    """A checkpoint catches agents in mid-step, so it needs all that a step writes."""
    writes = {"edge_weight", "self_weight"}.union(*(stage.writes for stage in part.stages))
    return [
        name
        for name, value in (part.per_agent | part.per_edge).items()
        if isinstance(value, Filled) or name in writes or name.endswith(" before")
    ]


def virtual_jobs(plan: RoundsPlan, blocks: list[Ints], state: dict[str, Any] | None) -> list[Job]:
    """`plan` is clocked."""
    program = plan.program
    kept = list(dict.fromkeys([*program.part.state, *_written(program.part)]))
    owner = np.empty(plan.agents, np.int64)
    for number, agents in enumerate(blocks):
        owner[agents] = number
    jobs = [job for _, job in program.jobs(blocks, state=state)]
    stages = [stage.by_name() for stage in program.stages(exchanges=False)]
    of_periods = {it.names.get("hits") for it in program.part.stages if it.phase == Phase.PERIOD}
    barrier = plan.experiment.clock.wait == "all"
    clock = {
        "outages": [
            [it.since, it.end, it.changes_every] for it, _ in plan.faults.faults if it.changes_every
        ],
        "outage_hits": sorted(filter(None, of_periods)),
        "barrier": barrier,
        "barrier_hops": _diameter([job["peers"] for job in jobs]) if barrier else 0,
    }
    by_sender = np.argsort(
        owner[program.edge_sender] * plan.agents + program.edge_sender, kind="stable"
    )
    starts = row_starts(owner[program.edge_sender], len(blocks))
    in_block = np.empty(len(by_sender), np.int64)
    for job in jobs:
        in_block[job["values"]["edge_id"]] = np.arange(len(job["values"]["edge_id"]))
    for number, job in enumerate(jobs):
        values, rows = job["values"], len(blocks[number])
        values |= _fanout(
            plan, job, by_sender[starts[number] : starts[number + 1]], owner, in_block
        )
        values["is_remote"] = owner[values["edge_sender"]] != number
        job["filled"]["frame_ends"] = ((len(job["peers"]),), 0, "int64")
        values["alone"] = int(len(blocks) == 1)
        job["filled"]["agenda"] = ((2 * rows, 2), 2 * agenda.NEVER, "int64")
        job["filled"]["ready"] = ((rows,), 0, "int64")
        in_flight = pool.joined([state], values["edge_id"]) if state else None
        job |= {"stages": stages, "state": kept, "keeps_history": True}
        job["clock"] = clock | {"in_flight": in_flight}
    return jobs


def _fanout(plan: RoundsPlan, job: Job, edges: Ints, owner: Ints, in_block: Ints) -> dict[str, Any]:
    """The fields of a `Fanout`, for the `edges` that leave the block's agents, and its border."""
    block, network, traffic = job["values"], plan.network, plan.faults.traffic
    rows = np.searchsorted(block["agents"], network.sender[edges])
    peer, reverse = owner[network.receiver[edges]], network.reverse[edges]
    is_ours = peer == owner[block["agents"][0]]
    back = np.searchsorted(block["edge_id"], reverse)
    start = row_starts(rows, len(block["agents"]))
    return {
        "fanout_start": start,
        "fanout_edge": in_block[edges],
        "fanout_peer": np.where(is_ours, -1, np.searchsorted(job["peers"], peer)),
        "fanout_column": block["own_column"] + (rows if plan.program.reverse is None else back),
        "fanout_back": np.where(reverse < 0, block["edge_start"][rows], back),
        "fanout_uplink_ms": np.zeros(len(edges)),
        "fanout_most": int(np.diff(start).max()),
        "fanout_flag": traffic.width if traffic.silences else -1,
        "border_rows": np.unique(rows[~is_ours]),
    }


def _diameter(peers: list[list[int]]) -> int:
    pairs = np.array([(one, other) for one, it in enumerate(peers) for other in it], int).reshape(
        -1, 2
    )
    linked = csr_array((np.ones(len(pairs)), pairs.T), shape=(len(peers),) * 2)
    return int(csgraph.shortest_path(linked, unweighted=True).max())
