"""Each feature from end to end, small and large, from the shell and from a warm interpreter.

`python -m benchmarks.features WORD...` times those whose names hold one of the words.
"""

import contextlib
import gc
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import agentnet
from agentnet.engine.compiler import compile_kernel
from agentnet.threads import ONE_THREAD
from benchmarks import feature_inputs as made

HEADER = (
    "| Feature | Small: API | CLI | Large is | API | of which rounds | CLI |\n"
    "|---|---|---|---|---|---|---|"
)
CODE = Path(__file__).with_name("users_code.py").absolute()
PROGRAMS = CODE.with_name("programs.py")
SQUARES = {"kind": "least_squares", "dimension": 12}
CONSENSUS = {"kind": "consensus", "dimension": 12}
ONE_PROCESS = ["--processes", "1"]


@dataclass
class Use:
    """One thing done both ways. What it needs is in `given`, and it may write to `out`."""

    command: list[str] | None
    call: Callable[[], object] | None


def config(network, problem, method=None, rounds=200, **more):
    method = {"step": 0.01} if method is None else method
    whole = {"rounds": rounds, "network": network, "problem": problem, "method": method} | more
    Path("config.yaml").write_text(json.dumps({k: v for k, v in whole.items() if v != {}}))
    return "config.yaml"


def run(*parts, interpret=False, **more):
    file = config(*parts, **more)
    command = ["run", file, "--out", "out", *ONE_PROCESS, *["--interpret"] * interpret]
    return Use(command, partial(agentnet.run, file, "out", 1, interpret=interpret))


def check(*parts, **more):
    file = config(*parts, **more)
    return Use(["check", file, *ONE_PROCESS], partial(agentnet.check, file, 1))


def finished(agents):
    agentnet.run(config(hubs(agents), SQUARES, rounds=100), "given", 1)


def extend(agents):
    finished(agents)
    command = ["resume", "given", "--rounds", "200", *ONE_PROCESS]
    return Use(command, partial(agentnet.resume, "given", 1, rounds=200))


def load(agents):
    def everything():
        run = agentnet.load("given")
        return run.theta, run.metrics, run.state, run.config, run.links, run.outcome

    finished(agents)
    return Use(None, everything)


def report(agents):
    finished(agents)
    call = partial(agentnet.write_report, "given", out="out.html")
    return Use(["report", "given", "--out", "out.html"], call)


def of_sweep(seeds, command, function=None, **options):
    """`command` on a sweep of 12 settings."""
    grid = {"seeds": seeds, "method.step": [0.005, 0.02, 0.08, 0.16]}
    grid["method.kind"] = ["dsa", "diffusion", "tracking"]
    file = config(ring(8), SQUARES, rounds=500, sweep=grid)
    agentnet.run_sweep(file, "given", jobs=1, figure=False)
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    return Use([*command, "given", *flags], function and partial(function, "given", **options))


def ring(agents):
    return {"graph": "ring", "agents": agents}


def hubs(agents):
    return {"graph": "scale_free", "agents": agents, "degree": 4}


def star(agents):
    return {"graph": "star", "agents": agents}


def complete(agents):
    return {"graph": "complete", "agents": agents}


def uneven(agents):
    """Most agents have few records, and some have a hundred times as many."""
    return SQUARES | {"samples": (5 + 500 / np.arange(1, agents + 1)).astype(int).tolist()}


def own(name, kind="python", file=CODE, **keys):
    return {"kind": kind, "code": f"{file}:{name}", **keys}


