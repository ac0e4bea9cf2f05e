import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import ClipReward, TransformReward
from problem_tools import config, final, metrics, task_of

from agentnet.config.load import load
from agentnet.errors import AgentError, InputError
from agentnet.problems.base import Record

FIRM = {"id": "FrozenLake-v1", "options": {"desc": ["SF", "HG"], "is_slippery": False}}


class Stays(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, seen=0, wanders=False):
        self.seen, self.wanders = seen, wanders

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return self.seen, np.random.random() if self.wanders else 1, False, False, {}


def test_slippery_frozen_lake_has_its_published_value():
    problem = {"kind": "q_learning", "environments": "FrozenLake-v1", "discount": 0.99}
    solution = task_of(problem).solution
    assert solution[:4].max() == pytest.approx(0.542026, abs=1e-6)
    run = config(problem | {"stepped": False}, 4, 2_000_000, {"scale": 5000, "offset": 10_000})
    found = metrics(run)
    assert found["start_value"] == pytest.approx(0.542026, abs=0.03)
    assert found["objective"] / 4 == pytest.approx(0.542026, abs=0.015)


def test_stepping_reaches_the_tables_answer():
    problem = {"kind": "q_learning", "environments": FIRM, "discount": 0.9}
    solution = task_of(problem, 2).solution
    np.testing.assert_allclose(solution[:8], [0.81, 0, 0.9, 0.81, 0.81, 1, 0.9, 0.9])
    np.testing.assert_allclose(final(config(problem, 2, 1500, 0.5))[0], solution, atol=1e-4)


def test_policy_gradient_learns_by_playing():
    problem = {"kind": "policy_gradient", "environments": FIRM, "discount": 0.9}
    run = config(problem | {"gradient": "sampled", "episodes_per_round": 3}, 2, 150, 1)
    assert 0 < metrics(run)["optimality_gap"] < 0.1


def test_truncation_bootstraps_in_a_stepped_environment():
    def limited():
        return gymnasium.wrappers.TimeLimit(Stays(), 5)

    run = config({"kind": "td", "environments": limited, "discount": 0.9}, 1, 1000, 0.2)
    assert metrics(run)["start_value"] == pytest.approx(10)


def lake(wrap):
    return lambda: wrap(gymnasium.make("FrozenLake-v1"))


def q_learning(environments, **keys):
    return {"kind": "q_learning", "environments": environments, "discount": 0.99} | keys


def test_a_wrapped_goal_reward_is_in_the_answer():
    problem = q_learning(lake(lambda env: TransformReward(env, lambda reward: 100 * reward)))
    task = task_of(problem, 2)
    assert task.solution[:4].max() == pytest.approx(54.2026, abs=1e-4)
    best = task.measure(Record(0, task.solution[None], task.solution, {}))
    assert best["objective"] == pytest.approx(108.4, abs=0.01)
    as_released = load(config(problem, 2), format=1).task.solution
    assert as_released[:4].max() == pytest.approx(0.542026, abs=1e-6)


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 100 * reward


class RichLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 100 * reward, *rest


class Corridor(gymnasium.Env):
    """Action 1 may advance and action 0 goes back to the start: no random walk finds the end."""

    observation_space, action_space = gymnasium.spaces.Discrete(21), gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1, advances=0.8):
        self.prize, self.advances = prize, advances
        self.initial_state_distrib = np.eye(21)[0]
        self.P = [
            [[(1, 0, 0, False)], [(0.8, min(s + 1, 20), s == 19, s == 19), (0.2, s, 0, False)]]
            for s in range(21)
        ]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at = action * (self.at + (self.np_random.random() < self.advances))
        return self.at, self.prize * (self.at == 20), self.at == 20, False, {}


def fickle_taxi():
    return TaxiEnv(fickle_passenger=True)


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        (lake(Bonus), "wrapper Bonus"),
        (lake(lambda env: TransformReward(env, lambda r: r + (env.unwrapped.s == 15))), "`env`"),
        (
            lake(lambda env: TransformReward(env, lambda r: r * (np.random.rand() < 0.999))),
            "random",
        ),
        (RichLake, "RichLake's own `step`"),
        (fickle_taxi, "fickle"),
        ({"make": Corridor, "options": {"prize": 5}}, "trust_table"),
        ({"make": Corridor, "options": {"advances": 0.799}}, "trust_table"),
    ],
)
def test_a_table_that_is_not_what_is_stepped_gives_no_answer(environment, reason):
    assert reason in task_of(q_learning(environment)).solution
    with pytest.raises(InputError, match="must be stepped"):
        task_of(q_learning(environment, stepped=False))


