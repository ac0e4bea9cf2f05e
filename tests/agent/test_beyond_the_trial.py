"""What no short trial shows: a clock that is read late, or data that changes late."""

from contextlib import nullcontext
from pathlib import Path

import pytest

import agentnet

CODE = """
import os, time
from datetime import datetime
from time import perf_counter as tick
import numpy as np
START, LOG = time.time(), []
def elapsed():
    return time.time() - START
def timed(x):
    began = tick()
    return -x, tick() - began
def noise(rng=None):
    if rng is None:
        rng = np.random.default_rng()
    return rng.normal()
def operator(theta, agent, round, rng):
    print(end="")
    pull = 1 - theta
    {}
    return pull
"""


def check(lines):
    Path("model.py").write_text(CODE.format(lines.replace("\n", "\n    ")))
    problem = {"kind": "python", "operator": "model.py:operator", "dimension": 2}
    network = {"graph": "ring", "agents": 3}
    return agentnet.check(
        {"rounds": 9, "network": network, "problem": problem, "method": {"step": 1}}
    )


@pytest.mark.parametrize(
    ("lines", "source"),
    [
        ("if round == 500: pull = pull + tick() % 1", r"tick\(\) in model.py, line 19"),
        ("if elapsed() > 3600: pull = pull / 2", r"time.time\(\) in model.py, line 8"),
        ("if datetime.now().year > 3000: return 0 * pull", "datetime.now"),
        ("if round > 99: pull[0] += np.random.default_rng().normal()", "default_rng"),
        ("if round > 99: pull += hash(f'agent {agent}') % 7", "hash"),
        ("for _ in range(3):\n    pull = pull / 2\n    if elapsed() > 3600: break", "time.time"),
        ("_, took = timed(pull)\nif took > 3600: pull = pull / 2", "tick"),
        ("if timed(pull)[1] > 3600: pull = pull / 2", "tick"),
        ("seen = {'at': elapsed()}\nif seen['at'] > 3600: pull = pull / 2", "time.time"),
        ("seen = []\nseen.append(elapsed())\nif max(seen) > 3600: pull = pull / 2", "time.time"),
        ("t = 0\nfor _ in range(2):\n    pull = pull + (t > 3600)\n    t = tick()", "tick"),
    ],
)
def test_a_result_that_depends_on_a_clock_is_refused(lines, source):
    with pytest.raises(agentnet.InputError, match=f"depend on .*{source}"):
        check(lines)


@pytest.mark.parametrize(
    "lines",
    [
        "if round % 1000 == 999: print(round, elapsed())",
        "began = tick()\npull = 2 * pull\nLOG.append(tick() - began)",
        "if elapsed() > 60: print('slow')",
        "pull, took = timed(pull)",
        "pull = pull + noise(rng)",
        "pull = timed(pull)[0]",
        "t = tick()\nprint(tick() - t)\nfor t in range(3): pull = pull * t",
        "found = dict(x=pull, took=elapsed())\npull = found['x']",
        "import random\nown = random.Random()\nown.seed(round)\npull = pull + own.random()",
        "name = f'{os.getpid()}.npy'\nnp.save(name, pull)\npull = np.load(name)",
    ],
)
def test_timing_that_decides_nothing_is_allowed(lines):
    assert check(lines)["agents"] == 3


def test_the_hash_of_text_is_refused_wherever_the_text_comes_from():
    with pytest.raises(agentnet.InputError, match="`hash` of text"):
        check("name = str(agent)\npull = pull + hash(name) % 1009")
    assert check("pull = pull + hash((agent, round)) % 1009")["agents"] == 3


@pytest.mark.parametrize(
    ("held", "change"),
    [
        ("np.zeros(500_000)", "HELD[0] += 1"),
        ("itertools.count()", "next(HELD)"),
        ("itertools.cycle(range(1000))", "next(HELD)"),
        ("(n for n in range(1000))", "next(HELD)"),
    ],
)
@pytest.mark.parametrize("since", [0, 10])
def test_data_that_cannot_be_copied_may_change_only_as_the_trial_saw(held, change, since):
    Path("model.py").write_text(
        f"import itertools, numpy as np\nHELD = {held}\n"
        "def operator(theta, agent, round, rng):\n"
        f"    print(end='')\n    if round >= {since}: {change}\n    return -theta\n"
    )
    problem = {"kind": "python", "operator": "model.py:operator", "dimension": 2}
    config = {"rounds": 20, "network": {"graph": "ring", "agents": 3}, "problem": problem}
    with pytest.raises(agentnet.RunStopped, match="changes `HELD`") if since else nullcontext():
        agentnet.run(config | {"method": {"step": 1}}, False, 1, figure=False)


