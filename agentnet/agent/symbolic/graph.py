"""What a trace records: a graph of array expressions, and the order of its draws and checks."""

import math
import sys
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

# Compiling takes about a second for each 150 operations.
MOST_NODES = 1500
MOST_PATHS = 32
DTYPES: dict[str, Any] = {"f": np.dtype(np.float64), "i": np.dtype(np.int64), "b": np.dtype(bool)}
OURS = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))


class Untraceable(BaseException):
    """Says what stopped the tracer, and what to write instead. Users' `except` lets it pass."""

    # The file and the line.
    place = ""


class VaryingLength(Untraceable):
    """A shape must be fixed, and depends on the number of neighbours or of records."""


@dataclass(eq=False, repr=False)
class Node:
    """An array of floats, integers or flags (`kind` f, i or b). A length may itself be a node.

    name, literal, array: a number that the kernel is given, a number in its text, or an array.
    view: `args[0]` through an `Axis` for each of its axes.   flatten: its entries in C order.
    reduce: the operation `detail` along the first axis of `args[0]`, from `args[1]`.
    put: `args[0]` with its view `args[1]` set to `args[2]`.   empty: memory to put into.
    call, result: an `Operation`, and each array that it fills.
    generator, draw, check: effects, which happen in their order.
    Any other `op` is elementwise, on arguments of its own shape or single numbers.
    """

    op: str
    args: tuple["Node", ...]
    shape: tuple["int | Node", ...]
    kind: str
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(fixed(self.shape))


Length = int | Node
Shape = tuple[Length, ...]
# The length of a block's array along its agents or edges, which only our own code indexes.
ROWS = Node("name", (), (), "i", "rows")


class Axis(NamedTuple):
    """An index into a view's source: offset + Σ step·(index along axis) + the argument `shift`."""

    offset: int = 0
    steps: tuple[tuple[int, int], ...] = ()
    shift: int | None = None


class Write(NamedTuple):
    # A view of one of the block's arrays.
    target: Node
    value: Node


@dataclass
class Branch:
    """Effects, and then either a choice between two more branches or the writes that end a call."""

    effects: list[Node] = field(default_factory=list)
    condition: Node | None = None
    outcomes: dict[bool, "Branch"] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)


def fixed(shape: Shape) -> tuple[int, ...]:
    if not all(isinstance(length, int) for length in shape):
        raise VaryingLength(
            "this needs a fixed shape, and the number of rows varies. Sum over the rows first"
        )
    return shape  # type: ignore[return-value]


