"""Contact traces, links that follow θ, and what the virtual clock refuses."""

import numpy as np
import pytest
from harness import simulate
from virtual_harness import ledger, simulate_virtual

from agentnet.config.load import load
from agentnet.errors import AgentError, InputError

VIRTUAL = {"kind": "virtual", "period_ms": 1}
OPINIONS = np.random.default_rng(1).random((8, 3))


def _near_and_not_the_last(theta, other, agent, neighbour):
    return np.linalg.norm(theta - other) <= 0.5 and max(agent, neighbour) < 7


def _opinions(varying, **more):
    network = {"graph": "complete", "agents": 8, "varying": varying}
    return {
        "rounds": 20,
        "network": network,
        "problem": {"kind": "consensus", "values": OPINIONS},
    } | more


@pytest.mark.parametrize("varying", [{"kind": "radius", "radius": 0.5}, _near_and_not_the_last])
def test_links_that_follow_theta_match_numpy_under_each_clock(varying):
    theta, messages = OPINIONS.copy(), 0
    for _ in range(20):
        on = (np.linalg.norm(theta[:, None] - theta, axis=2) <= 0.5) & ~np.eye(8, dtype=bool)
        if callable(varying):
            on[7] = on[:, 7] = False
        theta, messages = theta + (on @ theta - on.sum(1)[:, None] * theta) / 8, messages + on.sum()
    assert 0 < messages < 20 * 56
    times = np.column_stack([np.random.default_rng(0).exponential(1, (8, 20)), np.full(8, 1e6)])
    uneven = VIRTUAL | {"period_ms": 50, "compute_ms": {"kind": "trace", "values": times}}
    runs = [simulate(_opinions(varying)), simulate(_opinions(varying), 3, restart_at=7)]
    for clock in (VIRTUAL, uneven | {"wait": "neighbours"}, uneven | {"wait": "all"}):
        runs.append(simulate_virtual(_opinions(varying, clock=clock), 3, restart_at=1))
    np.testing.assert_allclose(runs[0]["theta"], theta, rtol=0, atol=1e-14)
    for found in runs:
        assert found["theta"].tobytes() == runs[0]["theta"].tobytes()
        assert ledger(found)["sent"] == messages


def test_lost_messages_are_counted_only_on_links_that_are_on():
    lossy = _opinions(
        {"kind": "radius", "radius": 0.5}, faults={"kind": "drop", "probability": 0.3}
    )
    waiting = simulate_virtual(lossy | {"clock": VIRTUAL | {"wait": "all"}})
    assert ledger(waiting)["sent"] == ledger(simulate(lossy))["sent"]
    with pytest.raises(InputError, match="Use `wait: all`"):
        load(lossy | {"clock": VIRTUAL | {"wait": "neighbours"}})


def _contacts(tmp_path, text, rounds=3, **keys):
    (tmp_path / "met.txt").write_text(text)
    varying = {"kind": "contacts", "file": str(tmp_path / "met.txt"), "resolution": 20, **keys}
    problem = {"kind": "consensus", "values": np.array([[0.0], [4], [10]]) * np.ones(3)}
    return {"rounds": rounds, "network": {"varying": varying}, "problem": problem}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1000 7 8\n1010 8 7\n1040 8 9\n", {}),
        ("1040\t9\t8\t2B\t1A\n1000\t7\t8\t1A\t1A\n", {}),
        ("a,b,time\r\nAda,Bo,0.5\r\nBo,Cy,40.5\r\n", {}),
        ("7 8 1000\n8 9 1040\n", {"columns": [2, 0, 1]}),
    ],
)
def test_contacts_are_a_graph_for_each_stretch_of_time(tmp_path, text, keys):
    found = simulate(_contacts(tmp_path, text, **keys))
    assert found["theta"][:, 0].tolist() == [2, 6, 6]
    assert ledger(found)["sent"] == 4


def test_contacts_go_by_the_period_and_not_by_the_step(tmp_path):
    config = _contacts(tmp_path, "0 0 1\n40 1 2\n") | {"clock": VIRTUAL | {"compute_ms": 0.25}}
    found = simulate_virtual(config, 3)
    assert found["theta"][:, 0].tolist() == [2, 6, 6]
    assert ledger(found)["sent"] == 16


@pytest.mark.parametrize(
    ("text", "rounds", "cause"),
    [
        ("0 0 1\n40 1 2\n", 4, "network.varying.file: the trace is too short"),
        ("0 0 1\n40 1\n", 3, "line 2.*a time and two nodes"),
        ("2 0 10\n0 1 20\n1 2 30\n", 1, "which is the time"),
    ],
)
def test_bad_contacts_are_refused(tmp_path, text, rounds, cause):
    with pytest.raises(InputError, match=cause):
        load(_contacts(tmp_path, text, rounds))


def _ring(clock, *faults):
    network, problem = {"graph": "ring", "agents": 3}, {"kind": "consensus", "dimension": 3}
    return {
        "rounds": 10,
        "network": network,
        "problem": problem,
        "clock": VIRTUAL | clock,
        "faults": list(faults),
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (_ring({"compute_ms": -1}), "clock.compute_ms"),
        (_ring({"compute_ms": [1, -1, 1]}), "clock.compute_ms.*negative"),
        (_ring({"compute_ms": 0}), "clock.compute_ms: the steps take no time"),
        (_ring({"compute_ms": [1, 0, 1]}), "clock.compute_ms: agent 1's steps take no time"),
        (_ring({"compute_ms": [1, 2]}), r"clock.compute_ms: expected the shape agents \(3\)"),
        (_ring({"compute_ms": {"kind": "exponential", "mean": 0}}), "clock.compute_ms.mean"),
        (_ring({"compute_ms": {"kind": "normal"}}), "clock.compute_ms.*exponential, lognormal"),
        (
            _ring({"compute_ms": {"kind": "trace", "values": [4, 5]}}),
            "values: the trace is too short",
        ),
        (_ring({"wait": "some"}), "clock.wait"),
        (_ring({"kind": "wall", "wait": "all"}), "`wait` goes with kind: virtual"),
        (
            _ring({}, {"kind": "delay", "ms": {"kind": "trace", "values": [1]}}),
            "faults.0.ms.values",
        ),
        (
            _ring({}, {"kind": "bandwidth", "bytes_per_second": 1, "queue_ms": np.inf}),
            "faults.0.queue_ms",
        ),
        (_ring({}, {"kind": "availability", "values": [[1], [1], [0]]}), "faults.0.values.*short"),
        (_ring({}, {"kind": "straggler", "slowdown": 2}), "`agents` or `fraction`"),
    ],
)
def test_impossible_times_are_refused_by_their_key(config, cause):
    with pytest.raises(InputError, match=cause):
        load(config)


def test_a_trace_of_delays_that_runs_out_stops_the_run():
    clock = {"compute_ms": {"kind": "exponential", "mean": 1}}
    with pytest.raises(AgentError, match=r"`ms\.values` has ended"):
        simulate_virtual(_ring(clock, {"kind": "delay", "ms": {"kind": "trace", "values": [1, 2]}}))
