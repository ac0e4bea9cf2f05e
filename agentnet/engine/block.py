"""A block of agents, and the one loop that runs their rounds."""

import copy
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from agentnet.engine.arrays import Vector
from agentnet.engine.board import FAILED, OUT_OF_STEP
from agentnet.engine.kernels import FAILURES
from agentnet.engine.node import Counter
from agentnet.engine.part import Phase
from agentnet.engine.program import Job
from agentnet.engine.stages import BoundStages
from agentnet.errors import AgentError

# Bytes. Beyond them, a block gains by running in tiles.
FITS_THE_CACHE = 1 << 23
_CACHE_LINE = 64


class Block:
    """Named arrays with a row for each agent or incoming edge, and the stages bound to them.

    `memory` is the buffer of a board shared with other blocks.
    """

    def __init__(self, job: Job, memory: Any = None, *, plain: bool = False) -> None:
        self._job = job
        self.peers: list[int] = job["peers"]
        self.arrays = _arrays(job, memory)
        self._halt = self.arrays["halt"]
        bound = BoundStages(job["stages"], self.arrays, plain=plain)
        self.stages, self.phases = bound.stages, bound.phases
        self.halves = (
            bound.between(Phase.BEGIN, Phase.POST),
            bound.between(Phase.RECEIVE, Phase.CHECK),
        )
        # A block that is apart from the node stops in mid-round to meet it, and so does the node.
        self.counter = Counter(job["counter"], self.arrays) if "counter" in job else None
        self.act = self.phases(Phase.BEGIN, Phase.ACT)
        self.send = self.phases(Phase.ANSWER if self.counter else Phase.BEGIN, Phase.POST)
        self.receive = self.phases(Phase.RECEIVE, Phase.CHECK)
        self._whole = self.phases(Phase.BEGIN, Phase.CHECK)
        # Fewer rounds than this to a call of `advance` would each take longer.
        self.rounds_at_once = 1
        size = sum(it.nbytes for it in self.arrays.values() if isinstance(it, np.ndarray))
        if job["rowwise"] and size > FITS_THE_CACHE and not plain:
            from agentnet.engine.tiles import Tiles

            tiles = Tiles(self.arrays, size, *self.halves)
            if tiles.rounds > 1:
                self._whole, self.rounds_at_once = tiles.run, tiles.rounds

    def advance(self, start: int, stop: int, exchange: Callable[[], None] | None = None) -> int:
        """Run rounds start..stop-1, and return the number completed: fewer only on divergence.

        `exchange` sends the frames in `outgoing()` and fills those in `incoming()`.
        """
        if exchange is None:
            halted = self._whole(start, stop)
            return self.halted(halted - 1) if halted else stop
        send, receive = self.send, self.receive
        for k in range(start, stop):
            send(k, k + 1)
            exchange()
            if receive(k, k + 1):
                return self.halted(k)
        return stop

    def advance_meeting(
        self, meet: Callable[[int], None], start: int, stop: int, exchange: Callable[[int], None]
    ) -> int:
        """As `advance`, for a block with a `counter`, which `meet` uses once agents have acted."""
        for k in range(start, stop):
            if self.act(k, k + 1):
                return self.halted(k)
            meet(k)
            self.send(k, k + 1)
            exchange(k)
            if self.receive(k, k + 1) or self._halt[0]:
                return self.halted(k)
        return stop

    def halted(self, k: int) -> int:
        """The rounds completed, once a stage has halted round k. Raises unless θ diverged."""
        why, agent, cause = self._halt.tolist()
        if why == OUT_OF_STEP:
            raise RuntimeError(f"a frame from another round arrived in round {k}")
        if why == FAILED:
            raise AgentError(agent, k, FAILURES[cause])
        return k + 1

    @property
    def diverged(self) -> int | None:
        """The first agent whose θ is not finite."""
        return int(self._halt[0]) - 1 if self._halt[0] > 0 else None

    def outgoing(self) -> list[Vector]:
        return _frames(self.arrays["outbox"], self.arrays["out_frames"])

    def incoming(self) -> list[Vector]:
        return _frames(self.arrays["inbox"], self.arrays["in_frames"])

    def record(self) -> dict[str, Any]:
        return {name: _snapshot(self.arrays[name]) for name in self._job["recorded"]}

    def tallies(self) -> dict[str, Any]:
        return {name: self.arrays[name] for name in self._job["tallies"]}

    def state(self) -> dict[str, Any]:
        """This block's piece of a checkpoint. A stage's `verify` may object that it is not all."""
        for stage in self.stages:
            getattr(stage, "verify", list)()
        arrays = self.arrays
        state = {name: _snapshot(arrays[name]) for name in self._job["state"]}
        if self._job["keeps_history"]:
            own = arrays["own_column"] + np.arange(arrays["own_columns"])
            state["history"] = _by_column(arrays)[own]
        return state