def test_a_table_that_its_user_vouches_for_gives_the_answer():
    onward, solution = (
        0.8 / (1 - 0.2 * 0.99),
        task_of(q_learning(Corridor, trust_table=True)).solution,
    )
    assert solution[1] == pytest.approx(onward**20 * 0.99**19)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: ClipReward(env, 0, 0.5),
        lambda env: TransformReward(env, lambda r: np.sqrt(r / 4)),
    ],
)
def test_a_function_of_the_reward_alone_is_in_the_answer(wrap):
    assert task_of(q_learning(lake(wrap))).solution[:4].max() == pytest.approx(0.271013, abs=1e-6)


class SamplesItsSpaces(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return self.observation_space.sample(), self.action_space.sample(), False, False, {}


def test_an_environments_spaces_are_seeded_and_its_own():
    run = config({"kind": "td", "discount": 0.9, "environments": SamplesItsSpaces, "horizon": 7})
    assert load(run).task.try_code() == []
    theta = final(run)
    assert theta.all()
    np.testing.assert_array_equal(theta, final(run, 3, restart_at=33))
    assert not np.array_equal(theta, final(run | {"seed": 1}))


def test_continuous_observations_under_a_users_policy():
    def push_right(observation, rng):
        return 1

    basis = {"kind": "tile", "tiles": 3, "low": [-1, -3, -0.3, -4], "high": [1, 3, 0.3, 4]}
    problem = {"kind": "td", "environments": "CartPole-v1", "discount": 1, "lambda": 0.8}
    run = config(problem | {"policy": push_right, "features": basis}, 2, 1000, 0.01)
    # Pushed one way, the pole falls after 8 to 11 steps.
    assert 8 < metrics(run)["start_value"] < 11


def test_an_observation_outside_its_space_never_reaches_a_kernel():
    problem = {
        "kind": "td",
        "discount": 0.9,
        "environments": {"make": Stays, "options": {"seen": 7}},
    }
    with pytest.raises(AgentError, match=r"agent 0 failed in round 0.*outside"):
        final(config(problem))


class SeedsEveryone(Stays):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed % 2**32)
        return 0, {}


class GetsHarder(Stays):
    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        return 0, 1 - (self.episodes > 30), False, False, {}


def test_an_environment_may_seed_the_global_generator_but_not_step_with_it():
    seeding = {"kind": "td", "discount": 0.9, "environments": SeedsEveryone, "horizon": 2}
    assert task_of(seeding).try_code() == []
    assert final(config(seeding, 2, 50)).all()
    environment = {"make": SeedsEveryone, "options": {"wanders": True}}
    with pytest.raises(InputError, match="same seed"):
        task_of({"kind": "td", "discount": 0.9, "environments": environment}).try_code()


class DrawsLate(GetsHarder):
    def step(self, action):
        return 0, np.random.random() if self.episodes > 30 else 1, True, False, {}


def test_a_global_generator_that_is_first_used_late_ends_the_run():
    problem = {"kind": "td", "discount": 0.9, "environments": DrawsLate}
    assert task_of(problem).try_code() == []
    with pytest.raises(AgentError, match="begun to draw from a global generator"):
        final(config(problem, 2, 50))


def test_an_environment_that_comes_to_depend_on_its_past_ends_the_run():
    problem = {"kind": "td", "discount": 0.9, "environments": GetsHarder, "horizon": 3}
    assert task_of(problem).try_code() == []
    with pytest.raises(AgentError, match="another episode for the same seed"):
        final(config(problem, 2, 200))


def test_check_finds_an_environment_that_ignores_its_seed():
    environment = {"make": Stays, "options": {"wanders": True}}
    with pytest.raises(InputError, match="same seed"):
        task_of({"kind": "td", "discount": 0.9, "environments": environment}).try_code()
    assert task_of({"kind": "td", "discount": 0.9, "environments": FIRM}).try_code() == []
