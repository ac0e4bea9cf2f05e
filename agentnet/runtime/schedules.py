"""Choosing a plan's schedule, and running it in this process or in agent processes."""

import io
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module

from agentnet.config.plan import Plan
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks.schedule import Schedule
from agentnet.runtime.processes.agent_processes import AgentProcesses, process_entry
from agentnet.runtime.processes.hosts import Hosts
from agentnet.runtime.processes.placement import Placement

_SCHEDULES = {
    "tokens": "agentnet.runtime.clocks.queries.lockstep:Tokens",
    "graph_queries": "agentnet.runtime.clocks.queries.lockstep:GraphQueries",
    "virtual_queries": "agentnet.runtime.clocks.queries.virtual:VirtualQueries",
    "wall_queries": "agentnet.runtime.clocks.queries.wall:WallQueries",
    "wall_queries_replay": "agentnet.runtime.clocks.queries.wall:QueriesReplay",
    "lockstep": "agentnet.runtime.clocks.lockstep:Lockstep",
    "virtual": "agentnet.runtime.clocks.virtual.schedule:VirtualClock",
    "wall": "agentnet.runtime.clocks.wall.live:WallClock",
    "wall_replay": "agentnet.runtime.clocks.wall.replay:Replay",
}


def schedule_for(plan: Plan) -> type[Schedule]:
    module, name = _SCHEDULES[plan.schedule].split(":")
    schedule: type[Schedule] = getattr(import_module(module), name)
    return schedule


@contextmanager
def _printing_by_lines() -> Iterator[None]:
    """What users' code prints in this process then survives a SIGKILL."""
    output = sys.stdout
    if not isinstance(output, io.TextIOWrapper) or output.line_buffering:
        yield
        return
    output.reconfigure(line_buffering=True)
    try:
        yield
    finally:
        output.reconfigure(line_buffering=False)


@_printing_by_lines()
def run_schedule(
    schedule: type[Schedule],
    plan: Plan,
    recorder: Recorder,
    placement: Placement,
    hosts: Hosts | None,
) -> None:
    """Returns when the run has finished, and otherwise raises RunStopped."""
    if hosts is None or not placement.hosts:
        agents = placement.blocks[0].tolist()
        recorder.processes([process_entry("coordinator", []), process_entry("agent", agents)])
        schedule(plan, recorder, placement).run_here()
        recorder.check_files()
        return
    connected = hosts.connect(recorder.path)
    recorder.summary["notes"] += [host.note for host in connected if host.note]
    driver = schedule(plan, recorder, placement)
    with closing(
        AgentProcesses(connected, placement, driver.launch(), recorder.files)
    ) as processes:
        processes.start()
        recorder.processes(processes.listing())
        driver.drive(processes)
    recorder.check_files()
