"""What a run's folder gives back: after more rounds, a kill, or on a file system without locks."""

import errno
import fcntl
import gc
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from live import cli, is_running, write_config
from PIL import Image

import agentnet
from agentnet.config.load import load
from agentnet.results.checkpoint import read_checkpoint, write_checkpoint
from agentnet.results.folder import RunFolder
from agentnet.results.lock import is_live
from agentnet.results.saved_config import load_saved
from agentnet.results.sketch import sketch

RING = {"network": {"graph": "ring", "agents": 3}}
SMALL = RING | {"rounds": 200, "problem": {"kind": "least_squares"}, "method": {"step": 0.01}}
PULL = RING | {
    "rounds": 40,
    "problem": {"kind": "python", "operator": "mine.py:pull", "dimension": 1},
    "method": {"step": 0.1},
}
BOX = {
    "rounds": 20,
    "problem": {"kind": "black_box", "blocks": [1, 1], "objective": "mine.py:f"},
    "method": {"step": 0.01},
}


def run(config, out="out"):
    return agentnet.run(config, out, 1, figure=False)


def write_pull(body):
    head = "import os, subprocess, time\ndef pull(theta, agent, round, rng):\n"
    Path("mine.py").write_text(f"{head}    {body}\n    return 1 - theta\n")


def edit_config(old, new):
    path = Path("out/config.yaml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_same(one, other):
    assert one.theta.tobytes() == other.theta.tobytes()
    for name in other.metrics.keys() - {"seconds"}:
        assert one.metrics[name].tobytes() == other.metrics[name].tobytes(), name


@pytest.mark.parametrize("by_hand", [True, False])
def test_more_rounds_extend_a_finished_run(by_hand):
    config = SMALL | {"record_every": 30, "faults": [{"kind": "drop", "probability": 0.2}]}
    run(config)
    if by_hand:
        edit_config("rounds: 200", "rounds: 400")
        agentnet.resume("out", 1)
    else:
        assert cli("resume", "out", "--rounds", 400, "--processes", 2).returncode == 0
    extended = agentnet.load("out")
    assert extended.summary["rounds"] == extended.config["rounds"] == 400
    assert_same(extended, run(config | {"rounds": 400}, "whole"))
    assert agentnet.resume("out", 1).summary == extended.summary


@pytest.mark.parametrize(("delay", "resumed_from"), [(2, 20), (25, None)])
def test_an_extension_goes_on_from_the_last_checkpoint_if_its_delays_fit(delay, resumed_from):
    Path("mine.py").write_text("def f(x): return float(x @ x + x[0])")
    config = BOX | {"checkpoint_every": 5, "record_every": 3}
    config["faults"] = [{"kind": "delay", "rounds": {"min": 0, "max": delay}}]
    run(config)
    extended = agentnet.resume("out", 1, rounds=90)
    assert extended.summary.get("resumed_from") == resumed_from
    assert_same(extended, run(config | {"rounds": 90}, "whole"))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("seed: 0", "seed: 1", "`seed` in config.yaml"), ("rounds: 200", "rounds: 50", "would lose")],
)
def test_other_edits_of_a_finished_run_are_refused(old, new, said):
    first = run(SMALL)
    edit_config(old, new)
    with pytest.raises(agentnet.InputError, match=said):
        agentnet.resume("out", 1)
    assert_same(agentnet.load("out"), first)


