"""The part of NumPy that can be traced. docs/language.md lists it."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

import agentnet.agent.operations as operations
from agentnet.agent.symbolic import expressions as ex
from agentnet.agent.symbolic.array import RULES, Traced, is_traced, lengths, lift
from agentnet.agent.symbolic.graph import DTYPES, Node, Untraceable, VaryingLength, fixed, graph

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt")
_ORDER = ("less", "less_equal", "equal", "not_equal", "maximum", "minimum")
# Compiled code has NumPy's own for a single number.
LIBRARY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "cbrt", "hypot"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
    *("arcsinh", "arccosh", "arctanh", "floor", "ceil", "rint", "trunc", "copysign"),
    *("floor_divide", "remainder"),
)
_ON_FLAGS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


def _promoted(ufunc: Any, operands: Sequence[Any]) -> list[Node]:
    nodes = [lift(operand).node for operand in operands]
    *dtypes, _ = ufunc.resolve_dtypes((*(DTYPES[node.kind] for node in nodes), None))
    if not set(dtypes) <= set(DTYPES.values()):
        raise Untraceable(f"np.{ufunc.__name__} is given flags. Use .astype(float)")
    return [ex.cast(node, dtype.kind) for node, dtype in zip(nodes, dtypes, strict=True)]


def _apply(name: str, *operands: Any) -> Traced:
    nodes = _promoted(getattr(np, name), operands)
    if nodes[0].kind == "b":
        if name in _ON_FLAGS:
            return Traced(ex.elementwise(_ON_FLAGS[name], *nodes))
        if name not in _ORDER:
            return Traced(nodes[0])
        nodes = [ex.cast(node, "f") for node in nodes]
    if nodes[0].kind == "i" and name in ("floor", "ceil", "trunc"):
        return Traced(nodes[0])
    return Traced(ex.elementwise(name, *nodes))


def _logical(op: str, *operands: Any) -> Traced:
    return Traced(ex.elementwise(op, *(ex.cast(lift(it).node, "b") for it in operands)))


def _bitwise(op: str, *operands: Any) -> Traced:
    if any(lift(operand).node.kind != "b" for operand in operands):
        raise Untraceable("&, |, ^ and ~ are traced for NumPy's flags only")
    return _apply("not_equal", *operands) if op == "xor" else _logical(op, *operands)


def _power(base: Any, exponent: Any) -> Any:
    base = lift(base)
    if type(exponent) is Traced and exponent.is_python and exponent.node.op == "literal":
        exponent = exponent.dtype.type(float(exponent.node.detail)).item()
    if type(exponent) is int and 0 <= exponent <= (4 if base.node.kind == "i" else 2):
        return reduce(np.multiply, [base] * exponent).copy() if exponent else np.ones_like(base)
    if type(exponent) is int and exponent < 0 and base.is_python:
        base = base.astype(float)
    if type(exponent) is float and exponent == 0.5:
        return np.sqrt(base)
    nodes = _promoted(np.power, (base, exponent))
    if nodes[0].kind == "f":
        return Traced(ex.elementwise("power", *nodes))
    if type(exponent) is int or base.node.op != "literal" or base.node.detail != "-1":
        raise Untraceable("a power of integers may overflow. Make one of them a float")
    return 1 - 2 * np.remainder(exponent, 2)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    condition = lift(condition).astype(bool)
    one, other = _promoted(np.add, (chosen, otherwise))
    if one.kind == "b":
        return (condition & Traced(one)) | (~condition & Traced(other))
    return Traced(ex.elementwise("where", condition.node, one, other))


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = x if low is None else _apply("maximum", x, low)
    return x if high is None else _apply("minimum", x, high)


def _sign(x: Any) -> Any:
    return np.where(x > 0, 1, np.where(x < 0, -1, abs(x)))


def _reduce(op: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    node = given = lift(x).node
    if op in ("and", "or") or (node.kind == "b" and op in ("maximum", "minimum")):
        node, op = ex.cast(node, "b"), _ON_FLAGS.get(op, op)
    elif node.kind == "b":
        node = ex.cast(node, "i")
    every = range(len(node.shape))
    axes = set(every) if axis is None else {every[at] for at in np.atleast_1d(axis)}
    for at in sorted(axes, reverse=True):
        node = ex.reduce(op, node, at)
    kept = [1 if at in axes else length for at, length in enumerate(given.shape)]
    return Traced(ex.reshape(node, kept) if keepdims else node)


def _count(x: Any, axis: Any) -> Any:
    return math.prod(x.shape if axis is None else [x.shape[at] for at in np.atleast_1d(axis)])


def _mean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = lift(x).astype(float)
    return np.divide(_reduce("add", x, axis, keepdims=keepdims), _count(x, axis))


def _variance(x: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.square(x - _mean(x, axis, keepdims=True))
    return np.divide(_reduce("add", squares, axis, keepdims=keepdims), _count(x, axis) - ddof)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, of_vectors = x.astype(float), x.ndim == 1 or type(axis) is int
    if ord is None or (ord == 2 and of_vectors) or (ord == "fro" and x.ndim == 2):
        return np.sqrt(_reduce("add", x * x, axis, keepdims=keepdims))
    if ord in (1, math.inf) and of_vectors:
        return _reduce("add" if ord == 1 else "maximum", abs(x), axis, keepdims=keepdims)
    raise Untraceable(f"the norm {ord!r} is not traced")


def _matmul(left: Any, right: Any) -> Any:
    left, right = lift(left), lift(right)
    inner = right.node.shape[-min(2, right.ndim)]
    if left.node.shape[-1] != inner:
        raise VaryingLength("the shapes in a matrix product do not fit")
    if left.dtype == right.dtype == bool:
        raise Untraceable("a product of flags is not traced. Use .astype(float)")
    if right.ndim == 1:
        return _reduce("add", left * right, -1)
    if left.ndim == 1:
        return _reduce("add", left[:, None] * right, -2)
    return _reduce("add", left[..., None] * right[..., None, :, :], -2)


def _dot(left: Any, right: Any) -> Any:
    left, right = lift(left), lift(right)
    if max(left.ndim, right.ndim) > 2:
        raise Untraceable("np.dot is traced for vectors and matrices. Use @")
    return _matmul(left, right) if left.ndim and right.ndim else np.multiply(left, right)


def _reshape(x: Any, shape: Any) -> Any:
    return x.viewed(partial(ex.reshape, shape=lengths(shape)))


def _transpose(x: Any, axes: Any = None) -> Any:
    order = list(range(x.ndim))[::-1] if axes is None else [range(x.ndim)[at] for at in axes]
    back = np.argsort(order).tolist()
    return x.viewed(lambda it: ex.transpose(it, order), lambda _, new: ex.transpose(new, back))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    value = lift(fill_value)
    value = value if dtype is None else value.astype(dtype)
    return Traced(ex.broadcast(value.node, lengths(shape)))


def _full_like(x: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    return full(x.shape if shape is None else shape, fill_value, dtype or x.dtype)


def _concatenate(arrays: Any, axis: int = 0) -> Traced:
    nodes = [lift(array).node for array in arrays]
    axis, kind = (
        range(len(nodes[0].shape))[axis],
        np.result_type(*(DTYPES[it.kind] for it in nodes)).kind,
    )
    if len({(*it.shape[:axis], None, *it.shape[axis + 1 :]) for it in nodes}) > 1:
        raise VaryingLength("the arrays to join differ in shape")
    starts = list(accumulate((it.shape[axis] for it in nodes), _sum_of_lengths, initial=0))
    shape = (*nodes[0].shape[:axis], starts[-1], *nodes[0].shape[axis + 1 :])
    joined = graph().node("empty", (), shape, kind)
    for node, start in zip(nodes, starts, strict=False):
        axes, shifts = [ex.along(at) for at in range(len(shape))], list[Node]()
        if isinstance(start, Node):
            axes[axis], shifts = axes[axis]._replace(shift=1), [start]
        else:
            axes[axis] = axes[axis]._replace(offset=start)
        target = ex.view(joined, node.shape, axes, *shifts)
        joined = graph().node("put", (joined, target, ex.cast(node, kind)), shape, kind)
    return Traced(joined)


def _sum_of_lengths(one: Any, other: Any) -> Any:
    if one == 0 or other == 0 or not (isinstance(one, Node) or isinstance(other, Node)):
        return other if one == 0 else one if other == 0 else one + other
    total, bounds = ex.elementwise("add", ex.whole(one), ex.whole(other)), graph().bounds
    bounds[total] = bounds.get(one, one) + bounds.get(other, other)
    return total


def _expand_dims(x: Any, axis: int) -> Traced:
    x = lift(x)
    return x[(slice(None),) * range(x.ndim + 1)[axis] + (None,)]  # type: ignore[no-any-return]


def _at_least(axes: int, x: Any) -> Traced:
    x = lift(x)
    return x[(None,) * (axes - x.ndim)] if x.ndim < axes else x  # type: ignore[no-any-return]


def _diagonal(x: Any) -> Any:
    return x.viewed(lambda it: ex.view(it, (min(fixed(it.shape)),), [ex.along(0)] * 2))


def _roll(x: Any, shift: int) -> Any:
    flat = x.reshape(-1)
    cut = -shift % len(flat)
    return _concatenate([flat[cut:], flat[:cut]]).reshape(x.shape).copy()


def _flatnonzero(x: Any) -> Traced:
    (length,) = x.node.shape
    places, count = operations.nonzero(x.astype(float))
    most = length if isinstance(length, int) else graph().bounds[length]
    found = graph().length(count[0].node, range(most + 1))
    return Traced(ex.view(places.node, (found,), [ex.along(0)]))


def _axis_first(x: Any, axis: int | None) -> Any:
    if axis is None:
        return x.reshape(-1)
    return x.transpose([first := range(x.ndim)[axis], *(at for at in range(x.ndim) if at != first)])


def _down(operation: Any, x: Any) -> Any:
    """An operation on the columns of a matrix, along the first axis of any array."""
    if x.ndim < 3:
        return operation(x) if x.ndim == 2 else operation(x[:, None])[:, 0]
    return operation(x.reshape(len(x), math.prod(x.shape[1:]))).reshape(-1, *x.shape[1:])


def _along(operation: Any, x: Any, axis: int | None = None) -> Any:
    found = _down(operation, _axis_first(x, axis))
    place = 0 if axis is None else range(x.ndim)[axis]
    return found.transpose([*range(1, place + 1), 0, *range(place + 1, found.ndim)]).copy()


def _arg_extreme(sign: int, x: Any, axis: int | None = None) -> Any:
    x = _axis_first(sign * x.astype(float), axis)
    operations.require(x.shape[0] > 0, "there is no argmax or argmin of nothing")
    return _down(operations.argmax, x)[0].copy()


def _sort(x: Any, axis: int | None = -1) -> Any:
    return _along(operations.sort, x.astype(float), axis).astype(x.dtype)


def _median(x: Any, axis: int | None = None) -> Any:
    ranked = _down(operations.sort, _axis_first(x.astype(float), axis))
    count = ranked.shape[0]
    if isinstance(ranked.node.shape[0], Node):  # there may be none, whose median is NaN
        ranked = _concatenate([ranked, full((1, *ranked.shape[1:]), math.nan)])
    middle = (ranked[(count - 1) // 2] + ranked[count // 2]) / 2
    return np.where(np.isnan(ranked[count - 1]), math.nan, middle)


def _round(x: Any, decimals: int = 0) -> Any:
    if x.node.kind != "f" or decimals < 0:
        raise Untraceable("np.round is traced for floats, to 0 or more decimals")
    return np.rint(x * 10.0**decimals) / 10.0**decimals


def _solve(matrix: Any, right: Any) -> Any:
    matrix, right = lift(matrix).astype(float), lift(right).astype(float)
    if matrix.shape != (len(right), len(right)):
        raise ValueError(
            "np.linalg.solve needs a square matrix, and a row of b for each of its own"
        )
    solution, regular, _ = operations.solve(matrix, right.reshape(len(right), -1))
    ex.check((regular > 0).node, "LinAlgError: Singular matrix")
    return solution.reshape(right.shape).copy()


def as_array(given: Any, dtype: Any = None, *, copy: bool | None) -> Any:
    """np.array and np.asarray, which do not ask their argument as other functions do."""
    if not is_traced(given):
        return np.array(given, dtype, copy=copy)
    return lift(given).astype(dtype or lift(given).dtype, copy=bool(copy))


def define_rules() -> None:
    RULES.update({getattr(np, it): partial(_apply, it) for it in (*_ARITHMETIC, *_ORDER, *LIBRARY)})
    for op, ufunc in {
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "not": np.invert,
    }.items():
        RULES[ufunc] = partial(_bitwise, op)
    for op, ufunc in {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}.items():
        RULES[ufunc] = partial(_logical, op)
    reductions: dict[str, list[Any]] = {
        "add": [np.sum],
        "multiply": [np.prod],
        "and": [np.all],
        "or": [np.any],
        "maximum": [np.max, np.amax],
        "minimum": [np.min, np.amin],
    }
    for op, functions in reductions.items():
        RULES.update(dict.fromkeys(functions, partial(_reduce, op)))
    others: dict[Any, Any] = {
        np.greater: lambda a, b: _apply("less", b, a),
        np.greater_equal: lambda a, b: _apply("less_equal", b, a),
        np.positive: lambda x: x.copy(),
        np.fabs: lambda x: abs(x.astype(float)),
        np.square: lambda x: _apply("multiply", x, x),
        np.power: _power,
        np.sign: _sign,
        np.isnan: lambda x: _apply("not_equal", x, x),
        np.isinf: lambda x: np.absolute(x) == math.inf,
        np.isfinite: lambda x: np.absolute(x) < math.inf,
        np.where: _where,
        np.clip: _clip,
        np.round: _round,
        np.mean: _mean,
        np.var: _variance,
        np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
        np.count_nonzero: lambda x, axis=None: _reduce("add", x.astype(bool), axis),
        np.linalg.norm: _norm,
        np.linalg.solve: _solve,
        np.matmul: _matmul,
        np.dot: _dot,
        np.vdot: lambda a, b: _matmul(lift(a).reshape(-1), lift(b).reshape(-1)),
        np.outer: lambda a, b: lift(a).reshape(-1)[:, None] * lift(b).reshape(-1),
        np.diagonal: _diagonal,
        np.trace: lambda x: _diagonal(x).sum(),
        np.argmax: partial(_arg_extreme, 1),
        np.argmin: partial(_arg_extreme, -1),
        np.sort: _sort,
        np.median: _median,
        np.argsort: lambda x, axis=-1: _along(operations.argsort, x.astype(float), axis),
        np.diag: lambda x: (
            np.where(np.eye(len(x), dtype=bool), x, 0) if x.ndim == 1 else _diagonal(x)
        ),
        np.linalg.inv: lambda x: _solve(x, np.eye(len(x))),
        np.cumsum: lambda x, axis=None: _along(operations.cumsum, x.astype(float), axis).astype(
            np.result_type(x.dtype, int)
        ),
        np.flatnonzero: _flatnonzero,
        np.shape: lambda x: x.shape,
        np.ndim: lambda x: x.ndim,
        np.size: lambda x: x.size,
        np.copy: lambda x: Traced(x.node),
        np.reshape: _reshape,
        np.ravel: lambda x: x.reshape(-1),
        np.squeeze: lambda x: x.reshape([n for n in fixed(x.node.shape) if n != 1]),
        np.expand_dims: _expand_dims,
        np.atleast_1d: partial(_at_least, 1),
        np.atleast_2d: partial(_at_least, 2),
        np.transpose: _transpose,
        np.broadcast_to: lambda x, shape: x.viewed(partial(ex.broadcast, shape=lengths(shape))),
        np.take: lambda x, at, axis=None: (
            x.reshape(-1)[at] if axis is None else x[(slice(None),) * range(x.ndim)[axis] + (at,)]
        ).copy(),
        np.roll: _roll,
        np.concatenate: _concatenate,
        np.stack: lambda arrays, axis=0: _concatenate(
            [_expand_dims(it, axis) for it in arrays], axis
        ),
        np.hstack: lambda arrays: _concatenate(
            [_at_least(1, it) for it in arrays], int(np.ndim(arrays[0]) > 1)
        ),
        np.vstack: lambda arrays: _concatenate([_at_least(2, it) for it in arrays]),
        np.append: lambda a, b: _concatenate([lift(a).reshape(-1), lift(b).reshape(-1)]),
        np.full_like: _full_like,
        **dict.fromkeys(
            (np.zeros_like, np.empty_like),
            lambda x, dtype=None, **more: _full_like(x, 0, dtype, **more),
        ),
        np.ones_like: lambda x, dtype=None, **more: _full_like(x, 1, dtype, **more),
    }
    RULES.update(others)
