"""Print each suite's table. A suite is a module of this folder with a function `lines`."""

import os
from importlib import import_module

import click

from agentnet.threads import ONE_THREAD

SUITES = (
    "processes",
    "mpi",
    "busy_machine",
    "language",
    "end_to_end",
    "release",
    "one_process",
    "problems",
    "black_boxes",
    "libraries",
    "optimisation",
    "startup",
    "scale",
    "faults",
    "virtual_clock",
    "several_hosts",
    "wide",
    "cost_model",
    "sweep",
    "drones",
    "classifier",
    "shared_environments",
    "features",
)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
def main(suites: tuple[str, ...]) -> None:
    os.environ.update(ONE_THREAD)
    from benchmarks.frame import HEADER

    for name in suites or SUITES:
        suite = import_module(f"benchmarks.{name}")
        print(f"\n### {name}\n\n{getattr(suite, 'HEADER', HEADER)}", flush=True)
        for line in suite.lines():
            print(line, flush=True)


main()
