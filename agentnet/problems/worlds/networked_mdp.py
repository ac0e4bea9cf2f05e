"""A networked MDP: each agent's state follows a few agents' states and its own action."""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from agentnet.agent.local_problem import LocalProblem
from agentnet.engine.arrays import Cube, Hypercube, IntMatrix, Matrix, Vector
from agentnet.engine.kernels import kernel
from agentnet.engine.part import Part, Phase, Setting, Stage
from agentnet.engine.random import fold, generator, pick, random_key, uniform
from agentnet.environments.world import Step, World, chosen_number, note_rewards, numbered_world
from agentnet.errors import InputError
from agentnet.inputs.fields import Array, Section, shaped
from agentnet.limits import MAX_ROUNDS
from agentnet.problems.base import NetworkedProblem, Record, Task
from agentnet.problems.checks import distributions, each_or_all, for_each

# `objective` solves a linear system with a row for each state of the whole network.
_CHEAP_JOINT_STATES, _MOST_JOINT_STATES = 256, 1024


class LocalTables(NamedTuple):
    depends_on: IntMatrix
    transitions: Hypercube
    rewards: Cube
    start: Matrix

    def mean_value(self, policies: Cube, discount: float) -> float:
        """E Σ_t γᵗ (1/N) Σ_i r_i from the start, for N×S×A probabilities."""
        agents, states, _ = policies.shape
        joint = np.indices((states,) * agents).reshape(agents, -1)
        chain, start, reward = np.ones((joint.shape[1], 1)), np.ones(1), np.zeros(joint.shape[1])
        for agent, others in enumerate(self.depends_on):
            seen = np.ravel_multi_index(tuple(joint[others]), (states,) * len(others))
            policy = policies[agent, joint[agent]]
            moves = np.einsum("ja,jat->jt", policy, self.transitions[agent, seen])
            chain = (chain[:, :, None] * moves[:, None]).reshape(len(chain), -1)
            start = np.outer(start, self.start[agent]).reshape(-1)
            reward += (policy * self.rewards[agent, joint[agent]]).sum(axis=1) / agents
        return float(start @ np.linalg.solve(np.eye(len(chain)) - discount * chain, reward))


class LocalStates(Section):
    """Each agent has S states and A actions. An array may also be given once for all."""

    depends_on: Array = Field(description="N×K: the agents whose states decide each one's next.")
    transitions: Array = Field(
        description="N×S^K×A×S: from those states, the first changing slowest, and its action."
    )
    rewards: Array = Field(description="N×S×A, by the agent's own state and action.")
    start: Array | None = Field(None, description="N×S: how episodes begin. Default: uniformly.")
    horizon: int = Field(20, ge=1, le=MAX_ROUNDS, description="Episodes are truncated here.")
    default_action: int = Field(0, ge=0, description="What an agent that is down plays.")

    def agents(self) -> int | None:
        return len(np.atleast_1d(self.depends_on))

    def tables(self, agents: int, key: str = "problem") -> LocalTables:
        listed = self.depends_on[:, None] if self.depends_on.ndim == 1 else self.depends_on
        listed = shaped(f"{key}.depends_on", listed, agents=agents, others=None)
        if not np.isin(listed, np.arange(agents)).all():
            raise InputError(f"{key}.depends_on: agents are numbered from 0 to {agents - 1}")
        rewards = each_or_all(f"{key}.rewards", self.rewards, agents, states=None, actions=None)
        _, states, actions = rewards.shape
        sizes = {"their_states": states ** listed.shape[1], "actions": actions, "next": states}
        moves = each_or_all(f"{key}.transitions", self.transitions, agents, **sizes)
        given = np.full(states, 1 / states) if self.start is None else self.start
        start = each_or_all(f"{key}.start", given, agents, states=states)
        if self.default_action >= actions:
            raise InputError(f"{key}.default_action: actions are numbered from 0 to {actions - 1}")
        return LocalTables(
            listed.astype(np.int64),
            for_each(distributions(f"{key}.transitions", moves), agents),
            for_each(rewards, agents),
            for_each(distributions(f"{key}.start", start), agents),
        )

    def world_of(self, tables: LocalTables, setting: Setting) -> World:
        arrays = {
            "depends_on": tables.depends_on,
            "cumulative": tables.transitions.cumsum(axis=3),
            "rewards": tables.rewards,
            "start": (start := tables.start.cumsum(axis=1)),
            "horizon": self.horizon,
            "key": random_key(setting.seed, "networked mdp"),
        }
        stepping = Part([Stage(Phase.ANSWER, move, {"mean": "world.mean_reward"})], arrays)
        draws = generator(setting.seed, "first states").random((setting.agents, 1))
        first = np.sum(start <= draws * start[:, -1:], axis=1)
        actions = np.full(setting.agents, tables.rewards.shape[2])
        return numbered_world(stepping.owned_by("mdp"), first, actions, self.default_action)


