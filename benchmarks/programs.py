"""Methods and problems as a user would write them. Their twins are in baselines/stacked.py."""

import numpy as np

DIMENSION, RECORDS, BATCH, HIDDEN = 10, 20, 4, 64


def pull(theta, agent, round, rng):
    return agent - theta


class LeastSquares:
    dimension = DIMENSION

    def setup(self, agent, rng):
        agent.inputs = rng.normal(size=(RECORDS, DIMENSION))
        agent.targets = np.sign(agent.inputs.sum(axis=1) + rng.normal(size=RECORDS))

    def direction(self, theta, agent, round, rng):
        return agent.inputs.T @ (agent.targets - agent.inputs @ theta) / RECORDS


class Logistic(LeastSquares):
    def direction(self, theta, agent, round, rng):
        margins = agent.targets * (agent.inputs @ theta)
        return agent.inputs.T @ (agent.targets / (1 + np.exp(margins))) / RECORDS


class Minibatch(LeastSquares):
    def direction(self, theta, agent, round, rng):
        rows = rng.integers(RECORDS, size=BATCH)
        inputs = agent.inputs[rows]
        return inputs.T @ (agent.targets[rows] - inputs @ theta) / BATCH


class NoisyGoal:
    dimension = DIMENSION

    def setup(self, agent, rng):
        agent.goal = 1 + rng.normal(size=DIMENSION)

    def direction(self, theta, agent, round, rng):
        return agent.goal - theta + rng.normal(scale=0.1, size=DIMENSION)


class Quadratic(LeastSquares):
    def setup(self, agent, rng):
        super().setup(agent, rng)
        agent.values, agent.vectors = np.linalg.eigh(agent.inputs.T @ agent.inputs / RECORDS)
        agent.moment = agent.inputs.T @ agent.targets / RECORDS

    def prox(self, v, rho, agent):
        return agent.vectors @ ((agent.moment + rho * v) @ agent.vectors / (agent.values + rho))


class WideLeastSquares(LeastSquares):
    features, records, dimension = 100, 200, 100

    def setup(self, agent, rng):
        agent.inputs = rng.normal(size=(self.records, self.features)) / self.features**0.5
        agent.targets = rng.normal(size=self.records)

    def direction(self, theta, agent, round, rng):
        return agent.inputs.T @ (agent.targets - agent.inputs @ theta) / self.records


class Softmax(WideLeastSquares):
    features, records, dimension = 64, 100, 64 * 10

    def setup(self, agent, rng):
        super().setup(agent, rng)
        agent.targets = np.eye(10)[rng.integers(10, size=self.records)]

    def direction(self, theta, agent, round, rng):
        scores = agent.inputs @ theta.reshape(self.features, -1)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors = agent.targets - odds / odds.sum(axis=1, keepdims=True)
        return (agent.inputs.T @ errors).ravel() / self.records


class TanhNetwork(WideLeastSquares):
    features, records, dimension = 50, 100, 51 * HIDDEN

    def initial(self, agent):
        return np.sin(np.arange(self.dimension))

    def direction(self, theta, agent, round, rng):
        inner, outer = theta[:-HIDDEN].reshape(-1, HIDDEN), theta[-HIDDEN:]
        hidden = np.tanh(agent.inputs @ inner)
        errors = agent.targets - hidden @ outer
        back = agent.inputs.T @ (np.outer(errors, outer) * (1 - hidden**2))
        return np.concatenate([back.ravel(), hidden.T @ errors]) / self.records


class Reweighted(WideLeastSquares):
    features, records, dimension = 50, 100, 50

    def direction(self, theta, agent, round, rng):
        errors = agent.targets - agent.inputs @ theta
        weighted = agent.inputs / (1 + errors**2)[:, None]
        curvature = agent.inputs.T @ weighted + np.eye(self.features)
        return np.linalg.solve(curvature, errors @ weighted)


class Dsa:
    def publish(self, me):
        return {"theta": me.theta}

    def update(self, me, inbox):
        return {"theta": inbox.mixed["theta"] + me.step * me.direction}


class Tracking:
    def init(self, me):
        return {"carry": np.zeros_like(me.theta)}

    def publish(self, me):
        return {"theta": me.theta, "y": me.carry + me.direction}

    def update(self, me, inbox):
        return {
            "theta": inbox.mixed["theta"] + me.step * inbox.sent["y"],
            "carry": inbox.mixed["y"] - me.direction,
        }


class ClippedMomentum(Dsa):
    def init(self, me):
        return {"push": np.zeros_like(me.theta)}

    def update(self, me, inbox):
        push = 0.9 * me.push + me.direction
        length = np.linalg.norm(push)
        if length > 5:
            push = push * (5 / length)
        return {"theta": inbox.mixed["theta"] + me.step * push, "push": push}


class RelaxedAdmm:
    def init_edge(self, me, edge):
        return {"z": np.zeros_like(me.theta)}

    def publish_to(self, me, edge):
        return {"q": 2 * me.theta - edge.z}

    def receive(self, me, edge, message):
        return {"z": (edge.z + message["q"]) / 2}

    def update(self, me, inbox):
        return {"theta": me.prox(me.edges["z"].sum(axis=0) / me.degree, me.degree)}


STEP = 0.02
# By name: the method, the problem, and whether the problem draws.
PROGRAMS = {
    "tracking on least squares": (Tracking, LeastSquares, False),
    "logistic regression": (Dsa, Logistic, False),
    "minibatches": (Dsa, Minibatch, True),
    "Gaussian noise": (Tracking, NoisyGoal, True),
    "clipped momentum": (ClippedMomentum, LeastSquares, False),
    "relaxed ADMM": (RelaxedAdmm, Quadratic, False),
}
# Each agent's own arithmetic is most of these, so the baselines have BLAS on their side.
LARGER = {
    "least squares, 200 × 100": (Dsa, WideLeastSquares, False),
    "softmax regression": (Dsa, Softmax, False),
    "a tanh network": (Dsa, TanhNetwork, False),
    "Newton steps": (Dsa, Reweighted, False),
}


def edges(graph, agents):
    """On a shuffled ring, neighbours are far apart in memory, as on a random graph."""
    if graph == "complete":
        return np.column_stack(np.triu_indices(agents, 1))
    order = np.arange(agents) if graph == "ring" else np.random.default_rng(0).permutation(agents)
    return np.column_stack([order, np.roll(order, 1)])


def config(name, agents, rounds, graph="ring"):
    method, problem, _ = (PROGRAMS | LARGER)[name]
    given = {"edges": edges(graph, agents).tolist()} if graph == "shuffled" else {"graph": graph}
    return {
        "rounds": rounds,
        "network": {"agents": agents, **given},
        "problem": {"kind": "custom", "code": f"{__file__}:{problem.__name__}"},
        "method": {"kind": "python", "code": f"{__file__}:{method.__name__}", "step": STEP},
    }
