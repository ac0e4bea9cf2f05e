"""A kernel's draws are NumPy's to the last bit, however they fall across the generator's blocks."""

import numpy as np
from harness import load, simulate
from language_tools import operator

MIXED = """
def pull(theta, agent, round, rng):
    first, coin = rng.normal(size=3), rng.integers(2)
    many, one = rng.normal(size=(67, 3)), rng.normal()
    extremes = many.max(axis=0) + many.min(axis=0)
    return first + coin + extremes + one + rng.integers(9) + rng.random(3) - theta
"""


def test_a_mixture_of_draws():
    # Of 200,000 normal draws, about 50 come from the ziggurat's tail.
    run = operator(MIXED, rounds=200)
    assert load(run).compiled["problem"]
    np.testing.assert_array_equal(simulate(run)["theta"], simulate(run, interpret=True)["theta"])
