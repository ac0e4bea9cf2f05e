"""The programs of benchmarks/programs.py over all agents at once, in JAX or in NumPy, in float64.

    python -m benchmarks.baselines.stacked jax|numpy NAME DATA.npz ROUNDS CHECKED_ROUNDS GRAPH

Each is timed with every way to mix that suits the graph, JAX with every way to write its products
too, and the fastest counts. JAX scans over the rounds in one jitted call, and its compiling is
timed apart. Nothing is recorded.
"""

import itertools
import json
import os
import sys
import time
from functools import partial

import numpy as np

from benchmarks.programs import BATCH, DIMENSION, HIDDEN, RECORDS, STEP, edges

_LARGEST_DENSE = 100


def neighbours(agents, graph="ring"):
    """A row for each agent, since all have as many."""
    pairs = edges(graph, agents)
    return np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)[:, 1].reshape(agents, -1)


class Stacked:
    """`step(state, noise)` gives the next state, whose first entry is θ."""

    def __init__(self, xp, data, others, mix, products):
        self.xp, self.data, self.others, self.mix = xp, data, others, mix
        self.matvec, self.vecmat = products
        self.zeros = xp.zeros(data["theta"].shape)

    def fit(self, theta, inputs, targets):
        return self.vecmat(targets - self.matvec(inputs, theta), inputs) / targets.shape[1]

    def least_squares(self, theta, draw):
        return self.fit(theta, self.data["inputs"], self.data["targets"])

    def logistic(self, theta, draw):
        inputs, targets = self.data["inputs"], self.data["targets"]
        margins = targets * self.matvec(inputs, theta)
        return self.vecmat(targets / (1 + self.xp.exp(margins)), inputs) / RECORDS

    def minibatch(self, theta, draw):
        rows = self.xp.arange(len(theta))[:, None], draw.integers(RECORDS, (len(theta), BATCH))
        return self.fit(theta, self.data["inputs"][rows], self.data["targets"][rows])

    def noisy_goal(self, theta, draw):
        return self.data["goal"] - theta + 0.1 * draw.normal(theta.shape)

    def softmax(self, theta, draw):
        inputs, targets = self.data["inputs"], self.data["targets"]
        scores = inputs @ theta.reshape(len(theta), inputs.shape[2], -1)
        odds = self.xp.exp(scores - scores.max(axis=2, keepdims=True))
        errors = targets - odds / odds.sum(axis=2, keepdims=True)
        return (inputs.mT @ errors).reshape(theta.shape) / inputs.shape[1]

    def tanh_network(self, theta, draw):
        inputs, outer = self.data["inputs"], theta[:, -HIDDEN:]
        hidden = self.xp.tanh(inputs @ theta[:, :-HIDDEN].reshape(len(theta), -1, HIDDEN))
        errors = self.data["targets"] - self.matvec(hidden, outer)
        back = inputs.mT @ (errors[..., None] * outer[:, None] * (1 - hidden**2))
        parts = [back.reshape(len(theta), -1), self.vecmat(errors, hidden)]
        return self.xp.concatenate(parts, axis=1) / inputs.shape[1]

    def reweighted(self, theta, draw):
        inputs = self.data["inputs"]
        errors = self.data["targets"] - self.matvec(inputs, theta)
        weighted = inputs / (1 + errors**2)[..., None]
        curvature = inputs.mT @ weighted + self.xp.eye(inputs.shape[2])
        return self.xp.linalg.solve(curvature, self.vecmat(errors, weighted)[..., None])[..., 0]

    def dsa(self, direction, start=0):
        def step(state, draw):
            return (self.mix(state[0]) + STEP * direction(state[0], draw),)

        return (self.zeros + start,), step

    def tracking(self, direction):
        def step(state, draw):
            theta, carry = state
            y = carry + (found := direction(theta, draw))
            return self.mix(theta) + STEP * y, self.mix(y) - found

        return (self.zeros, self.zeros), step

    def clipped_momentum(self, direction):
        def step(state, draw):
            theta, push = state
            push = 0.9 * push + direction(theta, draw)
            length = self.xp.sqrt((push * push).sum(axis=1, keepdims=True))
            push = push * (5 / self.xp.maximum(length, 5))
            return self.mix(theta) + STEP * push, push

        return (self.zeros, self.zeros), step

    def relaxed_admm(self):
        others, agents = self.others, len(self.zeros)
        back = 2 * others + (others[others] == np.arange(agents)[:, None, None]).argmax(axis=2)

        def step(state, draw):
            theta, z = state
            z = (z + (2 * theta[:, None] - z).reshape(-1, DIMENSION)[back]) / 2
            vectors = self.data["vectors"]
            turned = self.vecmat(self.data["moment"] + z[:, 0] + z[:, 1], vectors)
            return self.matvec(vectors, turned / (self.data["values"] + 2)), z

        return (self.zeros, self.xp.zeros((agents, 2, DIMENSION))), step

    def program(self, name):
        return {
            "tracking on least squares": partial(self.tracking, self.least_squares),
            "logistic regression": partial(self.dsa, self.logistic),
            "minibatches": partial(self.dsa, self.minibatch),
            "Gaussian noise": partial(self.tracking, self.noisy_goal),
            "clipped momentum": partial(self.clipped_momentum, self.least_squares),
            "relaxed ADMM": self.relaxed_admm,
            "least squares, 200 × 100": partial(self.dsa, self.least_squares),
            "softmax regression": partial(self.dsa, self.softmax),
            "a tanh network": partial(
                self.dsa, self.tanh_network, np.sin(np.arange(self.zeros.shape[1]))
            ),
            "Newton steps": partial(self.dsa, self.reweighted),
        }[name]()


