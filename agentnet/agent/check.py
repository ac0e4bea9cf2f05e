"""Trying users' code before round 0, on the real engine, with the first few agents.

Results must not depend on the order in which agents are called, on a fresh instance as after a
resume, or on how long the code has been running. And a kernel must agree with the interpreter.
"""

import copy
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from agentnet.agent.interpret import UNDECLARED, Interpreter
from agentnet.agent.routine import Routines
from agentnet.agent.symbolic.graph import Untraceable
from agentnet.agent.trace.watch import HiddenState
from agentnet.engine.block import Block
from agentnet.engine.part import Phase
from agentnet.engine.program import Program
from agentnet.engine.random import generator
from agentnet.errors import AgentError, InputError, user_traceback
from agentnet.inputs.trials import BadResult, same
from agentnet.user_code.unrepeatable import Unrepeatable
from agentnet.user_code.variables import GLOBAL_GENERATOR, Variables

_AGENTS, _ROUNDS = 8, 3
# Fewer agents are tried, down to two, where they would have more floats of θ or more edges in all.
_MOST_FLOATS, _MOST_EDGES = 1 << 18, 500
# Up to this many numbers in the sample's arrays, running a kernel as Python beats loading Numba.
_MOST_PLAIN = 20_000
_RESULTS = ("theta", "direction", "alpha", "mixed", "edge_copy", "edge_status", "edge_delay")
_LONG_AFTER = 1_000_003
_ON_SELF = (
    "keeps something on `self` between calls. Agents in one process share `self`, and a checkpoint "
    "lacks it, so results would change with --processes or a resume. Keep it in the agent's state"
)
_UNREPEATABLE = (
    "gave different results for the same inputs, so runs would differ between placements and after "
    "a resume. Draw random numbers from `rng` alone, read no clock, take no `hash` of text, and "
    "keep nothing in global variables"
)

History = list[dict[str, Any]]


def failure(routines: Routines, error: BaseException) -> InputError:
    """What to tell the user about an exception in their code."""
    name, advice = f"{routines.owner}: {routines.code}", ""
    if isinstance(error, BadResult):
        return InputError(f"{name} {error}")
    if "read-only" in str(error):
        advice = (
            "It changes one of its inputs in place. They are shared with the rest of the run, so "
            "write x = a + b in place of a += b, and return new values from update.\n"
        )
    elif isinstance(error, AttributeError) and type(error.obj) is routines.code.target:
        advice = f"Perhaps it {_ON_SELF}.\n"
    return InputError(f"{name} failed when tried. {advice}{user_traceback(error)}")


@contextmanager
def refusing(routines: Routines) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise failure(routines, error) from None


@dataclass
class Trial:
    """The stages of one owner, and of those `beside` it, with random numbers for all else."""

    routines: Routines
    beside: tuple[str, ...] = ()
    first_round: int = 0
    # Zeros would hide much. But some code is defined only near where the run starts.
    _from_start: bool = False
    _changed: set[str] = field(default_factory=set)
    _first: tuple[History, list[str]] | None = None

    def _as_python(self, python: Program) -> tuple[History, list[str]]:
        while self._first is None:
            try:
                self._first = self._run(python)
            except AgentError as error:
                if self._from_start:
                    cause = error.__cause__ or error.__context__ or error
                    raise failure(self.routines, cause) from None
                self._from_start = True
        return self._first

    def refuse_if_hidden(self, python: Program, obstacle: Untraceable | None) -> set[str]:
        """Raises InputError, or gives the names of what the code may change to no effect.

        `python` interprets all users' code.
        """
        history, aged = self._as_python(python)
        name = f"{self.routines.owner}: {self.routines.code}"
        if not self._repeats(python, history, apart=True):
            on_self = self._repeats(python, history)
            raise InputError(f"{name} {_ON_SELF if on_self else _UNREPEATABLE}")
        if aged and not self._repeats(python, history, ages=True):
            raise InputError(
                f"{name} changes `{aged[0]}` as it runs, and its results come to depend on that. "
                "Agents in one process share it, and a checkpoint lacks it. Keep it in the "
                "agent's state, or work it out from the round"
            )
        harmless = {*self._changed, *aged, *Variables(self.routines.targets).only_appended}
        if isinstance(obstacle, HiddenState) and obstacle.name not in harmless:
            draws = obstacle.name == GLOBAL_GENERATOR
            raise InputError(
                f"{name} {_UNREPEATABLE if draws else UNDECLARED.format(obstacle.name)}"
            )
        return harmless

    @cached_property
    def _in_its_text(self) -> Unrepeatable:
        return Unrepeatable(self.routines.targets)

    def alike(self, one: Any, other: Any) -> bool:
        """But for timings that decide nothing."""
        return same(one, other, self._in_its_text.timings)

    def refuse_if_unrepeatable(self) -> None:
        """By its text, which shows what a few rounds in one process do not."""
        if refusal := self._in_its_text.refusal:
            raise InputError(f"{self.routines.owner}: {self.routines.code} {refusal}")

    def agrees(self, python: Program, compiled: Program) -> bool:
        history, _ = self._as_python(python)
        try:
            found = self._run(compiled)[0]
        except Exception:
            return False
        pairs = (
            (it[name], other[name])
            for it, other in zip(found, history, strict=True)
            for name in it.keys() & other.keys()
        )
        return all(_close(*pair) for pair in pairs if isinstance(pair[0], np.ndarray))

    def _repeats(self, python: Program, history: History, **how: bool) -> bool:
        with suppress(AgentError):
            return self.alike(self._run(python, **how)[0], history)
        return False

    def _run(
        self, whole: Program, *, apart: bool = False, ages: bool = False
    ) -> tuple[History, list[str]]:
        """Also gives the names of the variables that a long run might find changed."""
        fitting = _MOST_FLOATS // whole.part.per_agent["theta"].shape[1]
        program = whole.first(min(max(fitting, 2), _AGENTS))
        owners = (self.routines.owner, *self.beside)
        program.part.stages = [it for it in program.part.stages if it.owner in owners]
        history, aged = list[dict[str, Any]](), list[str]()
        own = {name for name in program.part.state if name.startswith(("method", "problem"))}
        block = _block(program, None)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            first = Variables(_targets(block))
            # Only interpreted code is run apart, and kernels change no data.
            checksums = first.checksums() if apart else []
            for step in range(_ROUNDS):
                if apart and step == _ROUNDS - 1:
                    block = _block(program, block.state())
                self._scatter(block.arrays, step)
                before = Variables(_targets(block)) if step == 1 else None
                with _hashing_text_anew(first) if self._first else nullcontext():
                    _round(block, self.first_round + step, apart=apart)
                if apart and step < _ROUNDS - 1:
                    self._changed.update(it[0] for it in first.checksums() if it not in checksums)
                if before:
                    aged = _age(first, before, really=ages)
                shown = [it for it in block.arrays if it in _RESULTS or it in own]
                history.append({name: copy.deepcopy(block.arrays[name]) for name in shown})
        self._changed.update(first.changed())
        return history, aged

    def _scatter(self, arrays: dict[str, Any], step: int) -> None:
        moved = ["board", "edge_copy"]
        if not self._from_start and (step == 0 or self.routines.owner != "method"):
            moved.append("theta")
        for name in filter(arrays.__contains__, moved):
            # Positive, which suits a log or a root. Drawn by columns, so that they are the same
            # whether or not the board has one more for silence.
            across = arrays[name].T
            across[...] = generator(step, name).uniform(0.1, 0.9, across.shape)
        arrays["direction"][...] = generator(step, "F").normal(size=arrays["direction"].shape)
        for name in filter(arrays.__contains__, ("edge_status", "edge_delay")):
            arrays[name][...] = 0


