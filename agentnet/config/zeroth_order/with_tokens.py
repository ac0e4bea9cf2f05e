"""The program of agents that share a black box, and have no links to each other."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from agentnet.agent.check import Trial
from agentnet.agent.routine import Call
from agentnet.agent.scope import Scope
from agentnet.agent.translate import Translator
from agentnet.config.experiment import Experiment
from agentnet.config.format_1 import upgrade_state
from agentnet.config.plan import required_rounds
from agentnet.config.zeroth_order import turns
from agentnet.config.zeroth_order.links import box_layer
from agentnet.config.zeroth_order.plan import QueryPlan
from agentnet.engine.part import Filled, Part, Phase, Setting, Stage
from agentnet.engine.program import Program
from agentnet.environments.queries import OWN_STREAM, Answer, Domain, black_box
from agentnet.errors import InputError
from agentnet.methods.step import step_part
from agentnet.methods.zeroth_order import ZerothOrder
from agentnet.network.graph import from_pairs
from agentnet.user_code.variables import GLOBAL_GENERATOR

_NO_EDGES = np.empty(0, np.int64)


def agents(experiment: Experiment, domain: Domain, translator: Translator) -> Program:
    """An agent that is woken restarts if it must, updates, and draws its next perturbation."""
    method, graph = experiment.method, from_pairs(len(domain.blocks), _NO_EDGES, _NO_EDGES)
    assert isinstance(method, ZerothOrder)
    scope = Scope.of(graph)
    routines, part = method.build(domain, experiment.seed, scope, "theta")
    part += step_part(method.step, scope, translator)
    part.stages = [replace(stage, phase=Phase.UPDATE) for stage in part.stages]
    part.per_agent |= {"restarts": Filled(dtype="bool"), "self_weight": Filled(value=1)}
    functions = ["update", "perturb"]
    if experiment.clock.wall or any(fault.resets for fault in experiment.faults):
        functions.insert(0, "restart")
        part.per_agent |= {f"first {name}": part.per_agent[name] for name in part.state}
    part += translator.part(routines, [Call(it, Phase.UPDATE) for it in functions], scope + part)
    return Program(part, graph.start, graph.sender, 1)


def assemble(plan: QueryPlan) -> None:
    experiment, method, part = plan.experiment, plan.method, plan.agents_alone.part
    lockstep = experiment.clock.kind == "lockstep"
    if method.synchronous and not lockstep:
        raise InputError(
            "method.synchronous: agents that share each query wait for one another, and under "
            f"the {experiment.clock.kind} clock nobody waits"
        )
    if method.tracking or method.consensus_rounds > 1:
        key = "tracking" if method.tracking else "consensus_rounds"
        raise InputError(f"method.{key}: it is for a black box with `costs`, over a network")
    if method.activation is not None and experiment.clock.virtual:
        raise InputError("method.activation: under the virtual clock `compute_ms` sets the pace")
    plan.schedule = "tokens" if lockstep else f"{experiment.clock.kind}_queries"
    chances = None if method.synchronous else method.chances(plan.agents)
    # In lockstep, an update that arrives in a round is seen from the next.
    start, answer = Phase.BEGIN if lockstep else Phase.DIRECTION, Stage(Phase.DIRECTION, Answer)
    streams = (OWN_STREAM + np.arange(plan.agents)) * (not lockstep)
    box = black_box(plan.domain, plan.caller, start, answer, streams=streams)
    if lockstep and not experiment.faults:
        # Each turn ends by overwriting its perturbed block, so x need not be copied for it.
        del box.stages[0], box.shared["box.point"]
        box.aliases["box.point"] = "box.seen"
        whole = turns.tokens(experiment.seed, chances, "span") + turns.direct_turn() + box + part
        plan.program = replace(plan.agents_alone, part=whole)
    else:
        setting = Setting(experiment.seed, required_rounds(experiment), plan.agents)
        width, translator = plan.domain.width, Translator(interprets_all=True)
        plan.faults = box_layer(experiment.faults, experiment.clock, setting, width, translator)
        graph = plan.faults.traffic.network
        dealer = turns.tokens(experiment.seed, chances, "holders") if lockstep else None
        rows = {name: _with_rows(it, graph.agents) for name, it in part.per_agent.items()}
        virtual = experiment.clock.virtual
        turn = turns.timed_turn(plan.faults) if virtual else turns.faulty_turn(plan.faults, dealer)
        whole = box + turn + replace(part, per_agent=rows)
        plan.program = Program(whole, graph.start, graph.sender, width, plan.faults.longest_delay)
        plan.code_trials = [partial(_try_faults, plan, translator)]
    if experiment._format == 1:
        plan.program.upgrade = partial(_upgrade, plan)


def _with_rows(array: Any, rows: int) -> Any:
    """The black box and the dealer of tokens have rows too, after the agents'."""
    if isinstance(array, Filled):
        return array
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])


def _try_faults(plan: QueryPlan, translator: Translator) -> list[str]:
    # The objective may draw from them.
    harmless = {GLOBAL_GENERATOR}
    for owner, routines in translator.users.items():
        since = plan.experiment.faults[int(owner.partition(".")[2])].since
        harmless |= Trial(routines, first_round=since).refuse_if_hidden(plan.program, None)
    translator.allow_only(harmless)
    return []


def _upgrade(plan: QueryPlan, state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a row for each agent, end to end: turns, a value, a flag, x_i and δu."""
    if "rows" not in state:
        return state
    rows = np.split(state["rows"], np.cumsum(3 + 2 * np.array(plan.domain.blocks))[:-1])
    x, perturbation = np.hstack([row[3:].reshape(2, -1) for row in rows])
    count, stored = np.array([row[:2] for row in rows]).T
    found = {
        "theta": plan.domain.padded(x),
        "perturbation": plan.domain.padded(perturbation),
        "turns": count.astype(np.int64),
    } | {name: stored for name in plan.program.part.state if name.startswith("estimator.")}
    mail, tally = state["mail"] or {"seen": x}, state["tally"]
    return upgrade_state(mail, plan.faults.part if plan.faults else Part()) | {
        **{name: _with_rows(it, plan.program.agents) for name, it in found.items()},
        "box.seen": mail["seen"],
        "box.tally": np.array([tally["queried"], tally["queries"], 0.0]),
    }