def dense_weights(others):
    weights = np.eye(agents := len(others))
    weights[np.arange(agents)[:, None], others] = 1
    return weights / (others.shape[1] + 1)


def sparse_weights(others):
    from scipy import sparse

    columns = np.sort(np.column_stack([others, np.arange(len(others))])).astype(np.int32)
    starts = np.arange(0, columns.size + 1, each := columns.shape[1], np.int32)
    return sparse.csr_array((np.full(columns.size, 1 / each), columns.ravel(), starts))


class NumpyDraws:
    def __init__(self):
        rng = np.random.default_rng(0)
        self.normal, self.integers = (
            rng.standard_normal,
            lambda n, shape: rng.integers(n, size=shape),
        )


def numpy_forms(name, data, others):
    def advance(weights, rounds):
        stacked, draws = (
            Stacked(np, data, others, weights.dot, (np.matvec, np.vecmat)),
            NumpyDraws(),
        )
        state, step = stacked.program(name)
        for _ in range(rounds):
            state = step(state, draws)
        return state[0]

    forms = [sparse_weights(others)]
    forms += [dense_weights(others)] if len(others) <= _LARGEST_DENSE else []
    return [partial(advance, weights) for weights in forms]


def one_core_jax():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def jax_products(jax):
    """Ways to write A·v and vᵀA for every agent. They differ threefold, and none is always best."""
    einsum = jax.numpy.einsum
    matvecs = [lambda a, v: (a * v[:, None]).sum(2), partial(einsum, "imd,id->im")]
    vecmats = [
        lambda v, a: (a * v[..., None]).sum(1),
        partial(einsum, "im,imd->id"),
        lambda v, a: einsum("idm,im->id", a.mT, v),
    ]
    return list(itertools.product(matvecs, vecmats))


def jax_run(jax, name, graph, products, mixing, data, key, rounds):
    """θ after so many rounds. `mixing` is a dense W, or each agent's neighbours and weights."""

    def mix(x):
        if not isinstance(mixing, tuple):
            return mixing @ x
        others, weights = mixing
        return weights[:, :1] * x + sum(
            weights[:, 1 + at, None] * x[others[:, at]] for at in (0, 1)
        )

    class Draws:
        def __init__(self, k):
            drawn = jax.random.fold_in(key, k)
            self.normal = partial(jax.random.normal, drawn)
            self.integers = lambda n, shape: jax.random.randint(drawn, shape, 0, n, "int32")

    state, step = Stacked(jax.numpy, data, graph, mix, products).program(name)
    return jax.lax.scan(lambda it, k: (step(it, Draws(k)), None), state, jax.numpy.arange(rounds))[
        0
    ][0]


def jax_mixings(others):
    gathered = [(others, np.full((len(others), 3), 1 / 3))] if others.shape[1] == 2 else []
    return gathered + ([dense_weights(others)] if len(others) <= _LARGEST_DENSE else [])


def jax_forms(name, data, others):
    jax = one_core_jax()
    data, mixings = jax.device_put((data, jax_mixings(others)))

    def advance(run, mixing, rounds):
        return run(mixing, data, jax.random.key(0), rounds).block_until_ready()

    runs = [
        jax.jit(partial(jax_run, jax, name, others, products), static_argnums=3)
        for products in jax_products(jax)
    ]
    return [partial(advance, *form) for form in itertools.product(runs, mixings)]


def seconds(advance, rounds):
    began = time.perf_counter()
    advance(rounds)
    return time.perf_counter() - began


def main(library, name, file, rounds, checked, graph):
    others = neighbours(len(np.load(file)["theta"]), graph)
    began, data = time.perf_counter(), dict(np.load(file))
    forms = (jax_forms if library == "jax" else numpy_forms)(name, data, others)
    imported, trials = time.perf_counter() - began, []
    for advance in forms:
        first = seconds(advance, int(rounds)) if library == "jax" else 0.0
        trials.append((min(seconds(advance, int(rounds)) for _ in range(2)), first, advance))
    best, first, advance = min(trials, key=lambda trial: trial[0])
    found = {
        "rate": int(rounds) / np.median([seconds(advance, int(rounds)) for _ in range(3)]),
        "start": imported + max(first - best, 0),
        "theta": np.array(advance(int(checked)))[:8].tolist(),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
