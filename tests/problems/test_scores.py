"""Scores are of the θ that agents hold, and answers are of the agents that are honest."""

import csv

import numpy as np
import pytest
from problem_tools import config, laws, metrics

import agentnet
from agentnet.config.load import load
from agentnet.problems.base import Record

RNG = np.random.default_rng(0)
INPUTS, TARGETS = RNG.normal(size=(4, 6, 3)), RNG.normal(size=(4, 6))
LEAST_SQUARES = {"kind": "least_squares", "inputs": INPUTS, "targets": TARGETS}
LOGISTIC = LEAST_SQUARES | {"kind": "logistic", "targets": np.sign(TARGETS), "regularization": 0.1}
ALONE = {"agents": 4, "baseline": "no_communication"}


def run(given, **options):
    return agentnet.run(given, "run", 1, figure=False, **options)


def lying(*agents):
    return [{"kind": "byzantine", "agents": list(agents), "attack": "constant", "value": 1000}]


def squares(theta):
    return np.mean((INPUTS @ theta - TARGETS) ** 2) / 2


def test_agents_that_never_talk_score_worse():
    given = config({"kind": "td", "states": 10}, 8, 20_000, {"scale": 60, "offset": 300})
    together = metrics(given)
    given["network"]["baseline"] = "no_communication"
    assert metrics(given)["value_error"] > 2 * together["value_error"]


def test_own_scores_stand_beside_those_of_the_mean_or_replace_them():
    theta = RNG.normal(size=(4, 3))
    own = np.mean([squares(row) for row in theta])
    together = metrics(config(LEAST_SQUARES), theta)
    assert together["objective"] == pytest.approx(squares(theta.mean(axis=0)))
    assert together["objective_by_each"] == pytest.approx(own)
    assert metrics(config(LEAST_SQUARES, network=ALONE), theta)["objective"] == pytest.approx(own)
    right = np.mean([np.sign(INPUTS @ row) == np.sign(TARGETS) for row in theta])
    assert metrics(config(LOGISTIC, network=ALONE), theta)["accuracy"] == pytest.approx(right)


@pytest.mark.parametrize(
    "problem",
    [
        LEAST_SQUARES | {"l1": 0.1, "constraint": "simplex"},
        LOGISTIC | {"constraint": {"kind": "ball", "radius": 0.5}},
        {"kind": "least_squares", "dimension": 3, "samples": 30_000, "constraint": "nonnegative"},
        {"kind": "td", "states": 6, "features": 3, "lambda": 0.5},
        {"kind": "fixed_point", "dimension": 3},
    ],
)
def test_scoring_agents_together_is_scoring_each_alone(problem):
    given = config(problem, 4) | {"method": {"kind": "nids", "step": 0.1}}
    measure, theta = load(given).task.measure, np.random.default_rng(1).normal(size=(4, 3))
    together = measure(Record(given["rounds"], theta, theta.mean(axis=0), {}))
    alone = [measure(Record(0, row[None], row, {})) for row in theta]
    own = {name: together[f"{name}_by_each"] for name in together if "_by_each" not in name}
    assert own
    assert own == {name: sum(row[name] for row in alone) / 4 for name in own}


def test_a_large_network_is_scored_by_a_stated_sample():
    given = config({"kind": "least_squares", "dimension": 2}, 500)
    assert any("sample of 8 of the 500" in note for note in load(given).notes)
    found = metrics(given, np.random.default_rng(0).normal(size=(500, 2)))
    assert found["objective_by_each"] > found["objective"] + 0.2


def test_suboptimality_and_gradients():
    result = run(config(LEAST_SQUARES, rounds=20, record_every=5))
    best = np.linalg.lstsq(INPUTS.reshape(-1, 3), TARGETS.ravel())[0]
    excess = squares(result.theta.mean(axis=0)) - squares(best)
    assert result.final["suboptimality"] == pytest.approx(excess)
    assert result.metrics["gradients"].tolist() == [0, 20, 40, 60, 80]


def test_logistic_suboptimality_is_the_excess_over_an_independent_minimum():
    from scipy.optimize import minimize

    def loss(theta):
        return np.log1p(np.exp(-np.sign(TARGETS) * (INPUTS @ theta))).mean() + 0.05 * theta @ theta

    found = metrics(config(LOGISTIC), np.ones((4, 3)))["suboptimality"]
    assert found == pytest.approx(loss(np.ones(3)) - minimize(loss, np.zeros(3)).fun)


def test_a_test_functions_suboptimality_is_free_of_noise():
    problem = {"kind": "black_box", "function": "sphere", "blocks": [1, 1], "noise": 1.0}
    result = run({"rounds": 10, "problem": problem, "method": {"step": 0.001}})
    assert result.final["suboptimality"] == pytest.approx(np.sum((result.theta - 1) ** 2))


