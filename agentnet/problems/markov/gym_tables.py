"""The transition tables that some Gymnasium environments publish, as an `Mdp`."""

import numpy as np

from agentnet.environments.numbered import NumberedEnvironment
from agentnet.problems.markov.model import END, Mdp
from agentnet.problems.markov.table_check import as_stepped, spot_check
from agentnet.problems.markov.visits import NoAnswer


def read_tables(environments: list[NumberedEnvironment], *, trusted: bool) -> Mdp:
    """From `unwrapped.P` and `initial_state_distrib`. Raises NoAnswer if they are of no use."""
    states, actions = environments[0].states, environments[0].actions
    attributes = [vars(each.env.unwrapped) for each in environments]
    try:
        tables = [inner["P"] for inner in attributes]
        starts = [inner["initial_state_distrib"] for inner in attributes]
        start = np.array(starts, float).reshape(len(tables), states or 0)
        pairs = list(np.ndindex(len(tables), states or 0, actions))
        outcomes = max(len(tables[task][state][action]) for task, state, action in pairs)
        entries = np.zeros((*start.shape, actions, outcomes, 4))
        for task, state, action in pairs:
            listed = tables[task][state][action]
            entries[task, state, action, : len(listed)] = listed
    except (LookupError, TypeError, ValueError):
        raise NoAnswer("the environment has no transition table") from None
    probability, successor, reward, ends = np.moveaxis(entries, -1, 0).copy()
    sums = np.append(probability.sum(axis=3), start.sum(axis=1))
    in_range = (successor >= 0) & (successor < start.shape[1]) & (probability >= 0)
    if not (np.allclose(sums, 1) and in_range.all() and np.isfinite(reward).all()):
        raise NoAnswer("the environment's transition table is not one of probabilities")
    # A terminal state need not absorb, so the flag decides what follows.
    leads_to = np.where(ends != 0, END, successor).astype(np.int64)
    horizon = np.array([env.time_limit or 0 for env in environments])
    mdp = Mdp(probability, leads_to, reward, start, horizon)
    for task, env in enumerate(environments):
        if not trusted:
            as_stepped(env, mdp, task)
        spot_check(env, mdp, task)
    return mdp
