"""A process's ZeroMQ connections: one link for each peer that it exchanges frames with."""

import time
from collections.abc import Mapping
from typing import Any

import zmq

from agentnet.engine.arrays import Vector
from agentnet.errors import RunStopped
from agentnet.runtime.transport.curve import admit_only
from agentnet.runtime.transport.link import IDLE_MS, Idle, Link, Transfer, dealer
from agentnet.runtime.transport.tcp_link import TcpLink

# The coordinator's number, where it is a peer too. Blocks count from 0.
COORDINATOR = -1
_GREETING = b"agentnet"
_SECONDS_TO_GREET = 60.0


class PeerLinks:
    """`links[peer]` is a `Link`. Of two peers, the one with the lower number listens.

    `scratch` is this host's private folder. `remote` has the last arguments of a `TcpLink` for each
    peer on another host.
    """

    def __init__(
        self,
        number: int,
        peers: list[int],
        scratch: str,
        remote: Mapping[int, Any],
        queue: int,
    ) -> None:
        self._number = number
        self._scratch = scratch
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, len(peers) + 8)
        if served := [network for peer, (network, _) in remote.items() if peer > number]:
            admit_only(self._context, served[0]["keys"][0])
        self._tcp = {
            peer: TcpLink(dealer(self._context, queue), self.retransmit, *route)
            for peer, route in remote.items()
        }
        self._links = {
            peer: self._tcp.get(peer) or Link(dealer(self._context, queue), self.retransmit)
            for peer in peers
        }
        self._peer_of: dict[Any, int] = {link.socket: peer for peer, link in self._links.items()}
        self._polled = [(socket, int(zmq.POLLIN)) for socket in self._peer_of]
        self._next_retransmission = 0.0

    def __getitem__(self, peer: int) -> Link:
        return self._links[peer]

    def listen(self) -> dict[int, Any]:
        """The address that each higher-numbered peer is to connect to."""
        addresses: dict[int, Any] = {}
        for peer, link in self._links.items():
            if peer > self._number and isinstance(link, TcpLink):
                addresses[peer] = link.listen()
            elif peer > self._number:
                addresses[peer] = f"ipc://{self._scratch}/{self._number}.{peer}"
                link.socket.bind(addresses[peer])
        return addresses

    def connect(self, addresses: dict[int, Any]) -> None:
        for peer, address in addresses.items():
            self._links[peer].connect(address)

    def greet(self, idle: Idle) -> None:
        """Try every link, in both directions."""
        deadline = time.monotonic() + _SECONDS_TO_GREET

        def wait() -> None:
            idle()
            # A link between hosts has a limit of its own.
            if peer not in self._tcp and time.monotonic() > deadline:
                raise RunStopped(f"block {self._number} cannot reach block {peer}")

        for peer in self._links:
            self._links[peer].send(_GREETING, wait)
        for peer in self._links:
            self._links[peer].receive(wait)

    def retransmit(self) -> None:
        """Resend what a reconnection lost. Every wait of the process calls this."""
        if self._tcp and (now := time.monotonic()) >= self._next_retransmission:
            self._next_retransmission = now + IDLE_MS / 2000
            for link in self._tcp.values():
                link.retransmit()

    def wait(self, timeout: float) -> list[int]:
        """The peers that `take` may have a frame from, waiting up to `timeout` seconds for one."""
        self.retransmit()
        held = [peer for peer, link in self._tcp.items() if link.arrived]
        ready = zmq.zmq_poll(self._polled, 0 if held else int(1000 * timeout))
        return sorted({*held, *(self._peer_of[socket] for socket, _ in ready)})

    def transfers(self, outgoing: list[Vector], incoming: list[Vector]) -> list[Transfer]:
        """Sending each block its frame, and then waiting for each block's.

        A peer is never more than one frame ahead, so no queue grows.
        """
        links = [link for peer, link in self._links.items() if peer != COORDINATOR]
        sends = [Transfer(*it, sends=True) for it in zip(links, outgoing, strict=True)]
        receives = [Transfer(*it, sends=False) for it in zip(links, incoming, strict=True)]
        # Other hosts' frames take longest, so they leave first and are awaited last.
        sends.sort(key=lambda it: not isinstance(it.link, TcpLink))
        receives.sort(key=lambda it: isinstance(it.link, TcpLink))
        return sends + receives

    def close(self) -> None:
        self._context.destroy(linger=0)
