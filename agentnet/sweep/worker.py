"""A process that performs one run after another, so that only the first pays for start-up."""

import os
import queue
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from agentnet.agent.trace.vetting import vetting
from agentnet.codec import decode, encode
from agentnet.collector import collect_sparingly
from agentnet.config.load import load
from agentnet.config.trial import try_code
from agentnet.errors import InputError, RunStopped
from agentnet.results.checkpoint import CHECKPOINT
from agentnet.results.folder import RunFolder
from agentnet.results.lock import is_live
from agentnet.runtime.clocks.wall.journal import STEPS
from agentnet.runtime.coordinator import execute
from agentnet.runtime.launch import hosting_users_code
from agentnet.runtime.options import Options
from agentnet.runtime.processes.system import die_with_parent
from agentnet.sweep.workers import SECONDS_TO_SAVE
from agentnet.user_code.data_files import changed_files


def perform(order: dict[str, Any], place: dict[str, Any]) -> str:
    """Do the run that `Job.order` describes. Returns why it could not start, or nothing.

    How a run that started has ended is in its summary.
    """
    with hosting_users_code() as watch:
        return _perform(order, place, watch)


def _perform(order: dict[str, Any], place: dict[str, Any], watch: Callable[[], None]) -> str:
    out = Path(place["out"])
    instead = {name: Path(path) for name, path in place["instead"].items()}
    try:
        with vetting(order["vetted"]):
            plan = load(
                order["config"],
                folder=Path(place["base"]),
                instead=instead,
                format=order["format"],
                code=order["code"],
                before_code=watch,
                interpret=order["interpret"],
            )
        # Kernels were tried with the first seed. Interpreted code needs what its own trial finds.
        if (order["compiled"] and all(plan.compiled.values())) or not plan.user_code:
            plan.notes += order["remarks"]
        else:
            try_code(plan)
        plan.data_files = order["data_files"]
        changed = [
            it for it, digest in plan.hashes.items() if digest not in order["hashes"].values()
        ]
        for name in changed + changed_files(plan.data_files):
            raise InputError(f"{name} changed while the sweep was running")
        plan.name = order["name"]
        options = Options(order["processes"])
        if out.exists():
            _require_abandoned(out)
            # A wall-clock run's log is the only record of it, and is set aside in the folder.
            if (out / STEPS).exists() or any(out.glob("attempt-*")):
                execute(plan, lambda: RunFolder(out), options)
                return ""
            if (out / CHECKPOINT).exists():
                with suppress(InputError):
                    execute(plan, lambda: RunFolder(out), options)
                    return ""
            shutil.rmtree(out)
        execute(plan, lambda: RunFolder.create(out, plan.name), options)
    except Exception as error:
        return str(error if isinstance(error, InputError) else RunStopped.caused_by(error))
    return ""


def _require_abandoned(out: Path) -> None:
    """A worker of a sweep that was just killed may still be saving its checkpoint."""
    deadline = time.monotonic() + SECONDS_TO_SAVE
    while is_live(out):
        if time.monotonic() > deadline:
            raise InputError(f"{out} holds a run that is still going")
        time.sleep(0.05)


def _listen(connection: Connection, orders: queue.SimpleQueue[bytes]) -> None:
    """Reading during a run is how this process learns, on any system, that the sweep is gone."""
    with suppress(EOFError, OSError):
        while True:
            orders.put(connection.recv_bytes())
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(SECONDS_TO_SAVE)
    os._exit(1)


def _interrupt(*_: object) -> None:
    # A second signal would cut short the checkpoint that the first one asks for.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(descriptor: int) -> None:
    die_with_parent(signal.SIGTERM)
    collect_sparingly()
    signal.signal(signal.SIGTERM, _interrupt)
    connection, orders = Connection(descriptor), queue.SimpleQueue[bytes]()
    os.set_inheritable(descriptor, False)
    try:
        threading.Thread(target=_listen, args=(connection, orders), daemon=True).start()
        while True:
            order, place = decode(orders.get())
            refusal = perform(decode(order, code=True), place)
            sys.stdout.flush()
            connection.send_bytes(encode(refusal))
    except (KeyboardInterrupt, OSError):
        # Unloading Numba takes longer than a short run.
        os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
