"""The commands and the Python API, as a newcomer meets them."""

import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from live import cli, write_config

import agentnet
from agentnet.results.folder import RunFolder

SMALL = {
    "rounds": 25,
    "record_every": 10,
    "network": {"graph": "ring", "agents": 4},
    "problem": {"kind": "consensus", "values": [0, 1, 2, 5]},
}


def test_the_example_runs_and_its_folder_repeats_it(tmp_path):
    assert "td " in cli("example").stdout
    (tmp_path / "td.yaml").write_text(cli("example", "td").stdout, encoding="utf-8")
    done = cli("run", "td.yaml", "--out", "first", "--set", "rounds=1e3", "--set", "seed=4")
    assert done.returncode == 0, done.stderr
    for word in (
        "finished after 1,000 rounds",
        "error",
        "disagreement",
        "σ₂",
        "16,000 sent",
        "first",
    ):
        assert word in done.stdout
    assert (tmp_path / "first" / "curves.png").read_bytes().startswith(b"\x89PNG")
    again = agentnet.run("first/config.yaml", processes=1, figure=False)
    assert again.theta.tobytes() == np.load("first/theta.npy").tobytes()

    refused = cli("run", "td.yaml", "--out", "first")
    assert refused.returncode == 2
    assert "holds another run" in refused.stderr


def test_check_describes_and_starts_nothing(tmp_path):
    path = write_config(tmp_path, SMALL)
    facts = json.loads(cli("check", path, "--json").stdout)
    assert (facts["agents"], facts["edges"]) == (4, 4)
    assert facts["sigma2"] == pytest.approx(1 / 3)
    assert list(tmp_path.iterdir()) == [path]


def test_check_tries_each_combination_of_a_sweep(tmp_path):
    good = write_config(tmp_path, SMALL | {"sweep": {"seeds": 3, "rounds": [1, 2]}})
    assert "valid: 6 runs" in cli("check", good).stdout
    bad = cli("check", write_config(tmp_path, SMALL | {"sweep": {"rounds": [1, -2]}}))
    assert (bad.returncode, "rounds" in bad.stderr) == (2, True)


def test_bad_input_exits_2_with_no_traceback_and_no_folder(tmp_path):
    path = write_config(tmp_path, SMALL | {"recrod_every": 5})
    done = cli("run", path)
    assert done.returncode == 2
    assert (
        done.stderr == f"error: {path}: unknown key 'recrod_every'; did you mean 'record_every'?\n"
    )
    assert list(tmp_path.iterdir()) == [path]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "agentnet", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "pydantic", "zmq", "rich", "yaml", "matplotlib"}


@pytest.mark.parametrize("as_a_notebook", [False, True])
def test_a_script_needs_no_main_guard(tmp_path, as_a_notebook):
    call = f"print(agentnet.run({SMALL!r}, figure=False).theta.mean().round(9))"
    if as_a_notebook:
        # A notebook has no file, and runs its cells inside an event loop.
        source = f"import agentnet, asyncio\nasync def cell(): {call}\nasyncio.run(cell())"
        command = [sys.executable, "-c", f"print('top')\n{source}"]
    else:
        (tmp_path / "script.py").write_text(f"import agentnet\nprint('top')\n{call}\n")
        command = [sys.executable, "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.stdout == "top\n2.0\n", done.stderr


def test_metrics_and_summary_match_plain_numpy(tmp_path):
    np.save("values.npy", [[0.0], [1], [2], [5]])
    problem = {"kind": "consensus", "values": "values.npy"}
    config = SMALL | {"rounds": 5, "record_every": 2, "problem": problem}
    result = agentnet.run(config, processes=1, figure=False)
    weights = (np.eye(4) + np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0)) / 3
    squares = [(np.linalg.matrix_power(weights, k) @ [0, 1, 2, 5] - 2) ** 2 for k in (0, 2, 4, 5)]
    assert result.metrics["round"].tolist() == [0, 2, 4, 5]
    np.testing.assert_allclose(result.metrics["error"], np.mean(squares, axis=1))
    np.testing.assert_allclose(result.metrics["disagreement"], np.mean(squares, axis=1))
    np.testing.assert_allclose(result.metrics["worst_error"], np.max(squares, axis=1))
    summary = json.loads((result.path / "summary.json").read_text())
    assert summary["final"] == {name: column[-1] for name, column in result.metrics.items()}
    assert summary["messages"] == {"sent": 40, "delivered": 40, "dropped": 0, "in_flight": 0}
    digest = hashlib.sha256((tmp_path / "values.npy").read_bytes()).hexdigest()
    assert (summary["format"], summary["inputs"]) == (2, {"values.npy": digest})


def test_runs_started_together_get_folders_of_their_own():
    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(lambda _: RunFolder.create(None, "td"), range(12)))
    assert len({folder.path for folder in folders}) == 12
    with pytest.raises(agentnet.InputError, match="still going"):
        RunFolder.create(folders[0].path, "td")


def test_a_users_own_files_are_never_overwritten(tmp_path):
    path = write_config(tmp_path, SMALL, "config.yaml")
    before = path.read_bytes()
    with pytest.raises(agentnet.InputError, match=r"would overwrite config\.yaml"):
        agentnet.run(path, out=".", processes=1)
    assert path.read_bytes() == before


def test_a_function_that_agents_cannot_import_is_refused_with_the_remedy():
    problem = {"kind": "python", "operator": lambda theta, agent, round, rng: 3 - theta}
    config = SMALL | {"problem": problem | {"dimension": 1}, "method": {"step": 0.9}}
    with pytest.raises(agentnet.InputError, match="processes=1"):
        agentnet.run(config, interpret=True)
    here = agentnet.run(config, processes=1, figure=False, interpret=True)
    np.testing.assert_allclose(here.theta, 3)
    # A kernel needs no import.
    np.testing.assert_allclose(agentnet.run(config, processes=2, figure=False).theta, 3)


def test_a_file_that_users_code_leaves_open_is_written_out(tmp_path):
    (tmp_path / "logged.py").write_text(
        "log = open('log.txt', 'a')\ndef f(theta, round):\n    print(round, file=log)\n    return 0"
    )
    path = write_config(tmp_path, SMALL | {"metrics": {"nothing": "logged.py:f"}})
    done = cli("run", path, "--out", "out", "--processes", "1", "--no-figure")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "log.txt").read_text().split()[-4:] == ["0", "10", "20", "25"]
    assert not (tmp_path / "out" / "curves.png").exists()
