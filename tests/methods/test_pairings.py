"""Every method on every problem, placement, fault and clock: the exact answer, the same bits."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from harness import simulate
from test_wall_steps import play
from virtual_harness import simulate_virtual

import agentnet
from agentnet.config.load import load
from agentnet.errors import InputError
from agentnet.faults import FAULTS
from agentnet.methods import METHODS
from agentnet.problems import PROBLEMS
from agentnet.problems.base import Record
from agentnet.runtime.options import Options
from agentnet.runtime.replay import replay

TUTORIAL = Path(__file__).parents[2] / "docs" / "your-own-method.md"
USERS_PROBLEMS = """
def pull(theta, agent, round, rng):
    return (1 + agent) * (agent - theta)

def radio(message, sender, receiver, round, rng):
    return None if rng.random() < 0.1 else message

class Pull:
    dimension = 2
    def setup(self, agent, rng): agent.target = 1 + rng.normal(size=2)
    def direction(self, theta, agent, round, rng): return agent.target - theta
    def solution(self, agents): return np.mean([agent.target for agent in agents], axis=0)
"""
SMALL_MDP = {"states": 3, "actions": 2, "discount": 0.5}

# name: (problem, a stable step, whether F is free of noise)
CASES = {
    "consensus": ({"dimension": 3}, 0.0, True),
    "fixed_point": ({"dimension": 3, "contraction": 0.5}, 0.1, True),
    "fixed_point noisy": ({"dimension": 3, "contraction": 0.5, "noise": 0.1}, 0.1, False),
    "least_squares": ({"dimension": 3}, 0.05, True),
    "least_squares minibatch": ({"dimension": 3, "batch": 8}, 0.05, False),
    "logistic": ({"dimension": 3, "regularization": 0.3}, 0.1, True),
    "python": ({"operator": "user.py:pull", "dimension": 2, "solution": [2, 2]}, 0.03, True),
    "custom": ({"code": "user.py:Pull"}, 0.05, True),
    "system_identification": ({"dimension": 3, "correlation": 0.5}, 0.05, False),
    "td": ({"states": 3, "discount": 0.5, "lambda": 0.5}, 0.2, False),
    "td independent": ({"states": 3, "discount": 0.5, "chains": "independent"}, 0.2, False),
    "td projected": ({"states": 3, "discount": 0.5, "radius": 3}, 0.2, False),
    "q_learning": (SMALL_MDP | {"heterogeneity": 0.5}, 0.3, False),
    "policy_gradient": (SMALL_MDP, 0.3, True),
    "policy_gradient sampled": (SMALL_MDP | {"gradient": "sampled", "horizon": 6}, 0.3, False),
}
BLACK_BOX = {"kind": "black_box", "objective": "user.py:np.sum", "blocks": [1, 1]}
TINY = {"hidden": [2], "critic_hidden": [2], "episodes_per_round": 1, "evaluation_episodes": 1}
# These have no exact answer, and are compared across placements only.
SLOW_CASES = {
    "neural_policy": (TINY | {"environments": "CartPole-v1", "algorithm": "reinforce"}, 0.001),
    "classifier": ({"data": {"dataset": "iris"}}, 0.01),
    "drones": (TINY | {"horizon": 3}, 0.001),
}
VARIANTS = {
    "dsa": {},
    "dsa clipped": {"mixing": {"kind": "clipped", "radius": 1}},
    "diffusion": {},
    "tracking": {},
    "extra": {},
    "exact_diffusion": {},
    "push_sum": {},
    "robust_push_sum": {},
    "local_steps": {"steps": 2},
    "choco": {"compress": {"fraction": 0.5}},
    "choco quantised": {"compress": {"kind": "quantise"}},
    "chebyshev": {},
    "python": {"code": "user.py:Tracking"},
}
# These keep no mean, so they have no exact answer.
RANKED = {"dsa median": {"mixing": "median"}, "dsa trimmed": {"mixing": "trimmed_mean"}}
RANKED["dsa geometric"] = {"mixing": "geometric_median"}
# Those that ask the problem for more, or that it suffices to try on a few: the keys, and the cases.
FEW = ("least_squares", "consensus", "custom", "td")
MINIMISED = ("least_squares", "least_squares lasso", "logistic", "logistic in a box")
PARTICULAR = {
    "pg_extra": ({}, (*MINIMISED, *FEW[1:])),
    "nids": ({}, (*MINIMISED, *FEW[1:])),
    "admm": ({}, MINIMISED),
    "relaxed_admm": ({}, MINIMISED),
    "push_pull": ({}, ("least_squares", "custom", "td")),
    "push_diging": ({}, FEW),
    "gt_svrg": ({"epoch": 4}, ("least_squares minibatch", "logistic")),
    "event_triggered": ({"threshold": 0.3}, FEW),
    "dual_decomposition": ({}, ("resource_allocation",)),
    "tracking_admm": ({}, ("resource_allocation",)),
    "pairwise_gossip": ({}, FEW),
    "gtd2": ({}, ("td untraced",)),
    "tdc": ({}, ("td untraced",)),
    "natural_tracking": ({}, ("policy_gradient natural",)),
    "diffusion momentum": ({"momentum": "quasi_global"}, FEW),
    "tracking momentum": ({"momentum": 0.5}, FEW),
    "tracking adam": ({"adam": True}, ("least_squares",)),
}
PARTICULAR_CASES = {
    "least_squares lasso": ({"dimension": 3, "l1": 0.2}, 0.05, True),
    "logistic in a box": ({"dimension": 3, "constraint": {"lower": -0.2, "upper": 0.3}}, 0.5, True),
    "td untraced": ({"states": 3, "discount": 0.5}, 0.1, False),
    "policy_gradient natural": (SMALL_MDP | {"gradient": "natural"}, 0.1, True),
    "resource_allocation": ({"quadratic": [1, 2, 3, 4], "upper": 2, "demand": 5}, 0.3, True),
}
_rng = np.random.default_rng(0)
GAME = {"actions": [2] * 4, "transitions": _rng.dirichlet([1, 1], (2, 16))}
GAME["rewards"] = _rng.normal(size=(4, 2, 16))
LINKED = {"depends_on": [[1], [2], [3], [0]], "transitions": _rng.dirichlet([1, 1], (4, 2, 2))}
LINKED |= {"rewards": _rng.normal(size=(4, 2, 2)), "horizon": 3, "discount": 0.7}
# Agents that share a world keep to lockstep. tests/worlds has these methods' answers.
WORLD_CASES = {
    "actor_critic": (GAME, 0.1),
    "qd_learning": (GAME | {"discount": 0.7}, 0.1),
    "networked_mdp": (LINKED, 0.1),
}
IN_A_WORLD = {
    "dsa critic": ({}, ("actor_critic",)),
    "qd": ({}, ("qd_learning",)),
    "scalable_actor_critic": ({}, ("networked_mdp",)),
}
UNDER_ANY_CLOCK = [*VARIANTS, *RANKED, *PARTICULAR]
EVERY = [*UNDER_ANY_CLOCK, *IN_A_WORLD]
OWN_CASES = PARTICULAR | IN_A_WORLD
ALL_CASES = CASES | SLOW_CASES | PARTICULAR_CASES | WORLD_CASES
PAIRS = [(case, variant) for variant in VARIANTS for case in CASES]
PAIRS += [(case, variant) for variant, (_, cases) in PARTICULAR.items() for case in cases]
EXACT = {"tracking", "extra", "exact_diffusion", "python", *PARTICULAR}
EXACT -= {"event_triggered", "dual_decomposition", "diffusion momentum", "tracking adam"}
EXACT -= {"pairwise_gossip"}
INCREMENTS = ("push_sum", "push_diging", "choco", "pairwise_gossip")
TOTALS = ("robust_push_sum", "push_pull")
# Each storm: its faults, and the kinds of method that must refuse it.
STORMS = {
    "calm": ([], ()),
    "late": (
        [
            {"kind": "delay", "rounds": {"max": 2}},
            {"kind": "duplicate", "probability": 0.3},
            {"kind": "straggler", "agents": [1, 2], "probability": 0.3},
            {"kind": "noise", "scale": 0.01},
            {"kind": "byzantine", "agents": [3], "attack": "sign_flip", "from": 9, "until": 11},
        ],
        (),
    ),
    "lost": (
        [
            {"kind": "drop", "probability": 0.3},
            {"kind": "partition", "groups": [[0, 1]], "from": 3, "until": 6},
            {"kind": "churn", "probability": 0.2, "downtime": 2},
            {"kind": "availability", "agents": [1], "values": [[1, 0, 1]], "repeat": True},
            {"kind": "python", "function": "user.py:radio"},
        ],
        INCREMENTS,
    ),
    "reset": (
        [{"kind": "crash", "agents": [2], "from": 4, "until": 9, "restart": "reset"}],
        INCREMENTS + TOTALS,
    ),
}
IN_REAL_TIME = [
    {"kind": "latency", "matrix": np.full((4, 4), 3.0), "unit": "ms"},
    {"kind": "bandwidth", "bytes_per_second": 1e6},
    {"kind": "stop", "agents": [1], "from": 5, "until": 9},
    {"kind": "kill", "agents": [3], "from": 12},
]
# Uneven degrees, so that a method which weighs agents unequally is found out.
EDGES = [[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]]


@pytest.fixture(autouse=True)
def _users_file(tmp_path):
    tracking = re.search(r"```python\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)[1]
    (tmp_path / "user.py").write_text(tracking + USERS_PROBLEMS)


def kind(name):
    return name.split()[0]


def config(case, variant, rounds, step=None):
    problem, stable, *_ = ALL_CASES[case]
    method = OWN_CASES[variant][0] if variant in OWN_CASES else (VARIANTS | RANKED)[variant]
    return {
        "rounds": rounds,
        "network": {"edges": EDGES, "directed": "push" in variant},
        "problem": {"kind": kind(case), **problem},
        "method": {"kind": kind(variant), "step": step or stable, **method},
    }


def stormy(variant, storm):
    case = OWN_CASES[variant][1][0] if variant in OWN_CASES else "least_squares"
    case = "least_squares lasso" if variant in ("nids", "admm") else case
    run = config(case, variant, 100 if variant in IN_A_WORLD else 14) | {"faults": STORMS[storm][0]}
    if "least_mass" in METHODS[kind(variant)].model_fields:
        # Its default depends on the clock.
        run["method"]["least_mass"] = 0.25
    return run


def test_no_problem_method_or_fault_is_left_out():
    networked = {name for name in PROBLEMS.table if PROBLEMS[name].schedule == "rounds"}
    # That one needs PettingZoo, and tests/worlds places it.
    assert networked - {"neural_actor_critic"} == set(map(kind, ALL_CASES))
    assert set(METHODS.table) - {"zeroth_order"} == set(map(kind, EVERY))
    faults = [*IN_REAL_TIME, *(fault for faults, _ in STORMS.values() for fault in faults)]
    assert set(FAULTS.table) == {fault["kind"] for fault in faults}


@pytest.mark.parametrize(("case", "variant"), PAIRS)
def test_a_pairing_reaches_the_exact_answer(case, variant):
    _, stable, noiseless = (CASES | PARTICULAR_CASES)[case]
    if kind(case) == "policy_gradient":
        run = config(case, variant, 3000)
        task, theta = load(run).task, simulate(run)["estimate"]
        gaps = [
            task.measure(Record(0, rows, rows.mean(0), {}))["optimality_gap"]
            for rows in (np.zeros_like(theta), theta)
        ]
        assert gaps[1] < 0.03 * gaps[0]
        return
    if case == "consensus" or (noiseless and variant in EXACT) or variant == "gt_svrg":
        run, within = config(case, variant, 1000), 1e-8
    else:
        run, within = config(case, variant, 8000, {"scale": 100 * stable, "offset": 100}), 0.04
    solution = load(run).task.solution
    distance = np.linalg.norm(simulate(run)["estimate"] - solution, axis=1).max()
    assert distance < within * np.linalg.norm(solution)


@pytest.mark.parametrize("variant", VARIANTS | RANKED)
@pytest.mark.parametrize("case", CASES)
def test_a_pairing_gives_the_same_bits_on_any_placement(case, variant):
    run = config(case, variant, 20)
    together = simulate(run)["estimate"]
    assert np.isfinite(together).all()
    assert np.array_equal(together, simulate(run, 4, restart_at=7)["estimate"])
    assert np.array_equal(together, simulate(run, [[0, 3], [1, 2]], shared_board=True)["estimate"])


@pytest.mark.parametrize("storm", STORMS)
@pytest.mark.parametrize("variant", EVERY)
def test_a_method_gives_the_same_bits_under_any_fault_on_any_placement(variant, storm):
    run = stormy(variant, storm)
    if kind(variant) in STORMS[storm][1]:
        with pytest.raises(InputError, match=r"this method sends increments|cannot start afresh"):
            load(run)
        return
    together, apart = simulate(run), simulate(run, [[0, 3], [1], [2]], restart_at=7)
    assert np.isfinite(together["estimate"]).all()
    for name in together:
        assert np.array_equal(together[name], apart[name]), name
    if run["faults"]:
        assert not np.array_equal(together["theta"], simulate(run | {"faults": []})["theta"])


@pytest.mark.parametrize("variant", UNDER_ANY_CLOCK)
def test_a_method_that_keeps_time_on_the_wall_clock_gives_locksteps_bits(variant):
    run = stormy(variant, "late")
    rounding = 1e-13 if kind(variant) in INCREMENTS else 0
    assert abs(play(run)["estimate"] - simulate(run)["estimate"]).max() <= rounding


@pytest.mark.parametrize("variant", UNDER_ANY_CLOCK)
def test_a_method_that_waits_on_the_virtual_clock_gives_locksteps_bits(variant):
    run = stormy(variant, "calm")
    clock = {"kind": "virtual", "period_ms": 4, "compute_ms": [1, 4, 2, 3], "wait": "all"}
    theta = simulate_virtual(run | {"clock": clock}, 2)["theta"]
    assert np.array_equal(theta, simulate(run)["theta"])


@pytest.mark.parametrize("variant", UNDER_ANY_CLOCK)
def test_a_method_at_its_own_pace_gives_the_same_bits_on_any_placement(variant):
    run = stormy(variant, "late" if kind(variant) in INCREMENTS else "lost")
    run["clock"] = {
        "kind": "virtual",
        "period_ms": 2,
        "compute_ms": {"kind": "exponential", "mean": 2},
    }
    run["faults"] = [
        *run["faults"],
        *(IN_REAL_TIME[:1] if kind(variant) in INCREMENTS else IN_REAL_TIME),
    ]
    theta = simulate_virtual(run)["theta"]
    assert np.isfinite(theta).all()
    assert np.array_equal(theta, simulate_virtual(run, 4, restart_at=7)["theta"])


@pytest.mark.parametrize("clock", ["wall", "virtual"])
@pytest.mark.parametrize("variant", IN_A_WORLD)
def test_a_shared_world_refuses_other_clocks(variant, clock):
    with pytest.raises(InputError, match="share one environment"):
        load(stormy(variant, "calm") | {"clock": {"kind": clock, "period_ms": 2}})


@pytest.mark.slow
@pytest.mark.parametrize("variant", UNDER_ANY_CLOCK)
def test_a_method_replays_faults_that_happened_in_real_time(variant):
    run = stormy(variant, "calm") | {"rounds": 60, "clock": {"kind": "wall", "period_ms": 5}}
    run["faults"] = IN_REAL_TIME[:1] if kind(variant) in INCREMENTS else IN_REAL_TIME
    theta = agentnet.run(run, "run", 4, figure=False).theta
    assert np.isfinite(theta).all()
    assert np.array_equal(theta, replay(Path("run"), Path("again"), Options(1)).theta)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the torch extra")
@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(it, marks=[] if it in ("dsa", "tracking", "choco") else pytest.mark.slow)
        for it in VARIANTS | RANKED
    ],
)
@pytest.mark.parametrize("case", SLOW_CASES)
def test_a_neural_pairing_gives_the_same_bits_on_any_placement(case, variant):
    run = config(case, variant, 2)
    assert np.array_equal(simulate(run)["estimate"], simulate(run, 4, restart_at=1)["estimate"])


@pytest.mark.parametrize(
    ("case", "variant", "processes"),
    [
        ("td", "robust_push_sum", None),
        ("logistic", "choco quantised", 3),
        ("logistic in a box", "relaxed_admm", 4),
        ("resource_allocation", "tracking_admm", 2),
    ],
)
def test_real_processes_give_those_bits_too(case, variant, processes):
    run = config(case, variant, 50)
    theta = agentnet.run(run, "run", processes, figure=False).theta
    assert np.array_equal(theta, simulate(run)["estimate"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_black_box_takes_no_mixing_method(variant):
    run = config("consensus", variant, 1, 0.1) | {"problem": BLACK_BOX}
    del run["network"]
    with pytest.raises(InputError, match=r"method\.kind"):
        load(run)
