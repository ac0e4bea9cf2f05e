"""Teaching Numba `engine.simd`. Lanes are a struct of LLVM vectors of at most eight entries."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from agentnet.engine import simd
from agentnet.engine.simd_math import FUNCTIONS, Floats, call_llvm

_DOUBLE, _BIT, _WORD = ir.DoubleType(), ir.IntType(1), ir.IntType(64)
_WIDEST = 8


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, mask: bool = False) -> None:
        self.width, self.mask = width, mask
        super().__init__(f"{'mask' if mask else 'lanes'}{width}")

    @property
    def sizes(self) -> list[int]:
        """LLVM would break a vector of any other size into single numbers.

        A short row is quicker in narrow vectors, fewer of which straddle two cache lines.
        """
        most = _WIDEST if self.width >= 2 * _WIDEST else simd.LANES
        rest = [size for size in (4, 2, 1) if self.width % most & size]
        return [most] * (self.width // most) + rest

    @property
    def struct(self) -> Any:
        entry = _BIT if self.mask else _DOUBLE
        return ir.LiteralStructType([ir.VectorType(entry, size) for size in self.sizes])


def _define(function: Any, typer: Callable[..., Any], emit: Any, *forms: tuple[Any, ...]) -> None:
    """`typer` gives the result's type, and `emit(context, builder, signature, values)` its code."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            result = typer(*arguments)
            return None if result is None else result(*arguments)

    infer_global(function)(Template)
    for form in forms or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *form)(emit)


def _literal(kind: Any, result: Callable[[int], Any]) -> Any:
    return result(kind.literal_value) if isinstance(kind, types.IntegerLiteral) else None


def _lanes_among(*kinds: Any) -> Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _pieces(builder: Any, kind: Any, value: Any, like: Lanes) -> list[Any]:
    if isinstance(kind, Lanes):
        return [builder.extract_value(value, at) for at in range(len(kind.sizes))]
    return [_vector(builder, [value] * size) for size in like.sizes]


def _vector(builder: Any, entries: list[Any]) -> Any:
    vector = ir.VectorType(entries[0].type, len(entries))(ir.Undefined)
    for at, entry in enumerate(entries):
        vector = builder.insert_element(vector, entry, ir.IntType(32)(at))
    return vector


def _joined(builder: Any, pieces: list[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, pieces)


def _entries(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, ir.IntType(32)(at)) for at in range(vector.type.count)]


def _lanewise(instruction: Any, _: Any, builder: Any, signature: Any, values: Any) -> Any:
    like = _lanes_among(*signature.args)
    if like is None:
        return instruction(builder, *values)
    operands = [_pieces(builder, *pair, like) for pair in zip(signature.args, values, strict=True)]
    return _joined(builder, [instruction(builder, *each) for each in zip(*operands, strict=True)])


def _at_once(function: Any, _: Any, builder: Any, signature: Any, values: Any) -> Any:
    """For a long computation, which is worth moving the lanes into the CPU's widest vectors."""
    like, results = signature.return_type, list[Any]()
    operands = [
        [it for piece in _pieces(builder, *pair, like) for it in _entries(builder, piece)]
        for pair in zip(signature.args, values, strict=True)
    ]
    for at in range(0, like.width, _WIDEST):
        given = (Floats(builder, _vector(builder, it[at : at + _WIDEST])) for it in operands)
        results += _entries(builder, function(*given).value)
    return _regrouped(builder, results, like)


def _regrouped(builder: Any, entries: Iterable[Any], like: Lanes) -> Any:
    entries = iter(entries)
    return _joined(builder, [_vector(builder, list(islice(entries, it))) for it in like.sizes])


def _compare(symbol: str, builder: Any, left: Any, right: Any) -> Any:
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)


def _start(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, values).data
    return values


def _places(context: Any, builder: Any, signature: Any, values: Any, like: Lanes) -> Iterator[Any]:
    start = builder.gep(_start(context, builder, signature.args[0], values[0]), [values[1]])
    for vector in like.struct.elements:
        yield builder.bitcast(start, vector.as_pointer())
        start = builder.gep(start, [_WORD(vector.count)])


def _loaded(context: Any, builder: Any, signature: Any, values: Any, like: Lanes) -> list[Any]:
    places = zip(
        _places(context, builder, signature, values, like), like.struct.elements, strict=True
    )
    return [builder.load(at, align=8, typ=vector) for at, vector in places]


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _joined(builder, _loaded(context, builder, signature, values, signature.return_type))


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    like = signature.args[2]
    places = _places(context, builder, signature, values, like)
    for piece, place in zip(_pieces(builder, like, values[2], like), places, strict=True):
        builder.store(piece, place, align=8)
    return context.get_dummy_value()


def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = context.cast(builder, values[0], signature.args[0], types.float64)
    return _joined(builder, _pieces(builder, types.float64, number, signature.return_type))


def _total(_: Any, builder: Any, signature: Any, values: Any) -> Any:
    pieces = _pieces(builder, signature.args[0], values[0], signature.args[0])
    entries = [entry for piece in pieces for entry in _entries(builder, piece)]
    whole = len(entries) - len(entries) % simd.LANES
    fours = [_vector(builder, entries[at : at + simd.LANES]) for at in range(0, whole, simd.LANES)]
    terms = entries[whole:]
    if fours:
        a, b, c, d = _entries(builder, reduce(builder.fadd, fours))
        terms.insert(0, builder.fadd(builder.fadd(a, c), builder.fadd(b, d)))
    return reduce(builder.fadd, terms)


def _shuffled(builder: Any, one: Any, other: Any, places: Iterable[int]) -> Any:
    mask = list(places)
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), len(mask))(mask))


