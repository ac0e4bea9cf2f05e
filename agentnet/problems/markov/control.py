"""The values of policies, their gradients, and the best that can be done."""

from dataclasses import replace

import numpy as np

from agentnet.engine.arrays import Cube, Matrix, Vector
from agentnet.problems.answers import TOO_LARGE, UNMOVED
from agentnet.problems.markov.model import Mdp, Moves
from agentnet.problems.markov.visits import PASSED_THROUGH, NoAnswer, visits_of

_USUAL_IMPROVEMENTS = 10


def softmax(logits: Matrix) -> Matrix:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    policy: Matrix = weights / weights.sum(axis=-1, keepdims=True)
    return policy


def _log(policy: Matrix) -> Matrix:
    return np.asarray(np.log(np.where(policy > 0, policy, 1)))


def greedy(values: Matrix) -> Matrix:
    """The policy that takes the first action of highest value."""
    return np.asarray(np.arange(values.shape[1]) == values.argmax(axis=1)[:, None], float)


class PolicyValue:
    """One S×A policy in each task, for the rewards r − `entropy` log π."""

    def __init__(self, mdp: Mdp, policy: Matrix, discount: float, entropy: float = 0.0) -> None:
        if entropy:
            mdp = mdp.paying(mdp.expected_reward - entropy * _log(policy))
        self._mdp, self._policy, self._discount = mdp, policy, discount
        self._moves = Moves(mdp, policy)
        reward = (mdp.expected_reward * policy).sum(axis=2, keepdims=True)
        self.values = self._moves.solve(discount, reward)[..., 0]

    def from_start(self) -> Vector:
        """V_t(ρ_t)"""
        return np.vecdot(self._mdp.start, self.values)  # type: ignore[no-any-return]

    def action_values(self) -> Cube:
        return self._mdp.expected_reward + self._discount * self._mdp.following(self.values)

    def occupancy(self) -> Matrix:
        """T×S: Σ_k γᵏ P(s_k = s)."""
        start = self._mdp.start[..., None]
        return self._moves.solve(self._discount, start, transposed=True)[..., 0]

    def gradient(self) -> Cube:
        """T×S×A: the derivative of V_t(ρ_t) in the logits of a softmax policy."""
        advantages = self.action_values() - self.values[..., None]
        return self.occupancy()[..., None] * self._policy * advantages


def record_count(mdp: Mdp | str) -> int | None:
    """Fewer records by default where each plays episodes or solves large systems."""
    if isinstance(mdp, str) or mdp.work > 1e8:
        return 20
    return 50 if mdp.tasks * mdp.states**2 > 5000 else None


def scoring_work(mdp: Mdp | str) -> float:
    """About how many operations a policy's value takes, NumPy's overheads included."""
    return np.inf if isinstance(mdp, str) else 1e5 + mdp.work


def barrier_gradient(policy: Matrix, regularization: float) -> Matrix:
    states, actions = policy.shape
    return np.asarray(regularization / states * (1 / actions - policy))


def optimal_action_values(mdp: Mdp, discount: float) -> Matrix:
    """Q* of a single task, by policy iteration."""
    if not mdp.affords(_USUAL_IMPROVEMENTS):
        raise NoAnswer(TOO_LARGE)
    # From the uniform policy, every reward is felt everywhere at once, however far away it is.
    policy = np.full((mdp.states, mdp.actions), 1 / mdp.actions)
    for _ in range(100 * _USUAL_IMPROVEMENTS):
        values: Matrix = PolicyValue(mdp, policy, discount).action_values()[0]
        gain = values.max(axis=1) - np.vecdot(policy, values)
        better = gain > 1e-13 * abs(values).max()
        if not better.any():
            return values
        policy = np.where(better[:, None], greedy(values), policy)
    raise NoAnswer(TOO_LARGE)


def _soft_optimal_values(mdp: Mdp, discount: float, entropy: float) -> Vector:
    """V* of a single task with an entropy bonus, by soft policy iteration."""
    if not mdp.affords(_USUAL_IMPROVEMENTS):
        raise NoAnswer(TOO_LARGE)
    values = np.zeros((1, mdp.states))
    for _ in range(100 * _USUAL_IMPROVEMENTS):
        policy = softmax((mdp.expected_reward + discount * mdp.following(values))[0] / entropy)
        before, values = values, PolicyValue(mdp, policy, discount, entropy).values
        if abs(values - before).max() <= 1e-10 * abs(values).max():
            return np.asarray(values[0])
    raise NoAnswer(TOO_LARGE)


def best_mean_value(mdp: Mdp, discount: float, entropy: float) -> float | None:
    """The most that one policy can earn on average, if the tasks differ only in their rewards."""
    if not (mdp.has_one_dynamics and (mdp.start == mdp.start[0]).all()):
        return None
    one = replace(mdp.task(0), reward=mdp.mean(mdp.expected_reward)[None, ..., None])
    try:
        if entropy:
            return float(one.start[0] @ _soft_optimal_values(one, discount, entropy))
        return float(one.start[0] @ optimal_action_values(one, discount).max(axis=1))
    except NoAnswer:
        return None


def q_learning_answer(chains: Mdp, discount: float) -> Vector:
    """Q* of the blend of the tasks, each weighted at (s, a) by how often it is tried there.

    `chains` are the tasks under their behaviour policies.
    """
    if not chains.affords(3):
        raise NoAnswer(TOO_LARGE)
    visits = [visits_of(chains.task(index)) for index in range(chains.tasks)]
    laws = (np.array([entry.law for entry in visits]) * chains.weights[:, None])[..., None]
    reached = np.any([entry.reached for entry in visits], axis=0)
    if (reached & ~np.any([entry.recurrent for entry in visits], axis=0)).any():
        raise NoAnswer(PASSED_THROUGH)
    mass = laws[..., None] * chains.probability
    tries = mass.sum(axis=(0, 3))
    if not tries[reached].all():
        state, action = np.argwhere(reached[:, None] & (tries == 0))[0]
        raise NoAnswer(f"no agent keeps trying action {action} in state {state}")
    tries[~reached] = 1

    def side_by_side(table: Cube) -> Cube:
        return np.moveaxis(table, 0, 2).reshape(1, *tries.shape, -1)

    reward = (laws * chains.expected_reward).sum(axis=0) / tries
    blend = Mdp(
        side_by_side(mass / tries[..., None]),
        side_by_side(chains.successor),
        reward[None, ..., None],
        chains.start[:1],
        chains.horizon[:1],
    )
    return np.where(reached[:, None], optimal_action_values(blend, discount), UNMOVED).ravel()
