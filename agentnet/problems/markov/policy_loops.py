"""The loops inside a policy gradient: playing episodes, and solving for a policy's values.

Tables are S×A×K, for an action's K outcomes.
"""

from agentnet.agent.in_lanes import add_scaled, dot
from agentnet.agent.operation import operation
from agentnet.engine.arrays import Cube, IntCube, Ints, Matrix, Vector
from agentnet.engine.kernels import helper, jit
from agentnet.engine.random import pick, uniform

_BASELINE_STEP = 0.05


@helper
def _reinforce(
    visited: Ints,
    taken: Ints,
    returns: Vector,
    last_state: int,
    discount: float,
    weight: float,
    baseline: Vector,
    credit: Matrix,
) -> None:
    """credit[s_t, a_t] += weight γᵗ (G_t − baseline[s_t]). `returns` comes in as the rewards.

    An episode that was cut short at `last_state` is completed by the baseline. That learns only
    afterwards, because a baseline that had seen the episode would bias the estimate.
    """
    ahead = baseline[last_state] if last_state >= 0 else 0.0
    for step in range(len(returns) - 1, -1, -1):
        ahead = returns[step] + discount * ahead
        returns[step] = ahead
    for step in range(len(returns)):
        credit[visited[step], taken[step]] += weight * (returns[step] - baseline[visited[step]])
        weight *= discount
    for step in range(len(returns)):
        baseline[visited[step]] += _BASELINE_STEP * (returns[step] - baseline[visited[step]])


reinforce = jit(_reinforce)


@operation(
    lambda choices, before, steps, *_: [
        (choices.shape, float),
        (before.shape, float),
        *[(steps.shape, int)] * 2,
        (steps.shape, float),
    ]
)
def rollouts(
    choices: Matrix,
    before: Vector,
    steps: Ints,
    cumulative: Cube,
    successor: IntCube,
    rewards: Cube,
    start: Vector,
    horizon: int,
    episodes: int,
    discount: float,
    key: int,
    credit: Matrix,
    baseline: Vector,
    visited: Ints,
    taken: Ints,
    returns: Vector,
) -> None:
    """The mean of `reinforce` over episodes, and the baseline after them.

    `choices` holds running sums of the policy, and `steps` is as long as the longest episode.
    """
    for state in range(len(choices)):
        baseline[state] = before[state]
        for action in range(choices.shape[1]):
            credit[state, action] = 0.0
    certain, by_outcome, draw = cumulative.shape[2] == 1, int(rewards.shape[2] > 1), 0
    for _ in range(episodes):
        state, step = pick(start, uniform(key, draw)), 0
        draw += 1
        while state >= 0 and step < horizon:
            action = pick(choices[state], uniform(key, draw))
            outcome = 0 if certain else pick(cumulative[state, action], uniform(key, draw + 1))
            visited[step], taken[step] = state, action
            returns[step] = rewards[state, action, outcome * by_outcome]
            state = successor[state, action, outcome]
            step, draw = step + 1, draw + 2
        _reinforce(visited, taken, returns[:step], state, discount, 1 / episodes, baseline, credit)


@helper
def _solve_both_ways(system: Vector, band: int, values: Vector, occupancy: Vector) -> None:
    """values ← M⁻¹ values and occupancy ← M⁻ᵀ occupancy, by LU in place with 1/U on the diagonal.

    M = I − γP is diagonally dominant, so it needs no pivoting, and keeps its band.
    """
    size = len(values)
    for pivot in range(size):
        corner, reach = pivot * size + pivot, min(band, size - 1 - pivot)
        system[corner] = inverse = 1.0 / system[corner]
        for below in range(corner + size, corner + (reach + 1) * size, size):
            if system[below] != 0.0:
                system[below] *= inverse
                add_scaled(-system[below], system, corner + 1, system, below + 1, reach)
    for row in range(size):
        corner, before, after = row * size + row, min(band, row), min(band, size - 1 - row)
        values[row] -= dot(system, corner - before, values, row - before, before)
        occupancy[row] *= system[corner]
        add_scaled(-occupancy[row], system, corner + 1, occupancy, row + 1, after)
    for row in range(size - 1, -1, -1):
        corner, before, after = row * size + row, min(band, row), min(band, size - 1 - row)
        values[row] -= dot(system, corner + 1, values, row + 1, after)
        values[row] *= system[corner]
        add_scaled(-occupancy[row], system, corner - before, occupancy, row - before, before)


@operation(
    lambda policy, *_: [
        (policy.shape, float),
        *[((len(policy),), float)] * 2,
        ((len(policy) ** 2,), float),
    ]
)
def evaluate_policy(
    policy: Matrix,
    rewards: Matrix,
    probability: Cube,
    successor: IntCube,
    start: Vector,
    discount: float,
    band: int,
    action_values: Matrix,
    values: Vector,
    occupancy: Vector,
    system: Vector,
) -> None:
    """Q, V and Σ_t γᵗ P(s_t = s). No move goes further than `band` in the states' numbering."""
    states, actions, outcomes = probability.shape
    for state in range(states):
        line = system[state * states : (state + 1) * states]
        line[max(0, state - band) : state + band + 1] = 0.0
        line[state] = 1.0
        values[state], occupancy[state] = 0.0, start[state]
        for action in range(actions):
            weight = discount * policy[state, action]
            values[state] += policy[state, action] * rewards[state, action]
            for outcome in range(outcomes):
                following = successor[state, action, outcome]
                if following >= 0:
                    line[following] -= weight * probability[state, action, outcome]
    _solve_both_ways(system, band, values, occupancy)
    for state in range(states):
        for action in range(actions):
            ahead = 0.0
            for outcome in range(outcomes):
                following = successor[state, action, outcome]
                if following >= 0:
                    ahead += probability[state, action, outcome] * values[following]
            action_values[state, action] = rewards[state, action] + discount * ahead