def seven(theta, round):
    return 7.0


def test_a_users_column_keeps_its_name():
    names = {"suboptimality": seven, "gradients": seven}
    found = run(config(LEAST_SQUARES, rounds=2, metrics=names)).final
    assert found["suboptimality"] == found["gradients"] == 7


def test_a_perfect_defence_has_no_error():
    given = {
        "rounds": 200,
        "network": {"graph": "complete", "agents": 8},
        "problem": {"kind": "consensus", "values": [1] * 7 + [81]},
        "method": {"mixing": {"kind": "trimmed_mean", "trim": 1}},
        "faults": lying(7),
    }
    assert run(given).final["error"] < 1e-20
    assert load(given, format=1).task.solution == [11]


SHARED, OWN = laws(RNG, 3, 2, 3), laws(RNG, 4, 3, 2, 3)
REWARDS = {"rewards": RNG.normal(size=(4, 3, 2)), "discount": 0.8}
CHAINS = {"kind": "td", "rewards": RNG.normal(size=(4, 3)), "discount": 0.8}
MAPS = {"kind": "fixed_point", "matrix": RNG.normal(size=(4, 3, 3)) / 9, "offset": TARGETS[:, :3]}


@pytest.mark.parametrize(
    "problem",
    [
        LEAST_SQUARES,
        LOGISTIC,
        MAPS,
        CHAINS | {"transitions": SHARED[:, 0]},
        CHAINS | {"transitions": OWN[:, :, 0], "features": RNG.normal(size=(3, 2)), "lambda": 0.5},
        {"kind": "q_learning", "transitions": SHARED} | REWARDS,
        {"kind": "q_learning", "transitions": OWN} | REWARDS,
        {"kind": "policy_gradient", "transitions": SHARED} | REWARDS,
        {"kind": "policy_gradient", "transitions": OWN} | REWARDS,
    ],
    ids=lambda problem: problem["kind"],
)
def test_answers_and_scores_are_those_of_a_network_without_the_liar(problem):
    without = {
        key: np.delete(value, 1, axis=0) if np.shape(value)[:1] == (4,) else value
        for key, value in problem.items()
    }
    attacked, clean = config(problem, faults=lying(1)), config(without, 3)
    found, expected = load(attacked).task, load(clean).task
    if not isinstance(expected.solution, str):
        np.testing.assert_allclose(found.solution, expected.solution)
    theta = np.random.default_rng(1).normal(size=(3, found.dimension))
    assert metrics(attacked, theta) == pytest.approx(metrics(clean, theta))


def test_a_task_counts_as_often_as_honest_agents_have_it():
    def answer(maps, **more):
        return load(config({"kind": "q_learning", "maps": maps}, len(maps), **more)).task.solution

    first, second = "S.G\n...", "S.X\n..G"
    attacked = config({"kind": "q_learning", "maps": [first, second]}, faults=lying(0))
    np.testing.assert_allclose(load(attacked).task.solution, answer([first, second, second]))


def split_of(result):
    with (result.path / "split.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_saved_rows_are_those_that_the_honest_agents_fit(tmp_path):
    table = np.random.default_rng(2).normal(size=(22, 3))
    np.savetxt("data.csv", table, delimiter=",", header="a,b,y", comments="")
    data = {"file": "data.csv", "scale": "none"}
    given = config({"kind": "least_squares", "data": data}, rounds=1, faults=lying(0))
    held = split_of(run(given))
    assert sorted(int(row["row"]) for row in held) == list(range(22))
    honest = table[[int(row["row"]) for row in held if row["agent"] != "0"]]
    best = np.linalg.lstsq(honest[:, :2], honest[:, 2])[0]
    np.testing.assert_allclose(load(given).task.solution, best)
    assert any("agent 0 holds 6 rows" in note for note in agentnet.check(given)["notes"])


def test_each_agents_columns_are_shown_and_saved(tmp_path):
    (tmp_path / "small.txt").write_text("+1 1:0.5 2:1 5:1\n-1 1:-0.5 3:1\n+1 2:2 4:1\n-1 1:-1\n")
    problem = {"kind": "feature_learning", "data": "small.txt", "agents": 3}
    given = {"rounds": 2, "problem": problem, "method": {"step": 0.01}}
    assert any("agent 2 holds 1 column" in note for note in agentnet.check(given)["notes"])
    held = [(row["agent"], row["column"]) for row in split_of(run(given))]
    assert held == list(zip("00112", "01234", strict=True))