class Graph:
    """Equal expressions are one node, so running a function again gives the very same nodes."""

    def __init__(self, degrees: list[int], *, by_degree: bool = False) -> None:
        self.degrees, self._by_degree = degrees, by_degree
        self._nodes: dict[Hashable, Node] = {}
        # The floats and arrays that the function holds. They are values, so no kernel has them
        # in its text, and a sweep over an option compiles once.
        self.floats: list[float] = []
        self.tables: dict[str, Any] = {}
        self._places: dict[Hashable, Any] = {}
        # The most that each varying length can be.
        self.bounds: dict[Node, int] = {}
        self.begin_path([])

    @property
    def nodes(self) -> list[Node]:
        return list(self._nodes.values())

    def begin_path(self, choices: list[bool]) -> None:
        """The next run takes `choices` at its first conditions, and then True."""
        self._choices, self._serial = choices, 0
        self.taken: dict[Node, bool] = {}
        self.stretches: list[list[Node]] = [[]]

    def node(
        self, op: str, args: tuple[Node, ...], shape: Shape, kind: str, detail: Any = None
    ) -> Node:
        key = (op, args, shape, kind, detail)
        if key not in self._nodes:
            if len(self._nodes) >= MOST_NODES:
                raise Untraceable("it takes too many operations. Write the loop with whole arrays")
            self._nodes[key] = Node(*key)
        return self._nodes[key]

    def effect(self, op: str, args: tuple[Node, ...], shape: Shape, kind: str, what: Any) -> Node:
        self._serial += op != "check"
        node = self.node(op, args, shape, kind, (what, self._serial * (op != "check")))
        if not any(node in stretch for stretch in self.stretches):
            self.stretches[-1].append(node)
        return node

    def decide(self, condition: Node) -> bool:
        if condition not in self.taken:
            if (place := len(self.taken)) >= MOST_PATHS:
                raise Untraceable("a loop's end depends on a value. Take a fixed number of steps")
            self.taken[condition] = self._choices[place] if place < len(self._choices) else True
            self.stretches.append([])
        return self.taken[condition]

    def length(self, count: Node, possible: Sequence[int]) -> Length:
        """A length that varies, or with `by_degree`, a path for each that it can be."""
        if not self._by_degree:
            self.bounds[count] = possible[-1]
            return count
        for length in possible[:-1]:
            if self.decide(self.node("equal", (count, self.literal(length, "i")), (), "b")):
                return length
        return possible[-1]

    def outline(self, tree: Branch) -> Any:
        """Equal for two traces that differ only in the values of their floats and tables."""
        numbers = {node: at for at, node in enumerate((ROWS, *self._nodes.values()))}

        def plain(part: Any) -> Any:
            if type(part) is Node:
                return (numbers[part],)
            if type(part) is Branch:
                return plain((part.effects, part.condition, part.writes, *part.outcomes.items()))
            return tuple(map(plain, part)) if isinstance(part, tuple | list) else part

        return plain((list(self._nodes), list(self.bounds.items()), tree))

    def literal(self, number: Any, kind: str) -> Node:
        return self.node("literal", (), (), kind, repr(DTYPES[kind].type(number).item()))

    def number(self, value: Any) -> Node:
        kind = "b" if isinstance(value, bool | np.bool_) else np.asarray(value).dtype.kind
        if kind not in "bif" or np.asarray(value).dtype != DTYPES[kind]:
            raise Untraceable(f"{value!r} is neither a float64, an int64 nor a bool")
        if kind == "i" and abs(value) >= 2**31:
            return self.entry(self.table(np.array([value])), 0)
        if kind != "f" or not math.isfinite(value) or _is_written_out(value):
            return self.literal(value, kind)
        place = self._places.setdefault(float(value).hex(), len(self.floats))
        self.floats += [float(value)] * (place == len(self.floats))
        return self.entry(self.node("array", (), (ROWS,), "f", "constants"), place)

    def entry(self, vector: Node, place: int) -> Node:
        return self.node("view", (vector,), (), vector.kind, (Axis(place),))

    def table(self, array: Any) -> Node:
        if array.dtype not in DTYPES.values():
            raise Untraceable(f"an array holds {array.dtype}. Convert it to float64 or int64")
        # A large one that cannot change is known by its place, and kept alive so that it keeps it.
        placed = array.size > 4096 and not array.flags.writeable
        content = (array.ctypes.data, array.strides) if placed else array.tobytes()
        key = (array.shape, array.dtype, content)
        name, _ = self._places.setdefault(key, (f"table_{len(self.tables)}", array))
        if name not in self.tables:
            self.tables[name] = np.array(array, order="C")
        return self.node("array", (), array.shape, array.dtype.kind, name)


@dataclass(frozen=True)
class Trace:
    tree: Branch
    graph: Graph

    @cached_property
    def outline(self) -> Any:
        return self.graph.outline(self.tree)


def calling_frame() -> FrameType | None:
    """The innermost frame that is neither the language's nor NumPy's."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(OURS):
        frame = frame.f_back
    return frame


def _is_written_out(value: float) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        if any(constant is value for constant in frame.f_code.co_consts):
            return True
        if not frame.f_code.co_filename.startswith(OURS):
            break
        frame = frame.f_back
    return False


CURRENT: ContextVar[Graph] = ContextVar("graph")
graph = CURRENT.get
