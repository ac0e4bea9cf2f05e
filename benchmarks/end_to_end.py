"""A user's program with start-up and compiling included: one run, a sweep, and a tiny run."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import yaml

import agentnet
from benchmarks import programs
from benchmarks.baselines.workload import Workload
from benchmarks.contenders import PEERS, ROOT, bare_zmq, race
from benchmarks.frame import Line, medians

NAME, RUNS = "tracking on least squares", 200
# Agents and rounds.
SWEEPS = ((8, 20_000), (100, 10_000))


def _seconds(command, **more):
    began = time.perf_counter()
    subprocess.run(map(str, command), check=True, stdout=subprocess.DEVNULL, **more)
    return time.perf_counter() - began


def _command(verb, config, *options, new_program=False):
    """A step that no earlier run has had written in its code makes the kernels new to the cache."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(programs.__file__).read_text()
        if new_program:
            factor = 1 + int.from_bytes(os.urandom(4)) / 2**50
            source = source.replace("me.step *", f"me.step * {factor} *")
            source = source.replace("/ RECORDS", f"/ {programs.RECORDS * factor}")
            source = source.replace(
                "me.carry + me.direction", f"me.carry + {factor} * me.direction"
            )
        Path(folder, "programs.py").write_text(source)
        text = yaml.safe_dump(config).replace(programs.__file__, "programs.py")
        Path(folder, "config.yaml").write_text(text)
        return _seconds(
            [sys.executable, "-m", "agentnet", verb, "config.yaml", *options], cwd=folder
        )


def _jax_sweep(agents, rounds):
    """A function that times the fastest form of it. Finding that form is not timed."""
    module = "benchmarks.baselines.stacked_sweep"
    command = [PEERS / "python", "-m", module, NAME, str(RUNS), str(agents)]
    form = subprocess.check_output([*command, str(rounds // 40)], cwd=ROOT, text=True).strip()
    return partial(_seconds, [*command, rounds, form], cwd=ROOT)


def _tiny(sections):
    config = {"rounds": 10, "network": {"graph": "ring", "agents": 4}, "method": {"step": 0.1}}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        agentnet.run(config | sections, folder, 1)
        seconds = time.perf_counter() - began
        assert Path(folder, "curves.png").exists()
    return 1000 * seconds


class Records:
    """The workload's least squares as a user's problem."""

    dimension = 10

    def __init__(self, inputs, targets):
        self.inputs, self.targets = np.array(inputs), np.array(targets)

    def setup(self, agent, rng):
        agent.inputs, agent.targets = self.inputs[agent.number], self.targets[agent.number]

    def direction(self, theta, agent, round, rng):
        return agent.inputs.T @ (agent.targets - agent.inputs @ theta) / len(agent.targets)


def _as_a_users(workload, check=False):
    config = workload.config(check=check)
    options = {name: config["problem"][name] for name in ("inputs", "targets")}
    config["problem"] = {"kind": "custom", "code": Records, "options": options}
    config["method"] |= {"kind": "python", "code": programs.Dsa}
    return config


def lines():
    short = partial(_command, "run", programs.config(NAME, 8, 100), "--processes", "1")
    short()
    warm, new = medians(short, partial(short, new_program=True))
    yield Line("`agentnet run` of a short run, with its figure", "s", warm)
    yield Line("compiling a new method and problem", "s", new - warm, at_most=2)
    for agents, rounds in SWEEPS:
        sweep = programs.config(NAME, agents, rounds) | {"sweep": {"seeds": RUNS}}
        timers = partial(_command, "sweep", sweep, new_program=True), _jax_sweep(agents, rounds)
        ours, theirs = medians(*(lambda timer=timer: RUNS / timer() for timer in timers))
        work = f"{RUNS} runs of {rounds:,} rounds, {agents} agents"
        yield Line(work, "runs/s", ours, "JAX with vmap", theirs, at_least=2)
    pulled = {"kind": "python", "operator": f"{programs.__file__}:pull", "dimension": 3}
    for work, sections in {
        "consensus": {"problem": {"kind": "consensus", "dimension": 3}},
        "least squares": {"problem": {"kind": "least_squares"}},
        "a user's operator": {"problem": pulled},
        "a user's method and problem": programs.config(NAME, 4, 10),
    }.items():
        (ms,) = medians(partial(_tiny, sections), repeats=21)
        yield Line(f"`agentnet.run` of 10 rounds of {work}", "ms", ms, at_most=15)
    for agents, rounds in ((8, 10_000), (32, 2000)):
        workload = Workload("least_squares", agents, 10, rounds)
        ((ours, bare),) = race([workload], None, bare_zmq, configure=_as_a_users)
        work = f"a user's method and problem, {agents} agents, a process each"
        yield Line(work, "rounds/s", ours, "bare pyzmq", bare, at_least=0.9)
