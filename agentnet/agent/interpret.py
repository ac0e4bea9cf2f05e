"""The back end that calls a routine as plain Python, for each agent or edge in turn."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from agentnet.agent.routine import Portable, Routines
from agentnet.engine.random import Draws
from agentnet.errors import AgentError, describe
from agentnet.inputs.trials import BadResult
from agentnet.user_code.variables import Variables

UNDECLARED = (
    "changes `{}`, which is not an agent's declared state. Agents in one process share it, and a "
    "checkpoint lacks it, so results would depend on --processes and on a resume. Keep it in the "
    "agent's state, and draw from `rng`"
)
_ROUNDS_A_LOOK = 64


class RealArrays(dict[str, Any]):
    """Read-only views of a block's arrays."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays
        self._draws: dict[int, Draws] = {}

    def __missing__(self, name: str) -> Any:
        self[name] = value = self._arrays[name]
        if isinstance(value, np.ndarray):
            self[name] = value = value.view()
            value.flags.writeable = False
        return value

    def level(self, k: int) -> Any:
        return k % self["depth"] * self["columns"]

    def generator(self, key: int, who: Any, k: int) -> np.random.Generator:
        if key not in self._draws:
            self._draws[key] = Draws(key)
        return self._draws[key].at(int(who), k)

    def number(self, value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else value


class Interpreter:
    """A stage. `call` has the fields of a `Call`, and the `routines` as plain data."""

    def __init__(self, call: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.routines: Routines = Portable.from_plain(call["routines"])
        self._routine = getattr(self.routines, call["function"])
        self._over, self._blamed = call["over"], arrays[call["blamed"]]
        self._arrays, self._block = arrays, RealArrays(arrays)
        # Making the class may take seconds, which must not fall in round 0.
        _ = self.routines.targets
        self._may_change = call.get("may_change") if self.routines.is_users else None
        self._variables: Variables | None = None
        self._checksums: list[tuple[str, int]] = []
        self._round = 0

    def verify(self, *, thoroughly: bool = True) -> None:
        """Stop the run at state that the trial did not see change, and so could not clear."""
        if self._variables is None:
            return
        changed, cleared = self._variables.changed(), self._may_change or ()
        if thoroughly:
            changed += [it[0] for it in self._variables.checksums() if it not in self._checksums]
        if hidden := [it for it in changed if it not in cleared]:
            cause = f"{self.routines.code} {UNDECLARED.format(hidden[0])}"
            raise AgentError(int(self._arrays["agents"][0]), self._round, cause)

    def _places(self) -> Iterable[int]:
        if self._over == "block":
            return [0]
        if self._over == "edge":
            return range(*self._arrays["edge_span"].tolist())
        first, last = self._arrays["span"].tolist()
        active = self._arrays["active"][first:last].tolist()
        return [row for row, acts in enumerate(active, first) if acts]

    def __call__(self, k: int) -> None:
        arrays, block, routine = self._arrays, self._block, self._routine
        arrays["suspect"][0] = True
        if self._may_change is not None and self._variables is None:
            self._variables = Variables(self.routines.targets)
            self._checksums = self._variables.checksums()
        elif k // _ROUNDS_A_LOOK > self._round // _ROUNDS_A_LOOK:
            self.verify(thoroughly=False)
        self._round = max(self._round, k)
        for at in self._places():
            try:
                writes = routine(block, at, k)
            except BadResult as error:
                raise AgentError(int(self._blamed[at]), k, f"your function {error}") from None
            except (Exception, SystemExit) as error:
                cause = f"{describe(error)}, in {self.routines.code}"
                raise AgentError(int(self._blamed[at]), k, cause) from error
            # A value may be a view of what another is about to replace.
            values = [it if len(writes) == 1 else np.array(it) for _, _, it in writes]
            for (name, index, _), value in zip(writes, values, strict=True):
                arrays[name][index] = value
        for _, cache in self._variables.caches if self._variables else ():
            cache.note_new()
