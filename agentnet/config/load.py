"""Reading a config, with overrides, into a plan."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agentnet.config.experiment import Experiment
from agentnet.config.plan import Plan
from agentnet.config.standalone import Standalone
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode
from agentnet.inputs.fields import INSTALLED, Section, Sources
from agentnet.inputs.yaml_file import read_yaml
from agentnet.user_code.modules import forget_loaded
from agentnet.version import FORMAT

ConfigSource = str | PathLike[str] | Mapping[str, Any]

_RESOLVERS = {
    "rounds": "agentnet.config.rounds",
    "tokens": "agentnet.config.zeroth_order.resolve",
}
# Where `tracking` stands for {kind: tracking}.
_SHORT_FOR_KIND = re.compile(r"(problem|method|clock|faults\.\d+|method\.(mixing|compress))\.")
_MOST_ERRORS_SHOWN = 10


def load(
    source: ConfigSource,
    overrides: Mapping[str, Any] | None = None,
    folder: Path | None = None,
    instead: Mapping[str, Path] | None = None,
    format: int = FORMAT,
    *,
    code: Mapping[str, dict[str, Any]] | None = None,
    interpret: bool = False,
    compiled: dict[str, bool] | None = None,
    before_code: Callable[[], object] = list,
) -> Plan:
    """Check a config whole. Paths in a mapping start from `folder`, or the working directory.

    `before_code` is called first if the config names code or an environment.
    """
    if isinstance(source, Mapping):
        config, label, name = source, "config", None
    else:
        path = Path(source)
        config, label, name = read_yaml(path), str(path), path.stem
        folder = folder or path.parent
    sources = Sources((folder or Path()).absolute(), {}, instead or {}, code or {}, format)
    forget_loaded()
    with naming(label, sources.notes):
        for key, value in (overrides or {}).items():
            config = with_key(config, key, value)
        if _names_code(config):
            before_code()
        experiment = Experiment.model_validate(config, context=sources)
        experiment._format, experiment._compiled = format, compiled
        experiment._interpret = interpret
        problem = experiment.problem
        module = (
            problem.resolver if isinstance(problem, Standalone) else _RESOLVERS[problem.schedule]
        )
        plan: Plan = import_module(module).resolve(experiment)
    plan.name, plan.hashes = name or experiment.problem.kind, sources.hashes
    plan.label, plan.code_files = label, sources.loaded
    plan.notes += dict.fromkeys(sources.notes)
    return plan


def _names_code(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any("environment" in str(key).lower() or _names_code(value[key]) for key in value)
    if isinstance(value, list | tuple):
        return any(_names_code(entry) for entry in value if not isinstance(entry, float | int))
    if isinstance(value, str):
        return ".py:" in value or value.startswith(INSTALLED)
    return callable(value) or isinstance(value, UserCode | Section)


def with_key(config: Any, dotted: str, value: Any, above: str = "") -> Any:
    """A copy of `config` with a key such as `faults.0.probability` set."""
    key, _, rest = dotted.partition(".")
    if isinstance(config, list):
        if not key.isdecimal() or int(key) >= len(config):
            raise InputError(f"{above}{key}: {above[:-1]} is a list of {len(config)} entries")
        entries = list(config)
        at = int(key)
        entries[at] = with_key(entries[at], rest, value, f"{above}{key}.") if rest else value
        return entries
    if isinstance(config, str) and _SHORT_FOR_KIND.fullmatch(above.lower()):
        config = {"kind": config}
    # Any other plain value gives way to a mapping, as when `step: 0.1` meets `step.scale=2`.
    mapping = dict(config) if isinstance(config, Mapping) else {}
    key = next((typed for typed in mapping if str(typed).lower() == key.lower()), key)
    mapping[key] = with_key(mapping.get(key), rest, value, f"{above}{key}.") if rest else value
    return mapping


@contextmanager
def naming(label: str, doubts: Sequence[str] = ()) -> Iterator[None]:
    """Word what is wrong with a file as an InputError that starts with its name.

    `doubts` about how its inputs were read may be the cause.
    """
    try:
        yield
    except ValidationError as error:
        raise InputError("\n".join(f"{label}: {line}" for line in _explain(error))) from None
    except InputError as error:
        raise InputError("\n".join([f"{label}: {error}", *doubts])) from None
    except MemoryError:
        raise InputError(f"{label}: this run does not fit in this machine's memory") from None


def _explain(error: ValidationError) -> list[str]:
    """A line for each bad key.

    A value that fits no member of a union fails each. The member that got furthest speaks.
    """
    found: dict[str, tuple[bool, str]] = {}
    for entry in error.errors(include_url=False):
        key = ".".join(str(part) for part in entry["loc"] if _is_key(part))
        wrong_type = entry["type"].endswith("_type") or entry["type"] == "literal_error"
        if entry["type"] == "missing":
            cause = "this key is required"
        elif entry["type"] == "value_error":
            cause = str(entry["ctx"]["error"])
        else:
            wanted = "Input should be a mapping" if entry["type"] == "model_type" else entry["msg"]
            cause = f"{wanted.removeprefix('Input ')}, not {repr(entry['input'])[:60]}"
        if key not in found or (found[key][0] and not wrong_type):
            found[key] = (wrong_type, cause)
    lines = [
        cause if not key or cause.startswith(key) else f"{key}: {cause}"
        for key, (wrong_type, cause) in found.items()
        if not (wrong_type and any(other.startswith(f"{key}.") for other in found))
    ]
    return lines[:_MOST_ERRORS_SHOWN]


def _is_key(part: int | str) -> bool:
    """Pydantic's locations also hold the names of a union's members."""
    return isinstance(part, int) or (
        part.isidentifier() and part.islower() and part not in ("int", "float", "str", "bool")
    )
