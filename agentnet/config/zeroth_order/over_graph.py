"""The program of agents that each see a cost of their own, and learn the mean from neighbours.

An episode is one query and `consensus_rounds` rounds of mixing, after which every agent updates.
"""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from agentnet.agent.routine import Call
from agentnet.agent.scope import Scope
from agentnet.config.assembly import Assembly, Ingredients
from agentnet.config.code_trial import tried
from agentnet.config.plan import required_rounds
from agentnet.config.zeroth_order.plan import QueryPlan
from agentnet.engine.arrays import Flags, Ints, Matrix, Vector
from agentnet.engine.kernels import kernel
from agentnet.engine.node import Node
from agentnet.engine.part import Filled, Part, Phase, Setting, Stage
from agentnet.environments.queries import AnswerEach, black_box, see_blocks
from agentnet.errors import InputError
from agentnet.methods.base import MixingMethod
from agentnet.methods.cost_consensus import CostConsensus
from agentnet.problems.base import Task
from agentnet.user_code.variables import GLOBAL_GENERATOR


class _Consensus(MixingMethod):
    implementation = CostConsensus
    kind: Literal["zeroth_order"] = "zeroth_order"
    rounds: int
    tracking: bool


@kernel
def open_episode(
    k: int, every: int, active: Flags, played: Flags, turns: Ints, value: Vector
) -> None:
    for row in range(len(active)):
        turns[row], value[row] = k // every, np.nan if k % every else 0.0
        if k % every == 0:
            played[row] = active[row]


@kernel
def close_episode(k: int, every: int, played: Flags, theta: Matrix, value: Vector) -> None:
    for row in range(len(played)):
        value[row] = theta[row, 0] if played[row] and (k + 1) % every == 0 else np.nan


def assemble(plan: QueryPlan) -> None:
    experiment, method = plan.experiment, plan.method
    if experiment.network is None:
        raise InputError(
            "network: agents that see only their own costs need one, such as {graph: ring}"
        )
    if experiment.clock.kind != "lockstep":
        raise InputError("clock: over a graph all agents share each query, so it must be lockstep")
    if method.activation is not None:
        raise InputError("method.activation: over a graph every agent takes part in each query")
    network = experiment.network.resolve(experiment.seed, agents=plan.agents)
    if network.link_rule:
        raise InputError("network.varying: links cannot follow θ, since blocks of x are not alike")
    plan.network, plan.schedule = network, "graph_queries"
    scope = Scope.of(network) + Part(per_agent={"alpha": Filled()})
    routines, part = method.build(plan.domain, experiment.seed, scope, plan.blocks)
    calls = [Call("perturb", Phase.ACT), Call("update", Phase.REFINE)]
    part += Part(
        [
            Stage(Phase.ACT, open_episode),
            Stage(Phase.REFINE, close_episode),
        ],
        shared={"every": method.consensus_rounds},
        per_agent={"played": Filled(dtype="bool")},
        state=["played"],
    ) + plan.translator.part(routines, calls, scope + part)

    answer = Stage(Phase.ANSWER, AnswerEach)
    box = black_box(plan.domain, plan.caller, Phase.ANSWER, answer, sign=plan.objective.sign)
    box.stages[1] = replace(box.stages[1], names={"asking": "played"})
    box.stages.insert(0, Stage(Phase.ANSWER, see_blocks, {"theta": plan.blocks}))
    part.per_agent["direction"] = Filled((1,))
    node = Node(box, takes=[plan.blocks, "perturbation", "played"], gives=["direction"])

    mixing = _Consensus(step=method.step, rounds=method.consensus_rounds, tracking=method.tracking)
    pauses = any(fault.pauses for fault in experiment.faults)
    liars = {agent for fault in experiment.faults for agent in fault.liars if agent < plan.agents}
    rounds = required_rounds(experiment)
    setting = Setting(experiment.seed, rounds, plan.agents, pauses, tuple(sorted(liars)))
    task = Task(1, part, "", node=node)
    ingredients = Ingredients(
        experiment, mixing, network, setting, task, np.zeros((plan.agents, 1))
    )
    assembly = ingredients.assemble(all_of_it=True)
    plan.program, plan.faults = assembly.program, assembly.faults
    plan.code_trials = [partial(_try_faults, ingredients, assembly)]


def _try_faults(ingredients: Ingredients, assembly: Assembly) -> list[str]:
    """Users' faults are interpreted, so the trial can only refuse them."""
    tried(ingredients, assembly, harmless={GLOBAL_GENERATOR})  # the objective may draw from them
    return []
