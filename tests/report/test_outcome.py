"""How a run ended, for runs whose ending theory tells."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import agentnet
from agentnet.cli import main
from agentnet.results.outcome import level, outcome

RING = {"graph": "ring", "agents": 8}
FIT = {"rounds": 2000, "network": RING, "problem": {"kind": "least_squares"}}
TRACKING = {"method": {"kind": "tracking", "step": 0.05}}
TD = {"problem": {"kind": "td", "features": 5}, "rounds": 20000}
HEALED = {"kind": "partition", "groups": [[0, 1, 2, 3], [4, 5, 6, 7]], "from": 600, "until": 1200}
ALONE = {"network": RING | {"baseline": "no_communication"}, "method": {"step": 0.05}}


def judged(**columns):
    rounds = np.arange(len(next(iter(columns.values()))), dtype=float)
    return outcome({"round": rounds} | {name: np.array(it, float) for name, it in columns.items()})


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        (TRACKING, "at the answer"),
        (TRACKING | {"rounds": 100}, "still improving"),
        ({"method": {"step": {"scale": 2, "offset": 20}}}, "still improving"),
        # Loss breaks the sum that tracking keeps.
        (TRACKING | {"faults": [{"kind": "drop", "probability": 0.3}]}, "agreed on a wrong value"),
        # A constant step holds each agent off the others, towards its own data.
        ({"method": {"step": 0.05}}, "never agreed"),
        ({"method": {"step": 0.02}, "faults": [HEALED]}, "never agreed"),
        (ALONE, "never agreed"),
        ({"method": {"step": 0.9}, "rounds": 250}, "growing"),
        (TD | {"method": {"step": 0.03}}, "at a noise floor"),
    ],
)
def test_real_runs_end_as_theory_says(changes, verdict):
    result = agentnet.run(FIT | changes, "out", processes=1, figure=False)
    assert (result.status, result.summary["outcome"]["verdict"]) == ("finished", verdict)


def test_extra_under_noise_is_growing_in_the_summary_the_terminal_and_the_report():
    noisy = {
        "method": {"kind": "extra", "step": 0.05},
        "faults": [{"kind": "noise", "scale": 0.01}],
    }
    Path("extra.yaml").write_text(json.dumps(FIT | noisy | {"rounds": 200_000}))
    shown = CliRunner().invoke(main, ["run", "extra.yaml", "--processes", "1", "--out", "out"])
    assert "growing: the squared error went from" in shown.stdout
    assert json.loads(Path("out/summary.json").read_text())["outcome"]["verdict"] == "growing"
    page = agentnet.write_report("out").read_text()
    assert "growing</span>" in page
    assert "error is a squared distance" in page


def test_a_target_met_at_the_mean_of_agents_who_disagree_is_not_the_answer():
    rounds = np.arange(20.0)
    records = {"round": rounds, "suboptimality": 0.1**rounds, "disagreement": 1 + 0.1**rounds}
    assert outcome(records, target={"suboptimality": 1e-9}).verdict == "never agreed"


def test_random_walks_grow_and_floors_do_not():
    draws = np.random.default_rng(0).normal(size=(100, 100, 10))
    walks = [judged(error=np.square(it.cumsum(0)).sum(1)).verdict for it in draws]
    floors = [judged(error=[1e3, *np.square(it).sum(1)]).verdict for it in draws]
    assert walks.count("growing") >= 95
    assert floors.count("at a noise floor") >= 95


def test_under_a_shrinking_step_noise_is_neither_a_floor_nor_growth():
    """One number's squared error falls like 1/k, but strays by a factor of ten on the way."""
    noisy = {"kind": "fixed_point", "noise": 1, "dimension": 1, "contraction": 0.5}
    run = FIT | {"rounds": 10_000, "problem": noisy, "sweep": {"seeds": 20}}
    run["method"] = {"step": {"scale": 4, "offset": 10}}
    verdicts = list(agentnet.run_sweep(run, "out", jobs=1, figure=False).table["outcome"])
    assert set(verdicts) == {"still improving", "too noisy to tell"}
    assert verdicts.count("still improving") >= 15


def test_a_late_excursion_from_a_floor_is_not_growth():
    td = FIT | TD | {"method": {"step": 0.01}, "sweep": {"seeds": 10}}
    assert "growing" not in agentnet.run_sweep(td, "out", jobs=1, figure=False).table["outcome"]


def test_without_an_answer_no_more_is_said_than_the_records_show():
    falling = 0.5 ** np.arange(100)
    assert judged(objective=3 - falling, disagreement=falling).verdict == "settled"
    assert judged(objective=np.arange(100), disagreement=falling).verdict == "still changing"
    assert judged(disagreement=1 + falling).verdict == "never agreed"
    assert judged(disagreement=1 / falling).verdict == "growing"
    assert judged(error=[2, 1]).verdict == "too few records"


def test_a_level_is_the_last_value_unless_the_records_are_noisy():
    rounds = np.arange(101.0)
    assert level(rounds, 1 / (1 + rounds)) == 1 / 101
    assert level(rounds, 2 + (-1) ** rounds) == pytest.approx(2)
    zigzag = (10 + 9 * (-1) ** rounds[:16]) * 0.2 ** rounds[:16]
    assert level(rounds[:16], zigzag) == zigzag[-1]


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(), min_size=1, max_size=30), st.sampled_from(["error", "objective"]))
def test_any_records_get_a_verdict(values, name):
    assert judged(**{name: values}).verdict


def test_td_that_diverges_with_no_unique_answer_is_growing():
    problem = {"kind": "td", "instance": "baird", "chains": "independent"}
    config = {"rounds": 2000, "network": RING, "problem": problem, "method": {"step": 0.005}}
    assert agentnet.run(config, processes=1, figure=False).outcome.verdict == "growing"


@pytest.mark.parametrize(
    ("direction", "verdict"),
    [
        ("theta + 1", "growing"),
        ("theta + 1 + 0.01 * theta * (agent - 3.5)", "growing"),
        ("1e6 - theta + agent", "settled"),
    ],
)
def test_agents_that_grow_together_have_not_settled(direction, verdict):
    Path("f.py").write_text(f"def f(theta, agent, round, rng):\n    return {direction}\n")
    problem = {"kind": "python", "operator": "f.py:f", "dimension": 3}
    rounds = 500 if "0.01" in direction else 1000
    config = {"rounds": rounds, "network": RING, "problem": problem, "method": {"step": 0.05}}
    assert agentnet.run(config, processes=1, figure=False).outcome.verdict == verdict
