"""The coordinator's hold on every supervisor and agent process of a run."""

import math
import os
import signal
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agentnet.engine.program import Job
from agentnet.errors import RunStopped
from agentnet.runtime.processes import system
from agentnet.runtime.processes.hosts import Host
from agentnet.runtime.processes.messages import (
    SUPERVISOR,
    Assign,
    Connect,
    Failure,
    HostLost,
    Linked,
    Listening,
    Prepare,
    Raised,
    Ready,
    SendSignal,
    Spawn,
    Spawned,
    UsedFiles,
)
from agentnet.runtime.processes.placement import Placement
from agentnet.runtime.transport.control import pack, unpack
from agentnet.runtime.transport.messages import Message
from agentnet.runtime.transport.multiplexer import CLOSED, Multiplexer
from agentnet.runtime.transport.peers import COORDINATOR, PeerLinks
from agentnet.user_code.data_files import DataFiles

# Long enough for a first compilation and the user's imports on a busy host.
_SECONDS_TO_START = 600.0


@dataclass
class Launch:
    """What a schedule wants started."""

    # The module whose `work(job, context)` each agent process calls.
    worker: str
    # Each block's job. Its "peers" are the blocks that it links to, and perhaps COORDINATOR.
    jobs: list[Job]
    # Stages to import and compile before the agents fork.
    stages: list[Any] = field(default_factory=list)
    # For each host, the bytes of memory that its agents share.
    memory: list[int] = field(default_factory=list)
    # Whether a round is so short that the cost of switching between processes matters most.
    pin: bool = False
    # How many frames a link holds at each end before `send` waits and `offer` refuses.
    queue: int = 1000


