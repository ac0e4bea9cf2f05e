"""Users' estimators, bounds, a decaying δ, and objectives that draw from global generators."""

import random

import numpy as np
import pytest
from token_reference import SMOOTHING, SPANS, START, bowl, config, draws, observed

import agentnet

MOMENTUM = """
import numpy as np
class Momentum:
    def __init__(self, keep):
        self.keep = keep
    def init(self, me):
        return {"last": 0.0, "velocity": np.zeros_like(me.theta)}
    def perturb(self, me):
        return me.smoothing * me.normal
    def update(self, me, value):
        slope = (me.turn > 0) * (value - me.last) * me.perturbation / me.smoothing**2
        velocity = self.keep * me.velocity + slope / len(me.theta)
        return {"theta": me.theta - me.step * velocity, "velocity": velocity, "last": value}
class Secretive(Momentum):
    def perturb(self, me):
        return np.random.normal(size=len(me.theta))
"""


@pytest.mark.parametrize(("interpret", "processes"), [(False, 1), (True, 2)])
def test_a_users_estimator_sees_its_own_block(tmp_path, interpret, processes):
    (tmp_path / "mine.py").write_text(MOMENTUM)
    method = {"estimator": "mine.py:Momentum", "options": {"keep": 0.5}}
    settings = config(bowl, 60, method=method)
    result = agentnet.run(settings, processes=processes, interpret=interpret, figure=False)
    drawn, perturbations = draws()
    x, velocity, turns, last = START.copy(), np.zeros(6), [0] * 3, {}
    for i in drawn[:60]:
        span, shift, point = SPANS[i], perturbations[i][turns[i]], x.copy()
        point[span] += shift
        slope = (bowl(point) - last.get(i, bowl(point))) * shift / SMOOTHING**2
        velocity[span] = 0.5 * velocity[span] + slope / len(shift)
        x[span] -= 0.01 * velocity[span]
        turns[i], last[i] = turns[i] + 1, bowl(point)
    np.testing.assert_allclose(result.theta, x, atol=1e-12)
    np.testing.assert_allclose(result.state["velocity"][2], velocity[3:], atol=1e-12)
    assert result.summary["compiled"]["method"] is not interpret


def test_an_estimator_that_cannot_be_repeated_is_refused_before_any_query(tmp_path):
    (tmp_path / "mine.py").write_text(MOMENTUM)
    method = {"estimator": "mine.py:Secretive", "options": {"keep": 0.5}}
    with pytest.raises(agentnet.InputError, match="different results"):
        observed(5, method=method, function=pytest.fail)


def test_no_query_or_block_leaves_the_bounds():
    calls = []
    settings = config(lambda x: calls.append(x) or bowl(x), 6000, method={"step": 0.1})
    settings["problem"] |= {"lower": -1, "upper": [9, 9, 1, 1, 1, 2]}
    result = agentnet.run(settings, processes=1, figure=False)
    assert np.min(calls) == -1
    assert np.max(calls, axis=0)[2:].tolist() == [1, 1, 1, 2]
    np.testing.assert_allclose(result.theta, [0, 1, 1, 1, 1, 2], atol=0.5)
    assert "error" not in result.metrics


def test_smoothing_decays_with_an_agents_own_turns():
    method = {"step": 0, "smoothing": {"scale": 2, "offset": 3, "power": 0.5}}
    calls, _ = observed(50, method=method, initial=np.zeros(6))
    found = np.array([x[2] for _, x in calls if x[2]])
    u = np.ravel(draws()[1][1])[: len(found)] / SMOOTHING
    np.testing.assert_allclose(found, 2 * u / np.sqrt(np.arange(len(u)) + 3))


LATE_DRAWS = """
import random
import numpy as np
OWN = np.random.default_rng(0)
def f(x, round):
    return x @ x + (np.random.normal() + random.random() + OWN.normal() if round > 7 else 0)
def each(x, round):
    return f(x, round) * np.ones(3)
"""


@pytest.mark.parametrize("over_a_graph", [False, True])
def test_late_draws_from_any_generator_repeat_and_resume(tmp_path, over_a_graph):
    (tmp_path / "late.py").write_text(LATE_DRAWS)
    whole = config("late.py:f", 40, record_every=10)
    if over_a_graph:
        whole["problem"] = {"kind": "black_box", "costs": "late.py:each", "blocks": [2, 1, 3]}
        whole["network"] = {"graph": "ring"}
    before = random.getstate()
    undisturbed = agentnet.run(whole, processes=1, figure=False)
    assert random.getstate() == before
    half = agentnet.run(whole | {"rounds": 20}, processes=1, figure=False)
    np.random.seed()
    resumed = agentnet.resume(half.path, processes=1, rounds=40)
    assert resumed.summary["resumed_from"] == 20
    assert resumed.theta.tobytes() == undisturbed.theta.tobytes()


def test_an_objective_that_counts_its_calls_resumes_exactly(tmp_path):
    (tmp_path / "worn.py").write_text(
        "calls, wear = 0, {'so far': 0.0}\n"
        "def f(x):\n    global calls\n    calls += 1\n    wear['so far'] += x[0] ** 2\n"
        "    return ((x - 0.01 * calls) ** 2).sum() + 0.01 * wear['so far']\n"
    )
    whole = config("worn.py:f", 40, record_every=10)
    half = agentnet.run(whole | {"rounds": 20}, processes=1, figure=False)
    resumed = agentnet.resume(half.path, processes=1, rounds=40)
    assert resumed.summary["resumed_from"] == 20
    assert resumed.theta.tobytes() == agentnet.run(whole, False, 1, figure=False).theta.tobytes()


def test_global_generators_follow_the_runs_seed():
    noise = []

    def noisy(x):
        noise.append(np.random.normal() + random.random())
        return bowl(x) + 0.01 * noise[-1]

    first, second = (observed(30, function=noisy)[1].theta for _ in range(2))
    assert first.tobytes() == second.tobytes()
    assert len(set(noise)) == 30
