"""Rounds that send and receive by calling libzmq themselves, with no Python between them.

Processes that share a core wake with cold caches, which makes even a few lines of Python slow.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import zmq
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from agentnet.engine import compiler
from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.engine.board import OUT_OF_STEP
from agentnet.engine.compiler import BoundKernel, call_kernel
from agentnet.runtime.transport.link import Transfer

# Runs rounds start..stop-1. Gives the round that it is in, and the transfer that failed or -1.
Rounds = Callable[[int, int], tuple[int, int]]


def _transfer_signature(
    _context: Any, _function: Any, _socket: Any, _frame: Any, _size: Any
) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function, socket, frame, size = arguments
        c_int, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        prototype = ir.FunctionType(c_int, [pointer, pointer, size.type, c_int])
        given = [
            builder.inttoptr(socket, pointer),
            builder.inttoptr(frame, pointer),
            size,
            c_int(0),
        ]
        moved = builder.call(builder.inttoptr(function, prototype.as_pointer()), given)
        return builder.sext(moved, size.type)

    return types.int64(*[types.int64] * 4), generate


# zmq_send or zmq_recv, which give the frame's size or -1.
_transfer = intrinsic(_transfer_signature)


def _rounds(
    send: Ints, calls: IntMatrix, receive: Ints, halt: Ints, start: int, stop: int
) -> tuple[int, int]:
    for k in range(start, stop):
        for at in range(0, len(send), 2):
            call_kernel(send[at], send[at + 1], k)
        for at in range(len(calls)):
            moved = _transfer(calls[at, 0], calls[at, 1], calls[at, 2], calls[at, 3])
            if moved < 0:
                return k, at
            if moved != calls[at, 3]:
                halt[0] = OUT_OF_STEP
        for at in range(0, len(receive), 2):
            call_kernel(receive[at], receive[at + 1], k)
        if halt[0]:
            return k, -1
    return stop, -1


@cache
def compiled() -> Any:
    words, number = types.int64[::1], types.int64
    signature = (words, types.int64[:, ::1], words, words, number, number)
    return compiler.compile_function(_rounds).compile(signature)


def rounds(
    send: Sequence[BoundKernel],
    transfers: Sequence[Transfer],
    receive: Sequence[BoundKernel],
    halt: Ints,
) -> Rounds:
    """A transfer fails after waiting `IDLE_MS`, or at a signal, and may be repeated."""
    # The very library that made the sockets, whichever copy pyzmq was built with.
    library = ctypes.CDLL(sys.modules[zmq.backend.Socket.__module__].__file__)
    calls = [
        (
            ctypes.cast(library.zmq_send if it.sends else library.zmq_recv, ctypes.c_void_p).value,
            it.link.socket.underlying,
            it.frame.ctypes.data,
            it.frame.nbytes,
        )
        for it in transfers
    ]
    tables = compiler.table(send), np.array(calls, np.int64), compiler.table(receive)
    return partial(compiled(), *tables, halt)
