"""Wall-clock runs with real processes and signals. Nothing here depends on keeping time."""

import csv
import json
import os
import signal

import numpy as np
import pytest
from live import LiveRun, cli, write_config

import agentnet
from agentnet.errors import InputError, RunStopped
from agentnet.results.result import Result
from agentnet.runtime.clocks.wall.replay import StepLog
from agentnet.runtime.options import Options
from agentnet.runtime.replay import replay

BASE = {
    "rounds": 300,
    "clock": {"kind": "wall", "period_ms": 5},
    "network": {"graph": "ring", "agents": 4},
    "problem": {"kind": "consensus", "values": [0, 1, 2, 3]},
}
SAME = ("theta.npy", "metrics.csv", "ledger.csv", "links.csv", "timeline.csv")


def run(folder, config, processes=None):
    return agentnet.run(config, folder / "run", processes, figure=False)


def again(folder):
    return replay(folder / "run", folder / "again", Options(1))


def assert_replay_is_exact(folder):
    assert again(folder).summary["status"] == "finished"
    for name in SAME:
        assert (folder / "again" / name).read_bytes() == (folder / "run" / name).read_bytes(), name


def assert_adds_up(messages):
    assert messages["sent"] == messages["delivered"] + messages["dropped"] + messages["in_flight"]


def timeline(folder):
    with (folder / "run" / "timeline.csv").open() as file:
        return [(row["kind"], row["agents"]) for row in csv.DictReader(file)]


def rounds_begun(folder, block):
    events = StepLog(folder / "run").events()
    return [event.period for event in events if (event.block, event.what) == (block, -1)]


def test_td_survives_a_real_kill_and_replays_bit_for_bit(tmp_path):
    faults = [
        {"kind": "delay", "ms": 20, "jitter_ms": 5},
        {"kind": "drop", "probability": 0.1},
        {"kind": "kill", "agents": [3], "from": 150},
    ]
    td = {"problem": {"kind": "td", "lambda": 0.5}, "method": {"step": 0.05}, "record_theta": True}
    out = tmp_path / "run"
    finished = cli("run", write_config(tmp_path, BASE | td | {"faults": faults}), "--out", out)
    assert finished.returncode == 0, finished.stderr
    assert cli("replay", out, "--out", tmp_path / "again").returncode == 0
    for name in SAME:
        assert (tmp_path / "again" / name).read_bytes() == (out / name).read_bytes(), name

    result = Result(out)
    assert result.summary["killed"] == [3]
    assert max(rounds_begun(tmp_path, 3)) < 150 < max(rounds_begun(tmp_path, 0))
    assert result.theta[3].any()
    assert np.isnan(result.state["theta"][3]).all()
    assert np.array_equal(result.state["theta"][:3], result.theta[:3])
    survivors = result.theta[:3]
    disagreement = ((survivors - survivors.mean(axis=0)) ** 2).sum() / 3
    assert result.summary["final"]["disagreement"] == pytest.approx(disagreement)
    assert result.summary["ledger"]["latency_ms"] >= 15
    assert result.summary["ledger"]["dropped_crash"] > 0
    assert_adds_up(result.summary["messages"])


def test_a_one_way_link_that_is_off_loses_nothing_to_a_dead_process(tmp_path):
    """Agent 0 sends to 1 and to 2 in turn, and each of them to the next agent in every round."""
    ring = [[1, 2], [2, 3], [3, 0]]
    graphs = [{"edges": [*ring, [0, to]], "directed": True} for to in (1, 2, 2, 2)]
    config = BASE | {"rounds": 100, "method": "robust_push_sum"}
    config["network"] = {"varying": {"kind": "sequence", "graphs": graphs}}
    run(tmp_path, config | {"faults": [{"kind": "kill", "agents": [1], "from": 20}]})
    with (tmp_path / "run" / "links.csv").open() as file:
        (link,) = (row for row in csv.DictReader(file) if row["receiver"] == "1")
    sent = sum(round % 4 == 0 for round in rounds_begun(tmp_path, 0))
    assert int(link["sent"]) == sent == int(link["delivered"]) + int(link["dropped_crash"])
    assert_replay_is_exact(tmp_path)


