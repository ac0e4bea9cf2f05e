"""What a problem gives the rest of a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from pydantic import Field

from agentnet.agent.local_problem import LocalProblem
from agentnet.agent.steps import DecayingStep
from agentnet.engine.arrays import IntMatrix, Matrix, Vector
from agentnet.engine.node import Node
from agentnet.engine.part import Part, Setting
from agentnet.environments.black_box import Objective
from agentnet.inputs.fields import Array, Section
from agentnet.inputs.split import Split

# The solution of a problem that only averages, wherever `initial` makes it start.
MEAN_OF_START = "the mean of the starting values"


class Stream(Protocol):
    """Samples that the coordinator supplies to every agent alike."""

    columns: int

    def chunk(self, index: int) -> IntMatrix:
        """A row for each of up to STREAM_CHUNK rounds from `index * STREAM_CHUNK`.

        A pure function of `index`: chunks are asked for in any order, and more than once.
        """
        ...


@dataclass(frozen=True)
class Record:
    """The network after `round` rounds. Rows are the honest, living agents'."""

    round: int
    theta: Matrix
    mean: Vector
    # The per-agent arrays that parts asked to have recorded, with a row for every agent.
    arrays: Mapping[str, Any]


@dataclass
class Task:
    """A problem made concrete for one run."""

    dimension: int
    # Hand-written stages and their data. They write F_i to `direction`, or prepare for `local`.
    part: Part
    # θ*, or a row for each agent's own, or why there is no unique one.
    solution: Vector | Matrix | str
    # Further columns of metrics.csv, such as `objective` at the mean. Runs in the coordinator.
    measure: Callable[[Record], dict[str, Any]] = lambda record: {}
    # Writes the problem's own files into the folder of a finished run.
    save: Callable[[Record, Path], None] = lambda record, folder: None
    # N×d or d, where zeros are no good as a default.
    initial: Matrix | Vector | None = None
    stream: Stream | None = None
    # What all the agents act in or ask, such as a shared environment.
    node: Node | None = None
    # So many of the last of the `dimension` numbers are mixed with θ, but are no part of a result.
    auxiliary: int = 0
    # About how many rows metrics.csv gets by default, where rounds or `measure` are costly.
    rows: int | None = None
    # About how many operations `measure` takes, where that grows with the user's data.
    score_work: float = 0
    # The columns that are worth having for the agents' own θ too. Default: all.
    main_scores: tuple[str, ...] | None = None
    # Where `objective` is minimised: its excess over the least, given a θ and its objective.
    suboptimality: Callable[[Vector, Any], Any] | None = None
    # Whether those two also take a row for each of several θ, and then give an entry for each.
    scores_rows: bool = False
    split: Split | None = None
    # Whether each θ is its agent's own variable, on which agents are not meant to agree.
    coupled: bool = False
    # F_i in the language, which is also what a method's direction_at, prox and sample call.
    local: LocalProblem | None = None
    # Lines for `agentnet check` and the summary.
    notes: list[str] = field(default_factory=list)
    # Tries the user's code before the run starts, and returns or raises as `agentnet check` should.
    try_code: Callable[[], list[str]] = list

    @property
    def has_direction(self) -> bool:
        return bool(self.local or self.part.stages)

    @property
    def result_dimension(self) -> int:
        return self.dimension - self.auxiliary


class Problem(Section):
    """The `problem` section of a config."""

    # What drives the run: rounds of mixing, or activation tokens.
    schedule: ClassVar[Literal["rounds", "tokens"]] = "rounds"
    kind: str


class NetworkedProblem(Problem):
    """A problem whose agents each supply F_i, and mix with their neighbours."""

    # The step used when the config gives none. None means that the config must give one.
    default_step: ClassVar[float | DecayingStep | None] = None
    # The `method.kind` used when the config names none, if that is not dsa.
    default_method: ClassVar[str | None] = None

    def agents(self) -> int | None:
        """The number of agents that the user's arrays imply."""
        return None

    def transforms(self, radius: float | None) -> dict[str, Any]:
        """Keys of `method` that this section gives. `radius` is the method's own."""
        return {}

    def build(self, setting: Setting) -> Task:
        """Check the arrays whole, and raise InputError("problem.<key>: <cause>") if need be."""
        raise NotImplementedError


class QueriedProblem(Problem):
    """A function to minimise, of which each agent holds a block of the argument."""

    schedule = "tokens"

    monitor: bool = Field(
        False, description="Also evaluate the unperturbed x at each record, counted apart."
    )
    lower: Array | None = Field(None, description="A bound on x: a number, or one for each entry.")
    upper: Array | None = Field(None, description="Likewise. No query or block is out of bounds.")

    def build(self, seed: int) -> Objective:
        raise NotImplementedError
