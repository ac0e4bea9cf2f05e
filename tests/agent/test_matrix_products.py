"""Products and linear systems of any shape, against NumPy."""

import numpy as np
import pytest
from harness import load, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from language_tools import custom, metropolis

import agentnet
from agentnet.agent.operations import solve

# Of an a×b matrix A, a b×c matrix B, and their transposes At and Bt as arrays of their own.
PRODUCTS = ["A @ B", "At.T @ B", "A @ Bt.T", "np.tanh(A) @ (B * 2)", "(A[::-1] @ B) * (A @ B)"]
PROBLEM = """
class Multiplying:
    dimension = {a} * {c}

    def setup(self, agent, rng):
        inner = {b} + agent.number * {ragged}
        agent.At, agent.B = rng.normal(size=(inner, {a})), rng.normal(size=(inner, {c}))
        agent.A, agent.Bt = agent.At[:{b}].T.copy(), agent.B[:{b}].T.copy()

    def direction(self, theta, agent, round, rng):
        A, B, At, Bt = agent.A, agent.B, agent.At, agent.Bt
        return ({product}).ravel()
"""


def check(product, a, b, c, *, ragged=False, plain=False):
    source = PROBLEM.format(a=a, b=b, c=c, product=product, ragged=int(ragged))
    run = custom(source, {"step": 1.0}, rounds=1)
    plan = load(run)
    assert plan.compiled["problem"]
    expected = [eval(product, {"np": np, **agent}).ravel() for agent in plan.task.local.agents]
    np.testing.assert_allclose(simulate(run, plain=plain)["theta"], expected, atol=1e-11)


@settings(max_examples=25)
@given(st.sampled_from(PRODUCTS), st.integers(1, 14), st.integers(1, 9), st.integers(1, 40))
def test_the_text_of_a_product(product, a, b, c):
    check(product, a, b, c, plain=True)


def test_its_machine_code_over_unequal_numbers_of_records():
    check("At.T @ B", 11, 7, 39, ragged=True)


FITTING = """
class Fitting:
    dimension = {features}

    def setup(self, agent, rng):
        agent.A, agent.b = rng.normal(size=({records}, {features})), rng.normal(size={records})

    def direction(self, theta, agent, round, rng):
        return agent.A.T @ np.tanh(agent.b - agent.A @ theta) + {more}
"""


def fitted(run):
    agents, theta = load(run).task.local.agents, np.zeros((5, 1))
    inputs, targets = (np.array([agent[name] for agent in agents]) for name in "Ab")
    for _ in range(3):
        errors = np.tanh(targets - (inputs * theta[:, None]).sum(axis=2))
        theta = metropolis() @ theta + 0.05 * np.einsum("im,imd->id", errors, inputs)
    return inputs, theta


@settings(max_examples=25)
@given(st.integers(1, 40), st.integers(1, 30), st.sampled_from(["0", "0 * agent.A[round % 1]"]))
def test_the_text_of_products_with_a_vector(records, features, more):
    run = custom(FITTING.format(records=records, features=features, more=more), rounds=3)
    np.testing.assert_allclose(simulate(run, plain=True)["theta"], fitted(run)[1], atol=1e-12)


@pytest.mark.parametrize(("records", "features"), [(23, 11), (13, 9)])
def test_their_machine_code_in_any_placement_and_the_records_as_saved(records, features):
    run = custom(FITTING.format(records=records, features=features, more=0), rounds=3)
    result, (inputs, theta) = agentnet.run(run, processes=1, figure=False), fitted(run)
    np.testing.assert_allclose(result.theta, theta, atol=1e-12)
    np.testing.assert_array_equal(result.theta, simulate(run, 3, restart_at=1)["theta"])
    np.testing.assert_array_equal(np.load(result.path / "state.npz")["A"], inputs)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 13])
def test_a_linear_system(size):
    rng = np.random.default_rng(size)
    matrix, right = rng.normal(size=(size, size)), rng.normal(size=(size, 2))
    np.testing.assert_allclose(solve(matrix, right)[0], np.linalg.solve(matrix, right), rtol=1e-9)