def _snapshot(value: Any) -> Any:
    return value.copy("K") if isinstance(value, np.ndarray) else copy.deepcopy(value)


def _frames(box: Vector, starts: Any) -> list[Vector]:
    return [box[start:end] for start, end in itertools.pairwise(starts)]


def _by_column(arrays: dict[str, Any]) -> Any:
    """A view of the board's levels as columns × depth × width."""
    depth, columns = arrays["depth"], arrays["columns"]
    board = arrays["board"]
    return board[: depth * columns].reshape(depth, columns, board.shape[1]).swapaxes(0, 1)


def _aligned(shape: tuple[int, ...], value: Any, dtype: Any, order: Any) -> Any:
    """It starts a cache line, so that a vector load does not straddle two.

    Zeros are written too: a masked store is very slow on a page that has never been.
    """
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    array = np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % _CACHE_LINE, order=order)
    array[...] = value
    return array


def _own(value: Any, order: str = "C") -> Any:
    """A copy that stages may write to, leaving the job as it was."""
    if isinstance(value, np.ndarray):
        return _aligned(value.shape, value, value.dtype, order)
    return copy.deepcopy(value) if isinstance(value, list) else value


def _arrays(job: Job, memory: Any) -> dict[str, Any]:
    order = dict.fromkeys(job["by_column"], "F")
    arrays = {name: _own(value, order.get(name, "C")) for name, value in job["values"].items()}
    for name, (shape, value, dtype) in job["filled"].items():
        arrays[name] = _aligned(shape, value, dtype, order.get(name, "C"))
    rows, edges, width = len(arrays["agents"]), len(arrays["edge_id"]), arrays["width"]
    shape = (job["board_rows"], width)
    board = np.zeros(shape) if memory is None else np.ndarray(shape, buffer=memory)
    edge_row = np.repeat(np.arange(rows), np.diff(arrays["edge_start"]))
    defaults = {
        "board": board,
        "direction": np.zeros(arrays["theta"].shape),
        "span": np.array([0, rows]),
        "edge_span": np.array([0, edges]),
        "active": np.ones(rows, bool),
        "resumed": np.zeros(rows, bool),
        "honest": np.ones(rows, bool),
        "edge_row": edge_row,
        "edge_receiver": arrays["agents"][edge_row],
        "edge_slot": _own(arrays["edge_column"]),
        "edge_on": np.ones(edges, bool),
        "edge_fresh": np.ones(edges, bool),
        "outbox": np.zeros(arrays["out_frames"][-1]),
        "inbox": np.zeros(arrays["in_frames"][-1]),
        "halt": np.zeros(3, np.int64),
        "estimate": arrays["theta"],
        "suspect": np.zeros(1, bool),
    }
    arrays = defaults | arrays
    for name, levels in job["on_board"].items():
        first = arrays[f"{name}_row"]
        arrays[name] = board[first : first + edges * levels].reshape(edges, levels, width)
    # Taking the pages now keeps their cost out of the first rounds' times.
    _by_column(arrays)[arrays["own_column"] : arrays["own_column"] + arrays["own_columns"]] = 0.0
    for name, saved in job["restored"].items():
        if name == "history":
            _by_column(arrays)[saved[0]] = saved[1]
        else:
            arrays[name][...] = saved
    for alias, name in job["aliases"].items():
        arrays[alias] = arrays[name]
    return arrays