def test_restarted_and_paused_agents_rejoin(tmp_path):
    faults = [
        {"kind": "kill", "agents": [0], "from": 0, "until": 40},
        {"kind": "kill", "agents": [1], "from": 20, "until": 40, "restart": "reset"},
        {"kind": "kill", "agents": [1], "from": 100, "until": 120},
        {"kind": "stop", "agents": [2], "from": 30, "until": 60},
    ]
    config = BASE | {"rounds": 800, "faults": faults}
    out = tmp_path / "run"
    with LiveRun(out, "run", write_config(tmp_path, config), "--out", out) as live:
        assert live.finish()[0] == 0
    result = Result(out)
    assert result.summary["killed"] == []
    assert np.ptp(result.theta) < 1e-3
    assert timeline(tmp_path) == [("kill", "0"), ("kill", "1"), ("stop", "2"), ("kill", "1")]
    assert not set(range(30, 60)) & set(rounds_begun(tmp_path, 2))
    pids = [entry["pid"] for entry in json.loads((out / "processes.json").read_text())[2:]]
    assert min(pids[:2]) > max(pids[2:]) or max(pids[:2]) < min(pids[2:])
    assert_replay_is_exact(tmp_path)


def test_robust_push_sum_has_the_true_mean_after_a_kill_and_a_restart(tmp_path):
    faults = [{"kind": "kill", "agents": [2], "from": 3, "until": 30}]
    result = run(tmp_path, BASE | {"rounds": 700, "method": "robust_push_sum", "faults": faults})
    np.testing.assert_allclose(result.theta, 1.5, atol=1e-6)


def test_a_kill_from_outside_is_survived_named_and_replayed(tmp_path):
    config = BASE | {"rounds": 800, "network": {"graph": "ring", "agents": 6}}
    config |= {"problem": {"kind": "least_squares"}, "method": {"step": 0.02}}
    out = tmp_path / "run"
    with LiveRun(
        out, "run", write_config(tmp_path, config), "--out", out, "--processes", 3
    ) as live:
        live.wait_for_round(5)
        victim = next(entry for entry in live.processes() if 2 in entry["agents"])
        os.kill(victim["pid"], signal.SIGKILL)
        status, output = live.finish()
    assert status == 0
    assert "was killed by SIGKILL" in output
    assert live.summary()["killed"] == victim["agents"]
    assert [kind for kind, _ in timeline(tmp_path)] == ["died"]
    assert_replay_is_exact(tmp_path)


def test_a_slow_agent_skips_periods_and_holds_nobody_up(tmp_path):
    faults = [{"kind": "straggler", "agents": [1], "sleep_ms": 250}]
    run(tmp_path, BASE | {"faults": faults})
    assert len(rounds_begun(tmp_path, 1)) <= 6 < len(rounds_begun(tmp_path, 0))
    assert_replay_is_exact(tmp_path)


def test_a_replay_meets_the_exception_that_ended_the_run(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def fault(message, sender, receiver, round, rng):\n"
        "    assert round < 30 or (sender, receiver) != (1, 2)\n"
        "    return message\n"
    )
    faults = [{"kind": "python", "function": f"{tmp_path}/mine.py:fault"}]
    with pytest.raises(RunStopped, match="AssertionError"):
        run(tmp_path, BASE | {"rounds": 3000, "faults": faults})
    assert again(tmp_path).summary["failure"] == Result(tmp_path / "run").summary["failure"]


@pytest.fixture
def in_one_process(tmp_path):
    run(tmp_path, BASE | {"rounds": 60, "faults": [{"kind": "delay", "ms": 8}]}, 1)
    return tmp_path


def test_one_process_keeps_real_time_too(in_one_process):
    assert Result(in_one_process / "run").summary["seconds"]["rounds"] >= 0.3
    assert_replay_is_exact(in_one_process)
    for name in ("run", "again"):
        result = Result(in_one_process / name)
        assert np.array_equal(result.state["theta"], result.theta)


def test_a_log_that_is_cut_short_replays_as_far_as_it_goes(in_one_process):
    log = in_one_process / "run" / "steps.bin"
    log.write_bytes(log.read_bytes()[:-5])
    summary = again(in_one_process).summary
    assert (summary["status"], summary["rounds"]) == ("interrupted", 59)
    assert "the replay stops at round 59" in summary["notes"][-1]


def test_a_replay_that_ends_elsewhere_says_so(in_one_process):
    np.save(in_one_process / "run" / "theta.npy", np.zeros((4, 1)))
    assert "differs from" in again(in_one_process).summary["failure"]["message"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("config.yaml", "rounds: 3", "has changed"), ("steps.bin", "text", "is damaged")],
)
def test_a_changed_folder_is_refused(in_one_process, name, text, message):
    (in_one_process / "run" / name).write_text(text)
    with pytest.raises(InputError, match=message):
        again(in_one_process)


def test_lockstep_runs_and_shared_processes_are_refused(tmp_path):
    with pytest.raises(InputError, match="each agent needs its own"):
        run(tmp_path, BASE | {"faults": [{"kind": "kill", "agents": [0]}]}, 1)
    run(tmp_path, BASE | {"clock": "lockstep"}, 1)
    with pytest.raises(InputError, match="no wall-clock run"):
        again(tmp_path)
