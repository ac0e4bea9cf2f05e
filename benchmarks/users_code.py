"""What a user would write, for the suite `features`."""

import numpy as np


class Tracker:
    dimension = 12

    def setup(self, agent, rng):
        agent.level, agent.noise = rng.normal(size=12), np.zeros(12)

    def direction(self, theta, agent, round, rng):
        agent.noise = 0.8 * agent.noise + rng.normal(scale=0.1, size=12)
        return agent.level + agent.noise - theta

    def solution(self, agents):
        return np.mean([agent.level for agent in agents], axis=0)


class ScoredTracker(Tracker):
    def metrics(self, theta, agents):
        return {"objective": np.sum((np.array([agent.level for agent in agents]) - theta) ** 2)}


class Ragged:
    dimension = 12

    def setup(self, agent, rng):
        records = 5 + 500 // (1 + agent.number)
        agent.inputs, agent.targets = rng.normal(size=(records, 12)), rng.normal(size=records)

    def direction(self, theta, agent, round, rng):
        return (agent.targets - agent.inputs @ theta) @ agent.inputs / len(agent.targets)


def spread(theta, round):
    return np.ptp(theta, axis=0).max()


def trimmed(own, heard, weights):
    return np.vstack([own, np.sort(heard, axis=0)[1:-1]]).mean(axis=0)


def costs(x):
    return (x[::3] - 1) ** 2 + x[1::3] ** 2 + x[2::3] ** 2
