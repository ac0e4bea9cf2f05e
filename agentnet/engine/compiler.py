"""Compiling kernels, binding them to arrays, and calling a chain of them without Python between."""

import gc
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic, register_jitable

from agentnet.engine.arrays import Ints, Layout
from agentnet.engine.cache import CheckedCache, fingerprint
from agentnet.engine.inlining import HelperCompiler
from agentnet.engine.registry import GROUPS, parameters, unregistered
from agentnet.engine.simd_lowering import define_simd
from agentnet.errors import InputError

define_simd()

# Division by zero gives inf or NaN, which the run reports as divergence.
_OPTIONS = {"error_model": "numpy"}
_SCALARS = {int: (types.int64, "q"), float: (types.float64, "d")}
_ARRAY_LAYOUT = [
    *(("meminfo", "pointer"), ("parent", "pointer"), ("nitems", "i64"), ("itemsize", "i64")),
    *(("data", "pointer"), ("shape", "[2 x i64]"), ("strides", "[2 x i64]")),
]


def _register_helpers() -> None:
    while unregistered:
        # A call passes each array as seven words or more, which costs as much as a short row.
        # So does counting references.
        function, allocates = unregistered.pop()
        inlined = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": HelperCompiler}
        register_jitable(**_OPTIONS, **inlined, _nrt=allocates)(function)


def compile_function(function: Callable[..., Any], **options: bool) -> Any:
    _register_helpers()
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function)
    dispatcher._cache = CheckedCache(fingerprint(function))
    return dispatcher


def _numba_type(kind: Any) -> Any:
    if kind in GROUPS:
        return types.BaseTuple.from_types(list(map(_numba_type, parameters(kind).values())), kind)
    if not isinstance(kind, Layout):
        return _SCALARS[kind][0]
    entry = numba.from_dtype(np.dtype(kind.dtype))
    if kind.ndim:
        return types.Array(entry, kind.ndim, kind.order)
    # Numba does not convert a flag that it reads through a pointer.
    return types.CPointer(types.uint8 if kind.dtype == "bool" else entry)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that looking among them for garbage adds a fifth."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def compile_kernel(kernel: Callable[..., None]) -> Any:
    """Numba's `CompileResult` for a function of (pointer to the packed arguments, round)."""

    def entry(packed: Any, k: int) -> None:
        kernel(k, *packed[0])

    entry.__qualname__ = f"{kernel.__module__}.{kernel.__name__}"
    arguments = types.Tuple(list(map(_numba_type, parameters(kernel).values())))
    given = types.CPointer(arguments), types.int64
    alone = compile_function(entry, no_cpython_wrapper=True, _nrt=False)
    with _collector_paused():
        alone.compile(given)
    return alone.overloads[given]


class BoundKernel:
    """A kernel with its arguments laid out in memory as Numba holds them."""

    def __init__(self, kernel: Callable[..., None], arguments: dict[str, Any]) -> None:
        compiled = compile_kernel(kernel)
        self.address: int = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        self._alive = arguments
        packed = b"".join(map(_pack, arguments.values(), parameters(kernel).values()))
        self.packed = np.frombuffer(packed, np.int64).copy()


def _pack(value: Any, kind: Any) -> bytes:
    if kind in GROUPS:
        return b"".join(map(_pack, value, parameters(kind).values()))
    if not isinstance(kind, Layout):
        return struct.pack(_SCALARS[kind][1], value)
    # No owner and no parent: the block keeps the array alive, so kernels count no references.
    words = (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
    return struct.pack(f"{len(words)}q", *words) if kind.ndim else struct.pack("q", words[4])


def check_array_layout() -> None:
    """`_pack` writes Numba's private form of an array by hand, so a change must not go unseen."""
    model = default_manager.lookup(types.float64[:, ::1])
    found = [
        (name, str(model.get_model(at).get_data_type())) for at, name in enumerate(model._fields)
    ]
    sizes = [(name, "pointer" if kind.endswith(("*", "ptr")) else kind) for name, kind in found]
    if sizes != _ARRAY_LAYOUT or struct.calcsize("P") != 8:
        raise InputError(
            f"Numba {numba.__version__} lays arrays out in a way that this agentnet does not know. "
            'Upgrade agentnet, or run: pip install "numba<0.69"'
        )


def _call_signature(_context: Any, _function: Any, _packed: Any, _k: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        # By Numba's own convention, since its wrapper for C would double the cost of a call.
        function, packed, k = arguments
        given = types.voidptr, types.int64
        prototype = target.call_conv.get_function_type(types.none, given)
        result, exception = (cgutils.alloca_once(builder, it.pointee) for it in prototype.args[:2])
        packed = builder.inttoptr(packed, cgutils.voidptr_t)
        builder.call(
            builder.inttoptr(function, prototype.as_pointer()), [result, exception, packed, k]
        )

    return types.void(types.int64, types.int64, types.int64), generate


call_kernel = intrinsic(_call_signature)


def _either_signature(_context: Any, _condition: Any, _chosen: Any, _otherwise: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


# One of two integers. LLVM makes a branch of any other form of this, which chance would defeat.
either = intrinsic(_either_signature)


def _drive(kernels: Ints, halt: Ints, start: int, stop: int) -> int:
    for k in range(start, stop):
        for at in range(0, len(kernels), 2):
            call_kernel(kernels[at], kernels[at + 1], k)
        if halt[0]:
            return k + 1
    return 0


@cache
def driver() -> Callable[..., int]:
    """`_drive` without Numba's dispatch on types, which would cost more than a small round."""
    check_array_layout()
    words = types.int64[::1]
    compiled: Callable[..., int] = compile_function(_drive).compile(
        (words, words, types.int64, types.int64)
    )
    return compiled


def chain(bound: Sequence[BoundKernel], halt: Ints) -> Callable[[int, int], int]:
    """A function that runs `bound` in order for rounds start..stop-1. The caller keeps them alive.

    It returns 0, or the number of rounds completed if a kernel set `halt[0]` to stop it.
    """
    return partial(driver(), table(bound), halt)


def table(bound: Sequence[BoundKernel]) -> Ints:
    """The first two arguments of `call_kernel`, for one kernel after another."""
    return np.array([(it.address, it.packed.ctypes.data) for it in bound], np.int64).reshape(-1)
