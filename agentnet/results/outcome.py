"""How a run ended, judged from its records alone.

Stretches of a run are shares of its rounds, since records may be unevenly spaced.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentnet.engine.arrays import Vector

AT_THE_ANSWER = "at the answer"
IMPROVING = "still improving"
NOISE_FLOOR = "at a noise floor"
WRONG_VALUE = "agreed on a wrong value"
NEVER_AGREED = "never agreed"
GROWING = "growing"
# Without an answer to measure against, no more than this can be said.
SETTLED = "settled"
CHANGING = "still changing"
UNKNOWN = "too few records"
TOO_NOISY = "too noisy to tell"
TROUBLING = (WRONG_VALUE, NEVER_AGREED, GROWING)

# Columns that are 0 at the answer, the most telling first.
GAPS = ("error", "suboptimality", "optimality_gap", "projected_bellman_error")
# What is watched where no answer is known: the first of these that a run has.
_SCORES = ("objective", "return", "reward")
_FEWEST_RECORDS = 4
# Shares of a squared distance: ten digits are as good as exact, and six are for one still falling.
_EXACT, _NEARLY_EXACT = 1e-20, 1e-12
# Agents that are within a tenth of θ's size of each other have agreed on something.
_AGREED = 1e-2
_BLOWN_UP = 1e6
# Beyond this length of θ, a step of ordinary size is lost to rounding.
_HUGE = 1e15
# A floor is put down to noise if it wanders by this share of its height, and is not far up.
_WANDERING = 0.1
_HALVINGS = 0.5 ** np.arange(6)


class Outcome(NamedTuple):
    verdict: str
    reason: str

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def outcome(
    metrics: Mapping[str, Vector],
    theta: NDArray[np.float64] | None = None,
    target: Mapping[str, float] | None = None,
    *,
    step_shrinks: bool = False,
) -> Outcome:
    """`theta`, the last, tells how small a distance rounding allows. `target` is `stop`."""
    columns = {name: _Column.of(metrics, name) for name in (*GAPS, "disagreement", *_SCORES)}
    found = {name: column for name, column in columns.items() if column}
    for column in found.values():
        if not np.isfinite(column.values[-1]):
            return Outcome(GROWING, f"the {column.name} has overflowed")
    found = {name: column.finite() for name, column in found.items()}
    with np.errstate(all="ignore"):
        # The median leaves out Byzantine agents.
        size = 0.0 if theta is None else float(np.median(np.square(np.atleast_2d(theta)).sum(1)))
        size = size if np.isfinite(size) else 0.0
        for name in GAPS:
            if name in found:
                goal = (target or {}).get(name)
                if goal is not None and found[name].values[-1] <= goal:
                    # Only the error is measured at each agent, and not at their mean.
                    apart = name != "error" and _disagreeing(found.get("disagreement"), size)
                    reached = f"the {found[name].name} reached {goal:g}"
                    return apart or Outcome(AT_THE_ANSWER, reached)
        if gap := next((found[name] for name in GAPS if name in found), None):
            return _against_the_answer(gap, found.get("disagreement"), size, step_shrinks)
        score = next((found[name] for name in _SCORES if name in found), None)
        return _without_an_answer(
            score, found.get("disagreement"), size, black_box="queries" in metrics
        )


class _Column(NamedTuple):
    name: str
    rounds: Vector
    values: Vector

    @classmethod
    def of(cls, metrics: Mapping[str, Vector], name: str) -> "_Column | None":
        """None for a column that is absent or empty."""
        if name not in metrics or np.isnan(metrics[name]).all():
            return None
        return cls(
            "squared error" if name == "error" else name.replace("_", " "),
            metrics["round"],
            metrics[name],
        )

    def finite(self) -> "_Column":
        kept = np.isfinite(self.values)
        return _Column(self.name, self.rounds[kept], self.values[kept])

    @property
    def level(self) -> float:
        return level(self.rounds, self.values)

    @property
    def too_short(self) -> bool:
        return len(self.values) < _FEWEST_RECORDS

    @property
    def has_blown_up(self) -> bool:
        """Far beyond its start, and still beyond all of its first half."""
        sizes = np.abs(self.values)
        start = sizes[sizes > 0][:1].sum()
        first_half = sizes[self.rounds <= self.rounds[-1] / 2].max(initial=0)
        return bool(sizes[-1] > max(_BLOWN_UP * start, 10 * first_half))

    def trend(self, *, logarithmic: bool = True) -> str:
        return trend(self.rounds, self.values, logarithmic=logarithmic)

    def course(self, way: str = "") -> str:
        """Such as `the objective went from 3 to 1 since round 50`.

        Noise may hide a distance's `way` in the second half, so it is told from where it shows.
        """
        ends = np.searchsorted(self.rounds, self.rounds[-1] * _HALVINGS[1:], "right").clip(1)
        earlier = [(level(self.rounds[:end], self.values[:end]), end) for end in ends]
        sign = {"rising": 1, "falling": -1}.get(way, 0)
        clear = (it for it in earlier if sign * (self.level - it[0]) > min(self.level, it[0]) / 2)
        before, half = next(clear, earlier[0]) if sign else earlier[0]
        digits = next((n for n in range(3, 9) if f"{before:.{n}g}" != f"{self.level:.{n}g}"), 3)
        return (
            f"the {self.name} went from {before:.{digits}g} to {self.level:.{digits}g} "
            f"since round {self.rounds[half - 1]:,.0f}"
        )


def _against_the_answer(
    gap: _Column, disagreement: _Column | None, size: float, step_shrinks: bool
) -> Outcome:
    start, end, squared = gap.values[0], gap.level, gap.name == "squared error"
    # A difference of objectives has half the digits of a distance, and no tie to θ's size.
    exact = _EXACT * max(start, size) if squared else _NEARLY_EXACT * start
    apart = disagreement.level if disagreement else 0.0
    way = "" if gap.too_short else gap.trend()
    if end <= exact or (way == "falling" and end <= _NEARLY_EXACT * start):
        if not squared and (unsettled := _disagreeing(disagreement, size)):
            return unsettled
        return Outcome(AT_THE_ANSWER, f"the {gap.name} is {end:.3g}, from {start:.3g}")
    is_low = not gap.too_short and end < 10 * max(start, size if squared else 0)
    wanders = is_low and _wanders(gap.rounds, gap.values / end)
    # Disagreement follows any step closely, the user's own too, however noisy the error is.
    shrinks = step_shrinks or (disagreement is not None and _keeps_falling(disagreement))
    if shrinks and is_low and not _is_monotone(tail(gap.rounds, gap.values)):
        way = _trend_over_doublings(gap, way, wanders=wanders)
        if wanders and way == "level":
            where = f"the {gap.name} wanders about {end:.3g}, from {start:.3g}"
            return Outcome(TOO_NOISY, f"{where}, and the step is still shrinking")
    if way == "rising" or gap.has_blown_up:
        return Outcome(GROWING, gap.course("rising"))
    if gap.too_short:
        return Outcome(UNKNOWN, f"the {gap.name} went from {start:.3g} to {end:.3g}")
    if way == "falling":
        return Outcome(IMPROVING, gap.course(way))
    if not squared and (unsettled := _disagreeing(disagreement, size)):
        return unsettled
    share = f", and {min(apart / end, 1):.0%} of it is disagreement" * (squared and apart > end / 2)
    where = f"{end:.3g}, from {start:.3g}{share}"
    if wanders:
        return Outcome(NOISE_FLOOR, f"the {gap.name} wanders about {where}")
    return Outcome(NEVER_AGREED if share else WRONG_VALUE, f"the {gap.name} stays at {where}")


def _trend_over_doublings(gap: _Column, way: str, *, wanders: bool) -> str:
    """Under a shrinking step noise has no floor, and strays too long for half a run to tell."""
    *before, last = _levels(gap.rounds, gap.values)[-4:]
    if way == "rising":
        return way if last > 1.3 * np.mean(before) else "level"
    if wanders:
        return "falling" if last < min(np.mean(before) / 1.8, 1.2 * before[-1]) else "level"
    return way if last < np.mean(before) / 1.1 else "level"


def _keeps_falling(column: _Column) -> bool:
    levels = _levels(column.rounds, column.values)[-4:]
    return bool((levels[1:] < levels[:-1] / 1.5).all())


def _wanders(rounds: Vector, values: Vector) -> bool:
    """Through the second half and to the end: a fault that has passed is no noise."""
    half, last = stretch(rounds, values, 0.5), tail(rounds, values)
    return bool(
        not _is_monotone(last)
        and half.std() > _WANDERING * half.mean()
        and last.std() > _WANDERING / 2 * last.mean()
    )


def _disagreeing(disagreement: _Column | None, size: float) -> Outcome | None:
    """How agents that are still far apart are doing."""
    if disagreement is None or disagreement.too_short:
        return None
    peak, end = disagreement.values.max(), disagreement.level
    if end <= _EXACT * max(peak, size):
        return None
    way = disagreement.trend()
    if end <= _AGREED * (size or peak):
        return None
    if way == "level":
        return Outcome(NEVER_AGREED, f"the disagreement stays at {end:.3g}")
    return Outcome(GROWING if way == "rising" else IMPROVING, disagreement.course())


def _without_an_answer(
    objective: _Column | None, disagreement: _Column | None, size: float, *, black_box: bool
) -> Outcome:
    """Only a black box's objective is known to be better when lower."""
    columns = [column for column in (objective, disagreement) if column]
    # A return may well be a million times its first value.
    for column in filter(None, (objective if black_box else None, disagreement)):
        # Agents that grow together stay close for their size, but not to within rounding.
        if column.has_blown_up and column.level > max(_EXACT * size * (not black_box), 0):
            return Outcome(GROWING, column.course())
    if objective is None and size > _HUGE**2:
        return Outcome(GROWING, f"θ has reached a length of {size**0.5:.3g}")
    if not columns or any(column.too_short for column in columns):
        return Outcome(UNKNOWN, "no trend can be seen, and no answer is known")
    if unsettled := _disagreeing(disagreement, size):
        return unsettled
    if objective is None:
        return Outcome(SETTLED, "the agents agree, and no answer is known")
    way = objective.trend(logarithmic=False)
    if way == "level":
        stays = f"the {objective.name} stays at {objective.level:.3g}"
        return Outcome(SETTLED, f"{stays}; no answer is known")
    if black_box:
        return Outcome(GROWING if way == "rising" else IMPROVING, objective.course())
    return Outcome(CHANGING, objective.course())


