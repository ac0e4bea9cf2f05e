"""Columns of metrics.csv from the user's functions, `f(theta, round)`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from agentnet.engine.arrays import Matrix
from agentnet.errors import InputError, user_traceback
from agentnet.inputs.code import UserCode
from agentnet.inputs.trials import BadResult, as_floats, try_out
from agentnet.problems.base import Record, Task

_BUILT_IN = (
    "round",
    "seconds",
    "error",
    "disagreement",
    "worst_error",
    "drift",
    "messages",
    "bytes",
)


class MetricError(RuntimeError):
    """The user's metric failed during a run."""


@contextmanager
def failing_as(name: str, round: int) -> Iterator[None]:
    try:
        yield
    except (BadResult, InputError) as error:
        raise MetricError(f"{name} in round {round}: {error}") from None
    except (Exception, SystemExit) as error:
        raise MetricError(f"{name} failed in round {round}:\n{user_traceback(error)}") from None


def as_columns(result: Any, name: str) -> dict[str, float]:
    """A number is the column `name`; a mapping names its own."""
    columns = result if isinstance(result, Mapping) else {name: result}
    for column in columns:
        if column in _BUILT_IN or not re.fullmatch(r"\w[\w .-]*", str(column)):
            raise InputError(f"{column!r} is taken, or is no plain name for a column")
    return {str(column): float(as_floats(value, ())) for column, value in columns.items()}


def with_metrics(task: Task, metrics: Mapping[str, UserCode], theta: Matrix) -> Task:
    """`task`, with the config's `metrics` measured beside its own. `theta` is the start."""
    if not metrics:
        return task
    try:
        as_columns(dict.fromkeys(metrics, 0), "")
    except InputError as error:
        raise InputError(f"metrics: {error}") from None

    def measure(record: Record) -> dict[str, float]:
        row = task.measure(record)
        for name, code in metrics.items():
            with failing_as(f"metrics.{name}", record.round):
                columns = as_columns(code.target(record.theta.copy(), record.round), name)
                if taken := sorted(columns.keys() & row.keys()):
                    raise InputError(f"there is already a column {taken[0]!r}")
            row = row | columns
        return row

    def try_code() -> list[str]:
        for name, code in metrics.items():

            def columns(theta: Matrix, code: UserCode = code, name: str = name) -> Any:
                return as_columns(code.target(theta, 0), name)

            try_out(f"metrics.{name}", columns, {"theta": theta + 0.5}, timed=code.target)
        return task.try_code()

    return replace(task, measure=measure, try_code=try_code)
