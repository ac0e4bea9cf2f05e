"""A config resolved: everything that a run needs, computed once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from agentnet.config.experiment import Experiment
from agentnet.config.record_rounds import RecordRounds, round_up
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode, user_code_in
from agentnet.network.topology import Network
from agentnet.user_code.data_files import DataFiles

_ROWS_A_RUN = 100
_CHECKPOINTS_A_RUN = 20
# A very long run is meant to be watched or stopped early, so it gets more of both.
_LONGEST_SPACING = 5000
_MOST_ROWS = 1_000_000
_MOST_FLOATS_CHEAPLY_RECORDED = 10_000
_MOST_OPTIONS_LISTED = 10_000


@dataclass(kw_only=True)
class Plan:
    # A key of the table in runtime/schedule.py.
    schedule: str
    # With every default filled in.
    experiment: Experiment
    agents: int
    dimension: int
    network: Network | None = None
    # About how many bytes the run's arrays take, in all its processes together.
    memory: int = 0
    # What was read, dropped or assumed, for `agentnet check` and the summary.
    notes: list[str] = field(default_factory=list)
    # Each tries some of the user's code, and returns remarks or raises InputError.
    code_trials: list[Callable[[], list[str]]] = field(default_factory=list)
    # Whether the `method` and the `problem` run as kernels.
    compiled: dict[str, bool] = field(default_factory=dict)
    # Set by `load`: what to call the run and its config, and the SHA-256 of each input file.
    name: str = ""
    label: str = "config"
    hashes: dict[str, str] = field(default_factory=dict)
    # Set by the trial: the SHA-256 of each file that the user's code has read by itself so far.
    data_files: dict[str, str] = field(default_factory=dict)
    # Some code from each file that the config names.
    code_files: dict[str, UserCode] = field(default_factory=dict)

    @property
    def solution(self) -> Any:
        """θ*, or text that says why it is not known."""
        return "there is no θ"

    @property
    def longest_delay(self) -> int:
        """How many rounds of messages a checkpoint holds."""
        return 0

    def refuse_if_unsendable(self) -> None:
        """Raise InputError if agents need code of the user's that other processes cannot load."""

    @property
    def format(self) -> int:
        """A run that began in an older format keeps it, and with it what its config meant."""
        return self.experiment._format

    @property
    def rounds(self) -> int:
        return self.experiment.rounds or 0

    @property
    def record_every(self) -> int:
        return self.experiment.record_every or 1

    @property
    def record_rounds(self) -> RecordRounds:
        return RecordRounds(self.rounds, self.record_every, self.experiment.early_records_from or 0)

    @property
    def user_code(self) -> list[UserCode]:
        return list(user_code_in(self.experiment.model_dump()))

    def name_files(self, files: DataFiles) -> None:
        """Add those that the user's code names, or is given in `options`."""
        sections = self.experiment.model_dump()
        sources = [it for code in user_code_in(sections) for it in code.sources.values()]
        files.add_named(sources, _words_given(sections))

    @property
    def checkpoint_every(self) -> int:
        return self.experiment.checkpoint_every or 0


def _words_given(value: Any, given: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from _words_given(entry, given or key == "options")
    elif isinstance(value, list | tuple):
        for entry in value[:_MOST_OPTIONS_LISTED]:
            yield from _words_given(entry, given)
    elif given and isinstance(value, str | PurePath):
        yield str(value)


def required_rounds(experiment: Experiment) -> int:
    if experiment.rounds is None:
        raise InputError("rounds: this key is required")
    return experiment.rounds


def with_defaults(
    experiment: Experiment, floats: int, rows: int | None = None, delay: int = 0, **sections: Any
) -> Experiment:
    """Fill in `sections`, and how often to record and checkpoint a θ of so many floats."""
    rounds = required_rounds(experiment)
    # Recording a large θ costs as much as several cheap rounds, so it is done at most every 200.
    # A problem that asks for its own number of rows knows its costs better.
    older = experiment._format == 1
    cheap = rows or (floats <= _MOST_FLOATS_CHEAPLY_RECORDED and not older)
    least = 0 if cheap else min(floats // 100, 200, rounds)
    spacing = min(rounds / (rows or _ROWS_A_RUN), max(_LONGEST_SPACING, rounds / _MOST_ROWS))
    record_every = experiment.record_every or round_up(max(spacing, least))
    early = experiment.early_records_from
    if early is None:
        early = 0 if experiment.record_every or rows or older else max(least, 1)
    checkpoint_every = experiment.checkpoint_every
    if checkpoint_every is None:
        spacing = min(rounds / _CHECKPOINTS_A_RUN, 4 * _LONGEST_SPACING)
        # A checkpoint holds `delay` rounds of messages, and saving one round's costs about three.
        records = max(spacing, 5 * least, 30 * delay) / record_every
        checkpoint_every = record_every * round_up(records)
    spacings = {
        "record_every": record_every,
        "early_records_from": early,
        "checkpoint_every": checkpoint_every,
    }
    return experiment.model_copy(update=spacings | sections)
