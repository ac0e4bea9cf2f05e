"""An agent process: it takes its job, links to its peers, and runs the schedule's worker."""

import gc
import io
import os
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from agentnet.errors import RunStopped
from agentnet.runtime.processes import system
from agentnet.runtime.processes.messages import (
    Assign,
    Connect,
    Finished,
    Go,
    Linked,
    Listening,
    Raised,
    Ready,
    UsedFiles,
)
from agentnet.runtime.transport.control import SupervisedChannel
from agentnet.runtime.transport.messages import Message
from agentnet.runtime.transport.peers import PeerLinks
from agentnet.user_code.data_files import Use, report_uses

# Asks an agent process to write out what it has printed, and to exit.
FLUSH_AND_EXIT = signal.SIGUSR2


@dataclass
class WorkerContext:
    """What a worker, `work(job, context)`, is given."""

    control: SupervisedChannel
    links: PeerLinks
    # The buffer of the board that this host's blocks share, if they do.
    memory: Any
    crash_log: Path

    def await_start(self) -> None:
        """Report that the block is built, and wait until every block is."""
        self.control.send(Ready())
        self.control.expect(Go)


def crash_log_folder(scratch: str, block: int) -> Path:
    """What a process writes here outlives it, and goes to the coordinator."""
    return Path(scratch, f"crash-log.{block}")


def _flush() -> None:
    for output in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            output.flush()


def flush_and_exit(*_: object) -> NoReturn:
    try:
        _flush()
    finally:
        os._exit(1)


def _report_files(control: SupervisedChannel, *, hashed: bool) -> None:
    uses: list[Use] = []

    def news() -> list[Message]:
        # A thread of the user's may be adding more.
        taken = uses[:]
        del uses[: len(taken)]
        return [UsedFiles(taken)] if taken else []

    report_uses(uses, hashed=hashed)
    control.before_sending = news


def main(stream: socket.socket, scratch: str, memory: Any = None) -> None:
    system.die_with_parent(signal.SIGKILL)
    signal.signal(FLUSH_AND_EXIT, flush_and_exit)
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            # A line leaves at once, and in one piece among those of other agents.
            output.reconfigure(line_buffering=True, write_through=False)
    tempfile.tempdir = scratch
    gc.enable()
    # Forked agents would otherwise draw alike where a library uses NumPy's global generator.
    np.random.seed()
    control = SupervisedChannel(stream)
    try:
        given = control.expect(Assign)
        if given.watches:
            _report_files(control, hashed=given.hashes)
        links = PeerLinks(given.block, given.job["peers"], scratch, given.remote, given.queue)
        control.while_waiting = links.retransmit
        control.handlers[Connect] = lambda message: links.connect(message.addresses)
        control.send(Listening(links.listen()))
        if control.expect(Linked).greet:
            links.greet(lambda: None)
        context = WorkerContext(control, links, memory, crash_log_folder(scratch, given.block))
        import_module(given.worker).work(given.job, context)
        ending: Finished | Raised = Finished()
    except Exception as error:
        stopped = RunStopped.caused_by(error)
        ending = Raised(stopped.status, stopped.details)
    _flush()
    control.send(ending)
    # Peers may still need our last frames, so the sockets stay open until the supervisor ends us.
    while True:
        control.receive(1.0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
