"""Sweeps in worker processes and on a real Dask cluster, stopped and carried on."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import psutil
import pytest

import agentnet
from agentnet.codec import encode
from agentnet.sweep import on_dask, workers
from agentnet.version import source_digest

BOX = """
import os, signal, time
from pathlib import Path
from swept_target import TARGET

def f(x, round):
    # While the gate is there, runs stand still in the middle once more than 30 have begun.
    gate = Path(os.environ.get("SWEEP_GATE", "no gate"))
    while round == 150 and gate.exists() and len(list(gate.parent.glob("out/runs/*"))) > 30:
        gate.with_name(f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return float((x - TARGET) @ (x - TARGET))

def crash(x):
    os.kill(os.getpid(), signal.SIGKILL)
"""
SIXTY = {
    "rounds": 300,
    "record_every": 50,
    "checkpoint_every": 100,
    "problem": {"kind": "black_box", "objective": "box.py:f", "blocks": [2, 1]},
    "method": {"kind": "zeroth_order"},
    "sweep": {
        "seeds": 10,
        "method.step": [0.001, 0.003, 0.01],
        "variants": {"residual": {}, "two-point": {"method.estimator": "two_point"}},
    },
}


def rows(out):
    with Path(out, "runs.csv").open(newline="") as file:
        return [
            {key: it for key, it in row.items() if key != "seconds"} for row in csv.DictReader(file)
        ]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    (folder / "box.py").write_text(BOX)
    (folder / "swept_target.py").write_text("TARGET = 1.0\n")
    (folder / "sixty.yaml").write_text(json.dumps(SIXTY))
    return folder


@pytest.fixture(scope="module")
def undisturbed(source):
    agentnet.run_sweep(source / "sixty.yaml", source / "whole", jobs=1, figure=False)
    assert [row["status"] for row in rows(source / "whole")] == ["finished"] * 60
    return rows(source / "whole")


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as started:
        yield started


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_sweep_stopped_halfway_and_run_again_equals_an_undisturbed_one(
    source, undisturbed, monkeypatch, stop, status
):
    gate = Path("gate").absolute()
    gate.touch()
    monkeypatch.setenv("SWEEP_GATE", str(gate))
    command = ["agentnet", "sweep", source / "sixty.yaml", "--out", "out", "--jobs", "2"]
    with subprocess.Popen([sys.executable, "-m", *command], stderr=subprocess.PIPE) as sweep:
        try:
            until(lambda: len(list(Path().glob("waiting-*"))) == 2)
            children = psutil.Process(sweep.pid).children(recursive=True)
        finally:
            sweep.send_signal(stop)
        assert b"Traceback" not in sweep.communicate(timeout=60)[1]
    assert sweep.returncode == status
    until(lambda: all(map(is_gone, children)), seconds=30)
    statuses = agentnet.load("out").table["status"]
    assert statuses.count("interrupted") == 2
    assert 25 <= statuses.count("finished") <= 32

    gate.unlink()
    finished = agentnet.run_sweep(source / "sixty.yaml", "out", jobs=1, figure=False)
    assert finished.reused == statuses.count("finished")
    assert [run.summary["resumed_from"] for run in finished if "resumed_from" in run.summary] == [
        100
    ] * 2
    assert rows("out") == undisturbed


def test_a_crash_costs_only_its_own_run_and_wall_clock_runs_get_processes(source):
    box = {key: SIXTY[key] for key in ("method", "problem")} | {"method.step": 0.01}
    config = {
        "rounds": 20,
        "problem": {"kind": "consensus", "dimension": 2},
        "sweep": {
            "variants": {
                "crash": box | {"problem.objective": f"{source}/box.py:crash"},
                "objects": {"network.graph": nx.star_graph(4), "initial": np.eye(5, 2)},
                "wall": {
                    "network": {"graph": "path", "agents": 2},
                    "clock": {"kind": "wall", "period_ms": 5},
                },
            }
        },
    }
    before = set(psutil.Process().children(recursive=True))
    with pytest.warns(RuntimeWarning, match="1 of 3 runs failed.*ended by a signal: Killed"):
        crash, objects, wall = agentnet.run_sweep(config, "out", jobs=2, figure=False)
    assert [row["status"] for row in rows("out")] == ["failed", "finished", "finished"]
    assert agentnet.load(crash.path).status == "failed"
    np.testing.assert_allclose(objects.theta.mean(axis=0), [0.2, 0.2])
    processes = json.loads((wall.path / "processes.json").read_text())
    assert len({it["pid"] for it in processes if it["role"] == "agent"}) == 2
    assert set(psutil.Process().children(recursive=True)) <= before


def test_dask_gives_the_same_table_from_files_that_it_was_sent(source, undisturbed, cluster):
    found = agentnet.run_sweep(
        source / "sixty.yaml", "out", scheduler=cluster.scheduler_address, figure=False
    )
    assert rows("out") == undisturbed
    for run, local in zip(found, agentnet.load(source / "whole"), strict=True):
        np.testing.assert_array_equal(run.theta, local.theta)
        originals = [Path(it) for it in run.summary["originals"].values()]
        assert sorted(path.name for path in originals) == ["box.py", "swept_target.py"]
    with cluster.get_client() as client:
        assert list(client.run(lambda: len(psutil.Process().children())).values()) == [0]


def test_dask_takes_arrays_and_graphs_from_files(cluster):
    Path("line.txt").write_text("a b\nb c\n")
    np.savez("data.npz", values=[[0.0], [3.0], [9.0]])
    config = {
        "rounds": 1,
        "network": {"file": "line.txt"},
        "problem": {"kind": "consensus", "values": "data.npz:values"},
        "sweep": {"seeds": 1},
    }
    with cluster.get_client() as client:
        (run,) = agentnet.run_sweep(config, "out", scheduler=client, figure=False)
        assert client.status == "running"
    np.testing.assert_allclose(run.theta.ravel(), [1, 4, 7])


def test_a_cluster_without_workers_is_given_up(source):
    distributed = pytest.importorskip("distributed")
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(agentnet.RunStopped, match="no workers"):
        agentnet.run_sweep(source / "sixty.yaml", "out", scheduler=empty, patience=0.1)
    assert {row["status"] for row in rows("out")} == {"pending"}


def test_a_worker_that_nobody_uses_or_closes_ends(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_IDLE", 0.1)
    before = set(psutil.Process().children())
    order = encode(
        {"config": {}, "hashes": {}, "code": {}, "format": 2, "interpret": False, "vetted": []}
    )
    refusal = workers.Workers().perform(order, {"base": ".", "instead": {}, "out": "out"})
    assert "problem: this key is required" in refusal
    until(lambda: set(psutil.Process().children()) <= before)


@pytest.mark.parametrize("address", ["no-port", "udp://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_a_malformed_scheduler_address_is_refused(source, address):
    pytest.importorskip("distributed")
    with pytest.raises(agentnet.InputError, match="--scheduler"):
        agentnet.run_sweep(source / "sixty.yaml", "out", scheduler=address)
    assert not Path("out").exists()


def test_a_dask_worker_with_other_source_does_no_run():
    refusal, files = on_dask.run_task("sweep", f"{agentnet.__version__} with source 0", b"", {})
    assert source_digest() in refusal
    assert not files


def test_a_wall_clock_run_that_a_sweep_repeats_keeps_its_log():
    config = {
        "rounds": 5,
        "network": {"graph": "path", "agents": 2},
        "problem": {"kind": "consensus", "values": [0, 2]},
        "clock": {"kind": "wall", "period_ms": 20},
        "sweep": {"seeds": 1},
    }
    (run,) = agentnet.run_sweep(config, "out", jobs=1, processes=1, figure=False)
    agents = json.loads((run.path / "processes.json").read_text())[1:]
    assert [entry["agents"] for entry in agents] == [[0, 1]]
    log = (run.path / "steps.bin").read_bytes()
    (run.path / "summary.json").write_text(json.dumps(run.summary | {"status": "interrupted"}))
    (again,) = agentnet.run_sweep(config, "out", jobs=1, processes=1, figure=False)
    assert again.status == "finished"
    assert (run.path / "attempt-1" / "steps.bin").read_bytes() == log