@contextmanager
def _hashing_text_anew(variables: Variables) -> Iterator[None]:
    """As every other process does."""

    def salted(value: Any) -> int:
        is_text = "'" in repr(value) and sys._getframe(1).f_code.co_name != "__hash__"
        return hash((value, 1) if is_text else value)

    spaces = [it for it in variables.namespaces.values() if "hash" not in it]
    for namespace in spaces * ("hash" in variables.words):
        namespace["hash"] = salted
    try:
        yield
    finally:
        for namespace in spaces:
            namespace.pop("hash", None)


def _block(program: Program, state: dict[str, Any] | None) -> Block:
    ((_, job),) = program.jobs([np.arange(program.agents)], state=state)
    size = program.memory() // 8
    return Block(job, plain="agentnet.engine.compiler" not in sys.modules and size < _MOST_PLAIN)


def _targets(block: Block) -> list[Any]:
    stages = (it for it in block.stages if isinstance(it, Interpreter) and it.routines.is_users)
    return [target for stage in stages for target in stage.routines.targets]


def _round(block: Block, k: int, *, apart: bool) -> None:
    arrays, degrees = block.arrays, np.diff(block.arrays["edge_start"])
    by_degree = np.argsort(degrees, kind="stable")
    rows = by_degree[: max(2, np.searchsorted(np.cumsum(degrees[by_degree]), _MOST_EDGES))]
    spans = [(row, row + 1) for row in sorted(rows, reverse=apart)]
    if len(rows) == len(degrees) and not apart:
        spans = [(0, len(rows))]
    for phase in range(Phase.CHECK):
        run = block.phases(Phase(phase), Phase(phase))
        for span in spans:
            arrays["span"][:], arrays["edge_span"][:] = span, arrays["edge_start"][list(span)]
            if run(k, k + 1):
                block.halted(k)


def _age(first: Variables, before: Variables, *, really: bool) -> list[str]:
    """Move on what changed in the second round, and numbers that the code has yet to assign."""
    untouched = {(it.name, id(it.value)) for it in first.all if it.get() is it.value}
    aged = []
    for variable in before.all:
        was, now = variable.value, variable.get()
        pending = variable.name in before.assigned and (variable.name, id(now)) in untouched
        if isinstance(now, int | float | np.number) and (pending or not same(was, now)):
            aged.append(variable.name)
            if really:
                variable.set(not now if isinstance(now, bool) else now + _LONG_AFTER)
    for name, container, grown in before.grown():
        aged.append(name)
        if really:
            container.extend(grown * 1000)
    return aged


def _close(one: Any, other: Any) -> bool:
    if one.shape != other.shape:
        return False
    if np.array_equal(one, other):
        return True
    scale = np.abs(other[np.isfinite(other)].astype(float)).max(initial=0)
    return bool(np.allclose(one, other, rtol=1e-9, atol=1e-11 * scale, equal_nan=True))
