"""A connection to one peer on the same host."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import zmq

from agentnet.engine.arrays import Vector
from agentnet.errors import RunStopped

# How long a blocking call waits before the process looks up from it.
IDLE_MS = 100

# Bytes, or a contiguous array or view.
Buffer = Any
# Called ten times a second while a call waits. It ends the wait by raising.
Idle = Callable[[], None]

# The backend's methods and plain flags: pyzmq's wrappers cost as much as the send itself.
_backend: Any = zmq.backend.Socket
raw_send, raw_receive, raw_receive_into = _backend.send, _backend.recv, _backend.recv_into
NO_WAIT = int(zmq.NOBLOCK)


def dealer(context: "zmq.Context[zmq.Socket[bytes]]", queue: int) -> "zmq.Socket[bytes]":
    """A socket that holds `queue` frames each way, and takes none while nobody is connected."""
    socket = context.socket(zmq.DEALER)
    socket.linger = 0
    socket.immediate = True
    socket.rcvtimeo = socket.sndtimeo = IDLE_MS
    socket.rcvhwm = socket.sndhwm = queue
    return socket


class Link:
    """`send` and `receive` keep order and lose nothing while both processes live.

    `offer` and `take` never wait and may lose frames; they carry on after a peer restarts. In one
    direction, a schedule uses one pair or the other. Either way, a frame is copied before the call
    returns.
    """

    def __init__(self, socket: "zmq.Socket[bytes]", retransmit: Idle) -> None:
        self.socket = socket
        # Keeps the process's other links going while this one waits.
        self._retransmit = retransmit

    def connect(self, address: Any) -> None:
        """A restarted peer listens at the same path, where ZeroMQ finds it unasked."""
        if not self.socket.last_endpoint:
            self.socket.connect(address)

    def send(self, frame: Buffer, idle: Idle) -> None:
        while True:
            try:
                raw_send(self.socket, frame)
                return
            except zmq.Again:
                self._retransmit()
                idle()

    def receive(self, idle: Idle) -> bytes:
        while True:
            try:
                frame: bytes = raw_receive(self.socket)
                return frame
            except zmq.Again:
                self._retransmit()
                idle()

    def receive_into(self, buffer: Buffer, idle: Idle) -> int:
        """Returns the frame's size in bytes. What does not fit in `buffer` is dropped."""
        while True:
            try:
                size: int = raw_receive_into(self.socket, buffer)
                return size
            except zmq.Again:
                self._retransmit()
                idle()

    def offer(self, frame: Buffer) -> bool:
        """False if the peer is gone or its queue is full."""
        try:
            raw_send(self.socket, frame, NO_WAIT)
        except zmq.Again:
            return False
        return True

    def take(self) -> bytes | None:
        """The oldest frame that has come, if any has."""
        try:
            frame: bytes = raw_receive(self.socket, NO_WAIT)
        except zmq.Again:
            return None
        return frame


class Transfer(NamedTuple):
    """Sending `frame` on a link, or filling it from there."""

    link: Link
    frame: Vector
    sends: bool


def make_transfers(transfers: Sequence[Transfer], idle: Idle) -> None:
    for link, frame, sends in transfers:
        if sends:
            link.send(frame.data, idle)
        elif link.receive_into(frame.data, idle) != frame.nbytes:
            raise RunStopped("a frame of the wrong size arrived")