Trend = Literal["falling", "level", "rising"]

# Noisy final values are means over this last share of the rounds.
TAIL = 0.2
_FEWEST_FOR_NOISE = 5
# Noise puts this many records in order once in 360 times.
_FEWEST_FOR_SMOOTH = 6
# A smooth series is level once less than this share of its value is left to change.
_LEFT_TO_CHANGE = 0.05
_ROUNDING = 1e-7
_STEEP = 30
_STANDARD_ERRORS = 3.0
# A series remembers if its second half is correlated, and worth few independent records.
_REMEMBERING, _FEW_INDEPENDENT = 0.5, 15


def stretch(rounds: Vector, values: Vector, start: float, end: float = 1.0) -> Vector:
    """The values between two shares of the run. Without a record there, the line across it."""
    low, high = start * rounds[-1], end * rounds[-1]
    inside = values[(rounds > low) & (rounds <= high)]
    return inside if len(inside) else np.array([np.interp((low + high) / 2, rounds, values)])


def tail(rounds: Vector, values: Vector) -> Vector:
    """The last fifth of the run; if that has few records, more of its second half."""
    wanted = max(len(stretch(rounds, values, 1 - TAIL)), _FEWEST_FOR_NOISE)
    return stretch(rounds, values, 0.5)[-wanted:]


