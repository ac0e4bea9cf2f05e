"""What a problem, a method, a network or a fault adds to the round: stages and named arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple

from agentnet.engine.registry import parameters


class Phase(IntEnum):
    """The order of a round. Stages of one phase run in the order in which they were added."""

    PERIOD = -1  # only under the virtual clock: which agents are down from this period on
    BEGIN = 0  # who is `active`, which edges are on, and the step `alpha`
    ACT = 1  # agents write what they hand to the node, if there is one
    ANSWER = 2  # the node answers them
    DIRECTION = 3  # the problem writes F(`theta`) to `direction`
    PUBLISH = 4  # the method writes its messages on the `board`
    POST = 5  # they go into frames for other blocks
    RECEIVE = 6  # other blocks' frames have come, and go on the board
    TRANSIT = 7  # faults decide whether, when and in what form each message arrives
    ARRIVE = 8  # the messages that are due reach their receivers
    DELIVER = 9  # each edge is told which row of the board to read
    MIX = 10  # a mixing rule combines those rows
    UPDATE = 11  # the method writes the new `theta`
    REFINE = 12  # projection and averaging
    END = 13  # agents that were not active get their state back
    CHECK = 14
    NEXT_STEP = 15  # only under the virtual clock: how long the step that begins will take


# A stage as plain data: its phase, its function's module (or text) and name, and its `names`.
StageName = tuple[int, str, str, dict[str, str]]


@dataclass(frozen=True)
class Stage:
    """A kernel or a plain function `f(k, ...)`, or a class whose instance is called with `k`.

    Its other parameters (a class's: those of `__init__`) name what it is given from the block.
    A group stands for several arrays, and `arrays` for all. `names` gives a parameter another name.
    """

    phase: Phase
    function: Callable[..., Any]
    names: dict[str, str] = field(default_factory=dict)
    # Whose code it runs, such as "method".
    owner: str = ""
    # What a generated kernel writes. A hand-written stage says only whether it writes `edge_on`.
    writes: frozenset[str] = frozenset()
    # Whether it is a kernel that keeps nothing for the block as a whole, and knows other agents
    # only by their messages. Agents of one block can then be in different rounds: see `tiles`.
    rowwise: bool = False

    @property
    def arrays(self) -> set[str]:
        """The names that it is given, apart from those in groups."""
        return {self.names.get(name, name) for name in parameters(self.function)}

    def by_name(self) -> StageName:
        home = getattr(self.function, "source", self.function.__module__)
        return int(self.phase), home, self.function.__name__, self.names


class Filled(NamedTuple):
    """An array that each block makes itself: `shape` for each agent or edge, or for the block."""

    shape: tuple[int, ...] = ()
    value: float = 0
    dtype: str = "float64"


@dataclass
class Part:
    """Values are arrays, `Filled`, `UserCode` or plain data. Names are unique across all parts."""

    stages: list[Stage] = field(default_factory=list)
    # Every block gets the whole value.
    shared: dict[str, Any] = field(default_factory=dict)
    # Arrays or lists with an entry for each agent; a block gets its own agents' entries.
    per_agent: dict[str, Any] = field(default_factory=dict)
    # Likewise for each edge, in the network's order; a block gets the edges into its agents.
    per_edge: dict[str, Any] = field(default_factory=dict)
    # name -> levels: zeros of shape edges × levels × width inside the board, so that an edge can
    # read from them. The block adds `<name>_row`, the board row at which they start.
    on_board: dict[str, int] = field(default_factory=dict)
    # Arrays that a block keeps in Fortran's order, so that kernels can vectorise over their rows.
    by_column: list[str] = field(default_factory=list)
    # Other names for arrays. They replace the block's defaults.
    aliases: dict[str, str] = field(default_factory=dict)
    # What changes from round to round, and so is checkpointed. Shared state must be the same in
    # every block.
    state: list[str] = field(default_factory=list)
    # Per-agent arrays that go to the coordinator with each record.
    recorded: list[str] = field(default_factory=list)
    # name -> column names, for per-agent or per-edge state of integers whose column sums go to the
    # coordinator with each record. It gets the whole array when the run finishes.
    tallies: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __add__(self, other: "Part") -> "Part":
        if repeated := self.names() & other.names():
            raise ValueError(f"two parts define {sorted(repeated)}")
        joined: dict[str, Any] = {}
        for name in (entry.name for entry in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            joined[name] = mine + theirs if isinstance(mine, list) else mine | theirs
        return Part(**joined)

    def owned_by(self, owner: str) -> "Part":
        """The same, with the names that it defines starting with `owner`, so that none collide."""
        own = {name: f"{owner}.{name}" for name in self.names()}

        def renamed(entries: Any) -> Any:
            if isinstance(entries, dict):
                return {own.get(name, name): value for name, value in entries.items()}
            return [own.get(name, name) for name in entries]

        tables = {it.name: renamed(getattr(self, it.name)) for it in fields(self)[1:]}
        given = [
            own | {key: own.get(it, it) for key, it in stage.names.items()} for stage in self.stages
        ]
        stages = [
            replace(it, names=names, owner=owner)
            for it, names in zip(self.stages, given, strict=True)
        ]
        return Part(stages, **tables)

    def names(self) -> set[str]:
        return {*self.shared, *self.per_agent, *self.per_edge, *self.on_board, *self.aliases}


@dataclass(frozen=True)
class Setting:
    """What a part may know about the run that it is built for."""

    seed: int
    rounds: int
    agents: int
    # Whether an agent may sit out a round, so that agents' clocks and traces can differ.
    pauses: bool = False
    # The agents whose data an exact answer leaves out, since they lie.
    liars: tuple[int, ...] = ()
    # Which of direction_at, prox and sample the method's code mentions.
    asks: frozenset[str] = frozenset()
