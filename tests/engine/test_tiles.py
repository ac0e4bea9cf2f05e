"""A block that runs in tiles gives what it would round by round, and stops where it would."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from harness import load, simulate
from hypothesis import given
from hypothesis import strategies as st

import agentnet
from agentnet.agent import require
from agentnet.engine import block, tiles
from agentnet.engine.block import Block
from agentnet.errors import AgentError

PROBLEM = {"kind": "least_squares", "dimension": 3}
ON_ANY_GRAPH = [{"kind": "push_sum", "step": 0.05}]
UNDIRECTED = [
    {"kind": "tracking", "step": 0.05},
    {"kind": "dsa", "step": {"scale": 0.5, "offset": 5}, "radius": 0.5, "average": True},
    {"kind": "relaxed_admm"},
]


@contextmanager
def in_tiles(size):
    """Even a small block, with tiles of so many bytes."""
    with patch.object(block, "FITS_THE_CACHE", 0), patch.object(tiles, "TILE", size):
        yield


def block_of(config):
    plan = load(config)
    ((_, job),) = plan.program.jobs([np.arange(plan.agents)])
    return Block(job)


@given(
    graph=st.sampled_from(["ring", "star", "grid", "tree", "small_world", "directed_ring"]),
    agents=st.integers(6, 60),
    choice=st.integers(0, 3),
    size=st.integers(1, 4000),
    rounds=st.integers(2, 40),
)
def test_tiles_change_no_bit(graph, agents, choice, size, rounds):
    methods = ON_ANY_GRAPH + UNDIRECTED * (graph != "directed_ring")
    config = {
        "rounds": rounds,
        "network": {"graph": graph, "agents": agents},
        "problem": PROBLEM,
        "method": methods[choice % len(methods)],
    }
    expected = simulate(config)
    with in_tiles(size):
        assert block_of(config).rounds_at_once > 1
        np.testing.assert_equal(simulate(config, restart_at=rounds // 2), expected)


FAULTS = [
    {"kind": "drop", "probability": 0.3},
    {"kind": "delay", "rounds": {"max": 3}},
    {"kind": "churn", "probability": 0.2, "downtime": 2, "restart": "reset"},
    {"kind": "noise", "scale": 0.1},
]


@given(
    graph=st.sampled_from(["ring", "star", "small_world"]),
    chosen=st.sets(st.integers(0, len(FAULTS) - 1), min_size=1),
    size=st.integers(1, 4000),
)
def test_tiles_change_no_bit_under_faults(graph, chosen, size):
    config = {
        "rounds": 20,
        "network": {"graph": graph, "agents": 30},
        "problem": PROBLEM,
        "method": UNDIRECTED[0],
        "faults": [FAULTS[at] for at in sorted(chosen)],
    }
    expected = simulate(config)
    with in_tiles(size):
        assert block_of(config).rounds_at_once > 1
        np.testing.assert_equal(simulate(config, restart_at=9), expected)


def test_a_large_ring_matches_numpy():
    agents, rounds = 60_000, 37
    values = np.random.default_rng(0).normal(size=(agents, 3))
    config = {
        "rounds": rounds,
        "network": {"graph": "ring", "agents": agents},
        "problem": {"kind": "consensus", "values": values},
    }
    assert block_of(config).rounds_at_once > 1
    found = agentnet.run(config, processes=1, figure=False).theta
    for _ in range(rounds):
        values = (np.roll(values, 1, 0) + values + np.roll(values, -1, 0)) / 3
    np.testing.assert_allclose(found, values, atol=1e-13)


def fails_later_for_earlier_agents(theta, agent, round, rng):
    require((round != 9) | (agent != 3), "late")
    require((round != 4) | (agent < 50), "early")
    return -theta


def overflows_later_for_earlier_agents(theta, agent, round, rng):
    wild = ((round == 9) & (agent == 3)) | ((round == 4) & (agent >= 50))
    return np.where(wild, np.inf, -theta)


def on_a_path(operator):
    return {
        "rounds": 12,
        "network": {"graph": "path", "agents": 60},
        "problem": {"kind": "python", "operator": operator, "dimension": 3},
        "method": {"step": 0.05},
    }


def test_the_first_halt_is_reported_though_another_is_met_before_it():
    with in_tiles(1):
        failing = block_of(on_a_path(fails_later_for_earlier_agents))
        overflowing = block_of(on_a_path(overflows_later_for_earlier_agents))
    assert min(failing.rounds_at_once, overflowing.rounds_at_once) >= 12
    with pytest.raises(AgentError, match="early") as raised:
        failing.advance(0, 12)
    assert (raised.value.agent, raised.value.round) == (50, 4)
    assert (overflowing.advance(0, 12), overflowing.diverged) == (5, 50)


@pytest.mark.parametrize(
    "change",
    [
        {"faults": [{"kind": "byzantine", "agents": [1], "attack": "ipm"}]},
        {"network": {"graph": "exponential", "agents": 16, "varying": "one_peer"}},
    ],
)
def test_what_keeps_state_for_the_whole_block_runs_round_by_round(change):
    config = {"rounds": 5, "network": {"graph": "ring", "agents": 16}, "problem": PROBLEM}
    with in_tiles(1):
        assert block_of(config | {"method": {"step": 0.05}} | change).rounds_at_once == 1


def test_a_trials_few_agents_are_not_tiled():
    plan = load(on_a_path(fails_later_for_earlier_agents))
    ((_, job),) = plan.program.first(8).jobs([np.arange(8)])
    with in_tiles(1):
        assert Block(job).rounds_at_once == 1
