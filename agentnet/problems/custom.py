"""A whole problem from the user's class. docs/your-own-problem.md describes its methods."""

import copy
from typing import Any, Literal

import numpy as np
from pydantic import Field

from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.problem import Agent
from agentnet.engine.part import Part, Setting
from agentnet.engine.random import Draws, generator, random_key
from agentnet.errors import InputError
from agentnet.exact import ExactDict, exact_copy
from agentnet.inputs.fields import Code
from agentnet.inputs.trials import BadResult, as_floats, blaming, keeping_nothing, same, try_out
from agentnet.limits import MAX_DIMENSION
from agentnet.problems.answers import honest_agents
from agentnet.problems.base import NetworkedProblem, Record, Task
from agentnet.problems.checks import check_size
from agentnet.problems.user_metrics import as_columns, failing_as
from agentnet.problems.worlds.choice import AnyWorld, in_world

_IN_ROUNDS = (
    *("direction", "sample", "prox", "proximal_step", "mean_direction"),
    *("coupling", "best_response", "act", "learn"),
)

# A user's `metrics` usually loop over the agents in Python.
_WORK_FOR_AN_AGENT = 1000


class Custom(NetworkedProblem):
    """A problem with its own data, state, answer and metrics."""

    kind: Literal["custom"] = "custom"
    code: Code = Field(description="file.py:Class, with `dimension` and `direction`.")
    options: dict[str, Any] = Field({}, description="Keyword arguments for the class.")
    environment: AnyWorld | None = Field(
        None, description="One that all agents share. The class then has `act` and `learn`."
    )

    def agents(self) -> int | None:
        return self.environment.agents() if self.environment else None

    def build(self, setting: Setting) -> Task:
        with blaming("problem.code"):
            problem = self.code.target(**copy.deepcopy(self.options))
        try:
            with keeping_nothing(problem, _IN_ROUNDS) as read:
                task = self._task(setting, problem, read)
        except BadResult as error:
            raise InputError(f"problem.code {error}") from None
        return in_world(task, self.environment.world(setting)) if self.environment else task

    def _check_functions(self, problem: Any) -> None:
        learns = hasattr(problem, "act") and hasattr(problem, "learn")
        if self.environment and not learns:
            raise InputError(
                f"{self.code} needs act(self, theta, agent, observation, rng) and "
                "learn(self, theta, agent, seen, rng), since there is an `environment`"
            )
        offers = any(hasattr(problem, it) for it in ("direction", "prox", "best_response"))
        if not self.environment and not offers:
            advice = ", or else `problem.environment` to act in" * learns
            raise InputError(f"{self.code} needs direction(self, theta, agent, round, rng){advice}")

    def _task(self, setting: Setting, problem: Any, read: set[str]) -> Task:
        with blaming("problem.code"):
            dimension = getattr(problem, "dimension", None)
            if not isinstance(dimension, int | np.integer) or not 0 < dimension <= MAX_DIMENSION:
                raise InputError(f"{self.code} needs `dimension`, the length of θ")
            self._check_functions(problem)
            coupled = callable(getattr(problem, "coupling", None))
            if hasattr(problem, "best_response") and not coupled:
                raise InputError(f"{self.code} needs coupling(self, theta, agent) to respond to")
        dimension = int(dimension)
        check_size("problem.code", "θ", setting.agents, dimension)
        agents, kept = _set_up(problem, setting)
        measures, honest = hasattr(problem, "metrics"), honest_agents(setting).tolist()
        if coupled:
            honest = list(range(setting.agents))
        local = LocalProblem(self.code, self.options, agents=kept, watched=measures or coupled)
        task = Task(dimension, Part(), f"{self.code} has no `solution`", local=local)
        task.coupled = coupled
        if hasattr(problem, "solution"):
            with blaming("problem.code: solution"):
                if (solution := problem.solution([agents[at] for at in honest])) is not None:
                    size = np.size(solution)
                    if coupled or (size != dimension and size == len(honest) * dimension):
                        task.solution = np.zeros((setting.agents, dimension))
                        task.solution[honest] = _finite(_rows(solution, len(honest), dimension))
                    else:
                        task.solution = _finite(as_floats(solution, (dimension,)))
        if hasattr(problem, "initial"):
            with blaming("problem.code: initial"):
                first = dict(vars(agents[0]))
                starts = [as_floats(problem.initial(agent), (dimension,)) for agent in agents]
                now = vars(agents[0])
                if lost := [it for it in read & now.keys() if now[it] is not first.get(it)]:
                    raise InputError(f"it sets agent.{lost[0]}, which only `setup` can")
                task.initial = _finite(np.array(starts))

        # A record is scored at several θ, and making its agents anew would be most of that.
        latest: dict[str, Any] = {}

        def columns(theta: Any, arrays: Any, round: int = 0) -> dict[str, float]:
            if latest.get("arrays") is not arrays or latest["round"] != round:
                latest.update(arrays=arrays, round=round, live=local.live_agents(arrays))
            counted = [latest["live"][at] for at in honest]
            return as_columns(problem.metrics(theta, counted), "objective")

        def measure(record: Record) -> dict[str, float]:
            theta = np.array(record.arrays["estimate"] if coupled else record.mean)
            with failing_as("problem.code: metrics", record.round):
                row = columns(theta.copy(), record.arrays, record.round) if measures else {}
            if coupled:
                with failing_as("problem.code: coupling", record.round):
                    shares = map(problem.coupling, theta, local.live_agents(record.arrays))
                    excess = np.sum(list(shares), axis=0)
                    below = 0 if getattr(problem, "inequality", False) else -np.inf
                    row.setdefault("violation", float(np.linalg.norm(np.maximum(excess, below))))
            return row

        def try_code() -> list[str]:
            if hasattr(problem, "setup"):
                rng = Draws(random_key(setting.seed, "setup")).at(0, 0)
                arguments = {"agent": Agent({"number": 0}), "rng": rng}
                try_out(
                    "problem.code: setup",
                    problem.setup,
                    arguments,
                    may_change=["agent"],
                    timed=problem,
                )
            if measures:
                theta = generator(0, "trial").uniform(
                    0.1, 0.9, (*[len(agents)] * coupled, dimension)
                )
                try_out(
                    "problem.code: metrics",
                    lambda it: columns(it, {}),
                    {"theta": theta},
                    timed=problem,
                )
            return []

        task.try_code = try_code
        if measures or coupled:
            task.measure, task.score_work = measure, _WORK_FOR_AN_AGENT * len(honest)
        return task


def _rows(solution: Any, agents: int, dimension: int) -> Any:
    flat = dimension == 1 and np.ndim(solution) == 1
    return as_floats(np.asarray(solution)[:, None] if flat else solution, (agents, dimension))


def _finite(values: Any) -> Any:
    if not np.isfinite(values).all():
        raise InputError("it returned a value that is not finite")
    return values


def _set_up(problem: Any, setting: Setting) -> tuple[list[Agent], list[ExactDict]]:
    """The agents, and a copy of each one's attributes that nothing else can reach."""
    agents = [Agent({"number": number}) for number in range(setting.agents)]
    with blaming("problem.code: setup"):
        if hasattr(problem, "setup"):
            draws, before = Draws(random_key(setting.seed, "setup")), copy.copy(vars(problem))
            for number, agent in enumerate(agents):
                problem.setup(agent, draws.at(number, 0))
            if not same(before, vars(problem)):
                raise InputError("it changes `self`, which agents do not see; use `agent`")
        return agents, [exact_copy("agent", vars(agent)) for agent in agents]