def is_noisy(rounds: Vector, values: Vector) -> bool:
    """Whether the tail goes up and down by more than it moves on."""
    late = tail(rounds, values)
    if len(late) < _FEWEST_FOR_NOISE or not np.isfinite(late).all() or _is_monotone(late):
        return False
    # An oscillation on the way down is no noise about a level.
    before = values[-2 * len(late) : -len(late)]
    if late.min() > 0 and np.median(before / 2) / _STEEP > np.median(late / 2):
        return False
    late = np.log(late) if late.min() > 0 else late / np.abs(late).max()
    change, residuals = _fit(rounds[-len(late) :], late)
    return bool(4 * residuals.std() > max(abs(change), _ROUNDING))


def mean(values: Vector) -> float:
    """Safe from overflow."""
    with np.errstate(invalid="ignore"):
        return float((values / len(values)).sum())


def level(rounds: Vector, values: Vector) -> float:
    """The tail's mean if it is noisy, and else the last value."""
    return mean(tail(rounds, values)) if is_noisy(rounds, values) else float(values[-1])


def trend(rounds: Vector, values: Vector, *, logarithmic: bool) -> Trend:
    """Of finite values. `logarithmic` is for distances, whose ratios matter."""
    values = values / (float(np.abs(values).max()) or 1.0)
    # An objective's zero is arbitrary, so its changes are measured by how far it has come.
    unit = 1.0 if logarithmic else float(np.abs(values - values[0]).max()) or 1.0
    if logarithmic:
        values = np.log(np.maximum(values, np.finfo(float).tiny))
    latest = values[1:][-max(len(stretch(rounds, values, 0.6)), _FEWEST_FOR_SMOOTH) :]
    if len(values) <= _FEWEST_FOR_NOISE or _is_monotone(latest):
        change = _change_to_come(rounds, values / unit)
    else:
        change = _change_above_noise(rounds, values / unit)
        if logarithmic and change > 0 and _is_an_excursion(rounds, values):
            change = 0.0
    return "level" if abs(change) < _LEFT_TO_CHANGE else "rising" if change > 0 else "falling"


