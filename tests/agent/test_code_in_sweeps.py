"""A sweep traces and tries users' code less often than its runs alone would, to the same end."""

from unittest.mock import patch

import numpy as np
import pytest
from language_tools import custom, operator

import agentnet
from agentnet.agent.symbolic.array import RULES
from agentnet.agent.trace import tracer


def swept(run, seeds, out="sweep"):
    return agentnet.run_sweep(run | {"sweep": {"seeds": seeds}}, out, jobs=1).runs


def pulled(body):
    return operator(f"def pull(theta, agent, round, rng):\n    {body}", rounds=20)


def test_further_seeds_are_not_watched_and_give_what_they_would_alone():
    run = pulled("return rng.normal(size=3) - theta")
    with patch.object(tracer, "watching", wraps=tracer.watching) as watch:
        swept(run, 1, "one")
        for_one = watch.call_count
        runs = swept(run, 4)
    assert watch.call_count == 2 * for_one > 0
    for seed, it in enumerate(runs):
        alone = agentnet.run(run | {"seed": seed}, processes=1, figure=False)
        np.testing.assert_array_equal(agentnet.load(it.path).theta, alone.theta)


def test_a_path_that_only_a_later_seed_takes_is_watched():
    sized = """
    import random

    class Sized:
        dimension = 3

        def setup(self, agent, rng):
            agent.draws = rng.random(rng.integers(1, 3))

        def direction(self, theta, agent, round, rng):
            return (random.random() if len(agent.draws) == 2 else 1) - theta
    """
    run = custom(sized, rounds=2) | {"network": {"graph": "path", "agents": 1}}
    outcomes = {}
    for seed in range(6):
        try:
            agentnet.check(run | {"seed": seed})
            outcomes[seed] = "finished"
        except agentnet.InputError:
            outcomes[seed] = "failed"
    seeds = sorted(outcomes, key=outcomes.get, reverse=True)
    assert (outcomes[seeds[0]], outcomes[seeds[-1]]) == ("finished", "failed")
    with pytest.warns(RuntimeWarning, match="failed"):
        assert {it.seed: it.status for it in swept(run, seeds)} == outcomes


def test_a_kernel_that_disagreed_with_python_is_used_in_no_run(monkeypatch):
    monkeypatch.setitem(RULES, np.sin, RULES[np.cos])
    for it in swept(pulled("return np.sin(theta)"), 2):
        assert not it.summary["compiled"]["problem"]
        assert not agentnet.load(it.path).theta.any()


def test_state_that_shows_late_ends_each_run():
    source = """
    AT = {}

    def pull(theta, agent, round, rng):
        np.fft.fft(theta)
        if round == 17:
            AT[agent] = theta
        return 1 - theta
    """
    with pytest.warns(RuntimeWarning, match="failed"):
        runs = swept(operator(source), 2)
    for it in runs:
        assert "not an agent's declared state" in it.summary["failure"]["message"]
