"""The proximal point of a logistic loss, by Newton's method."""

import math

from agentnet.agent.in_lanes import add_scaled, dot
from agentnet.agent.operation import operation
from agentnet.agent.operations import solve
from agentnet.engine.arrays import Ints, Matrix, Vector
from agentnet.engine.kernels import helper

_MOST_STEPS, _MOST_HALVINGS = 500, 100
_solve = solve.loop


@helper
def _objective(signed: Matrix, ridge: float, centre: Vector, x: Vector, doubts: Vector) -> float:
    """It leaves each record's 1/(1 + exp(sᵀx)) in `doubts`."""
    value = 0.0
    for at in range(len(x)):
        value += ridge * (x[at] - centre[at]) ** 2 / 2
    for record in range(len(signed)):
        margin = dot(signed[record], 0, x, 0, len(x))
        odds = math.exp(-abs(margin))
        value += math.log1p(odds) - min(margin, 0.0)
        doubts[record] = (odds if margin > 0.0 else 1.0) / (1.0 + odds)
    return value


@operation(
    lambda signed, ridge, centre: [
        *[(centre.shape, float)] * 2,
        *[((len(centre), 1), float)] * 2,
        *[(centre.shape * 2, float)] * 2,
        ((1,), int),
        (signed.shape[:1], float),
    ]
)
def logistic_prox(
    signed: Matrix,
    ridge: float,
    centre: Vector,
    x: Vector,
    trial: Vector,
    downhill: Matrix,
    step: Matrix,
    curvature: Matrix,
    upper: Matrix,
    regular: Ints,
    doubts: Vector,
) -> None:
    """x = argmin Σ log(1 + exp(−sᵀx)) + ridge ‖x − centre‖²/2, over the rows s of `signed`."""
    size = len(x)
    for at in range(size):
        x[at] = centre[at]
    value = _objective(signed, ridge, centre, x, doubts)
    for _ in range(_MOST_STEPS):
        for row in range(size):
            downhill[row, 0] = ridge * (centre[row] - x[row])
            for column in range(size):
                curvature[row, column] = ridge * (row == column)
        for record in range(len(signed)):
            doubt = doubts[record]
            for row in range(size):
                pull = doubt * signed[record, row]
                downhill[row, 0] += pull
                add_scaled((1.0 - doubt) * pull, signed[record], 0, curvature[row], 0, size)
        _solve(curvature, downhill, step, regular, upper)
        gain, before = 0.0, value
        for at in range(size):
            gain += downhill[at, 0] * step[at, 0]
        for halvings in range(_MOST_HALVINGS):
            for at in range(size):
                trial[at] = x[at] + step[at, 0] * 0.5**halvings
            # The slack lets the last steps through, whose gain is below rounding error.
            value = _objective(signed, ridge, centre, trial, doubts)
            if not value > before * (1 + 1e-12) - gain * 0.5**halvings / 4:
                break
        for at in range(size):
            x[at] = trial[at]
        if not gain > 1e-16 * before:
            return
