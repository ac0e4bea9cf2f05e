"""Products and linear systems of any shape, against NumPy."""

import numpy as np
import pytest
from harness import load, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from language_tools import custom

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


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 13])
def test_a_linear_system(size):
    rng = np.random.default_rng(size)
    matrix, right = rng.normal(size=(size, size)), rng.normal(size=(size, 2))
    np.testing.assert_allclose(solve(matrix, right)[0], np.linalg.solve(matrix, right), rtol=1e-9)