def attacked(agents, mixing, attack):
    liars = {"kind": "byzantine", "agents": list(range(agents // 8)), "attack": attack}
    method = {"kind": "diffusion", "step": 0.01, "mixing": mixing}
    return run(complete(agents), SQUARES, method, faults=[liars])


def compressed(floats, method, kind):
    return run(ring(16), CONSENSUS | {"dimension": floats}, {"kind": method, "compress": kind})


def off_policy(states):
    problem = {"kind": "td", "states": states, "actions": 4, "features": 12}
    problem |= {"policy": made.chances("b", states, 4), "chains": "independent"}
    problem |= {"target_policy": made.chances("pi", states, 4)}
    return run(ring(50), problem, {"kind": "tdc", "step": 0.01}, 5000)


def game(agents, kind):
    problem = {"kind": kind, "actions": [2] * agents}
    problem["transitions"] = made.chances("P", 20, 2**agents, 20)
    problem["rewards"] = made.uniform("R", agents, 20, 2**agents)
    return run(ring(agents), problem, {} if kind == "qd_learning" else None, 2000)


def networked_mdp(agents):
    problem = {"kind": "networked_mdp", "depends_on": made.next_two(agents)}
    problem["transitions"] = made.chances("P", agents, 4, 2, 2)
    problem["rewards"] = made.uniform("R", agents, 2, 2)
    return run(ring(agents), problem, {"kind": "scalable_actor_critic", "step": 0.1}, 2000)


def pettingzoo(copies):
    problem = {"kind": "neural_actor_critic", "copies": copies}
    problem["environment"] = "import mpe2.simple_spread_v4:parallel_env"
    return run({"graph": "path"}, problem, {"kind": "local_steps", "steps": 25, "step": 0.003}, 50)


def zeroth_order(agents):
    problem = {"kind": "black_box", "costs": f"{CODE}:costs", "blocks": [3] * agents}
    method = {"kind": "zeroth_order", "step": 1e-4, "consensus_rounds": 4}
    return run(hubs(agents), problem, method, 1000)


def dispatch(agents):
    problem = {"kind": "resource_allocation", "quadratic": made.uniform("a", agents)}
    problem |= {"lower": 0, "upper": 3, "demand": agents}
    return run(hubs(agents), problem, {"kind": "tracking_admm"})


def classifier(agents):
    problem = {"kind": "classifier", "data": {"dataset": "digits"}, "split": {"dirichlet": 1}}
    return run(ring(agents), problem, {"step": 0.1}, 50)


def markov(kind, states, rounds, **keys):
    return run(ring(20), {"kind": kind, "states": states, **keys}, None, rounds)


def graph_file(file):
    return run({"file": file}, CONSENSUS, {}, 20)


def table_file(file):
    return run(ring(8), {"kind": "logistic", "data": file}, None, 20)


L1, SIMPLEX = {"l1": 0.1}, {"constraint": "simplex"}
LOGISTIC = SQUARES | {"kind": "logistic", "regularization": 0.01}
NIDS, ADMM = {"kind": "nids", "step": 0.05}, {"kind": "admm"}
SPREAD = {"spread": f"{CODE}:spread"}
LAKE = {"kind": "q_learning", "environments": "FrozenLake-v1", "discount": 0.99}

# By name: what grows, its small and its large value, and the use at that size.
FEATURES = {
    "a user's edge state": (
        "agents",
        8,
        10_000,
        lambda n: run(hubs(n), SQUARES, own("RelaxedAdmm", file=PROGRAMS)),
    ),
    "a user's problem": ("agents", 8, 10_000, lambda n: run(star(n), own("Tracker", "custom"))),
    "a user's uneven records": ("agents", 8, 500, lambda n: run(ring(n), own("Ragged", "custom"))),
    "a user's metrics": (
        *("agents", 8, 2000),
        lambda n: run(ring(n), own("ScoredTracker", "custom"), metrics=SPREAD),
    ),
    "a user's mixing": (
        *("agents", 8, 2000),
        lambda n: run(hubs(n), SQUARES, {"step": 0.01, "mixing": f"{CODE}:trimmed"}),
    ),
    "interpreted": (
        *("agents", 8, 100),
        lambda n: run(ring(n), SQUARES, own("Dsa", file=PROGRAMS, step=0.01), interpret=True),
    ),
    "check": (
        "agents",
        8,
        50_000,
        lambda n: check(hubs(n), SQUARES, own("Dsa", file=PROGRAMS, step=0.01)),
    ),
    "resume, to extend": ("agents", 8, 20_000, extend),
    "load": ("agents", 8, 20_000, load),
    "many records": (
        *("records", 100, 10_000),
        lambda n: run(ring(8), LOGISTIC, None, n, record_every=1, record_theta=True),
    ),
    "own-θ scores": (
        *("agents", 8, 2000),
        lambda n: run(ring(n) | {"baseline": "no_communication"}, LOGISTIC),
    ),
    "off-policy TD": ("states", 10, 500, off_policy),
    "TD(λ)": ("states", 10, 1000, lambda n: markov("td", n, 5000, features=12, **{"lambda": 0.5})),
    "Q-learning": ("states", 10, 300, lambda n: markov("q_learning", n, 5000, actions=4)),
    "stepped FrozenLake": ("rounds", 200, 10_000, lambda n: run(ring(4), LAKE, None, n)),
    "exact policy gradient": (
        "states",
        10,
        300,
        lambda n: markov("policy_gradient", n, 10, actions=4),
    ),
    "natural gradient": (
        *("states", 10, 100),
        lambda n: markov("policy_gradient", n, 200, actions=4, gradient="natural"),
    ),
    "actor-critic in a game": ("agents", 3, 8, partial(game, kind="actor_critic")),
    "QD-learning": ("agents", 3, 8, partial(game, kind="qd_learning")),
    "networked MDP": ("agents", 8, 500, networked_mdp),
    "networked MDP, solved exactly": ("agents", 4, 10, networked_mdp),
    "PPO in PettingZoo": ("copies", 2, 64, pettingzoo),
    "zeroth order over a graph": ("agents", 8, 2000, zeroth_order),
    "ADMM": ("floats", 12, 300, lambda n: run(star(50), SQUARES | {"dimension": n}, ADMM)),
    "ADMM, logistic": ("agents", 8, 500, lambda n: run(hubs(n), LOGISTIC, ADMM)),
    "ADMM, wide logistic": (
        *("floats", 30, 100),
        lambda n: run(ring(8), LOGISTIC | {"dimension": n}, ADMM),
    ),
    "ADMM with l1": ("agents", 8, 500, lambda n: run(hubs(n), SQUARES | L1, ADMM)),
    "NIDS with l1, uneven records": (
        "agents",
        8,
        2000,
        lambda n: run(hubs(n), uneven(n) | L1, NIDS),
    ),
    "NIDS on a simplex": (
        *("floats", 12, 500),
        lambda n: run(ring(50), SQUARES | SIMPLEX | {"dimension": n}, NIDS),
    ),
    "logistic, uneven records": ("agents", 8, 2000, lambda n: run(hubs(n), uneven(n) | LOGISTIC)),
    "GT-SVRG": (
        *("records each", 20, 5000),
        lambda n: run(
            ring(20), LOGISTIC | {"samples": n, "batch": 4}, {"kind": "gt_svrg", "step": 0.05}, 2000
        ),
    ),
    "push-pull": (
        *("agents", 8, 10_000),
        lambda n: run(hubs(n), SQUARES, {"kind": "push_pull", "step": 0.001}),
    ),
    "resource allocation": ("agents", 8, 20_000, dispatch),
    "median against ALIE": ("agents", 8, 150, lambda n: attacked(n, "median", "alie")),
    "Krum against IPM": ("agents", 8, 64, lambda n: attacked(n, {"kind": "krum"}, "ipm")),
    "geometric median against dissensus": (
        *("agents", 8, 48),
        lambda n: attacked(
            n, {"kind": "geometric_median", "nearest_neighbours": True}, "dissensus"
        ),
    ),
    "CHOCO, top-k": ("floats", 12, 20_000, lambda n: compressed(n, "choco", "top_k")),
    "compress, random-k": ("floats", 12, 20_000, lambda n: compressed(n, "dsa", "random_k")),
    "compress, quantised": ("floats", 12, 20_000, lambda n: compressed(n, "dsa", "quantise")),
    "classifier": ("agents", 4, 50, classifier),
    "report of a run": ("agents", 8, 1000, report),
    "plot, tuned": (
        *("seeds of 12 settings", 2, 25),
        lambda n: of_sweep(n, ["plot"], agentnet.plot, best="method.step", out="out.pdf"),
    ),
    "report of a sweep": (
        *("seeds of 12 settings", 2, 25),
        lambda n: of_sweep(n, ["report"], agentnet.write_report, out="out.html"),
    ),
    "LaTeX table": (
        *("seeds of 12 settings", 2, 25),
        lambda n: of_sweep(n, ["report"], agentnet.write_report, out="out.tex"),
    ),
    "watch": ("seeds of 12 settings", 2, 25, lambda n: of_sweep(n, ["watch", "--once"])),
    "file: edge list": ("nodes", 20, 50_000, lambda n: graph_file(made.edge_list(n))),
    "file: named edges": ("nodes", 20, 50_000, lambda n: graph_file(made.named_edges(n))),
    "file: GraphML": ("nodes", 20, 20_000, lambda n: graph_file(made.graphml(n))),
    "file: GML": ("nodes", 20, 20_000, lambda n: graph_file(made.gml(n))),
    "file: JSON graph": ("nodes", 20, 20_000, lambda n: graph_file(made.node_link(n))),
    "file: contacts": (
        *("nodes", 20, 5000),
        lambda n: run({"varying": {"kind": "contacts", "file": made.contacts(n)}}, CONSENSUS, {}),
    ),
    "file: gzipped table": ("rows", 200, 50_000, lambda n: table_file(made.table(n, "t.csv.gz"))),
    "file: ARFF": ("rows", 200, 50_000, lambda n: table_file(made.arff(n))),
    "file: LIBSVM": ("rows", 200, 50_000, lambda n: table_file(made.libsvm(n))),
}


def timed(action):
    """Its seconds and what it gives, in a copy of this folder, so that it can be done again."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(".", folder, dirs_exist_ok=True)
        with contextlib.chdir(folder):
            gc.collect()
            began = time.perf_counter()
            result = action()
            return time.perf_counter() - began, result


def shell(command):
    subprocess.run([sys.executable, "-m", "agentnet", *command], check=True, capture_output=True)


@contextlib.contextmanager
def prepared(make, size):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        yield make(size)


def seconds(make, size):
    """Through the API, of which in rounds, and through the CLI. Nothing is compiled in them."""
    api = rounds = cli = None
    with prepared(make, size) as use:
        if use.call:
            loaded = compile_kernel.cache_info().misses, len(sys.modules)
            api, result = timed(use.call)
            if loaded != (compile_kernel.cache_info().misses, len(sys.modules)):
                api, result = timed(use.call)
            if hasattr(result, "summary"):
                assert result.status == "finished", result.summary
                rounds = result.summary["seconds"]["rounds"]
        if use.command:
            cli, _ = timed(partial(shell, use.command))
    return ["" if value is None else f"{value:.2f}" for value in (api, rounds, cli)]


def lines(words=("",)):
    for name, (what, small, large, make) in FEATURES.items():
        if any(word in name for word in words):
            api, _, cli = seconds(make, small)
            yield f"| {' | '.join([name, api, cli, f'{large:,} {what}', *seconds(make, large)])} |"


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    print(HEADER)
    for line in lines(sys.argv[1:] or [""]):
        print(line, flush=True)
