"""Drawn graphs, placements and schedules of faults."""

import numpy as np
from fault_reference import assert_balanced, counts_of
from harness import simulate
from hypothesis import given, settings
from hypothesis import strategies as st

from agentnet.faults.delivery import COUNT

HEALED = 30
QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def fault(draw, agents):
    some = st.lists(st.integers(0, agents - 1), min_size=1, max_size=agents - 1, unique=True)
    chance, flag = st.sampled_from([0.1, 0.5, 1.0]), st.booleans()
    restart, narrowed = st.sampled_from(["resume", "reset"]), {"agents": some}
    delays = st.integers(0, 6) | st.sampled_from([{"max": 5}, {"min": 1, "mean": 2, "max": 9}])
    kinds = [
        ("drop", {"probability": chance}, narrowed | {"symmetric": flag, "burst": st.just(3)}),
        ("delay", {"rounds": delays}, narrowed),
        ("duplicate", {"probability": chance}, narrowed),
        ("noise", {"scale": st.just(0.5)}, narrowed),
        ("partition", {"groups": some.map(lambda group: [group])}, {}),
        ("crash", {"agents": some, "restart": restart}, {}),
        ("churn", {"probability": chance, "downtime": st.just(3), "restart": restart}, narrowed),
        ("straggler", {"agents": some, "slowdown": st.integers(1, 5)}, {}),
        ("straggler", {"agents": some, "probability": chance}, {}),
        (
            "byzantine",
            {"agents": st.just([0]), "attack": st.sampled_from(["noise", "sign_flip"])},
            {},
        ),
    ]
    kind, required, optional = draw(st.sampled_from(kinds))
    since = draw(st.integers(0, HEALED - 1))
    window = {"kind": kind, "from": since, "until": draw(st.integers(since + 1, HEALED))}
    return window | draw(st.fixed_dictionaries(required, optional=optional))


@st.composite
def experiment(draw):
    agents = draw(st.integers(2, 7))
    network = {
        "graph": draw(st.sampled_from(["ring", "path", "star", "complete"])),
        "agents": agents,
        "on_missing": draw(st.sampled_from(["self", "last"])),
    }
    faults = draw(st.lists(fault(agents), min_size=1, max_size=6))
    return {"seed": draw(st.integers(0, 99)), "network": network, "faults": faults}


def _least_squares(agents):
    random = np.random.default_rng(agents)
    inputs, targets = random.normal(size=(agents, 8, 2)), random.normal(size=(agents, 8))
    return {"kind": "least_squares", "inputs": inputs, "targets": targets}


@QUICK
@given(experiment(), st.sampled_from(["dsa", "tracking", "robust_push_sum"]), st.data())
def test_every_placement_and_checkpoint_gives_the_same_bits(config, method, data):
    agents = config["network"]["agents"]
    if method == "robust_push_sum":
        config["network"].pop("on_missing")
        for each in config["faults"]:
            each.pop("restart", None)
    if data.draw(st.booleans()):
        config["network"]["varying"] = {"kind": "sample", "probability": 0.7}
    config |= {"rounds": 35, "problem": _least_squares(agents)}
    config["method"] = {"kind": method, "step": 0.02}
    owner = np.array(data.draw(st.lists(st.integers(0, 3), min_size=agents, max_size=agents)))
    blocks = [np.flatnonzero(owner == block) for block in np.unique(owner)]
    shared, restart_at = data.draw(st.booleans()), data.draw(st.integers(1, 34))

    alone = simulate(config)
    spread = simulate(config, blocks, shared_board=shared, restart_at=restart_at)
    for name in alone:
        assert alone[name].tobytes() == spread[name].tobytes(), name
    counts = counts_of(alone)
    assert_balanced(counts)
    assert counts["in_flight"] == (alone["arrival_queue"] & COUNT).sum()
    assert counts["sent"] + counts["unsent"] == 35 * len(alone["ledger"])


@QUICK
@given(experiment())
def test_once_faults_end_agents_agree_and_dsa_returns_to_its_limit(config):
    config["rounds"] = 4000
    agreed = simulate(config | {"problem": {"kind": "consensus", "dimension": 2}})["estimate"]
    assert np.ptp(agreed, axis=0).max() < 1e-9
    config |= {"problem": _least_squares(config["network"]["agents"]), "method": {"step": 0.02}}
    healed, undisturbed = simulate(config), simulate(config | {"faults": []})
    np.testing.assert_allclose(healed["estimate"], undisturbed["estimate"], rtol=0, atol=1e-9)
    assert counts_of(healed)["in_flight"] == 0
