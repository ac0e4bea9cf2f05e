"""The same bits under the virtual clock, wherever agents run and wherever a run was cut."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from virtual_harness import ledger, simulate_virtual

from agentnet.config.load import load
from agentnet.errors import RunStopped
from agentnet.faults.status import COLUMNS
from agentnet.runtime.clocks.virtual.block import VirtualBlock
from agentnet.runtime.clocks.virtual.events import EDGE, HEADER
from agentnet.runtime.clocks.virtual.jobs import clocked, virtual_jobs

AGENTS, ROUNDS = 6, 14
_TIMES = st.sampled_from([0.25, 0.5, 1.0, 2.0, 3.001])
_EACH = st.lists(_TIMES, min_size=AGENTS, max_size=AGENTS)
_AGENT = st.integers(0, AGENTS - 1)


def _of(kind, **keys):
    return st.fixed_dictionaries({"kind": st.just(kind), **keys})


DURATIONS = st.one_of(
    _TIMES,
    _EACH,
    _of("exponential", mean=_EACH),
    _of("lognormal", median=_TIMES, sigma=st.just(1)),
    _of("pareto", scale=_TIMES, shape=st.just(1.2)),
    _of("trace", values=_EACH, repeat=st.just(True)),
)
HARMLESS = st.one_of(
    _of("delay", ms=DURATIONS),
    _of("delay", rounds=st.just({"max": 2})),
    _of("duplicate", probability=st.just(0.4)),
    _of("straggler", fraction=st.just(0.3), slowdown=st.just(3)),
    _of("straggler", agents=_AGENT, probability=st.just(0.5)),
    _of("stop", agents=_AGENT),
)
LOSSY = st.one_of(
    _of("drop", probability=st.just(0.3), burst=st.sampled_from([None, 2])),
    _of(
        "bandwidth",
        bytes_per_second=st.just(5e4),
        queue_ms=_TIMES,
        per=st.sampled_from(["link", "uplink"]),
    ),
    _of("churn", probability=st.just(0.3), downtime=st.just(2)),
    _of("crash", agents=_AGENT),
    _of("noise", scale=st.just(0.01)),
)
METHODS = {
    "dsa": {"step": 0.05},
    "local_steps": {"step": 0.05, "steps": 2},
    "relaxed_admm": {"rho": 1},
    "robust_push_sum": {"step": 0.05},
    "push_sum": {"step": 0.05},
    "pairwise_gossip": {"step": 0.05},
}


@st.composite
def configs(draw):
    method = draw(st.sampled_from(list(METHODS)))
    kinds = HARMLESS if method in ("push_sum", "pairwise_gossip") else HARMLESS | LOSSY
    if method == "dsa":
        kinds |= _of("crash", agents=_AGENT, restart=st.just("reset"))
    faults = draw(st.lists(kinds, max_size=3, unique_by=lambda it: it["kind"]))
    windows = st.sampled_from([{}, {"from": 3, "until": 8}, {"from": 6}])
    graphs = ["ring", "star", "complete"] + ["directed_ring"] * ("push_sum" in method)
    network = {"graph": draw(st.sampled_from(graphs)), "agents": AGENTS}
    if network["graph"] != "directed_ring" and draw(st.booleans()):
        network["varying"] = {"kind": "sample", "probability": 0.6}
    wait = st.sampled_from(["none", "neighbours", "all", {"staleness": 1}, {"fastest": 2}])
    return {
        "seed": draw(st.integers(0, 99)),
        "rounds": ROUNDS,
        "network": network,
        "problem": {"kind": "least_squares", "dimension": 3},
        "method": {"kind": method, **METHODS[method]},
        "clock": {
            "kind": "virtual",
            "period_ms": 2,
            "compute_ms": draw(DURATIONS),
            "wait": draw(wait),
        },
        "faults": [fault | draw(windows) for fault in faults],
    }


@st.composite
def placements(draw):
    owner = np.array(draw(st.lists(_AGENT, min_size=AGENTS, max_size=AGENTS)))
    return [np.flatnonzero(owner == it) for it in np.unique(owner)]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(configs(), placements(), placements(), st.integers(1, ROUNDS - 1))
def test_any_placement_and_any_cut_give_the_same_bits_and_the_ledger_balances(
    config, first, then, cut
):
    whole = simulate_virtual(config)
    spread = simulate_virtual(config, first, restart_at=cut, then=then)
    for name in whole:
        if name.startswith(("method.", "in_flight.slots")) or name in (
            "theta",
            "ledger",
            "activity",
        ):
            assert spread[name].tobytes() == whole[name].tobytes(), name
    counts = ledger(whole)
    dropped = sum(counts[name] for name in COLUMNS if name.startswith("dropped_"))
    assert counts["sent"] == counts["delivered"] + dropped + counts["in_flight"]
    assert counts["in_flight"] == np.count_nonzero(whole["in_flight.slots"][:, -1] == 0)


@pytest.mark.parametrize(
    "problem",
    [
        {"kind": "td", "lambda": 0.5},
        {"kind": "q_learning", "instance": "random"},
        {"kind": "policy_gradient", "instance": "random", "gradient": "sampled"},
        {"kind": "td", "environments": "FrozenLake-v1", "discount": 0.9},
        {"kind": "logistic", "dimension": 3, "batch": 2},
    ],
    ids=lambda problem: problem["kind"],
)
def test_a_problems_samples_survive_a_cut_in_mid_step(problem):
    compute_ms = {"kind": "exponential", "mean": 1}
    config = {
        "rounds": 40,
        "network": {"graph": "ring", "agents": 4},
        "problem": problem,
        "initial": 1,
        "method": {"step": {"scale": 0.1, "offset": 2}},
        "clock": {
            "kind": "virtual",
            "period_ms": 1,
            "compute_ms": compute_ms,
            "wait": "neighbours",
        },
        "faults": [
            {"kind": "delay", "ms": 2},
            {"kind": "crash", "agents": 1, "from": 9, "until": 30},
        ],
    }
    whole, spread = simulate_virtual(config), simulate_virtual(config, 2, restart_at=17, then=3)
    assert (whole["theta"] != 1).any()
    assert spread["theta"].tobytes() == whole["theta"].tobytes()


@pytest.mark.parametrize(("edge", "extra"), [(0, 0), (4, 0), (-1, 0), (np.nan, 0), (1, 1)])
def test_mail_for_no_edge_from_another_block_is_refused(edge, extra):
    """Of the four edges into agents 0 and 1, the first comes from agent 1 and the second from 3."""
    config = {
        "rounds": 2,
        "clock": {"kind": "virtual", "period_ms": 1},
        "network": {"graph": "ring", "agents": 4},
        "problem": {"kind": "consensus", "dimension": 3},
    }
    job, _ = virtual_jobs(clocked(load(config)), [np.arange(2), np.arange(2, 4)], None)
    block, row = VirtualBlock(job), np.zeros(HEADER + 3)
    row[EDGE] = 1
    block.take(row)
    row[EDGE] = edge
    with pytest.raises(RunStopped, match="wrong form"):
        block.take(np.append(row, [0.0] * extra))
