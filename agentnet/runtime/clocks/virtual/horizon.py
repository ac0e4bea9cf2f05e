"""Keeping several blocks in one simulated time, with no timeout and no rollback.

Peers swap frames in turn. A frame holds the messages published since the last, and a promise: the
earliest time at which its block may publish to another again. A step takes time, so the earliest
promise always moves on, and a block simulates only what lies before its peers' promises.
Chandy and Misra call such promises null messages.
"""

from collections.abc import Callable, Mapping

import numpy as np

from agentnet.engine.arrays import Vector
from agentnet.runtime.clocks.virtual import agenda
from agentnet.runtime.clocks.virtual.agenda import NEVER
from agentnet.runtime.clocks.virtual.block import VirtualBlock

# Sends each peer named a copy of its frame, and returns theirs. The int is the period.
Swap = Callable[[Mapping[int, Vector], int], Mapping[int, Vector]]


class Neighbourhood:
    def __init__(self, block: VirtualBlock, swap: Swap, barrier_hops: int) -> None:
        """`barrier_hops`, if agents wait for all, is the most that one block is from another."""
        self._block, self._swap, self._hops = block, swap, barrier_hops
        self._arrays = block.arrays

    def run(self, start: int, stop: int) -> None:
        """Blocks meet at the end of every period, since each chooses its stretches for itself."""
        length = self._arrays["period_us"]
        for period in range(start, stop):
            since, until = period * length, (period + 1) * length
            while since <= until:
                if not self._run_from(since, until, period):
                    return
                since = self._barrier(period) if self._hops else NEVER

    def _run_from(self, since: int, until: int, period: int) -> bool:
        block, peers = self._block, self._block.peers
        promised = dict.fromkeys(peers, since + 1)
        while block.run(until, min(promised.values(), default=NEVER)):
            if not peers:
                return True
            frames = block.frames(peers)
            ours = int(frames[peers[0]][0])
            for peer, frame in self._swap(frames, period).items():
                promised[peer] = int(frame[0])
                if len(frame) > 1:
                    block.take(frame[1:])
            peers = [it for it in peers if min(ours, promised[it]) <= until]
        return False

    def _barrier(self, period: int) -> int:
        """When every agent of every block has heard from all its neighbours, if that is known."""
        event = self._arrays["event"]
        all_here = event[agenda.AT_BARRIER] == len(self._arrays["agents"])
        latest = int(event[agenda.BARRIER]) if all_here else NEVER
        for _ in range(self._hops):
            theirs = self._swap(dict.fromkeys(self._block.peers, np.array([latest], float)), period)
            latest = max(latest, *(int(frame[0]) for frame in theirs.values()))
        if latest < NEVER:
            self._block.release(latest)
        return latest
