"""Running a routine on symbolic arrays, once for each way through its `if`s."""

import dis
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from traceback import walk_tb
from typing import Any

import numpy as np

from agentnet.agent.routine import Over, Routine, Routines
from agentnet.agent.scope import Scope
from agentnet.agent.symbolic import expressions as ex
from agentnet.agent.symbolic.array import Traced, lift
from agentnet.agent.symbolic.graph import (
    CURRENT,
    DTYPES,
    MOST_PATHS,
    OURS,
    ROWS,
    Branch,
    Graph,
    Trace,
    Untraceable,
    VaryingLength,
    Write,
    graph,
)
from agentnet.agent.trace.draws import TracedGenerator
from agentnet.agent.trace.numpy_rules import define_rules
from agentnet.agent.trace.stand_ins import standing_in
from agentnet.agent.trace.vetting import VETTING
from agentnet.agent.trace.watch import watching
from agentnet.errors import describe
from agentnet.user_code.variables import undoing_changes

define_rules()


def _name(name: str) -> Traced:
    return Traced(graph().node("name", (), (), "i", name))


class TracedArrays:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __getitem__(self, name: str) -> Traced:
        value = self._scope.arrays[name]
        if isinstance(value, int):
            return _name(name)
        if not isinstance(value, np.ndarray) or value.dtype not in DTYPES.values():
            raise Untraceable("it uses a problem that is interpreted")
        shape = value.shape if name in self._scope.shared else (ROWS, *value.shape[1:])
        return Traced(graph().node("array", (), shape, value.dtype.kind, name), writable=False)

    def level(self, k: Any) -> Traced:
        return Traced(
            ex.elementwise("level", lift(k).node, self["depth"].node, self["columns"].node)
        )

    def generator(self, key: int, who: Any, k: Any) -> TracedGenerator:
        return TracedGenerator(key, who, k)

    def number(self, value: Any) -> Traced:
        return lift(value).item()


def trace(routine: Routine, over: Over, routines: Routines, scope: Scope) -> Trace:
    """Raises Untraceable. Users' code is watched, and traced twice."""
    attempt, vetting = partial(_in_any_way, routine, over, routines, scope), VETTING.get()
    ours = all(it.__module__.startswith("agentnet.") for it in routines.targets)
    if ours or vetting is None:
        return attempt(trusted=ours)
    with suppress(Untraceable):
        if vetting.cleared and vetting.has_cleared((found := attempt(trusted=True)).outline):
            return found
    try:
        found = attempt(trusted=False)
    except Untraceable:
        vetting.has_failed = True
        raise
    vetting.note(found.outline)
    return found


def _in_any_way(
    routine: Routine, over: Over, routines: Routines, scope: Scope, *, trusted: bool
) -> Trace:
    """Code that needs fixed shapes gets a path for each number of neighbours.

    Code that needs the values in `np.zeros` and the like is tried with the real ones.
    """
    explore = partial(_explore, routine, over, routines, scope, trusted=trusted)
    try:
        try:
            return explore()
        except VaryingLength:
            return explore(by_degree=True)
    except Untraceable as obstacle:
        try:
            return explore(real_library=True)
        except Untraceable:
            raise obstacle from None


def _explore(
    routine: Routine,
    over: Over,
    routines: Routines,
    scope: Scope,
    *,
    trusted: bool,
    by_degree: bool = False,
    real_library: bool = False,
) -> Trace:
    found, targets = Graph(scope.degrees, by_degree=by_degree), routines.targets
    token = CURRENT.set(found)

    def paths() -> Iterator[tuple[Any, ...]]:
        choices: list[bool] = []
        for _ in range(MOST_PATHS):
            found.begin_path(choices)
            with _as_obstacle(), watching(variables) if variables else nullcontext():
                writes = _run(routine, TracedArrays(scope), _name(over))
            yield tuple(found.taken.items()), found.stretches, writes
            choices = list(found.taken.values())
            while choices and not choices[-1]:
                choices.pop()
            if not choices:
                return
            choices[-1] = False
        raise Untraceable(f"its `if`s make more than {MOST_PATHS} paths. Use np.where")

    try:
        with (
            undoing_changes(targets) as reached,
            standing_in(reached, library=not real_library),
            nullcontext() if trusted else undoing_changes(targets) as variables,
        ):
            once = list(paths())
            if not trusted and once != list(paths()):
                raise Untraceable("it does something else each time. Draw from `rng`")
    finally:
        CURRENT.reset(token)
    return Trace(_tree(once), found)


def _run(routine: Routine, block: TracedArrays, at: Traced) -> list[Write]:
    try:
        returned = routine(block, at, _name("k"))
    except Exception as error:
        if not graph().taken or not (place := _raised_at(error)):
            raise
        # The code's own `raise` or `assert`, on one of its paths.
        ex.check(graph().literal(False, "b"), f"{describe(error)}, in {place}")
        return []
    writes = []
    for name, index, value in returned:
        target = block[name][index].node
        writes.append(
            Write(target, ex.broadcast(ex.cast(lift(value).node, target.kind), target.shape))
        )
    return writes


def _raised_at(error: BaseException) -> str:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code if last else None
    if not last or not code or code.co_filename.startswith(OURS):
        return ""
    return _place(error) * (dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def _place(error: BaseException) -> str:
    """The innermost line of the code that was being traced."""
    frames = [(it.f_code.co_filename, line) for it, line in walk_tb(error.__traceback__)]
    theirs = [it for it in frames if not it[0].startswith((*OURS, *_PLUMBING))]
    return f"{Path(theirs[-1][0]).name} line {theirs[-1][1]}" if theirs else ""


_PLUMBING = (
    "<",
    str(Path(dis.__file__).parent / "_"),
    *(str(Path(dis.__file__).with_name(it)) for it in ("contextlib.py", "functools.py")),
)


@contextmanager
def _as_obstacle() -> Iterator[None]:
    try:
        yield
    except Untraceable as obstacle:
        obstacle.place = obstacle.place or _place(obstacle)
        raise
    except (Exception, SystemExit) as error:
        # NumPy turns what a conversion raises into an error of its own.
        cause = error.__cause__ if isinstance(error.__cause__, Untraceable) else None
        found = cause or Untraceable(f"with symbolic arrays it raises {describe(error)}")
        found.place = _place(error)
        raise found from error


def _tree(paths: list[tuple[Any, ...]]) -> Branch:
    root = Branch()
    for taken, stretches, writes in paths:
        branch = root
        for (condition, outcome), effects in zip(taken, stretches, strict=False):
            if branch.condition not in (None, condition):
                raise Untraceable("it does something else each time. Draw from `rng`")
            branch.effects, branch.condition = effects, condition
            branch = branch.outcomes.setdefault(outcome, Branch())
        branch.effects, branch.writes = stretches[-1], writes
    return root
