"""Functions of lanes, against the same in extended precision and against NumPy's special values."""

import itertools

import numba
import numpy as np
import pytest

import agentnet.engine.compiler  # noqa: F401  # teaches Numba the lanes
from agentnet.engine import simd
from agentnet.engine.simd import load, store

WIDTH, COUNT = 11, 44_000
SPECIAL = [0, 1e-320, 1e-300, 1e-17, 0.5, 1, 2, 3, 39.9, 40.1, 709.7, 745, 746, 1e22, 1e308, np.inf]
SPECIAL = np.array([*SPECIAL, *np.negative(SPECIAL, dtype=float), np.nan])
MOST_DIGITS = {"exp": 1, "log": 1, "floor": 0, "ceil": 0, "rint": 0, "trunc": 0, "copysign": 0}


def in_lanes(name):
    function = getattr(simd, name)

    def unary(x, _, out):
        for at in range(0, len(x), WIDTH):
            store(out, at, function(load(x, at, WIDTH)))

    def binary(x, y, out):
        for at in range(0, len(x), WIDTH):
            store(out, at, function(load(x, at, WIDTH), load(y, at, WIDTH)))

    compiled = numba.njit(unary if getattr(np, name).nin == 1 else binary)
    return lambda x, y: (compiled(x, y, out := np.empty_like(x)), out)[1]


@pytest.mark.parametrize("name", simd.FUNCTIONS)
def test_it_is_right_to_its_last_digits_whatever_shares_its_vector(name):
    rng, ufunc, ours = np.random.default_rng(0), getattr(np, name), in_lanes(name)
    x = rng.normal(size=COUNT) * 10.0 ** rng.choice([-9, -2, 0, 0, 0.5, 1, 2.4, 5, 30], COUNT)
    x[::7] += 1
    x[::13] = np.round(x[::13]) * np.pi / 2
    y = rng.normal(size=COUNT) * 6
    y[::3] = np.round(y[::3])
    pairs = np.array(list(itertools.product(SPECIAL, SPECIAL)))
    places = rng.permutation(COUNT)[: len(pairs)]
    x[places], y[places] = pairs.T

    found = ours(x, y)
    with np.errstate(all="ignore"):
        exact = ufunc(*np.array([x, y], np.longdouble)[: ufunc.nin])
        rounded = exact.astype(float)
        plain = np.isfinite(rounded) & (rounded != 0)
        # Its two terms may cancel.
        size = np.maximum(abs(rounded), name == "logaddexp")
        digits = (abs(found - exact) / np.spacing(size))[plain]
    # Where a long double is only a double, the reference is itself a digit out.
    slack = np.finfo(np.longdouble).eps == np.finfo(float).eps
    assert digits.max() <= MOST_DIGITS.get(name, 3) + slack
    np.testing.assert_array_equal(found[~plain], rounded[~plain])
    assert np.array_equal(*(np.signbit(it[rounded == 0]) for it in (found, rounded)))
    np.testing.assert_array_equal(ours(np.roll(x, 1), np.roll(y, 1)), np.roll(found, 1))
