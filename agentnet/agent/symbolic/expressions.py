"""Building nodes by NumPy's rules: broadcasting, indexing, reshaping and reducing."""

import math
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agentnet.agent.symbolic.graph import (
    ROWS,
    Axis,
    Length,
    Node,
    Shape,
    Untraceable,
    VaryingLength,
    calling_frame,
    fixed,
    graph,
)

# A sum that takes its terms one by one, where a plain one may take them in lanes.
IN_ORDER = "add in order"
_FLAG_RESULTS = ("less", "less_equal", "equal", "not_equal")
_STARTS: dict[str, dict[str, Any]] = {
    "add": {"f": 0.0, "i": 0},
    "multiply": {"f": 1.0, "i": 1},
    "maximum": {"f": -math.inf, "i": 1 - 2**63},
    "minimum": {"f": math.inf, "i": 2**63 - 1},
    "and": {"b": True},
    "or": {"b": False},
}


def whole(length: Length) -> Node:
    return length if isinstance(length, Node) else graph().literal(length, "i")


def view(source: Node, shape: Shape, axes: Sequence[Axis], *shifts: Node) -> Node:
    return graph().node("view", (source, *shifts), shape, source.kind, tuple(axes))


def along(axis: int, step: int = 1) -> Axis:
    return Axis(steps=((axis, step),))


def common_shape(*shapes: Shape) -> Shape:
    common: list[Length] = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        lengths = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(lengths) > 1:
            raise VaryingLength("these shapes do not broadcast together")
        common.append(lengths.pop() if lengths else 1)
    return tuple(common)


def broadcast(node: Node, shape: Shape) -> Node:
    if node.shape == shape:
        return node
    if common_shape(node.shape, shape) != shape:
        raise Untraceable("these shapes do not broadcast together")
    first = len(shape) - len(node.shape)
    return view(
        node, shape, [Axis() if n == 1 else along(first + at) for at, n in enumerate(node.shape)]
    )


def elementwise(op: str, *args: Node, kind: str = "") -> Node:
    shape = common_shape(*(arg.shape for arg in args))
    args = tuple(broadcast(arg, shape) if arg.shape else arg for arg in args)
    return graph().node(op, args, shape, "b" if op in _FLAG_RESULTS else kind or args[-1].kind)


def cast(node: Node, kind: str) -> Node:
    literal = graph().literal
    if node.kind == kind:
        return node
    if node.op == "literal" and node.kind == "i":
        return literal(int(node.detail), kind)
    if kind == "b":
        return elementwise("not_equal", node, literal(0, node.kind))
    if node.kind == "b":
        return elementwise("where", node, literal(1, kind), literal(0, kind))
    return graph().node("to_float" if kind == "f" else "to_int", (node,), node.shape, kind)


def check(condition: Node, cause: str) -> None:
    """Stop the run, naming the user's line, unless all of `condition` holds."""
    while condition.shape:
        condition = reduce("and", condition, 0)
    frame = calling_frame()
    if frame and not frame.f_globals.get("__name__", "").startswith("agentnet."):
        cause += f", in {Path(frame.f_code.co_filename).name} line {frame.f_lineno}"
    graph().effect("check", (condition,), (), "b", cause)


def transpose(node: Node, order: Sequence[int]) -> Node:
    order = [range(len(node.shape))[axis] for axis in order]
    if order == list(range(len(node.shape))):
        return node
    shape = tuple(node.shape[axis] for axis in order)
    return view(node, shape, [along(order.index(axis)) for axis in range(len(node.shape))])


def reshape(node: Node, shape: Sequence[Length]) -> Node:
    if tuple(shape) == node.shape:
        return node
    long = [length for length in node.shape if length != 1]
    if -1 in shape and len(long) <= 1 and set(shape) <= {1, -1}:
        shape = [long[0] if long and length == -1 else 1 for length in shape]
    if long == [length for length in shape if length != 1]:
        places = iter(at for at, length in enumerate(shape) if length != 1)
        return view(
            node, tuple(shape), [Axis() if n == 1 else along(next(places)) for n in node.shape]
        )
    sizes = np.broadcast_to(0, fixed(node.shape)).reshape(fixed(tuple(shape))).shape
    if len(node.shape) != 1:
        node = graph().node("flatten", (node,), (node.size,), node.kind)
    steps = tuple((at, math.prod(sizes[at + 1 :])) for at in range(len(sizes)))
    return node if len(sizes) == 1 else view(node, sizes, [Axis(steps=steps)])


def reduce(op: str, node: Node, axis: int, start: Node | None = None) -> Node:
    axis = range(len(node.shape))[axis]
    source = transpose(node, [axis, *(at for at in range(len(node.shape)) if at != axis)])
    length, shape = source.shape[0], source.shape[1:]
    if start is None and op in ("maximum", "minimum") and not (isinstance(length, int) and length):
        check(cast(whole(length), "b"), f"ValueError: the {op} of no rows")
    start = start or graph().literal(_STARTS[op][node.kind], node.kind)
    start = broadcast(start, shape) if start.shape else start
    return graph().node("reduce", (source, start), shape, node.kind, op)


