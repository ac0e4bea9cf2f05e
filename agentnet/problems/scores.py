"""A problem's scores at the θ that agents really hold, and not only at their mean."""

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from agentnet.engine.arrays import Ints, Matrix
from agentnet.engine.part import Setting
from agentnet.engine.random import generator
from agentnet.problems.base import Record, Task

BY_EACH = "_by_each"

# How many agents are scored beside θ̄, and in place of it; and the operations that a record may add.
_MOST_BESIDE, _MOST_ALONE, _COSTLY_ALONE = 8, 100, 16
_WORK_A_RECORD = 1e6
# The mean of equal rows may differ from them by this much.
_ROUNDING = 1e-15


def with_own_scores(task: Task, setting: Setting, *, alone: bool, taken: Container[str]) -> Task:
    """Beside each column X, add X_by_each: the mean of X over the agents, each at its own θ.

    Agents that are `alone` share nothing, so θ̄ means nothing, and X is that mean too. The user's
    own metrics keep the names that they have `taken`. A problem with no `main_scores` scores
    each agent itself.
    """
    if task.measure is Task.measure or task.main_scores == ():
        return task
    honest = setting.agents - len(setting.liars)
    affordable = 1 if task.rows else max(1, int(_WORK_A_RECORD / max(task.score_work, 1)))
    if alone:
        count = _MOST_ALONE if affordable >= _MOST_BESIDE else _COSTLY_ALONE
    else:
        count = min(affordable, _MOST_BESIDE)
    last_count = max(count, _MOST_BESIDE)
    # Not evenly spaced: agent i has task i mod T.
    order = generator(setting.seed, "scored agents").permutation(honest)

    @lru_cache(maxsize=2)
    def sampled(agents: int, count: int) -> Ints:
        return np.sort(order[order < agents][:count])

    def score(record: Record) -> dict[str, Any]:
        row = task.measure(record)
        if task.suboptimality and "suboptimality" not in taken:
            row["suboptimality"] = task.suboptimality(record.mean, row["objective"])
        return row

    def scores(record: Record, own: Matrix) -> dict[str, list[float]]:
        """Of θ̄, then of each of `own`. Together where they can be: a call costs more than a θ."""
        if not task.scores_rows:
            each = (Record(record.round, it[None], it, record.arrays) for it in own)
            rows = [score(record), *map(score, each)]
            return {name: [row.get(name, np.nan) for row in rows] for name in rows[0]}
        points, columns = np.concatenate([record.mean[None], own]), dict[str, list[float]]()
        for first in range(0, len(points), affordable):
            some = points[first : first + affordable]
            for name, values in score(Record(record.round, some, some, record.arrays)).items():
                columns.setdefault(name, []).extend(values.tolist())
        return columns

    def measure(record: Record) -> dict[str, float]:
        scored = last_count if record.round == setting.rounds else count
        rows = record.theta.take(sampled(len(record.theta), scored), axis=0)
        at_mean = (abs(rows - record.mean) <= _ROUNDING * abs(rows)).all(axis=1)
        columns = scores(record, apart := rows.compress(~at_mean, axis=0))
        shared = {name: values[0] for name, values in columns.items()}
        alike = len(rows) - len(apart) if len(rows) else 1
        # A problem may give the mean over all agents itself, where that is cheap.
        means = {
            name: shared.get(name + BY_EACH, sum([first] * alike + own) / (alike + len(own)))
            for name, (first, *own) in columns.items()
            if not name.endswith(BY_EACH)
        }
        shown = [name for name in means if task.main_scores is None or name in task.main_scores]
        return shared | (means if alone else {}) | {name + BY_EACH: means[name] for name in shown}

    notes = list(task.notes)
    sample = "" if count >= honest else f" for a fixed sample of {count} of the {honest:,} agents"
    if sample and count < last_count:
        sample += f", and for {min(last_count, honest)} in the last record"
    if alone:
        notes.append(f"agents do not communicate, so scores are means at their own θ{sample}")
    elif sample:
        notes.append(f"columns that end in `{BY_EACH}` are means at an agent's own θ{sample}")
    return replace(task, measure=measure, scores_rows=False, notes=notes)
