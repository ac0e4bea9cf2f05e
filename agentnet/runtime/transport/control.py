"""A block's control channel to the coordinator."""

import socket
import time
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from agentnet.codec import decode, encode_apart
from agentnet.runtime.transport.messages import Message, as_map, from_map
from agentnet.runtime.transport.multiplexer import CLOSED, Multiplexer

M = TypeVar("M", bound=Message)


def pack(message: Message) -> list[Any]:
    return encode_apart(as_map(message))


def unpack(payload: list[Any], *, code: bool = False) -> Message:
    return from_map(decode(*payload, code=code))


class ControlChannel(Protocol):
    def send(self, message: Message) -> None: ...

    def receive(self, timeout: float) -> list[Message]:
        """What has come, waiting up to `timeout` seconds if nothing has."""
        ...


class SupervisedChannel:
    """Through the supervisor. The process exits when that is gone, which ends every wait."""

    def __init__(self, stream: socket.socket) -> None:
        self._channel = Multiplexer()
        self._channel.add(0, stream)
        self._arrived: list[Message] = []
        # Messages of these types are handled as they come, and never reach the worker.
        self.handlers: dict[type[Message], Callable[[Any], None]] = {}
        self.while_waiting: Callable[[], None] = lambda: None
        # Gives what must go before any other message.
        self.before_sending: Callable[[], list[Message]] = list

    def send(self, message: Message) -> None:
        for each in (*self.before_sending(), message):
            self._channel.send(0, pack(each))
        while self._channel.has_unsent():
            self._poll(1.0)

    def receive(self, timeout: float) -> list[Message]:
        self._poll(0 if self._arrived else timeout)
        arrived, self._arrived = self._arrived, []
        return arrived

    def expect(self, kind: type[M]) -> M:
        """Wait for the next message of this type, keeping any others for `receive`."""
        while True:
            for at, message in enumerate(self._arrived):
                if isinstance(message, kind):
                    del self._arrived[at]
                    return message
            self._poll(1.0)

    def _poll(self, timeout: float) -> None:
        for _, payload in self._channel.poll(timeout):
            if payload is CLOSED:
                raise SystemExit(0)
            message = unpack(payload, code=True)
            self.handlers.get(type(message), self._arrived.append)(message)
        if timeout:
            self.while_waiting()


class DirectChannel:
    """Within the coordinator's own process: `answer` is called at once, and returns the replies."""

    def __init__(self, answer: Callable[[Message], list[Message]]) -> None:
        self._answer = answer
        self._arrived: list[Message] = []

    def send(self, message: Message) -> None:
        self._arrived += self._answer(message)

    def receive(self, timeout: float) -> list[Message]:
        arrived, self._arrived = self._arrived, []
        if timeout and not arrived:
            time.sleep(timeout)
        return arrived