class NetworkedMdpWorld(LocalStates):
    """A networked MDP. An observation is the number of the agent's own state."""

    kind: Literal["networked_mdp"] = "networked_mdp"

    def world(self, setting: Setting) -> World:
        return self.world_of(self.tables(setting.agents, "problem.environment"), setting)


@kernel
def move(
    k: int,
    step: Step,
    depends_on: IntMatrix,
    cumulative: Hypercube,
    rewards: Cube,
    start: Matrix,
    horizon: int,
    key: int,
    mean: Vector,
) -> None:
    agents, states, key, ends = len(start), start.shape[1], fold(key, k), (k + 1) % horizon == 0
    for agent in range(agents):
        step.observation[agent, 0, 0] = step.sight[agent, 0, 0]
    for agent in range(agents):
        action, theirs = chosen_number(step, agent), 0
        for at in range(depends_on.shape[1]):
            theirs = theirs * states + int(step.observation[depends_on[agent, at], 0, 0])
        following = pick(cumulative[agent, theirs, action], uniform(key, agent))
        step.reward[agent, 0] = rewards[agent, int(step.observation[agent, 0, 0]), action]
        step.next_observation[agent, 0, 0], step.truncated[agent, 0] = following, ends
        if ends:
            following = pick(start[agent], uniform(key, agents + agent))
        step.sight[agent, 0, 0] = following
    note_rewards(k, step, mean)


def softmax(logits: Any) -> Any:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class LocalSoftmax:
    """θ is S×A logits, and F the score ∇log π(a | s)."""

    def __init__(self, actions: int, horizon: int, discount: float) -> None:
        self.actions, self.horizon, self.discount = actions, horizon, discount

    def act(self, theta: Any, agent: Any, observation: int, rng: Any) -> Any:
        return rng.choice(self.actions, p=softmax(theta.reshape(-1, self.actions)[observation]))

    def learn(self, theta: Any, agent: Any, seen: Any, rng: Any) -> Any:
        logits = theta.reshape(-1, self.actions)
        score, chosen = np.zeros_like(logits), np.arange(self.actions) == seen.action
        score[seen.observation] = chosen - softmax(logits[seen.observation])
        return score.reshape(-1)

    def sample(self, agent: Any, seen: Any) -> dict[str, Any]:
        return {
            "pair": seen.observation * self.actions + seen.action,
            "reward": seen.reward,
            "discount": self.discount,
            "weight": np.power(self.discount, seen.round % self.horizon),
            "last": seen.truncated,
        }


class NetworkedMdp(LocalStates, NetworkedProblem):
    """Each agent learns a policy of its own state, for the discounted mean of all rewards."""

    default_method = "scalable_actor_critic"

    kind: Literal["networked_mdp"] = "networked_mdp"
    discount: float = Field(0.9, ge=0, lt=1, description="γ.")

    def build(self, setting: Setting) -> Task:
        if "sample" not in setting.asks:
            raise InputError(
                "method.kind: here F is only a score, which a method must weigh with a critic "
                "from me.sample. Use scalable_actor_critic"
            )
        tables = self.tables(setting.agents)
        world, (agents, states, actions) = self.world_of(tables, setting), tables.rewards.shape
        is_exact = agents <= 32 and states**agents <= _MOST_JOINT_STATES

        def measure(record: Record) -> dict[str, float]:
            if not is_exact:
                return world.columns(record.arrays)
            policies = softmax(record.arrays["estimate"].reshape(tables.rewards.shape))
            value = tables.mean_value(policies, self.discount)
            return {"objective": value} | world.columns(record.arrays)

        options = {"actions": actions, "horizon": self.horizon, "discount": self.discount}
        too_many = f"`objective` is left out: it needs at most {_MOST_JOINT_STATES} joint states"
        return Task(
            states * actions,
            world.part,
            "each agent has a policy of its own",
            measure,
            local=LocalProblem.of(LocalSoftmax, options, routines=world.routines),
            node=world.node,
            rows=20 if is_exact and states**agents > _CHEAP_JOINT_STATES else None,
            coupled=True,
            notes=[] if is_exact else [too_many],
        )