def test_a_run_killed_as_it_writes_its_last_files_is_resumed():
    script = (
        "import agentnet, os, agentnet.results.recorder as recorder\n"
        "recorder._SECONDS_BETWEEN_SAVES = 0\n"
        "recorder.outcome = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        f"agentnet.run({SMALL!r}, 'out', 1)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    resumed = agentnet.resume("out", 2)
    assert resumed.summary["resumed_from"] == 190
    assert_same(resumed, run(SMALL, "whole"))


def test_a_killed_run_gives_the_theta_of_its_checkpoint_or_says_why_not(tmp_path):
    write_pull("time.sleep(0.01); round == 30 and os.kill(os.getpid(), 9)")
    for out, every in (("out", 5), ("none", 0)):
        path = write_config(tmp_path, PULL | {"checkpoint_every": every})
        assert cli("run", path, "--out", out, "--processes", 1).returncode == -9
    killed = agentnet.load("out")
    assert killed.theta_round >= 5
    np.testing.assert_allclose(killed.theta, 1 - 0.9**killed.theta_round)
    with pytest.raises(agentnet.InputError, match="interrupted, and has no checkpoint"):
        _ = agentnet.load("none").theta


def test_a_run_that_diverges_before_its_first_record_says_why_it_has_no_theta():
    Path("mine.py").write_text("def f(x): return float('nan')")
    with pytest.warns(RuntimeWarning, match="diverged in round 0"):
        result = agentnet.run(BOX, "out", 1)
    with pytest.raises(agentnet.InputError, match=r"before its first record.*not finite"):
        _ = result.theta


def test_a_folder_killed_while_being_set_up_is_used_again():
    script = (
        "import agentnet, os, agentnet.results.recorder as recorder\n"
        "recorder.write_json = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        f"agentnet.run({SMALL!r}, 'out', 1)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert Path("out/config.yaml").exists()
    Path("out/notes.txt").write_text("mine")
    assert run(SMALL | {"rounds": 7}).config["rounds"] == 7
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("rows", [3, pytest.param(2**19 + 1, marks=pytest.mark.slow)])
def test_a_checkpoint_holds_arrays_of_any_size(tmp_path, rows):
    theta = np.zeros((rows, 1024 if rows > 3 else 5000))
    if psutil.virtual_memory().available < 2 * theta.nbytes:
        pytest.skip("needs 8 GiB of memory")
    theta[-1] = np.arange(theta.shape[1])
    write_checkpoint(tmp_path, {"theta": theta, "state": {"small": np.ones(2)}})
    back = read_checkpoint(tmp_path)
    (tmp_path / "checkpoint.bin").unlink()
    assert np.array_equal(back["theta"], theta)
    assert back["state"]["small"].tolist() == [1, 1]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_flock_still_has_one_writer(monkeypatch, code):
    def no_flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", no_flock)
    out = run(SMALL).path
    assert not is_live(out)
    with RunFolder(out), pytest.raises(agentnet.InputError, match="still going"):
        agentnet.resume(out, 1, rounds=300)
    (out / ".writer").write_text("another-machine 1")
    assert is_live(out)
    os.utime(out / ".writer", (0, 0))
    assert agentnet.resume(out, 1, rounds=300).summary["rounds"] == 300


@pytest.mark.parametrize(
    "start",
    [
        lambda: run(PULL),
        lambda: agentnet.check(PULL),
        lambda: agentnet.run_sweep(PULL | {"sweep": {"seeds": 1}}, jobs=1, figure=False),
    ],
)
def test_what_users_code_starts_in_the_calling_process_ends_with_the_run(start):
    child = "subprocess.Popen(['sleep', '60'], start_new_session=True)"
    write_pull(f"round or agent or print({child}.pid, file=open('pids', 'a'), flush=True)")
    start()
    pids = [int(pid) for pid in Path("pids").read_text().split()]
    assert pids
    assert not any(psutil.pid_exists(pid) and is_running(psutil.Process(pid)) for pid in pids)


def test_a_sweep_shows_a_failure_before_its_next_run(capsys):
    write_pull("assert theta[0] < 50, 'too far out'; round or print('began', file=os.sys.stderr)")
    swept = PULL | {"sweep": {"initial": [100, 1]}}
    with pytest.warns(RuntimeWarning, match="1 of 2 runs failed"):
        agentnet.run_sweep(swept, "out", jobs=1, figure=False)
    _, after = capsys.readouterr().err.split("failed: initial = 100, seed = 0: agent 0 failed")
    assert after.count("began") == 3


def test_a_run_can_keep_no_folder(tmp_path):
    result = agentnet.run(SMALL, False, 1)
    assert_same(result, run(SMALL, tmp_path / "kept"))
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    scratch = result.path
    del result
    gc.collect()
    assert not scratch.exists()


def test_a_result_shows_itself_and_users_text_stays_text():
    result = agentnet.run(write_config(Path(), SMALL, "<b>mine.yaml"), "out", 1)
    page = result._repr_html_()
    assert "finished after 200 rounds" in page
    assert "data:image/png" in page
    assert "&lt;b&gt;mine" in page
    assert Path("out/curves.png").read_bytes() == result._repr_png_()


def test_the_sketch_draws_a_geometric_fall_as_a_straight_line():
    rounds = np.arange(50.0)
    picture = Image.open(io.BytesIO(sketch({"round": rounds, "error": 0.5**rounds})))
    down, across = np.nonzero(np.asarray(picture) == 255)
    assert np.corrcoef(down, across)[0, 1] > 0.999
    for values in ([0.0] * 3, [np.nan] * 3, [1, np.inf, 1e-320], [-1e299, 0, 1e299], [5e-324] * 3):
        assert sketch({"round": rounds[:3], "error": np.array(values)})


@pytest.mark.parametrize("numbers", [2000, 10_000])
def test_default_records_are_about_a_hundred_and_cover_the_first_decades(numbers):
    problem = {"kind": "consensus", "values": np.ones((4, numbers // 4))}
    plan = load({"rounds": 2000, "network": {"graph": "ring", "agents": 4}, "problem": problem})
    recorded = [k for k in range(2001) if plan.record_rounds.includes(k)]
    assert recorded == [0, 1, 2, 5, 10, *range(20, 2001, 20)]


def test_a_wall_clock_run_that_is_extended_can_still_be_replayed():
    clock = {"kind": "wall", "period_ms": 20}
    first = run(SMALL | {"rounds": 5, "clock": clock})
    edit_config("rounds: 5", "rounds: 8")
    assert agentnet.resume("out", 1).summary["rounds"] == 8
    assert agentnet.replay("out/attempt-1").theta.tobytes() == first.theta.tobytes()


def test_the_answer_and_the_final_state_are_kept():
    values = np.array([[0.0], [3.0], [9.0]])
    problem = {"kind": "consensus", "values": values}
    network = {"graph": "path", "agents": 3}
    config = {"rounds": 2, "network": network, "problem": problem, "method": "push_sum"}
    result = agentnet.run(config, "out", 2)
    assert result.solution.tolist() == np.load("out/solution.npy").tolist() == [4]
    assert result.state["mass"].sum() == pytest.approx(3)
    assert {len(array) for array in result.state.values()} == {3}
    write_pull("pass")
    assert run(PULL, "unknown").solution is None


def test_an_interpreted_run_stays_interpreted_when_it_is_extended():
    Path("mine.py").write_text("def pull(theta, agent, round, rng):\n    return 1 - theta\n")
    assert agentnet.check(PULL)["compiled"]["problem"]
    assert not agentnet.check(PULL, interpret=True)["compiled"]["problem"]
    swept = PULL | {"sweep": {"seeds": 1}}
    (row,) = agentnet.run_sweep(swept, jobs=1, figure=False, interpret=True)
    assert not row.summary["compiled"]["problem"]
    out = agentnet.run(PULL, "out", 1, interpret=True).path
    assert not load_saved(out).compiled["problem"]
    assert not agentnet.resume(out, 1, rounds=50).summary["compiled"]["problem"]
