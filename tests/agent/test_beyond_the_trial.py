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
