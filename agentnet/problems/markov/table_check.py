"""Whether a published transition table is of the environment as it is stepped.

No number of steps could show that, so it is taken only from code that is known to follow it.
"""

import numpy as np
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from agentnet.engine.random import generator
from agentnet.environments.numbered import NumberedEnvironment
from agentnet.problems.markov.model import END, Mdp
from agentnet.problems.markov.visits import NoAnswer
from agentnet.user_code.variables import Variables

_STOCK = (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
_TRANSPARENT = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)
_REWARD_MAPS = (wrappers.TransformReward, wrappers.ClipReward)
_CONSTANTS = (type(None), str, int, float, np.generic, np.ufunc, type(np.clip))
_RANDOM_STEPS = 500


def _unproven(what: str) -> NoAnswer:
    return NoAnswer(
        f"{what} may depart from the transition table (if it does not, say `trust_table: true`)"
    )


def as_stepped(env: NumberedEnvironment, mdp: Mdp, task: int) -> None:
    """Put the wrappers' rewards and time limits into `mdp`, or raise NoAnswer."""
    *outer, inner = env.adapter.layers
    if getattr(inner, "fickle_passenger", False):
        raise NoAnswer("a fickle passenger departs from the transition table")
    if not any(_steps_as(inner, stock) for stock in _STOCK):
        raise _unproven(f"{type(inner).__name__}'s own `step` or `reset`")
    for wrapper in reversed(outer):
        if type(wrapper) in _REWARD_MAPS and isinstance(wrapper, wrappers.TransformReward):
            possible = mdp.probability[task] > 0
            mdp.reward[task][possible] = _mapped(wrapper, mdp.reward[task][possible])
        elif type(wrapper) not in _TRANSPARENT:
            raise _unproven(f"the wrapper {type(wrapper).__name__}")
    mdp.horizon[task] = min(env.adapter.time_limits, default=0)


def _steps_as(env: object, stock: type) -> bool:
    return all(
        getattr(getattr(env, name), "__func__", None) is getattr(stock, name)
        for name in ("step", "reset")
    )


def _mapped(wrapper: "wrappers.TransformReward[object, object]", rewards: np.ndarray) -> np.ndarray:
    """The function must reach nothing but constants, and change nothing."""
    reached = Variables([wrapper.func])
    distinct, places = np.unique(rewards, return_inverse=True)
    mapped = np.array([float(wrapper.reward(reward)) for reward in distinct.tolist()])
    objects = [name for name, value in reached.opaque if not isinstance(value, _CONSTANTS)]
    if type(wrapper) is not wrappers.ClipReward and (others := objects + reached.changed()):
        raise NoAnswer(f"the wrapper's reward depends on `{others[0]}`, which the table lacks")
    return mapped[places]


def spot_check(env: NumberedEnvironment, mdp: Mdp, task: int) -> None:
    env.reset(0)
    for action in generator(0, "table").integers(env.actions, size=_RANDOM_STEPS).tolist():
        pair = (task, env.state, action)
        reward, terminated, truncated = env.step(action)
        matches = mdp.successor[pair] == (END if terminated else env.state)
        matches &= (abs(mdp.reward[pair] - reward) < 1e-6) & (mdp.probability[pair] > 0)
        if not matches.any():
            raise NoAnswer("the environment, or a wrapper, departs from its transition table")
        if terminated or truncated:
            env.reset(None)
