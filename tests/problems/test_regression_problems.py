import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problem_tools import config, final, metrics, ring, task_of
from scipy.optimize import minimize


@settings(max_examples=40)
@given(records=st.integers(1, 30), dimension=st.integers(1, 27), logistic=st.booleans())
def test_descent_matches_numpy_at_every_size(records, dimension, logistic):
    rng = np.random.default_rng(records * dimension)
    inputs = rng.normal(size=(4, records, dimension))
    targets = np.sign(rng.normal(size=(4, records)))
    theta = np.zeros((4, dimension))
    for _ in range(20):
        predictions = np.einsum("imd,id->im", inputs, theta)
        pulls = targets / (1 + np.exp(targets * predictions)) if logistic else targets - predictions
        direction = np.einsum("im,imd->id", pulls, inputs) / records - 0.1 * theta
        theta = ring(4) @ theta + 0.02 * direction
    kind = "logistic" if logistic else "least_squares"
    problem = {"kind": kind, "inputs": inputs, "targets": targets, "regularization": 0.1}
    np.testing.assert_allclose(
        final(config(problem, rounds=20, step=0.02)), theta, rtol=0, atol=1e-12
    )


@pytest.mark.parametrize(("records", "penalty"), [(9, 0), (9, 0.3), (1, 0.3)])
def test_least_squares_answer_and_objective(records, penalty):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(4, records, 6)), rng.normal(size=(4, records))
    problem = {"kind": "least_squares", "inputs": inputs, "targets": targets}
    problem["regularization"] = penalty
    a, b = inputs.reshape(-1, 6), targets.ravel()
    expected = np.linalg.solve(a.T @ a + len(b) * penalty * np.eye(6), a.T @ b)
    np.testing.assert_allclose(task_of(problem).solution, expected)
    objective = ((a.sum(axis=1) - b) ** 2).mean() / 2 + penalty * 3
    assert metrics(config(problem), np.ones((4, 6)))["objective"] == pytest.approx(objective)


def test_dependent_columns_have_no_answer_but_columns_in_other_units_do():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(4, 9, 3)) * [1e-8, 1, 1e8]
    problem = {"kind": "least_squares", "inputs": inputs, "targets": inputs @ [1e8, 2, 3e-8]}
    np.testing.assert_allclose(task_of(problem).solution, [1e8, 2, 3e-8])
    inputs[..., 2] = 0.1 * inputs[..., 0] + 0.7 * inputs[..., 1]
    assert "dependent" in task_of(problem).solution


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(103, 3))
    labels = inputs @ [1, -2, 0.5] + rng.logistic(size=103) > 0.5
    rows = np.column_stack([inputs, labels])
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="a,b,c,label", comments="")
    return str(tmp_path / "t.csv"), np.column_stack([inputs, np.ones(103)]), 2.0 * labels - 1


@pytest.mark.parametrize(("skew", "batch"), [(0, None), (0.5, None), (1, 8)])
def test_logistic_reaches_the_pooled_fit_however_the_table_is_dealt(table, skew, batch):
    file, inputs, labels = table
    best = minimize(lambda w: np.logaddexp(0, -labels * (inputs @ w)).mean(), np.zeros(4), tol=1e-9)
    problem = {"kind": "logistic", "data": file, "intercept": True, "skew": skew, "batch": batch}
    np.testing.assert_allclose(task_of(problem).solution, best.x, atol=1e-5)
    run = config(problem, rounds=50_000, step={"scale": 40, "offset": 50})
    np.testing.assert_allclose(final(run).mean(axis=0), best.x, atol=0.05 if batch else 0.005)
    assert metrics(run)["objective"] == pytest.approx(best.fun, abs=1e-3)


def test_a_full_skew_sorts_the_labels_and_every_row_is_dealt_once(table):
    file, inputs, _ = table
    dealt = task_of({"kind": "logistic", "data": file, "skew": 1}).local.per_agent
    assert dealt["targets"][0].max() < 0 <= dealt["targets"][-1].min()
    held = dealt["inputs"][dealt["targets"] != 0]
    np.testing.assert_array_equal(np.sort(held[:, 0]), np.sort(inputs[:, 0]))


def test_separable_classes_have_no_answer():
    inputs = np.random.default_rng(0).normal(size=(4, 9, 2))
    problem = {"kind": "logistic", "inputs": inputs, "targets": inputs[..., 0] > 0}
    assert "separable" in task_of(problem).solution


def test_fixed_point_iteration_matches_numpy():
    rng = np.random.default_rng(0)
    matrix, offset = rng.normal(size=(4, 5, 5)) / 5, rng.normal(size=(4, 5))
    theta = np.zeros((4, 5))
    for _ in range(60):
        theta = ring(4) @ theta + 0.05 * (np.einsum("iab,ib->ia", matrix, theta) + offset - theta)
    problem = {"kind": "fixed_point", "matrix": matrix, "offset": offset}
    np.testing.assert_allclose(final(config(problem)), theta, rtol=0, atol=1e-12)
    solution = task_of(problem).solution
    np.testing.assert_allclose(matrix.mean(axis=0) @ solution + offset.mean(axis=0), solution)


def test_noise_leaves_the_stationary_variance():
    problem = {"kind": "fixed_point", "dimension": 1000, "contraction": 0, "noise": 2}
    theta = final(config(problem, agents=1, rounds=100, step=0.1))
    variance = ((theta - task_of(problem, 1).solution) ** 2).mean()
    assert variance == pytest.approx(4 * 0.1 / (2 - 0.1), rel=0.15)


def test_hubers_loss_identifies_a_system_through_outliers():
    def error(loss):
        problem = {"kind": "system_identification", "system": [1, -2, 3], "outliers": 0.1}
        run = config(problem | {"loss": loss, "outlier_size": 100}, rounds=20_000, step=0.005)
        return ((final(run) - [1, -2, 3]) ** 2).sum(axis=1).mean()

    assert error("huber") < 0.005 < 0.1 < error("squared")


def test_very_unequal_records_are_summed_without_their_padding():
    rng, counts = np.random.default_rng(0), [1, 40, 2, 5]
    inputs, targets = rng.normal(size=(48, 3)), np.sign(rng.normal(size=48))
    owner, theta = np.repeat(np.arange(4), counts), np.zeros((4, 3))
    for _ in range(20):
        pulls = targets / (1 + np.exp(targets * np.vecdot(inputs, theta[owner])))
        theta = ring(4) @ theta + 0.02 * (np.eye(4)[owner].T * pulls) @ inputs / 12
    problem = {"kind": "logistic", "inputs": inputs, "targets": targets, "samples": counts}
    found = final(config(problem, rounds=20, step=0.02))
    np.testing.assert_allclose(found, theta, rtol=0, atol=1e-12)
