"""Finite decision processes as tables of outcomes, and linear algebra on their transitions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from agentnet.engine.arrays import Cube, Flags, Hypercube, Ints, Matrix, Vector
from agentnet.problems.answers import MOST_WORK
from agentnet.problems.checks import for_each

# The successor of an outcome that ends the episode.
END = -1

_ALWAYS_DENSE = 200


@dataclass(frozen=True)
class Mdp:
    """Some tasks over the same S states and A actions. An action has K outcomes.

    Agent i has task i mod T, and rewards i mod their number, so what is common is held once.
    """

    probability: Hypercube  # T×S×A×K
    successor: Any  # T×S×A×K: a state, or END
    reward: Hypercube  # (1, T or N)×S×(A or 1)×(K or 1)
    start: Matrix  # T×S
    horizon: Ints  # T: the steps after which an episode is cut short, or 0
    shares: Vector | None = None  # T: how much each task counts in an answer, if not alike

    @property
    def tasks(self) -> int:
        return len(self.probability)

    @property
    def states(self) -> int:
        return int(self.probability.shape[1])

    @property
    def actions(self) -> int:
        return int(self.probability.shape[2])

    @property
    def has_one_dynamics(self) -> bool:
        return all((table == table[0]).all() for table in (self.probability, self.successor))

    @property
    def outcomes_a_reward(self) -> int:
        """Outcome o, counted through a task's whole table, pays reward number o // this."""
        return int(self.probability[0].size // self.reward[0].size)

    @cached_property
    def expected_reward(self) -> Cube:
        """T×S×A, averaged over the agents that have each task."""
        reward = self.reward
        if len(reward) > self.tasks:
            reward = reward.reshape(-1, self.tasks, *reward.shape[1:]).mean(axis=0)
        expected: Cube = (self.probability * reward).sum(axis=3)
        return expected

    @cached_property
    def bandwidth(self) -> int:
        """How far a move can go in the numbering of the states."""
        distance = abs(self.successor - np.arange(self.states)[:, None, None])
        return int(distance.max(where=(self.probability > 0) & (self.successor != END), initial=1))

    @cached_property
    def moves(self) -> tuple[Hypercube, Ints]:
        """Each outcome's chance unless it ends the episode, and its place in T×S×S, flattened."""
        rows = np.arange(self.tasks * self.states).reshape(self.tasks, -1, 1, 1)
        places = rows * self.states + np.maximum(self.successor, 0)
        return self.probability * (self.successor != END), places.ravel()

    @property
    def work(self) -> float:
        """About how many operations one linear system for each task takes."""
        return float(self.tasks * self.states * self.bandwidth**2)

    def affords(self, systems: int) -> bool:
        return systems * self.work <= MOST_WORK

    def repeated(self, tasks: int) -> "Mdp":
        """The same, with the tasks written out so many times."""
        if tasks <= self.tasks:
            return self
        names = ("probability", "successor", "start", "horizon")
        return replace(self, **{name: for_each(getattr(self, name), tasks) for name in names})

    def among(self, agents: Ints) -> "Mdp":
        """The tasks and mean rewards of only these agents: for answers, and not for sampling."""
        kept, counts = np.unique(agents % self.tasks, return_counts=True)
        holders = [agents[agents % self.tasks == task] for task in kept]
        reward = np.array([self.reward[own % len(self.reward)].mean(axis=0) for own in holders])
        dynamics = self.probability[kept], self.successor[kept]
        return Mdp(*dynamics, reward, self.start[kept], self.horizon[kept], counts / counts.mean())

    def mean(self, by_task: Any) -> Any:
        """Over the tasks, each counted as often as agents have it."""
        return np.average(by_task, axis=0, weights=self.shares)

    @property
    def weights(self) -> Vector:
        return np.ones(self.tasks) if self.shares is None else self.shares

    def paying(self, reward: Cube) -> "Mdp":
        """With these T×S×A rewards, and all that is known of the dynamics."""
        paid = replace(self, reward=reward[..., None])
        vars(paid).update(bandwidth=self.bandwidth, moves=self.moves)
        return paid

    def under(self, policy: Cube) -> "Mdp":
        """The chains that policies (1, T or N)×S×A make: a state's probabilities sum to 1."""
        mdp = self.repeated(len(policy))
        return replace(mdp, probability=mdp.probability * policy[..., None])

    def task(self, index: int) -> "Mdp":
        """One task's dynamics, without its rewards."""
        one = slice(index, index + 1)
        nothing = np.zeros((1, self.states, 1, 1))
        return Mdp(
            self.probability[one], self.successor[one], nothing, self.start[one], self.horizon[one]
        )

    def following(self, values: Matrix) -> Cube:
        """T×S×A: the expectation of `values` (T×S) at the next state, with 0 after the end."""
        padded = np.column_stack([values, np.zeros(self.tasks)])
        ahead = padded[np.arange(self.tasks)[:, None, None, None], self.successor]
        expected: Cube = np.einsum("tsak,tsak->tsa", self.probability, ahead)
        return expected


class Moves:
    """The S×S matrix P of each task's chain, dense or sparse as suits. Arguments are T×S×c."""

    def __init__(self, mdp: Mdp, weight: Cube | Flags | float = 1.0) -> None:
        """`weight` (T×S×A, or what broadcasts to it) multiplies each action's probabilities."""
        tasks, states = mdp.tasks, mdp.states
        chances, places = mdp.moves
        mass = (chances * np.asarray(weight)[..., None]).ravel()
        self._dense = states <= _ALWAYS_DENSE or 4 * mdp.bandwidth > states
        self._matrix: Any
        if self._dense:
            flat = np.bincount(places, mass, tasks * states * states)
            self._matrix = flat.reshape(tasks, states, states)
        else:
            from scipy.sparse import csc_array

            rows, columns = np.divmod(places, states)
            columns += rows // states * states
            self._matrix = csc_array((mass, (rows, columns)), shape=(tasks * states,) * 2)
            self._matrix.eliminate_zeros()

    def _oriented(self, transposed: bool) -> Any:
        if not transposed:
            return self._matrix
        return self._matrix.mT if self._dense else self._matrix.T

    def times(self, right: Cube, *, transposed: bool = False) -> Cube:
        stacked = right if self._dense else right.reshape(-1, right.shape[2])
        product: Cube = (self._oriented(transposed) @ stacked).reshape(right.shape)
        return product

    def solve(self, factor: float, right: Cube, *, transposed: bool = False) -> Cube:
        """(I − factor P)⁻¹ right. Raises LinAlgError if that is singular."""
        matrix = self._oriented(transposed)
        if self._dense:
            return np.linalg.solve(np.eye(matrix.shape[1]) - factor * matrix, right)
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import splu

        try:
            factors = splu((eye_array(matrix.shape[0]) - factor * matrix).tocsc())
        except RuntimeError as error:
            raise np.linalg.LinAlgError(error) from None
        solved: Cube = factors.solve(right.reshape(-1, right.shape[2])).reshape(right.shape)
        return solved
