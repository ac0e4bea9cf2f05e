"""The command line. Each command's module imports its heavy libraries only when it runs."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from agentnet.collector import collect_sparingly
from agentnet.errors import InputError, RunStopped
from agentnet.interrupts import ENDING_SIGNALS, insistent_interrupts
from agentnet.threads import ONE_THREAD
from agentnet.version import __version__

# Each is a module of this package with a click `command`.
_COMMANDS = (
    "run",
    "check",
    "kernel",
    "example",
    "schema",
    "resume",
    "join",
    "sweep",
    "report",
    "plot",
    "watch",
    "reproduce",
    "replay",
    "evaluate",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        os.environ.update(ONE_THREAD)
        collect_sparingly()
        for number in ENDING_SIGNALS:
            # `nohup` must keep working, but a shell's `&` should not make a run deaf to SIGINT.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
        try:
            with insistent_interrupts():
                return super().invoke(ctx)
        except (InputError, RunStopped) as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt as interrupt:
            # A further one would only add a traceback to the interpreter's exit.
            for number in ENDING_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            click.echo("\n".join(["interrupted", *getattr(interrupt, "__notes__", [])]), err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="agentnet")
def main() -> None:
    """Simulate networked learning agents.

    \b
    To begin:
      agentnet example td > td.yaml
      agentnet run td.yaml
    """


for _name in _COMMANDS:
    main.add_command(import_module(f"{__name__}.{_name}").command, _name)
