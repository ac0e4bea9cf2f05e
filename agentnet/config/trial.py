"""Trying users' code before round 0, in a way that leaves no trace in the run."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout

from agentnet.config.plan import Plan
from agentnet.errors import InputError
from agentnet.user_code.data_files import watched_files
from agentnet.user_code.unrepeatable import Unrepeatable
from agentnet.user_code.variables import undoing_changes


class _Muted(io.StringIO):
    """A trial's prints would pass for the run's. A debugger's prompt must still be seen."""

    def __init__(self) -> None:
        super().__init__()
        self._terminal = sys.stderr

    def write(self, text: str) -> int:
        return self._terminal.write(text) if sys.gettrace() else len(text)


def try_code(plan: Plan) -> None:
    """Add the trials' remarks to the plan's notes, or raise InputError."""
    if code := next((it for it in plan.user_code if it.unrepeatable), None):
        raise InputError(
            f"{plan.label}: {code} draws other numbers each time that its file is loaded, so each "
            "run and each process would have its own. Draw in `setup`, or from "
            "np.random.default_rng(SEED)"
        )
    # An environment, a black box or a metric may well go by the clock.
    for code in plan.user_code:
        if refusal := Unrepeatable([code.target], only_sets=True).refusal:
            raise InputError(f"{plan.label}: {code} {refusal}")
    targets = [code.target for code in plan.user_code]
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
    try:
        with undoing_changes(targets), redirect_stdout(_Muted()), redirect_stderr(_Muted()):
            remarks = [remark for trial in plan.code_trials for remark in trial()]
    except InputError as error:
        raise InputError(f"{plan.label}: {error}") from None
    finally:
        sys.breakpointhook = hook
    plan.notes += remarks
    if files := watched_files():
        files.first_changed()
        plan.data_files = dict(sorted(files.digests.items()))
