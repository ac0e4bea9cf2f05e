from pathlib import Path
from typing import Any

import click

from agentnet.cli import options
from agentnet.runtime.remote.choice import Where


@click.command()
@options.config()
@click.option("--out", type=options.PATH, help="The run's folder. Default: a new one under runs/.")
@click.option("--no-figure", is_flag=True, help="Skip curves.png, which is half of a short run.")
@options.processes
@options.interpret
@options.overrides
@options.where
def command(
    config: Path,
    out: Path | None,
    no_figure: bool,
    processes: int | None,
    interpret: bool,
    overrides: dict[str, Any],
    **where: Any,
) -> None:
    """Run the experiment in CONFIG: a file, or an example's name."""
    from agentnet.cli.display import conclude, progress_bar
    from agentnet.report import first_look
    from agentnet.runtime import launch
    from agentnet.runtime.options import Options

    hosts, draw = Where(**where).cluster(), None if no_figure else first_look
    with progress_bar() as progress:
        result = launch.start(
            config, out, Options(processes, hosts, progress, draw, interpret), overrides
        )
    conclude(result)
