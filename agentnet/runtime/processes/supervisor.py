"""The process that starts, watches and ends one host's agents, and carries their control messages.

It loads the libraries and kernels once and then forks, so agents share that memory and start in
milliseconds. It never has a thread or a ZeroMQ context, and runs none of the user's code.
"""

import gc
import mmap
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module

from agentnet.runtime.processes import block_process, system
from agentnet.runtime.processes.descendants import MARK, end_descendants
from agentnet.runtime.processes.hosts import python_command
from agentnet.runtime.processes.messages import (
    SUPERVISOR,
    Exited,
    Prepare,
    SendSignal,
    Spawn,
    Spawned,
)
from agentnet.runtime.processes.pinning import Pinning
from agentnet.runtime.transport.control import pack, unpack
from agentnet.runtime.transport.messages import Message
from agentnet.runtime.transport.multiplexer import CLOSED, Multiplexer

_COORDINATOR = -1
_REAP_EVERY = 0.2
_SECONDS_TO_FLUSH = 0.2


class Supervisor:
    def __init__(self, stream: socket.socket, scratch: str) -> None:
        self._scratch = scratch
        self._channels = Multiplexer()
        self._channels.add(_COORDINATOR, stream)
        self._pids: dict[int, int] = {}
        self._spawned: list[subprocess.Popen[bytes]] = []
        self._memory: mmap.mmap | None = None
        self._pinning, self._pins = Pinning(), False

    def serve(self) -> None:
        while True:
            arrived = self._channels.poll(_REAP_EVERY)
            if (_COORDINATOR, CLOSED) in arrived:
                return
            for key, value in arrived:
                if key != _COORDINATOR:
                    if value is not CLOSED:
                        self._channels.send(_COORDINATOR, (key, value))
                    else:
                        self._report_exit(key)
                elif value[0] != SUPERVISOR:
                    self._channels.send(*value)
                else:
                    self._obey(unpack(value[1]))
            if not arrived:
                self._reap()
            if self._pins:
                self._pinning.update(self._pids.values())

    def _obey(self, order: Message) -> None:
        if isinstance(order, Prepare):
            getattr(import_module(order.worker), "warm", list)()
            import_module("agentnet.engine.stages").warm(order.stages)
            # Anonymous, so that nothing is left behind however the run ends.
            self._memory = mmap.mmap(-1, order.memory) if order.memory else None
            self._pins = order.pin
            # The collector would otherwise touch, and so copy, every page in every agent.
            gc.freeze()
        elif isinstance(order, Spawn):
            pids = {block: self._start(block) for block in order.blocks}
            self._channels.send(_COORDINATOR, (SUPERVISOR, pack(Spawned(os.getpid(), pids))))
        elif isinstance(order, SendSignal) and order.block in self._pids:
            os.kill(self._pids[order.block], signal.Signals[order.name])

    def _start(self, block: int) -> int:
        ours, theirs = socket.socketpair()
        descriptor = theirs.fileno()
        if not system.FORKS:
            command = python_command(block_process.__name__, descriptor, self._scratch)
            self._spawned.append(subprocess.Popen(command, pass_fds=[descriptor]))
            pid = self._spawned[-1].pid
        elif (pid := os.fork()) == 0:
            try:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.closerange(3, descriptor)
                os.closerange(descriptor + 1, system.descriptor_limit())
                block_process.main(theirs, self._scratch, self._memory)
            finally:
                block_process.flush_and_exit()
        theirs.close()
        self._channels.add(block, ours)
        self._pids[block] = pid
        return pid

    def _reap(self) -> None:
        """An agent's channel stays open after its death if the user's code forked a child."""
        while self._pids and (exited := os.waitpid(-1, os.WNOHANG))[0]:
            for block in [block for block, pid in self._pids.items() if pid == exited[0]]:
                self._report_exit(block, exited[1])

    def _report_exit(self, block: int, status: int | None = None) -> None:
        pid = self._pids.pop(block)
        self._channels.remove(block)
        if status is None:
            os.kill(pid, signal.SIGKILL)
            _, status = os.waitpid(pid, 0)
        code = os.waitstatus_to_exitcode(status)
        folder = block_process.crash_log_folder(self._scratch, block)
        crash_log = {file.name: file.read_bytes() for file in folder.glob("*")}
        shutil.rmtree(folder, ignore_errors=True)
        self._channels.send(_COORDINATOR, (block, pack(Exited(pid, code, crash_log))))

    def end(self) -> None:
        """End the agents, and then any process that the user's code started."""
        for pid in self._pids.values():
            with suppress(ProcessLookupError):
                os.kill(pid, block_process.FLUSH_AND_EXIT)
        deadline = time.monotonic() + _SECONDS_TO_FLUSH
        for pid in self._pids.values():
            with suppress(ChildProcessError):
                while not os.waitpid(pid, os.WNOHANG)[0]:
                    if time.monotonic() > deadline:
                        os.kill(pid, signal.SIGKILL)
                    time.sleep(0.001)
        end_descendants(os.environ[MARK], os.getpid())


def main(descriptor: str, scratch: str) -> None:
    supervisor = Supervisor(socket.socket(fileno=int(descriptor)), scratch)

    def end(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        supervisor.end()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGTERM, end)
    system.die_with_parent(signal.SIGTERM)
    try:
        system.allow_descriptors()
        system.adopt_orphans()
        gc.disable()
        import_module("agentnet.engine.stages").warm([])
        import_module("agentnet.inputs.fields")
        supervisor.serve()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        end()


if __name__ == "__main__":
    main(*sys.argv[1:])