def _levels(rounds: Vector, values: Vector) -> Vector:
    """The median over each doubling of the rounds. The last is of the second half."""
    return np.array([np.median(stretch(rounds, values, end / 2, end)) for end in _HALVINGS[::-1]])


def _is_an_excursion(rounds: Vector, logarithms: Vector) -> bool:
    """A late rise that is neither large nor has lasted, as any floor has now and then."""
    levels = _levels(rounds, logarithms)
    late = np.median(tail(rounds, logarithms))
    return bool(levels[-1] - levels.min() < np.log(1.5) and late - levels.min() < np.log(5))


def _change_to_come(rounds: Vector, values: Vector) -> float:
    """The last quarter's change and all later ones, if they shrink as the last two did."""
    quarter = max(rounds[-1] / 4, rounds[-1] - rounds[-2])
    before, last = np.diff(np.interp(rounds[-1] - quarter * np.array([2, 1, 0]), rounds, values))
    if abs(last) < _ROUNDING:
        return 0.0
    if before * last <= 0:
        return float(last)
    return float(last / (1 - last / before) if abs(last) < abs(before) else last * np.inf)


def _change_above_noise(rounds: Vector, values: Vector) -> float:
    """The change as the rounds double, or 0 if noise explains it."""
    count = max(len(stretch(rounds, values, 0.5)), _FEWEST_FOR_NOISE)
    change, residuals = _fit(rounds[-count:], values[-count:])
    error, correlation = _standard_error(residuals)
    levels = _levels(rounds, values)
    # A floor forgets its excursions from one record to the next. A random walk keeps them, and
    # so does an average under a decaying step.
    independent = count * (1 - correlation) / (1 + correlation)
    remembers = correlation > _REMEMBERING and independent < _FEW_INDEPENDENT
    # A random walk strays ever further, though it may just now be on its way back.
    rise = float(np.median(tail(rounds, values)) - min(levels))
    if remembers and rise > max(np.log(3), -change):
        return rise
    # A slope's error over a stretch is √12 times that of its mean.
    if abs(change) > _STANDARD_ERRORS * np.sqrt(12) * error:
        return change
    # Slower trends show only over several doublings.
    first, second, third = np.diff(levels[-4:])
    steady = float(second + third) / 2
    power_law = (
        min(first * steady, second * steady) > 0
        and third * np.sign(steady) > max(2 * error, abs(steady) / 4)
        and abs(steady) > _STANDARD_ERRORS * error
        and abs(change - third) < 2 * np.sqrt(12) * error + abs(third) / 2
    )
    halved = max(second + third, (first + second + third) / 2) < -np.log(2)
    return steady if power_law or (remembers and halved and third < -np.log(1.2)) else 0.0


def _fit(rounds: Vector, values: Vector) -> tuple[float, Vector]:
    """The change along the least-squares line, and the residuals."""
    x = (rounds - rounds.mean()) / np.ptp(rounds)
    change = x @ values / (x @ x)
    return float(change), values - values.mean() - change * x


def _standard_error(residuals: Vector) -> tuple[float, float]:
    """Of their mean, and the correlation of successive ones, which makes them count as fewer."""
    if not (power := residuals @ residuals):
        return 0.0, 0.0
    correlation = max(float(residuals[1:] @ residuals[:-1] / power), 0.0)
    independent = max(len(residuals) * (1 - correlation) / (1 + correlation), 3)
    freedom = len(residuals) - 2
    # Roughly Student's allowance for a variance that is itself estimated.
    return float(np.sqrt(power / freedom / independent) * (1 + 3 / freedom)), correlation


def _is_monotone(values: Vector) -> bool:
    steps = np.diff(values / 2)
    return bool((steps <= 0).all() or (steps >= 0).all())
