"""From the arrays of a zeroth-order run at a round to a row of metrics."""

from typing import Any

import numpy as np

from agentnet.config.zeroth_order.plan import QueryPlan
from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.problems.base import Record
from agentnet.results.ledger import Ledger
from agentnet.results.recorder import Recorder
from agentnet.results.split_file import save_split

# A token, a reply and an update.
_MESSAGES_A_TURN = 3


class _BoxLedger(Ledger):
    def _note_isolation(self, ledger: IntMatrix) -> None:
        """The black box, the last node that receives anything, is no agent."""
        receiver = self._network.receiver
        super()._note_isolation(ledger * (receiver < receiver[-1])[:, None])


class QueryRecords:
    def __init__(self, plan: QueryPlan, recorder: Recorder) -> None:
        self._plan, self._recorder, self._monitored = plan, recorder, 0
        recorder.closers.append(plan.caller.close)
        if recorder.resumed:
            self._monitored = int(recorder.row.get("monitor_queries", 0))
        self.honest = np.ones(plan.agents, bool)
        if plan.faults:
            self.ledger = (Ledger if plan.network else _BoxLedger)(plan.faults, recorder)
            if plan.faults.honest is not None:
                self.honest = plan.faults.honest[: plan.agents]
        save_split(plan.objective.split, recorder.path)

    def add(self, round: int, seconds: float, arrays: dict[str, Any], sums: dict[str, Any]) -> None:
        """Agents that are not honest, or are `arrays["dead"]`, are left out of the error."""
        plan, metrics = self._plan, dict[str, float]()
        # Unless it is monitored, the objective has no value before the first query.
        if round == 0 and plan.rounds and not plan.monitor:
            return
        x, (queried, queries, asker) = plan.domain.joined(arrays[plan.blocks]), arrays["box.tally"]
        with np.errstate(all="ignore"):
            if not isinstance(plan.solution, str):
                counted = self.honest & ~arrays.get("dead", ~self.honest)[: plan.agents]
                errors = (x - plan.solution)[np.repeat(counted, plan.domain.blocks)]
                metrics["error"] = float(np.square(errors).sum())
            metrics["objective"] = float(queried)
            metrics |= plan.objective.measure(x)
        metrics["queries"] = int(queries)
        if plan.monitor:
            values = plan.caller.monitor(x.copy(), round, max(int(asker), 0))
            self._monitored += 1
            metrics["objective"] = float(np.mean(values))
            metrics |= {"queried": float(queried), "monitor_queries": self._monitored}
        metrics = plan.task.measure(Record(round, x, x, metrics))
        if plan.faults:
            sized = {} if plan.network else {"bytes": self._bytes(arrays["ledger"]).sum(axis=0)}
            messages = self.ledger.add(round, sums | sized)
        else:
            sent = _MESSAGES_A_TURN * round * (plan.agents if plan.method.synchronous else 1)
            messages = {"sent": sent, "delivered": sent}
        metrics["messages"] = messages["sent"]
        if plan.experiment.clock.virtual:
            metrics["time_ms"] = round * plan.experiment.clock.period_us / 1000
        self._recorder.record(round, seconds, metrics, x)
        self._recorder.summary["messages"] |= messages

    def _bytes(self, ledger: IntMatrix) -> IntMatrix:
        """An update, on one of the last edges, is as long as its block."""
        sizes = np.full(len(ledger), 8)
        sizes[-self._plan.agents :] *= self._plan.domain.blocks
        in_bytes: IntMatrix = ledger * sizes[:, None]
        return in_bytes

    def count_steps(self, steps: Ints) -> None:
        least, median, most = np.percentile(steps, [0, 50, 100]).astype(int).tolist()
        self._recorder.summary["steps"] = {"least": least, "median": median, "most": most}

    def finish(self, state: dict[str, Any]) -> None:
        plan = self._plan
        if plan.faults:
            sized = {} if plan.network else {"bytes": self._bytes(state["ledger"])}
            self.ledger.finish(state | sized)
        if plan.experiment.clock.virtual:
            self.count_steps(state["turns"][: plan.agents])
        named = {"theta": plan.domain.padded(plan.domain.joined(state[plan.blocks]), np.nan)}
        for name in (it for it in state if it.startswith("estimator.")):
            named[name.partition(".")[2]] = state[name][: plan.agents]
        if plan.network:
            named["mean_value"] = plan.objective.sign * state["theta"][:, 0]
        self._recorder.save_arrays("state.npz", named)