PROBLEM = """
import csv, functools, time
import numpy as np
KINDS, WEIGHT = {{"cat", "dog", "eel"}}, {{"cat": 0.1, "dog": 0.2, "eel": 0.7}}
@functools.lru_cache(maxsize=None)
def table(agent):
    return np.zeros(2)
@functools.lru_cache(maxsize=4)
def tables(agent):
    return {{"first": np.zeros(2)}}
def kinds(): return KINDS - {{"eel"}}
class Problem:
    dimension = 2
    def __init__(self, names):
        self.goal, self.names = time.time(), names  # no kin of agent.goal
    def setup(self, agent, rng):
        agent.goal, agent.began, agent.took = 1.0, time.time(), 0.0
        {setup}
    def direction(self, theta, agent, round, rng):
        pull = agent.goal - theta
        {direction}
        return pull
    def metrics(self, theta, agents):
        return {{"wall": time.time() - self.goal, "took": sum(it.took for it in agents)}}
"""


def run(setup="", direction=""):
    lines = {"setup": setup, "direction": direction}
    text = PROBLEM.format(**{key: it.replace("\n", "\n" + 8 * " ") for key, it in lines.items()})
    Path("model.py").write_text(text)
    Path("pets.csv").write_text("cat\ndog\neel\n")
    problem = {"kind": "custom", "code": "model.py:Problem", "options": {"names": ["a", "b"]}}
    config = {"rounds": 20, "network": {"graph": "ring", "agents": 3}, "problem": problem}
    return agentnet.run(config | {"method": {"step": 1}}, False, 1, figure=False)


def test_timings_may_be_kept_for_metrics():
    result = run(direction="began = time.perf_counter()\nagent.took += time.perf_counter() - began")
    assert result.theta == pytest.approx(1)
    assert 0 < result.metrics["took"][-1] < result.metrics["wall"][-1]


def test_compiled_code_may_not_use_a_time_from_its_setup():
    with pytest.raises(agentnet.InputError, match=r"depend on time.time\(\) in model.py, line 17"):
        run(direction="pull = pull + agent.began")


@pytest.mark.parametrize(
    "lines",
    [
        {"direction": "for kind in KINDS: pull = pull / 2 + WEIGHT[kind]"},
        {"direction": "pull = pull * sum(WEIGHT[it] for it in set(WEIGHT) - {'cat'})"},
        {"direction": "pull = pull * list(set(self.names)).index('a')"},
        {"direction": "noise = {it: rng.normal() for it in KINDS}\npull = pull + noise['cat']"},
        {"setup": "agent.goal = WEIGHT[next(iter(kinds()))]"},
        {"setup": "first, *others = KINDS\nagent.goal = WEIGHT[first]"},
        {
            "setup": "labels = [row[0] for row in csv.reader(open('pets.csv'))]\n"
            "number = {label: at for at, label in enumerate(set(labels))}\n"
            "agent.goal = number[labels[agent.number]]"
        },
    ],
)
def test_a_result_that_follows_the_order_of_a_set_of_text_is_refused(lines):
    with pytest.raises(agentnet.InputError, match=r"order of a set of text, `.*model.py.*`sorted`"):
        run(**lines)


@pytest.mark.parametrize(
    "lines",
    [
        "agent.goal = sum(WEIGHT[it] for it in sorted(list(KINDS)))",
        "pets = list(KINDS)\npets.sort()\nagent.goal = pets.index('dog')",
        "pets = set(WEIGHT)\npets = sorted(pets)\nagent.goal = list(pets).index('dog')",
        "agent.goal = list({1, 5})[0] * ('cat' in list(KINDS))",
        "agent.goal = sum(it for it in set(WEIGHT.values()))",
        "scaled = {}\nfor it in KINDS: scaled[it] = 10 * WEIGHT[it]\nagent.goal = scaled['cat']",
        "for it in KINDS: print(it)",
    ],
)
def test_sets_whose_order_decides_nothing_are_allowed(lines):
    assert run(setup=lines).theta == pytest.approx(1)


@pytest.mark.parametrize("held", ["table(0)", "tables(0)['first']"])
def test_a_cached_result_may_not_change_late(held):
    with pytest.raises(agentnet.RunStopped, match=r"changes `tables?`"):
        run(direction=f"pull = pull + {held}\nif round == 10: {held}[0] += 1")


def test_a_cache_may_fill_and_may_hold_scratch_space():
    lines = "np.copyto(table(0), pull)\npull = table(0) + tables(round)['first']"
    assert run(direction=lines).theta == pytest.approx(1)