def put(base: Node, index: Any, value: Node) -> Node:
    target = take(base, index)
    while len(value.shape) > len(target.shape) and value.shape[0] == 1:
        value = take(value, 0)
    value = broadcast(cast(value, base.kind), target.shape)
    return graph().node("put", (base, target, value), base.shape, base.kind)


def take(node: Node, index: Any) -> Node:
    """`node[index]`, always as one view. Integer arrays in `index` must stand side by side."""
    parts = _one_for_each_axis(index if isinstance(index, tuple) else (index,), len(node.shape))
    picked = [at for at, part in enumerate(parts) if not isinstance(part, slice | None)]
    gathered = common_shape(*(part.shape for part in parts if isinstance(part, Node)))
    if gathered and picked != list(range(picked[0], picked[-1] + 1)):
        raise Untraceable("these index arrays stand apart. Index in two steps")
    shape: list[Length] = []
    axes: list[Axis] = []
    # Each is an index, and the axis of the result that its own last axis comes just before.
    shifts: list[tuple[Node, int]] = []
    for at, part in enumerate(parts):
        shape += gathered if picked[:1] == [at] else ()
        if part is None:
            shape.append(1)
            continue
        length = node.shape[len(axes)]
        if isinstance(part, slice):
            shift, first, step, count = _sliced(part, length)
            axis = Axis(first, ((len(shape), step),))
            shape.append(count)
        elif isinstance(part, int) and (length is ROWS or isinstance(length, int)):
            shift, axis = None, Axis(part if length is ROWS else range(fixed((length,))[0])[part])
        else:
            shift, axis = _in_range(whole(part), length), Axis()
        if shift is not None:
            shifts.append((shift, len(shape)))
            axis = axis._replace(shift=len(shifts))
        axes.append(axis)
    spread = [
        broadcast(reshape(it, it.shape + (1,) * (len(shape) - end)), tuple(shape))
        if it.shape
        else it
        for it, end in shifts
    ]
    return view(node, tuple(shape), axes, *spread)


def _one_for_each_axis(parts: tuple[Any, ...], axes: int) -> list[Any]:
    rest = axes - sum(part is not None and part is not ... for part in parts)
    if rest < 0:
        raise IndexError("too many indices")
    whole_axes = [slice(None)] * rest
    if not any(part is ... for part in parts):
        return [*parts, *whole_axes]
    return [it for part in parts for it in (whole_axes if part is ... else [part])]


def _sliced(part: slice, length: Length) -> tuple[Node | None, int, int, Length]:
    """A slice's varying start if it has one, its fixed start, its step and its length."""
    if length is ROWS:
        count = elementwise("subtract", part.stop, part.start)
        return part.start, 0, 1, graph().length(count, graph().degrees)
    if part == slice(None):
        return None, 0, 1, length
    if isinstance(length, Node) and part == slice(None, None, -1):
        return elementwise("subtract", length, whole(1)), 0, -1, length
    # From a varying start, a slice of a fixed array is usually meant to have a fixed length.
    varies = isinstance(length, Node) or (part.start is None and isinstance(part.stop, Node))
    if varies and part.step in (None, 1):
        return _varying_slice(part.start, part.stop, length)
    if any(isinstance(end, Node) for end in (part.start, part.stop, part.step)):
        raise VaryingLength("a slice's ends vary. Index with start + np.arange(length)")
    chosen = range(fixed((length,))[0])[part]
    return None, chosen.start, chosen.step, len(chosen)


def _varying_slice(start: Any, stop: Any, length: Length) -> tuple[Node | None, int, int, Node]:
    size, zero = whole(length), whole(0)

    def place(end: Length) -> Node:
        if (end := whole(end)).shape or end.kind != "i":
            raise TypeError("a slice's ends must be integers")
        from_the_back = elementwise("maximum", elementwise("add", end, size), zero)
        from_the_front = elementwise("minimum", end, size)
        return elementwise("where", elementwise("less", end, zero), from_the_back, from_the_front)

    start = start or 0
    if isinstance(start, int) and start >= 0 and (stop is None or (type(stop) is int and stop < 0)):
        # So that x[1:] and x[:-1] have one length.
        shift, count = None, elementwise("subtract", size, whole(start - (stop or 0)))
    else:
        shift, start = place(start), 0
        count = elementwise("subtract", size if stop is None else place(stop), shift)
    count = elementwise("maximum", count, zero)
    graph().bounds[count] = length if isinstance(length, int) else graph().bounds[length]
    return shift, start, 1, count


def _in_range(index: Node, length: Length) -> Node:
    if index.kind != "i":
        raise Untraceable("an index must be an integer. Use .astype(int)")
    if length is ROWS or (index.op == "draw" and _at_most(index.args[1], length)):
        return index
    size, zero = whole(length), whole(0)
    index = elementwise(
        "where", elementwise("less", index, zero), elementwise("add", index, size), index
    )
    inside = elementwise(
        "and", elementwise("less_equal", zero, index), elementwise("less", index, size)
    )
    check(inside, "IndexError: an index is out of range")
    return index


def _at_most(count: Node, length: Length) -> bool:
    literal = count.op == "literal" and isinstance(length, int)
    return count is length or (literal and int(count.detail) <= operator.index(length))  # type: ignore[arg-type]
