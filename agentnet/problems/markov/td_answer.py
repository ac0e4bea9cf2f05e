"""The point that TD(λ) converges to: Aθ* = b, with A = E z(φ − γφ')ᵀ and b = E z r."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from agentnet.engine.arrays import Cube, Flags, Matrix, Vector
from agentnet.problems.answers import MOST_WORK, TOO_LARGE, UNMOVED, times, unique_solution
from agentnet.problems.markov.model import Mdp, Moves
from agentnet.problems.markov.visits import (
    PASSED_THROUGH,
    NoAnswer,
    Visits,
    always_ends,
    sum_over_steps,
    visits_of,
)


class TdAnswer:
    """States are visited as in `chains`, and valued as in `targets`. Raises NoAnswer.

    Both are the same tasks under policies. `features` is None for a table.
    """

    def __init__(
        self, chains: Mdp, targets: Mdp, features: Matrix | None, discount: float, decay: float
    ) -> None:
        if not chains.affords(4):
            raise NoAnswer(TOO_LARGE)
        self._discount, self._weights = discount, chains.weights
        self._features, self._decay, self._on_policy = features, decay, targets is chains
        self._chains = [chains.task(index) for index in range(chains.tasks)]
        self._targets = [targets.task(index) for index in range(chains.tasks)]
        self._visits = [visits_of(chain) for chain in self._chains]
        self._rewards = targets.expected_reward.sum(axis=2)
        self._reached = np.any([visits.reached for visits in self._visits], axis=0)
        if discount == 1 and not all(
            always_ends(chain, visits.reached)
            for chain, visits in zip(self._targets, self._visits, strict=True)
        ):
            raise NoAnswer("with `discount: 1`, values are unbounded unless every episode ends")

    def values(self) -> tuple[Vector, Vector] | None:
        """The visit law and the true values on it, if all agents have the same chain."""
        if len(self._chains) > 1:
            return None
        chain, visits = self._targets[0], self._visits[0]
        moves = Moves(chain, visits.reached[:, None]) if self._discount == 1 else Moves(chain)
        return visits.law, moves.solve(self._discount, self._rewards[..., None]).ravel()

    def solution(self) -> Vector:
        settled = np.any([visits.recurrent for visits in self._visits], axis=0)
        passed_through = bool((self._reached & ~settled).any())
        if self._features is None:
            if passed_through:
                raise NoAnswer(PASSED_THROUGH)
            if (exact := self.values()) is not None:
                return np.where(self._reached, exact[1], UNMOVED)
        moved, _, slope, intercept = self._system
        solution = np.full(len(moved), UNMOVED)
        if moved.any():
            if (found := unique_solution(slope, intercept)) is None:
                dependent = "the features are linearly dependent on the states that are visited"
                raise NoAnswer(PASSED_THROUGH if passed_through else dependent)
            solution[moved] = found
        return solution

    def projected_bellman_error(self) -> Callable[[Any], Any]:
        """θ ↦ (b − Aθ)ᵀ C⁺ (b − Aθ), with C = E φφᵀ and each expectation averaged over agents."""
        moved, basis, slope, intercept = self._system
        law = self._weights @ [visits.law for visits in self._visits]
        covariance = (basis.T * law) @ basis
        # Scaled, so that the features' units do not decide which directions count as dependent.
        scale = np.sqrt(np.diagonal(covariance))
        scale[scale == 0] = 1
        variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
        kept = variances > 1e-12 * variances.max(initial=0)
        whiten = (axes[:, kept] / np.sqrt(variances[kept] * self._weights.sum())).T / scale
        return lambda theta: np.square(
            times(whiten, intercept - times(slope, theta.compress(moved, -1)))
        ).sum(axis=-1)

    @cached_property
    def _system(self) -> tuple[Flags, Matrix, Matrix, Vector]:
        """The coordinates that steps move, and for those: Φ, and the tasks' sums of A and b."""
        states, features = len(self._reached), self._features
        dimension = states if features is None else features.shape[1]
        if (len(self._chains) * states + dimension) * dimension**2 > MOST_WORK:
            raise NoAnswer(TOO_LARGE)
        table = np.eye(states) if features is None else features
        moved = np.asarray(table[self._reached].any(axis=0))
        basis = table[None, :, moved]
        slope, intercept = np.zeros((moved.sum(),) * 2), np.zeros(moved.sum())
        tasks = zip(self._targets, self._visits, self._rewards, self._weights, strict=True)
        for target, visits, reward, weight in tasks:
            moves = visits.moves if self._on_policy else Moves(target, visits.recurrent[:, None])
            traces = weight * _mean_traces(target, visits, moves, basis, self._decay)[0].T
            slope += traces @ (basis - self._discount * moves.times(basis))[0]
            intercept += traces @ reward
        return moved, basis[0], slope, intercept


def _mean_traces(chain: Mdp, visits: Visits, moves: Moves, basis: Cube, decay: float) -> Cube:
    """Row s is the long-run mean of z at the steps that leave s, times their share of all steps.

    The importance ratios in z make it move as under the target policy, which has `moves`.
    """
    weighted = visits.law[:, None] * basis
    if decay == 0:
        return weighted
    if not chain.horizon[0]:
        return moves.solve(decay, weighted, transposed=True)

    # A time limit resets the trace, so step the law (column 0) and the traces together.
    def advance(term: Cube) -> Cube:
        law = visits.moves.times(term[..., :1], transposed=True)
        return np.dstack([law, decay * moves.times(term[..., 1:], transposed=True) + law * basis])

    start = chain.start[..., None]
    total = sum_over_steps(advance, np.dstack([start, start * basis]), int(chain.horizon[0]))
    traces: Cube = total[..., 1:] / total[..., 0].sum()
    return traces
