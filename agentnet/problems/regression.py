"""What least squares and logistic regression share: records, and their division among agents."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, model_validator

from agentnet.agent import Arrays, fold, uniform
from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.problem import Agent
from agentnet.engine.arrays import Cube, Ints, Matrix, Vector
from agentnet.engine.part import Setting
from agentnet.engine.random import generator, random_key
from agentnet.errors import InputError
from agentnet.inputs.fields import Array, Probability, shaped
from agentnet.inputs.split import Split
from agentnet.inputs.tables import Table
from agentnet.limits import MAX_ARRAY_VALUES, MAX_DIMENSION
from agentnet.problems.answers import MOST_WORK, TOO_LARGE, honest_agents
from agentnet.problems.base import NetworkedProblem, Record, Task
from agentnet.problems.checks import check_size, one_source, refuse_unused
from agentnet.problems.nonsmooth import Constraint, Nonsmooth

_GENERATED = ("dimension", "heterogeneity", "noise")
_MOST_SOLVER_STEPS = 100_000
_Count = Annotated[int, Field(ge=1, le=MAX_ARRAY_VALUES)]


@dataclass
class AgentData:
    """An agent with fewer records than another has rows of zeros, which pull nowhere."""

    inputs: Cube
    targets: Matrix
    # The honest agents' records, without that padding.
    pooled_inputs: Matrix
    pooled_targets: Vector
    # 1/m. All records weigh the same, so θ* does not depend on how they are divided.
    weight: float
    # Penalties times this make the pooled objective's minimum that of the honest agents' Σf_i.
    excess: float
    notes: list[str] = field(default_factory=list)
    split: Split | None = None
    counts: Ints | None = None


@dataclass
class LinearModel:
    """An agent has `inputs` and `targets`. Its loss is `weight` times a sum over those records."""

    weight: float
    regularization: float
    batch: int | None
    key: int
    # How many minibatches an agent's records make, on average.
    batches: int = 1
    # Whether `agent.records` says how many rows to draw from.
    unequal: bool = False
    # Whether it says how many to sum over, too. A loop of a fixed length is faster for each row.
    skips_padding: bool = False
    # The options of `Nonsmooth`.
    term: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.proximal_step = Nonsmooth(**self.term).proximal_step if self.term else None

    def pull(self, theta: Vector, inputs: Matrix, targets: Vector, weight: float) -> Any:
        """F, from these records."""
        raise NotImplementedError

    def direction(self, theta: Vector, agent: Agent, round: int, rng: Any) -> Any:
        if self.batch is None:
            return self.mean_direction(theta, agent)
        return self.pull(theta, **self.sample(agent, round, rng))

    def mean_direction(self, theta: Vector, agent: Agent) -> Any:
        return self.pull(theta, *self.held(agent), self.weight)

    def held(self, agent: Agent) -> tuple[Matrix, Vector]:
        own = slice(agent.records if self.skips_padding else None)
        return agent.inputs[own], agent.targets[own]

    def sample(self, agent: Agent, round: int, rng: Any) -> Arrays:
        """All the records, or a minibatch drawn with replacement, and the weight of each."""
        if self.batch is None:
            return {"inputs": agent.inputs, "targets": agent.targets, "weight": self.weight}
        records = agent.records if self.unequal else len(agent.targets)
        key = fold(fold(self.key, agent.number), round)
        drawn = (uniform(key, np.arange(self.batch)) * records).astype(int)
        weight = self.weight * records / self.batch
        return {"inputs": agent.inputs[drawn], "targets": agent.targets[drawn], "weight": weight}


class Regression(NetworkedProblem):
    """A linear model, fitted to records that the agents hold between them."""

    classifies: ClassVar[bool] = False

    inputs: Array | None = Field(
        None,
        description="N×m×d: each agent's m records. Or M×d, agent after agent, with `samples`.",
    )
    targets: Array | None = Field(None, description="N×m, or M.")
    data: Table | None = Field(None, description="A table whose rows are dealt to the agents.")
    skew: Probability = Field(
        0.0, description="The share of a table's rows that are dealt in order of their label."
    )
    dimension: int = Field(10, ge=1, le=MAX_DIMENSION, description="d, for generated records.")
    samples: Annotated[int, Field(ge=1)] | list[_Count] = Field(
        20, description="m, for generated records. Or a count for each agent: of a table, a share."
    )
    heterogeneity: float = Field(
        1.0,
        ge=0,
        le=1e100,
        description="How far each agent's generating θ lies from the common one.",
    )
    noise: float = Field(
        0.1, ge=0, le=1e100, description="The deviation of the noise in generated records."
    )
    intercept: bool = Field(False, description="Add a last input that is always 1.")
    regularization: float = Field(0.0, ge=0, description="μ in the penalty μ‖θ‖²/2.")
    l1: float = Field(0.0, ge=0, description="Adds l1·‖θ‖₁ to the objective.")
    constraint: Constraint | None = Field(None, description="box, nonnegative, ball or simplex.")
    batch: int | None = Field(
        None, ge=1, le=MAX_ARRAY_VALUES, description="Records drawn each round. Default: all."
    )

    @model_validator(mode="before")
    @classmethod
    def _pooled_if_unequal(cls, given: Any) -> Any:
        """A list of each agent's own records, of differing lengths, becomes one array."""
        try:
            counts, targets = ([len(it) for it in given[key]] for key in ("inputs", "targets"))
            unequal = len(set(counts)) > 1 and all(np.ndim(it) == 2 for it in given["inputs"])
        except (KeyError, TypeError, ValueError):
            return given
        if not unequal or "samples" in given:
            return given
        if counts != targets:
            raise InputError(f"the agents have {counts} rows of inputs, but {targets} targets")
        pooled = {key: [row for own in given[key] for row in own] for key in ("inputs", "targets")}
        return {**given, **pooled, "samples": counts}

    @property
    def nonsmooth(self) -> bool:
        return bool(self.l1 or self.constraint)

    def agents(self) -> int | None:
        if isinstance(self.samples, list):
            return len(self.samples) or None
        return len(self.inputs) if self.inputs is not None and self.inputs.ndim == 3 else None

    def _given_targets(self, targets: Matrix) -> Matrix:
        return targets

    def _generated_targets(self, predictions: Matrix, rng: np.random.Generator) -> Matrix:
        return predictions

    def _records(self, setting: Setting) -> AgentData:
        source = one_source(self, "inputs", "data")
        if (self.inputs is None) != (self.targets is None):
            raise InputError("problem: `inputs` and `targets` go together; give both or neither")
        counts = np.array(self.samples) if isinstance(self.samples, list) else None
        if counts is not None:
            shaped("problem.samples", counts, agents=setting.agents)
        if source:
            refuse_unused(self, f"with `{source}`", *_GENERATED, *["samples"] * (counts is None))
        if self.data is not None:
            return self._dealt(self.data, counts, setting)
        refuse_unused(self, "without `data`", "skew")
        if self.inputs is None or self.targets is None:
            inputs, targets = self._generated(setting)
        elif counts is not None:
            total = int(counts.sum())
            inputs = shaped("problem.inputs", self.inputs, records=total, dimension=None)
            targets = self._given_targets(shaped("problem.targets", self.targets, records=total))
        else:
            inputs = shaped(
                "problem.inputs", self.inputs, agents=setting.agents, records=None, dimension=None
            )
            targets = self._given_targets(
                shaped("problem.targets", self.targets, agents=len(inputs), records=inputs.shape[1])
            )
        inputs = self._with_intercept(inputs)
        if counts is not None:
            if inputs.ndim == 3:
                inputs, targets = inputs[_held(counts)], targets[_held(counts)]
            rows = np.full(_held(counts).shape, len(targets))
            rows[_held(counts)] = np.arange(len(targets))
            return _divided(inputs, targets, rows, setting)
        honest = honest_agents(setting) if setting.liars else slice(None)
        pooled = inputs[honest].reshape(-1, inputs.shape[2]), targets[honest].reshape(-1)
        return AgentData(inputs, targets, *pooled, 1 / targets.shape[1], 1.0)

    def _with_intercept(self, inputs: Matrix) -> Matrix:
        return np.insert(inputs, inputs.shape[-1], 1.0, axis=-1) if self.intercept else inputs

    def _generated(self, setting: Setting) -> tuple[Cube, Matrix]:
        shape = (setting.agents, int(np.max(self.samples, initial=1)), self.dimension)
        check_size("problem.samples", "the records", *shape)
        rng = generator(setting.seed, "records")
        common = rng.normal(size=self.dimension)
        own = common + self.heterogeneity * rng.normal(size=(setting.agents, self.dimension))
        inputs = rng.normal(size=shape)
        predictions = np.einsum("imd,id->im", inputs, own) + self.noise * rng.normal(size=shape[:2])
        return inputs, self._generated_targets(predictions, rng)

    def _dealt(self, data: Table, shares: Ints | None, setting: Setting) -> AgentData:
        try:
            table = data.load(classify=self.classifies)
        except InputError as error:
            raise InputError(f"problem.data: {error}") from None
        features, labels, agents = (
            self._with_intercept(table.features),
            table.labels,
            setting.agents,
        )
        if len(labels) < agents:
            raise InputError(f"problem.data: {len(labels)} rows are too few for {agents} agents")
        order = generator(setting.seed, "split").permutation(len(labels))
        # The places that each agent's rows take, with `len(labels)` for padding.
        places = np.arange(-(-len(labels) // agents) * agents).reshape(-1, agents).T
        if shares is not None:
            ends = np.rint(np.cumsum(shares) * (len(labels) / shares.sum())).astype(int)
            if not (counts := np.diff(ends, prepend=0)).all():
                raise InputError(f"problem.samples: agent {counts.argmin()}'s share is no row")
            # Each agent's places are spread evenly, so `skew` takes the same share of all.
            held = _held(counts)
            spread = (np.arange(held.shape[1]) + 0.5) / counts[:, None]
            places = np.full(held.shape, len(labels))
            places[held] = np.argsort(np.argsort(spread[held], kind="stable"))
        in_order = places < round(self.skew * len(labels))
        shuffled = (places < len(labels)) & ~in_order
        sorted_rows, rest = np.split(order, [in_order.sum()])
        rows = np.full(places.shape, len(labels))
        rows[in_order] = sorted_rows[np.argsort(labels[sorted_rows], kind="stable")]
        rows[shuffled] = rest
        split = Split("row", [np.sort(own[own < len(labels)]) for own in rows])
        records = _divided(features, labels, rows, setting)
        return replace(records, notes=[*table.notes, split.note()], split=split)

    def _term(self, dimension: int) -> dict[str, Any]:
        return {"l1": self.l1} | (self.constraint.options(dimension) if self.constraint else {})

    def _local(self, model: type[LinearModel], records: AgentData, seed: int) -> LocalProblem:
        options: dict[str, Any] = {"weight": records.weight, "regularization": self.regularization}
        options |= {"batch": self.batch, "key": random_key(seed, "minibatch")}
        own: dict[str, Any] = {"inputs": records.inputs, "targets": records.targets}
        if self.batch:
            options["batches"] = max(1, round(1 / records.weight / self.batch))
        if self.batch and isinstance(self.samples, list):
            options["unequal"], own["records"] = True, records.counts
        if isinstance(self.samples, list) and max(self.samples) > 2 * np.mean(self.samples):
            options["skips_padding"], own["records"] = True, records.counts
        if self.nonsmooth:
            options["term"] = self._term(records.inputs.shape[2])
        return LocalProblem.of(model, options, per_agent=own)

    def _with_term(
        self, task: Task, records: AgentData, gradient: Callable[[Vector], Vector], bend: float
    ) -> Task:
        """`task`, which has no answer yet, plus h. `bend` bounds a loss's second derivative."""
        term = replace(Nonsmooth(**self._term(task.dimension)), l1=self.l1 * records.excess)
        inputs, penalty = records.pooled_inputs, self.regularization * records.excess

        def measure(record: Record) -> dict[str, Any]:
            theta = term.project(record.mean)
            row = task.measure(replace(record, mean=theta))
            return row | {"objective": row["objective"] + term.l1 * abs(theta).sum(axis=-1)}

        start = term.project(np.zeros(task.dimension))
        whole = replace(task, solution=TOO_LARGE, measure=measure, initial=start)
        if inputs.size * min(inputs.shape) > MOST_WORK:
            return whole
        scales = bend * np.mean(inputs**2, axis=0) + penalty
        scales = np.where(scales > 0, scales, 1.0) if term.separable else np.ones(task.dimension)
        steepest = bend * np.linalg.norm(inputs / np.sqrt(scales), 2) ** 2 / len(inputs)
        steps = 1 / (scales * (steepest + penalty / scales.min() or 1.0))
        most = min(_MOST_SOLVER_STEPS, int(MOST_WORK / (4 * task.score_work)))
        whole.solution = best = term.minimum(lambda it: gradient(it) + penalty * it, steps, most)
        if not isinstance(best, str):
            least = measure(Record(0, best[None], best, {}))["objective"]
            whole.suboptimality = lambda theta, objective: np.maximum(objective - least, 0.0)
        return whole


def _held(counts: Ints) -> Any:
    """Which of the agents' padded rows are records."""
    check_size("problem.samples", "the records", len(counts), int(counts.max()))
    return np.arange(counts.max()) < counts[:, None]


def _divided(inputs: Matrix, targets: Vector, rows: Any, setting: Setting) -> AgentData:
    """Each agent gets its `rows`, in which the number of records stands for padding."""
    check_size("problem.samples", "the records", *rows.shape, inputs.shape[1])
    agents, total = setting.agents, len(targets)
    honest = np.setdiff1d(np.arange(total), rows[list(setting.liars)])
    return AgentData(
        np.vstack([inputs, np.zeros(inputs.shape[1])])[rows],
        np.append(targets, 0.0)[rows],
        inputs[honest] if setting.liars else inputs,
        targets[honest],
        agents / total,
        # Other than 1 only if the liars hold more or fewer records than the others.
        total * (agents - len(setting.liars)) / (agents * len(honest)),
        counts=np.count_nonzero(rows < total, axis=1),
    )
