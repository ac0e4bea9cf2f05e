"""From a config to a job for each run. Every combination is checked before any run starts."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

from agentnet.agent.trace.vetting import vetting
from agentnet.codec import encode
from agentnet.config.load import ConfigSource, load, with_key
from agentnet.config.plan import Plan
from agentnet.config.trial import try_code
from agentnet.errors import InputError
from agentnet.exact import ExactDict, is_plain, to_bytes
from agentnet.inputs.code import UserCode, user_code_in
from agentnet.inputs.yaml_file import read_yaml
from agentnet.runtime.coordinator import placement_for
from agentnet.runtime.launch import hosting_users_code
from agentnet.sweep.grid import Combination, Grid
from agentnet.sweep.labels import folder_name, folder_words, label
from agentnet.version import FORMAT, __version__


@dataclass(frozen=True, eq=False)
class Case:
    """A combination that has been checked. Its jobs differ only in their seeds."""

    settings: dict[str, Any]
    config: dict[str, Any]
    # Where the config's paths start from.
    base: Path
    # The SHA-256 of each file that the config names.
    hashes: dict[str, str]
    # And of each that the user's code reads by itself.
    data_files: dict[str, str]
    # Code travels as the text that was checked, and other files by their paths.
    code: dict[str, dict[str, Any]]
    files: dict[str, Path]
    # A digest of the resolved config, with its files and code.
    content: str
    format: int
    wall_clock: bool
    processes: int | None
    interpret: bool
    # What the trial of the user's code remarked, and whether all of it became kernels.
    remarks: list[str]
    compiled: bool
    # Digests of those traces of it that need no watching again.
    vetted: list[str]
    memory: int
    # Why no other process can run it, if so.
    unsendable: str


@dataclass(frozen=True)
class Job:
    case: Case
    seed: int
    # Ends in a digest of all that decides the result, so a changed run is a missing run.
    folder: str

    @property
    def name(self) -> str:
        return label(self.case.settings | {"seed": self.seed})

    def order(self) -> dict[str, Any]:
        """What to run, for `worker.perform`."""
        case = self.case
        return {
            "config": case.config | {"seed": self.seed},
            "hashes": case.hashes,
            "data_files": case.data_files,
            "code": case.code,
            "format": case.format,
            "name": self.name,
            "processes": case.processes,
            "interpret": case.interpret,
            "remarks": case.remarks,
            "compiled": case.compiled,
            "vetted": case.vetted,
        }

    def place(self, out: Path) -> dict[str, Any]:
        """Where its files are, on this machine."""
        return {"base": str(self.case.base), "instead": {}, "out": str(out)}


@dataclass(frozen=True)
class Agenda:
    name: str
    keys: list[str]
    jobs: list[Job]
    format: int


def prepare(
    source: ConfigSource,
    overrides: Mapping[str, Any],
    processes: int | None = None,
    interpret: bool = False,
    format: int = FORMAT,
) -> Agenda:
    path = None if isinstance(source, Mapping) else Path(source)
    given = source if isinstance(source, Mapping) else read_yaml(Path(source))
    config = {key: value for key, value in given.items() if str(key).lower() != "sweep"}
    section = next((given[key] for key in given if key not in config), None)
    changes = {}
    try:
        for key, value in overrides.items():
            first, _, rest = key.partition(".")
            if first.lower() != "sweep":
                config = with_key(config, key, value)
            elif rest:
                changes[rest] = value
            else:
                section = value
        grid = Grid.read(section, changes)
        for key in overrides:
            swept = "seeds" if key.lower() == "seed" and grid.seeds else key.lower()
            if swept == "seeds" or swept in map(str.lower, grid.keys):
                raise InputError(
                    f"{key} is swept; change its list with --set 'sweep.{swept}=[...]'"
                )
            if grid.variants and all(
                key.lower() in map(str.lower, it.overrides) for it in grid.variants.values()
            ):
                raise InputError(f"every variant sets {key}, so --set {key} would change nothing")
        base = (path.parent if path else Path()).absolute()
        jobs: list[Job] = []
        # Labels may differ only in what a folder's name leaves out, or a file system ignores.
        alike: Counter[str] = Counter()
        for combination in grid.combinations():
            words = folder_words(combination.settings)
            alike[words.lower()] += 1
            if (count := alike[words.lower()]) > 1:
                words += f"__{count}"
            with hosting_users_code() as watch:
                read = partial(
                    load, folder=base, format=format, interpret=interpret, before_code=watch
                )
                jobs += _jobs(config, base, combination, grid, words, processes, read)
    except InputError as error:
        raise InputError(f"{path or 'config'}: {error}") from None
    return Agenda(name_of(source), grid.keys, jobs, format)


def name_of(source: ConfigSource) -> str:
    return "sweep" if isinstance(source, Mapping) else Path(source).stem


def _jobs(
    config: Any,
    base: Path,
    combination: Combination,
    grid: Grid,
    words: str,
    processes: int | None,
    read: Callable[[Any], Plan],
) -> Iterator[Job]:
    first_seed = {"seed": grid.seeds[0]} if grid.seeds else {}
    try:
        changes = (combination.overrides | first_seed).items()
        config = reduce(lambda changed, item: with_key(changed, *item), changes, config)
        with vetting() as traces:
            plan = read(config)
        noted = len(plan.notes)
        try_code(plan)
        if processes is None and not plan.experiment.clock.wall:
            processes = 1
        placement_for(plan, processes)
    except InputError as error:
        where = f"with {label(combination.settings)}: " if combination.settings else ""
        raise InputError(where + str(error).replace("config: ", "")) from None
    resolved = plan.experiment.model_dump(exclude={"seed"})
    homeless = next((code for code in user_code_in(resolved) if code.unsendable), None)
    paths, interpret = _paths(plan, base), plan.experiment._interpret
    case = Case(
        combination.settings,
        _sendable(config, resolved),
        base,
        plan.hashes,
        plan.data_files,
        {name: code.to_wire() for name, code in plan.code_files.items()},
        {name: path for name, path in paths.items() if name not in plan.code_files},
        content_of(plan, base),
        plan.format,
        plan.experiment.clock.wall,
        processes,
        interpret,
        plan.notes[noted:],
        all(plan.compiled.values()),
        traces.passed,
        plan.memory,
        f"{homeless.name} {homeless.unsendable}" if homeless else "",
    )
    decisive: list[Any] = [__version__, case.content, sorted(plan.hashes.values())]
    decisive += plan.data_files.values()
    # In real time the placement decides the result, and a back end its last bits.
    if case.wall_clock and processes:
        decisive.append(processes)
    if interpret:
        decisive.append("interpreted")
    fingerprint = hashlib.sha256(encode(decisive)).hexdigest()
    for seed in grid.seeds or [plan.experiment.seed]:
        yield Job(case, seed, folder_name(words, seed, fingerprint))


def _paths(plan: Plan, base: Path) -> dict[str, Path]:
    return {name: (base / Path(name).expanduser()).resolve() for name in plan.hashes}


def content_of(plan: Plan, base: Path) -> str:
    digests = {path: plan.hashes[name] for name, path in _paths(plan, base).items()}
    resolved = plan.experiment.model_dump(exclude={"seed"})
    return hashlib.sha256(encode(_content(resolved, digests))).hexdigest()


def _content(value: Any, digests: dict[Path, str]) -> Any:
    """A resolved config, apart from the order of its keys and the places of its files."""
    if isinstance(value, ExactDict) and not is_plain(value):
        return to_bytes(value)
    if isinstance(value, dict):
        return sorted((str(key), _content(entry, digests)) for key, entry in value.items())
    if isinstance(value, list | tuple):
        return [_content(entry, digests) for entry in value]
    if isinstance(value, UserCode):
        # Nothing shows whether a notebook's function has changed, so it counts as changed.
        return os.urandom(16) if value.unsendable else [value.name, value.files or value.module]
    return [value.name, digests.get(value)] if isinstance(value, Path) else value


def _sendable(config: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
    """A section that holds Python objects, such as a networkx graph, travels as it was resolved."""

    def tidy(value: Any) -> Any:
        if type(value) is dict:
            return {key: tidy(entry) for key, entry in value.items() if entry is not None}
        if isinstance(value, list | tuple):
            return [tidy(entry) for entry in value]
        return str(value) if isinstance(value, Path) else value

    sections = {key.lower(): value for key, value in config.items() if key.lower() != "seed"}
    for key, value in sections.items():
        try:
            encode(value)
            as_given = all(map(is_plain, _passed_on(resolved.get(key))))
        except (TypeError, InputError):
            as_given = False
        if not as_given:
            sections[key] = tidy(resolved[key])
    return sections


def _passed_on(value: Any) -> Iterator[ExactDict]:
    if isinstance(value, ExactDict):
        yield value
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _passed_on(entry)
