"""A compiled loop hands a long wait for a neighbour to Python, and takes up its rounds again."""

import os
import signal
import time

import numpy as np
from live import LiveRun, write_config

import agentnet
from agentnet.runtime.transport.link import IDLE_MS

# Each round's draw stays in θ, so one that was skipped or taken twice would show.
WALK = "def walk(theta, agent, round, rng):\n    return rng.normal(size=2)\n"
CONFIG = {
    "rounds": 40_000,
    "record_every": 20,
    "network": {"graph": "ring", "agents": 4},
    "problem": {"kind": "python", "operator": "mine.py:walk", "dimension": 2},
    "method": {"step": 1.0},
}


def test_agents_that_are_held_up_change_no_number(tmp_path):
    (tmp_path / "mine.py").write_text(WALK)
    out, config = tmp_path / "out", write_config(tmp_path, CONFIG)
    with LiveRun(out, "run", config, "--out", out, "--no-figure") as run:
        run.wait_for_round(20)
        for agent in (1, 2):
            os.kill(run.pid("agent", agent), signal.SIGSTOP)
            time.sleep(3.5 * IDLE_MS / 1000)
            assert run.recorded_round() < CONFIG["rounds"]
            os.kill(run.pid("agent", agent), signal.SIGCONT)
            time.sleep(0.01)
        code, output = run.finish()
    assert code == 0, output
    assert all(run.summary()["compiled"].values())
    alone = agentnet.run(config, processes=1, figure=False)
    np.testing.assert_array_equal(agentnet.load(out).theta, alone.theta)
