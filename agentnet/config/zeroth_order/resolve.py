"""Resolving the config of a zeroth-order run."""

from dataclasses import replace
from functools import partial

import numpy as np

from agentnet.agent.check import Trial
from agentnet.agent.symbolic.graph import Untraceable
from agentnet.agent.translate import Translator
from agentnet.config.experiment import Experiment
from agentnet.config.plan import with_defaults
from agentnet.config.zeroth_order import over_graph, with_tokens
from agentnet.config.zeroth_order.plan import QueryPlan
from agentnet.engine.arrays import Vector
from agentnet.engine.part import Part, Phase, Stage
from agentnet.environments.black_box import Objective
from agentnet.environments.queries import Caller, Domain
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode
from agentnet.inputs.fields import shaped
from agentnet.inputs.trials import same
from agentnet.methods.zeroth_order import ZerothOrder
from agentnet.problems.base import QueriedProblem, Record, Task
from agentnet.problems.checks import check_size
from agentnet.problems.user_metrics import with_metrics
from agentnet.user_code.variables import GLOBAL_GENERATOR


def resolve(experiment: Experiment) -> QueryPlan:
    problem, method = experiment.problem, experiment.method
    assert isinstance(problem, QueriedProblem)
    if not isinstance(method, ZerothOrder) or method.step is None:
        key = "step" if isinstance(method, ZerothOrder) else "kind"
        raise InputError(
            f"method.{key}: {problem.kind} needs a method such as "
            "{kind: zeroth_order, step: 0.01, smoothing: 0.1}"
        )
    objective = problem.build(experiment.seed)
    domain = _domain(experiment, problem, objective)
    # A run keeps the back end that it began with.
    kept = (experiment._compiled or {}).get("method", True)
    translator = Translator(interprets_all=experiment._interpret or not kept)

    def measure(record: Record) -> dict[str, float]:
        taken = "suboptimality" in experiment.metrics
        if objective.suboptimality is None or experiment._format == 1 or taken:
            return dict(record.arrays)
        return {**record.arrays, "suboptimality": objective.suboptimality(record.mean)}

    size, alone = len(domain.initial), with_tokens.agents(experiment, domain, translator)
    task = Task(size, Part(), objective.solution, measure)
    task = with_metrics(task, experiment.metrics, domain.initial)
    code = [it.target for it in vars(problem).values() if isinstance(it, UserCode)]
    plan = QueryPlan(
        schedule="",
        experiment=experiment,
        agents=len(domain.blocks),
        dimension=size,
        notes=list(objective.notes),
        objective=objective,
        caller=Caller(objective, experiment.seed, code if experiment._format > 1 else []),
        domain=domain,
        method=method,
        monitor=problem.monitor,
        task=task,
        program=alone,
        agents_alone=alone,
        faults=None,
        translator=translator,
    )
    _assemble(plan)
    if plan.network:
        plan.notes += plan.network.notes
    elif experiment.network:
        plan.notes.append(
            "`network` is not used: agents of a black box talk to the coordinator alone, unless "
            "it gives them their own `costs`"
        )
    if isinstance(objective.solution, str):
        plan.notes.append(f"`error` is left out: {objective.solution}")
    plan.notes += plan.faults.notes if plan.faults else []
    plan.experiment = with_defaults(experiment, size)
    plan.memory = plan.program.memory()
    plan.code_trials[:0] = [task.try_code, partial(_try_estimator, plan)]
    return plan


def _assemble(plan: QueryPlan) -> None:
    (over_graph if plan.objective.private else with_tokens).assemble(plan)
    plan.compiled = {"method": plan.translator.compiled["estimator"], "problem": False}


def _domain(experiment: Experiment, problem: QueriedProblem, objective: Objective) -> Domain:
    blocks, network = objective.blocks, experiment.network
    check_size(
        "problem.blocks", "x, with every block as long as the longest,", len(blocks), max(blocks)
    )
    if network and network.agents not in (None, len(blocks)):
        raise InputError(
            f"network.agents: {network.agents}, but the problem has {len(blocks)} blocks"
        )
    lower = _whole("problem.lower", problem.lower, -np.inf, blocks)
    upper = _whole("problem.upper", problem.upper, np.inf, blocks)
    if (lower > upper).any():
        raise InputError(f"problem.lower: entry {np.argmax(lower > upper)} is above `upper`")
    initial = _whole("initial", experiment.initial, 0.0, blocks)
    within = np.clip(initial, lower, upper)
    if experiment.initial is not None and (within != initial).any():
        raise InputError(f"initial: entry {np.argmax(within != initial)} is out of bounds")
    solution = objective.solution
    if not isinstance(solution, str) and ((solution < lower) | (solution > upper)).any():
        objective.solution, objective.suboptimality = "the minimiser is out of bounds", None
    return Domain(blocks, within, lower, upper)


def _whole(key: str, given: Vector | None, default: float, blocks: list[int]) -> Vector:
    """A number for each coordinate of x."""
    if given is None or given.ndim == 0:
        return np.full(sum(blocks), default if given is None else given)
    # Equal blocks may come as a row for each agent.
    if set(blocks) == {blocks[0]} and given.shape == (len(blocks), blocks[0]):
        given = given.reshape(-1)
    return shaped(key, given, dimension=sum(blocks))


def make_up_values(k: int, value: Vector) -> None:
    value[:] = 2 + np.cos(k + np.arange(len(value)))


def _try_estimator(plan: QueryPlan) -> list[str]:
    """On values that are made up, so that no query is spent."""
    if (routines := plan.translator.users.get("estimator")) is None:
        return []
    values = Part([Stage(Phase.BEGIN, make_up_values, owner="estimator")])
    python, chosen = (
        replace(program, part=values + program.part)
        for translator in (Translator(interprets_all=True), plan.translator)
        for program in [with_tokens.agents(plan.experiment, plan.domain, translator)]
    )
    first = (it.part.per_agent for it in (python, chosen))
    if not same(*([it for name, it in arrays.items() if "." in name] for arrays in first)):
        raise InputError(f"estimator: {routines.code} gave two first states. Draw from me.rng")
    trial, compiled = Trial(routines), plan.compiled["method"]
    if compiled and (plan.experiment._compiled is not None or trial.agrees(python, chosen)):
        return []
    harmless = trial.refuse_if_hidden(python, plan.translator.obstacles.get("estimator"))
    if compiled:
        why = Untraceable("its kernel and plain Python gave different results when tried")
        plan.translator = Translator(interprets_all=True, obstacles={"estimator": why})
        plan.agents_alone = with_tokens.agents(plan.experiment, plan.domain, plan.translator)
        _assemble(plan)
    # The objective may draw from them.
    plan.translator.allow_only(harmless | {GLOBAL_GENERATOR})
    return plan.translator.notes