class AgentProcesses:
    """`poll` gives (block, message): a worker's own, `Ready`, `Finished` or a `Failure`."""

    def __init__(
        self,
        hosts: list[Host],
        placement: Placement,
        launch: Launch,
        files: DataFiles | None = None,
    ) -> None:
        self._files = files
        self.hosts, self.placement, self._launch = hosts, placement, launch
        self.host_of = {b: host for host, blocks in enumerate(placement.hosts) for b in blocks}
        self._pids: dict[int, int] = {}
        self._supervisors: dict[int, int] = {}
        # For each block, where its lower-numbered peers listen for it.
        self._addresses: dict[int, dict[int, Any]] = {block: {} for block in self.host_of}
        self._rejoining: set[int] = set()
        self._heard: dict[type[Message], set[int]] = {Listening: set(), Ready: set()}
        self._deadline = time.monotonic() + _SECONDS_TO_START
        self._channels = Multiplexer()
        for index, host in enumerate(hosts):
            self._channels.add(index, host.stream)
        # The coordinator's own links, to the blocks that have COORDINATOR among their peers.
        peers = {
            block: hosts[host]
            for block, host in self.host_of.items()
            if COORDINATOR in launch.jobs[block]["peers"]
        }
        if peers:
            system.allow_descriptors()
        remote = {b: (host.coordinator, host.name) for b, host in peers.items() if host.coordinator}
        self.links = PeerLinks(COORDINATOR, list(peers), hosts[0].scratch, remote, launch.queue)

    def start(self) -> None:
        """Start the processes, link them, and wait until each has built its block."""
        launch = self._launch
        for host, blocks in enumerate(self.placement.hosts):
            memory = launch.memory[host] if launch.memory else 0
            self._order(host, Prepare(launch.worker, launch.stages, memory, launch.pin))
            self._order(host, Spawn(blocks))
            for block in blocks:
                self._assign(block, launch.jobs[block])
        self._note_addresses(COORDINATOR, self.links.listen())
        self._await(Listening)
        for block in self.host_of:
            self._link(block, greet=True)
        self.links.greet(lambda: self._watch_start(0))
        self._await(Ready)

    def _assign(self, block: int, job: Job) -> None:
        launch, host = self._launch, self.host_of[block]
        network = self.hosts[host].network
        remote = {
            peer: (network, self.hosts[self.host_of[peer]].name)
            for peer in job["peers"]
            if self.host_of.get(peer, host) != host
        }
        if network and COORDINATOR in job["peers"]:
            # The host's tunnel, which user code cannot stall, decides when the coordinator is gone.
            remote[COORDINATOR] = (network | {"patience": math.inf}, "coordinator")
        watches, hashes = self._files is not None, bool(network)
        self.send(block, Assign(block, launch.worker, job, remote, launch.queue, watches, hashes))

    def _note_addresses(self, block: int, addresses: dict[int, Any]) -> None:
        for peer, address in addresses.items():
            self._addresses[peer][block] = address
        if block in self._rejoining:
            self._rejoining.remove(block)
            self._link(block, greet=False)
            for peer in addresses.keys() - self._rejoining:
                self.send(peer, Connect({block: addresses[peer]}))

    def _link(self, block: int, *, greet: bool) -> None:
        self.send(block, Connect(self._addresses[block]))
        self.send(block, Linked(greet))

    def _await(self, kind: type[Message]) -> None:
        while len(self._heard[kind]) < len(self.host_of):
            self._watch_start(0.2)

    def _watch_start(self, timeout: float) -> None:
        for block, message in self.poll(timeout):
            if isinstance(message, Failure):
                raise self.failure(block, message, 0)
            self._heard.get(type(message), set()).add(block)
        if time.monotonic() > self._deadline:
            late = next(filter(None, (self.host_of.keys() - s for s in self._heard.values())), None)
            if late:
                raise RunStopped(
                    f"{self.name(min(late))} did not start within {_SECONDS_TO_START:.0f} s"
                )

    def send(self, block: int, message: Message) -> None:
        self._channels.send(self.host_of[block], (block, pack(message)))

    def broadcast(self, message: Message) -> None:
        payload = pack(message)
        for block, host in self.host_of.items():
            self._channels.send(host, (block, payload))

    def signal(self, block: int, number: signal.Signals) -> None:
        self._order(self.host_of[block], SendSignal(block, number.name))

    def restart(self, block: int, job: Job) -> None:
        """Give an exited block a new process. This does not wait.

        `poll` then links it to its peers, who need only go on reading their control channels.
        """
        self._rejoining.add(block)
        self._order(self.host_of[block], Spawn([block]))
        self._assign(block, job)

    def _order(self, host: int, order: Message) -> None:
        self._channels.send(host, (SUPERVISOR, pack(order)))

    def poll(self, timeout: float) -> list[tuple[int, Message]]:
        if timeout:
            self.links.retransmit()
        arrived: list[tuple[int, Message]] = []
        for host, value in self._channels.poll(timeout):
            if value is CLOSED:
                lost = HostLost(self.hosts[host].why_lost())
                arrived += [(block, lost) for block in self.placement.hosts[host]]
                continue
            block, message = value[0], unpack(value[1])
            if isinstance(message, Spawned):
                self._supervisors[host] = message.supervisor
                self._pids |= message.pids
                continue
            if isinstance(message, UsedFiles) and self._files:
                for use in message.uses:
                    self._files.take(*use)
                continue
            if isinstance(message, Listening):
                self._note_addresses(block, message.addresses)
            arrived.append((block, message))
        return arrived

    def name(self, block: int) -> str:
        return _agents(self.placement.blocks[block].tolist())

    def failure(self, block: int, message: Failure, round: int) -> RunStopped:
        """What a block's failure means for a run that needs that block."""
        agent = int(self.placement.blocks[block][0])
        host = self.host_of[block]
        if isinstance(message, Raised):
            details = dict(message.details)
            text = details.pop("message")
            if details["agent"] is None:
                text = f"{self.name(block)} failed in round {round}: {text}"
                details |= {"agent": agent, "round": round}
            return RunStopped(text, status=message.status, **details)
        if isinstance(message, HostLost):
            blocks = [self.placement.blocks[block] for block in self.placement.hosts[host]]
            agents = _agents(sorted(int(agent) for block in blocks for agent in block))
            text = f"host {self.hosts[host].name} ({agents}) was lost near round {round}"
            return RunStopped(f"{text}: {message.why}", agent=agent, round=round)
        code = message.code
        how = f"was killed by {_signal_name(-code)}" if code < 0 else f"exited with status {code}"
        where = f"pid {message.pid} on {self.hosts[host].name}"
        text = f"{self.name(block)} ({where}) {how} near round {round}"
        return RunStopped(text, agent=agent, round=round)

    def listing(self) -> list[dict[str, Any]]:
        """The entries of processes.json."""
        entries = [process_entry("coordinator", [])]
        for host, pid in sorted(self._supervisors.items()):
            entries.append(process_entry("supervisor", [], self.hosts[host].name, pid))
        for block, agents in enumerate(self.placement.blocks):
            name = self.hosts[self.host_of[block]].name
            entries.append(process_entry("agent", agents.tolist(), name, self._pids[block]))
        return entries

    def close(self) -> None:
        self._channels.close()
        self.links.close()


def process_entry(role: str, agents: list[int], host: str = "", pid: int = 0) -> dict[str, Any]:
    """By default, of this process."""
    host, pid = host or socket.gethostname(), pid or os.getpid()
    return {"role": role, "agents": agents, "host": host, "pid": pid}


def _agents(numbers: list[int]) -> str:
    shown: Iterable[object] = numbers if len(numbers) <= 6 else [*numbers[:3], "…", numbers[-1]]
    return f"agent{'s' * (len(numbers) > 1)} {', '.join(map(str, shown))}"


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
