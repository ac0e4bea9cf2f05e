"""A user's own method and problem in one process, beside JAX on one core and vectorised NumPy."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import agentnet
from benchmarks.contenders import PEERS, ROOT
from benchmarks.frame import REPEATS, Line, require_same
from benchmarks.programs import LARGER, PROGRAMS, config

# Agents: the rounds that agentnet runs. The baselines reach their rate in fewer.
ROUNDS = {8: 500_000, 100: 50_000, 1000: 5000, 100_000: 200}
_BASELINES_SHARE = {"jax": 0.1, "numpy": 0.02}
# After so many rounds θ is compared: exactly, or where the two draw apart, by its mean.
_EXACT, _SETTLED = 6, 60
# glibc would hand each large temporary back to the system, which can halve a baseline's rate.
_KEEP_PAGES = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30))


def _run(run):
    """The seconds of the rounds, and of all else in the call."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        summary = agentnet.run(run, folder, 1, figure=False).summary
        whole = time.perf_counter() - began
    assert summary["status"] == "finished"
    assert all(summary["compiled"].values())
    return summary["seconds"]["rounds"], whole - summary["seconds"]["rounds"]


def _baseline(library, name, data, rounds, *rest):
    python = PEERS / "python" if library == "jax" else sys.executable
    rounds = max(int(rounds * _BASELINES_SHARE[library]), 4)
    command = [python, "-m", "benchmarks.baselines.stacked", library, name, data, rounds, *rest]
    done = subprocess.run(
        map(str, command),
        cwd=ROOT,
        env=os.environ | _KEEP_PAGES,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def _race(name, agents, rounds, graph):
    run, draws = config(name, agents, rounds, graph), (PROGRAMS | LARGER)[name][2]
    checked = _SETTLED if draws and agents < 100_000 else _EXACT
    with tempfile.TemporaryDirectory() as folder:
        theta = agentnet.run(run | {"rounds": checked}, folder, 1, figure=False).theta[:8]
        data = Path(folder, "state.npz")
        baselines = [_baseline(it, name, data, rounds, checked, graph) for it in _BASELINES_SHARE]
    for found in baselines:
        if draws:
            require_same(theta.mean(), np.mean(found["theta"]), name, tolerance=0.03)
        else:
            require_same(theta, found["theta"], name)
    repeats = REPEATS if agents < 100_000 else 1
    running, rest = np.median([_run(run) for _ in range(repeats)], axis=0)
    return rounds / running, rest, *baselines


def _lines(name, agents, rounds, graph="ring"):
    ours, rest, jax, numpy = _race(name, agents, rounds, graph)
    work = f"{name}, {agents:,} agents, {graph}"
    return [
        Line(work, "rounds/s", ours, "JAX", jax["rate"], at_least=1),
        Line(work, "rounds/s", ours, "NumPy", numpy["rate"], at_least=2),
        Line(f"{work}: besides the rounds", "s", rest, "JAX", jax["start"]),
    ]


def lines():
    ratios = []
    for name in PROGRAMS:
        for agents, rounds in ROUNDS.items():
            yield from (found := _lines(name, agents, rounds))
            ratios.append(found[0].ours / found[0].theirs)
        yield from _lines(name, agents, rounds, "shuffled")
    yield Line("over JAX, as a geometric mean", "x", statistics.geometric_mean(ratios), at_least=2)
    for name in LARGER:
        yield from _lines(name, 100, 500)
    yield from _lines("tracking on least squares", 100, 10_000, "complete")
