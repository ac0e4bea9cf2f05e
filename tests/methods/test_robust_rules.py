"""Krum, the geometric median and nearest-neighbour mixing."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from harness import simulate
from scipy.optimize import minimize

from agentnet.config.load import load
from agentnet.errors import InputError

NEAREST = {"nearest_neighbours": True}
# Degrees from 4 to 7.
UNEVEN = nx.complete_graph(8)
UNEVEN.remove_edges_from([(0, 1), (0, 2), (0, 3), (1, 2), (4, 5)])


def config(mixing, values, edges=None, **rest):
    network = {"edges": list(edges)} if edges else {"graph": "complete", "agents": len(values)}
    problem = {"kind": "consensus", "values": values}
    return {
        "rounds": 1,
        "network": network,
        "problem": problem,
        "method": {"mixing": mixing},
    } | rest


def mixed(*arguments, **rest):
    return simulate(config(*arguments, **rest))["theta"]


def krum(x):
    scores = [np.sort(((x - it) ** 2).sum(axis=1))[1 : len(x) - 2].sum() for it in x]
    return x[np.argmin(scores)]


def geometric_median(x):
    def total(z):
        return np.linalg.norm(x - z, axis=1).sum()

    return minimize(total, x.mean(axis=0), method="Nelder-Mead", tol=1e-12).x


def nearest(x):
    order = [np.argsort(((x - it) ** 2).sum(axis=1), kind="stable") for it in x]
    return x[np.array(order)[:, :-1]].mean(axis=1)


@pytest.mark.parametrize(("agents", "floats"), [(7, 1), (8, 5), (21, 450), (512, 9), (513, 2)])
def test_the_median_of_many_long_messages(agents, floats):
    values = np.random.default_rng(2).integers(-50, 50, (agents, floats)) / 4
    assert (mixed("median", values) == np.median(values, axis=0)).all()


def test_known_values():
    line = [0, 1, 3, 7, 100]
    assert mixed("krum", line).ravel().tolist() == [1] * 5
    corners = mixed("geometric_median", [[0, 0], [1, 0], [0, 1]])
    assert corners == pytest.approx(np.full((3, 2), (3 - 3**0.5) / 6), abs=1e-10)
    Path("own.py").write_text("def own(own, heard, weights):\n    return own\n")
    alone = {"kind": "python", "function": "own.py:own"} | NEAREST
    assert mixed(alone, line).ravel().tolist() == [2.75] * 4 + [27.75]
    # 0 and 2 are equally near to 1, and the one with the lower number counts.
    assert mixed(alone, [0, 1, 2]).ravel().tolist() == [0.5, 0.5, 1.5]


@pytest.mark.parametrize(
    ("mixing", "rule"),
    [
        ({"kind": "krum"}, krum),
        ({"kind": "geometric_median", "iterations": 2000}, geometric_median),
        ({"kind": "krum"} | NEAREST, lambda x: krum(nearest(x))),
        ({"kind": "median"} | NEAREST, lambda x: np.median(nearest(x), axis=0)),
        (
            {"kind": "trimmed_mean"} | NEAREST,
            lambda x: np.vstack([nearest(x)[0], np.sort(nearest(x)[1:], axis=0)[1:-1]]).mean(0),
        ),
    ],
)
def test_on_an_uneven_graph_rules_compile_and_follow_their_definitions(mixing, rule):
    values = np.random.default_rng(1).normal(size=(8, 3))
    given = config(mixing, values, UNEVEN.edges)
    assert load(given).assembly.translator.compiled["mixing"]
    expected = [rule(values[[agent, *sorted(UNEVEN[agent])]]) for agent in range(8)]
    assert simulate(given, 3)["theta"] == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("lie", [np.nan, np.inf, 1e300, 1e9])
@pytest.mark.parametrize(
    "mixing",
    ["krum", {"kind": "geometric_median", "iterations": 2000}, {"kind": "median"} | NEAREST],
)
def test_no_lie_takes_an_agent_out_of_the_honest_range(mixing, lie):
    values = np.random.default_rng(2).uniform(size=(8, 3))
    faults = [{"kind": "byzantine", "agents": [7], "attack": "constant", "value": lie}]
    honest = mixed(mixing, values, UNEVEN.edges, faults=faults, rounds=3)[:7]
    assert 0 < honest.min() < honest.max() < 1
    assert np.ptp(honest, axis=0).max() < np.ptp(values[:7], axis=0).max()


@pytest.mark.parametrize(
    ("mixing", "cause"),
    [
        ({"kind": "krum", "liars": 2}, "needs 6 neighbours to withstand 2, and agent 0 has only 4"),
        ({"kind": "median", "liars": 3} | NEAREST, "nearest_neighbours needs 6 neighbours"),
        ({"kind": "median", "liars": 1}, "`liars` goes with krum"),
        ({"kind": "krum", "iterations": 5}, "goes with geometric_median"),
    ],
)
def test_refusals(mixing, cause):
    with pytest.raises(InputError, match=cause):
        load(config(mixing, range(8), UNEVEN.edges))