def _dots(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer, first, stride, _, lanes = values
    like, rows = signature.args[4], signature.return_type
    size = like.sizes[0]

    def widened(piece: Any) -> Any:
        count = piece.type.count
        return _shuffled(builder, piece, piece.type(None), (min(at, count) for at in range(size)))

    factors, sums = list(map(widened, _pieces(builder, like, lanes, like))), []
    for row in range(rows.width):
        start = builder.add(first, builder.mul(stride, _WORD(row)))
        entries = map(widened, _loaded(context, builder, signature, (pointer, start), like))
        found = builder.fmul(next(entries), factors[0])
        for pair in zip(entries, factors[1:], strict=True):
            found = call_llvm("fma", builder, *pair, found)
        sums.append(found)
    # Each level halves the terms of every sum, and puts two vectors' sums into one.
    for apart in (1 << level for level in range(size.bit_length() - 1)):
        low = [size + at - apart if at & apart else at for at in range(size)]
        high = [size + at if at & apart else at + apart for at in range(size)]
        pairs = zip(sums[::2], sums[1::2] + sums[-1:], strict=False)
        sums = [
            builder.fadd(*(_shuffled(builder, *it, half) for half in (low, high))) for it in pairs
        ]
    return _regrouped(builder, [it for vector in sums for it in _entries(builder, vector)], rows)


def _finite(_: Any, builder: Any, signature: Any, values: Any) -> Any:
    # x − x is 0 for a finite x, and NaN otherwise; so is a sum of such terms.
    kind, by_size = signature.args[0], dict[int, Any]()
    for piece in _pieces(builder, kind, values[0], _lanes_among(kind) or Lanes(1)):
        zero, size = builder.fsub(piece, piece), piece.type.count
        by_size[size] = builder.fadd(by_size[size], zero) if size in by_size else zero
    masks = [builder.fcmp_unordered("uno", zero, zero) for zero in by_size.values()]
    bits = [builder.bitcast(mask, ir.IntType(mask.type.count)) for mask in masks]
    return reduce(builder.and_, [builder.icmp_unsigned("==", it, it.type(0)) for it in bits])


def _stack_pointer(entry: Any, size: Any) -> Any:
    return _literal(size, lambda _: types.CPointer(entry))


def _stack(context: Any, builder: Any, signature: Any, _: Any) -> Any:
    entry = context.get_data_type(signature.return_type.dtype)
    memory = cgutils.alloca_once(builder, ir.ArrayType(entry, signature.args[0].literal_value))
    return builder.bitcast(memory, entry.as_pointer())


def _window(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    shape = cgutils.unpack_tuple(builder, values[1])
    size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [reduce(builder.mul, shape[axis + 1 :], size) for axis in range(len(shape))]
    array = context.make_array(kind)(context, builder)
    populate_array(array, data=values[0], shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def _high_product(_: Any, builder: Any, __: Any, values: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(*(builder.zext(value, wide) for value in values))
    return builder.trunc(builder.lshr(product, wide(64)), _WORD)


def _selected(condition: Any, chosen: Any, otherwise: Any) -> Any:
    like = _lanes_among(chosen, otherwise)
    return like or (Lanes(condition.width) if _lanes_among(condition) else types.unliteral(chosen))


def _compared(*kinds: Any) -> Any:
    like = _lanes_among(*kinds)
    return like and Lanes(like.width, mask=True)


def _define_operators() -> None:
    pairs = ((Lanes, Lanes), (Lanes, types.Any), (types.Any, Lanes))
    make = ir.IRBuilder
    for name, instruction in {
        **dict.fromkeys(("add", "iadd"), make.fadd),
        **dict.fromkeys(("sub", "isub"), make.fsub),
        "mul": make.fmul,
        "truediv": make.fdiv,
        "and_": make.and_,
        "or_": make.or_,
    }.items():
        _define(getattr(operator, name), _lanes_among, partial(_lanewise, instruction), *pairs)
    for name, symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}.items():
        emit = partial(_lanewise, partial(_compare, symbol))
        _define(getattr(operator, name), _compared, emit, *pairs)
    for function, instruction in {
        operator.neg: make.fneg,
        operator.invert: make.not_,
        abs: partial(call_llvm, "fabs"),
    }.items():
        _define(function, _lanes_among, partial(_lanewise, instruction), (Lanes,))


def define_simd() -> None:
    register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.struct))
    _define_operators()
    four = types.IntegerLiteral(simd.LANES)
    _define(simd.load, lambda _, __, width=four: _literal(width, Lanes), _load)
    _define(simd.store, lambda *_: types.none, _store)
    _define(simd.spread, lambda _, width: _literal(width, Lanes), _spread)
    _define(simd.total, lambda _: types.float64, _total)
    _define(simd.dots, lambda _, __, ___, rows, lanes: _literal(rows, Lanes), _dots)
    _define(simd.where, _selected, partial(_lanewise, ir.IRBuilder.select))
    _define(simd.root, lambda kind: kind, partial(_lanewise, partial(call_llvm, "sqrt")))
    _define(simd.fma, _lanes_among, partial(_lanewise, partial(call_llvm, "fma")))
    for name, formula in FUNCTIONS.items():
        _define(getattr(simd, name), _lanes_among, partial(_at_once, formula))
    _define(simd.finite, lambda _: types.boolean, _finite)
    for function, entry in ((simd.stack_floats, types.float64), (simd.stack_ints, types.int64)):
        _define(function, partial(_stack_pointer, entry), _stack)
    _define(simd.shifted, lambda kind, _: kind, lambda _, make, __, it: make.gep(it[0], [it[1]]))
    _define(simd.window, lambda kind, shape: types.Array(kind.dtype, len(shape), "C"), _window)
    _define(simd.high_product, lambda *_: types.uint64, _high_product)
