"""Turning routines into stages: kernels where they can be traced, and else the interpreter."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentnet.agent.emit.kernel import Kernel, emit
from agentnet.agent.interpret import Interpreter
from agentnet.agent.routine import Call, Routines
from agentnet.agent.scope import Scope
from agentnet.agent.symbolic.graph import Untraceable
from agentnet.agent.trace.tracer import trace
from agentnet.engine.kernels import generated
from agentnet.engine.part import Part, Phase, Stage

_SEE_ALL_AGENTS = (Phase.ACT, Phase.ANSWER, Phase.TRANSIT)


@dataclass
class Translator:
    """Chooses a back end for each owner's code, and remembers the choices."""

    # The owners whose code is not to be compiled, if it is the user's.
    interpreted: Collection[str] = ()
    # Whether that goes for all of them.
    interprets_all: bool = False
    # For each owner of users' code, in the order of their translation.
    users: dict[str, Routines] = field(default_factory=dict)
    compiled: dict[str, bool] = field(default_factory=dict)
    obstacles: dict[str, Untraceable] = field(default_factory=dict)
    # The arrays in whose rows some kernel looks entries up.
    picked: set[str] = field(default_factory=set)
    _calls: list[dict[str, Any]] = field(default_factory=list)

    def allow_only(self, names: set[str]) -> None:
        """Have the interpreted stages stop the run if users' code changes any other variable."""
        for call in self._calls:
            call["may_change"] = sorted(names)

    def declines(self, routines: Routines) -> bool:
        return routines.is_users and (self.interprets_all or routines.owner in self.interpreted)

    def part(self, routines: Routines, calls: Sequence[Call], scope: Scope) -> Part:
        return self.kernels(routines, calls, scope) or self.python(routines, calls)

    def kernels(self, routines: Routines, calls: Sequence[Call], scope: Scope) -> Part | None:
        """All of the calls, or none. A class that shares something between them must stay whole."""
        if self.declines(routines):
            return None
        part = Part()
        try:
            for call in calls:
                traced = trace(getattr(routines, call.function), call.over, routines, scope)
                kernel = emit(call.function, call.over, traced, call.blamed)
                part += _stage(routines.owner, call, kernel)
                self.picked |= kernel.picked
        except Untraceable as obstacle:
            self.obstacles[routines.owner] = obstacle
            return None
        self.obstacles.pop(routines.owner, None)
        self._note(routines, compiled=True)
        return part

    def python(self, routines: Routines, calls: Sequence[Call]) -> Part:
        part, plain = Part(), routines.to_plain()
        for call in calls:
            name = f"{routines.owner}:{call.function}"
            stage = Stage(call.phase, Interpreter, {"call": name}, routines.owner)
            given = {"function": call.function, "over": call.over, "blamed": call.blamed}
            self._calls.append(given | {"routines": plain})
            part += Part([stage], shared={name: self._calls[-1]})
        self._note(routines, compiled=False)
        return part

    def _note(self, routines: Routines, *, compiled: bool) -> None:
        self.compiled[routines.owner] = compiled
        if routines.is_users:
            self.users[routines.owner] = routines

    @property
    def notes(self) -> list[str]:
        return [
            f"{owner}: it is interpreted, which is much slower. {it.place or 'Its code'}: {it}"
            for owner, it in self.obstacles.items()
        ]


def _stage(owner: str, call: Call, kernel: Kernel) -> Part:
    own = {name: f"{owner}:{call.function}:{name}" for name in kernel.own}
    names = {parameter: own.get(array, array) for parameter, array in kernel.names.items()}
    function, rowwise = generated(kernel.source, call.function), call.phase not in _SEE_ALL_AGENTS
    stage = Stage(call.phase, function, names, owner, kernel.written, rowwise)
    return Part([stage], shared={own[name]: value for name, value in kernel.own.items()})
