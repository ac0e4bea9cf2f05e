"""Run a config's blocks under the virtual clock in this process, a thread for each."""

import queue
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from agentnet.config.load import load
from agentnet.faults.status import COLUMNS
from agentnet.runtime.clocks.virtual.block import VirtualBlock
from agentnet.runtime.clocks.virtual.horizon import Neighbourhood
from agentnet.runtime.clocks.virtual.jobs import clocked, virtual_jobs


def simulate_virtual(config, blocks=1, *, restart_at=None, then=None):
    """The final state. After `restart_at` periods it goes on from a checkpoint in `then` blocks."""
    plan, state, start = clocked(load(config)), None, 0
    for stop in [plan.rounds] if restart_at is None else [restart_at, plan.rounds]:
        if isinstance(blocks, int):
            blocks = np.array_split(np.arange(plan.agents), min(blocks, plan.agents))
        placed = [np.sort(np.asarray(agents, np.int64)) for agents in blocks]
        pieces = _run(plan, virtual_jobs(plan, placed, state), start, stop)
        state, start, blocks = plan.program.gather(placed, pieces), stop, then or blocks
    return state


def ledger(state):
    return dict(zip(COLUMNS, state["ledger"].sum(axis=0).tolist(), strict=True))


def _run(plan, jobs, start, stop):
    wires = defaultdict(queue.Queue)

    def swap(number, frames, period):
        for peer, frame in frames.items():
            wires[number, peer].put(frame.copy())
        return {peer: wires[peer, number].get(timeout=120) for peer in frames}

    running = [VirtualBlock(job) for job in jobs]
    for number, (job, block) in enumerate(zip(jobs, running, strict=True)):
        for peer in block.peers:
            wires[number, peer] = queue.Queue()
        if plan.task.stream is not None:
            chunks = [plan.task.stream.chunk(index) for index in range(3)]
            block.samples.connect(chunks.__getitem__)
        if block.peers:
            hops = job["clock"]["barrier_hops"]
            block.run_periods = Neighbourhood(block, partial(swap, number), hops).run
    with ThreadPoolExecutor(len(running)) as threads:
        list(threads.map(lambda block: block.advance(start, stop), running))
    return [block.state() for block in running]
