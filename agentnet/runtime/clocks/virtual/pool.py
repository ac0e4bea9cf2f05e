"""The room for a block's messages, which grows up to a limit, and its form in a checkpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agentnet.engine.arrays import IntMatrix, Ints, Matrix
from agentnet.engine.kernels import jit
from agentnet.errors import RunStopped
from agentnet.limits import MAX_VALUES_IN_FLIGHT
from agentnet.runtime.clocks.virtual.agenda import (
    FETCHED,
    FREE_SLOT,
    FREE_SLOTS,
    POSTED,
    READ,
    UNSORTED,
)
from agentnet.runtime.clocks.virtual.events import HEADER
from agentnet.runtime.clocks.virtual.queues import ARRIVES, LAST, NEXT, NO_SLOT, SLOT_SIZE

# In a checkpoint: the slots edge by edge, each with its edge in place of `NEXT`; and their numbers.
SLOTS, PAYLOADS = "in_flight.slots", "in_flight.payloads"


@jit
def _list_slots(heads: int, pool: IntMatrix, edges: Ints, slots: Ints) -> None:
    count = 0
    for edge in range(heads):
        slot = pool[edge, NEXT]
        while slot != NO_SLOT:
            edges[count], slots[count] = edge, slot
            count, slot = count + 1, pool[slot, NEXT]


def _grown(array: Any, rows: int) -> Any:
    return np.concatenate([array, np.zeros((rows - len(array), array.shape[1]), array.dtype)])


class Pool:
    """A method that returns True has replaced some arrays, so kernels must be bound again."""

    def __init__(self, arrays: dict[str, Any], saved: dict[str, Any] | None) -> None:
        self._arrays, self._event = arrays, arrays["event"]
        width, self._most = arrays["width"], arrays["fanout_most"]
        pool = np.array(saved[SLOTS]) if saved else np.zeros((0, SLOT_SIZE), np.int64)
        arrays["slot_payloads"] = np.array(saved[PAYLOADS]) if saved else np.zeros((0, width))
        edges = np.searchsorted(arrays["edge_id"], pool[:, NEXT])
        first, last = np.diff(edges, prepend=-1) != 0, np.diff(edges, append=-1) != 0
        heads = self._heads = len(arrays["edge_id"])
        pool[:, NEXT] = np.where(last, NO_SLOT, heads + np.arange(1, len(pool) + 1))
        head = np.full((heads, SLOT_SIZE), NO_SLOT)
        head[:, ARRIVES], head[:, LAST] = -1, np.arange(heads)
        head[edges[first], NEXT] = heads + np.flatnonzero(first)
        head[edges[last], LAST] = heads + np.flatnonzero(last)
        arrays["slot_pool"] = np.concatenate([head, pool])
        self._set_outbox(np.zeros((2 * self._most, HEADER + width)))
        arrays["event_inbox"] = np.zeros((0, HEADER + width))
        self._add_slots(heads + 2 * self._most + 2)

    def _set_outbox(self, outbox: Matrix) -> None:
        self._arrays["event_outbox"] = outbox
        self._arrays["frames"] = np.zeros(outbox.size + len(self._arrays["frame_ends"]))

    def _add_slots(self, count: int) -> None:
        arrays, event, old = self._arrays, self._event, len(self._arrays["slot_pool"])
        pool = arrays["slot_pool"] = _grown(arrays["slot_pool"], old + count)
        arrays["slot_payloads"] = _grown(arrays["slot_payloads"], old + count - self._heads)
        pool[old:, NEXT] = np.append(np.arange(old + 1, old + count), event[FREE_SLOT])
        event[FREE_SLOT] = old
        event[FREE_SLOTS] += count

    def make_room(self) -> bool:
        arrays, event = self._arrays, self._event
        slots, outbox = len(arrays["slot_payloads"]), arrays["event_outbox"]
        if len(outbox) - event[POSTED] < self._most:
            self._set_outbox(_grown(outbox, 2 * len(outbox)))
            return True
        if event[FREE_SLOTS] > self._most + slots // 3:
            return False
        if 2 * slots * (SLOT_SIZE + arrays["width"]) > MAX_VALUES_IN_FLIGHT:
            raise RunStopped(
                f"clock.compute_ms: steps are so much shorter than the delays that "
                f"{slots - event[FREE_SLOTS]:,} messages are on their way, and there is no room "
                "for more. Make the steps longer, or bound the lead with wait: {staleness: 100}"
            )
        self._add_slots(slots)
        return True

    def receive(self, rows: Matrix) -> bool:
        """They join the inbox, as yet unsorted."""
        arrays, event = self._arrays, self._event
        inbox, end, grows = arrays["event_inbox"], int(event[FETCHED]), False
        if end + len(rows) > len(inbox):
            unread = inbox[event[READ] : end]
            end = len(unread)
            if grows := 2 * (end + len(rows)) > len(inbox):
                inbox = arrays["event_inbox"] = _grown(inbox, 4 * (end + len(rows)))
            inbox[:end], event[READ], event[FETCHED] = unread, 0, end
        inbox[end : end + len(rows)], event[UNSORTED] = rows, len(rows)
        return grows

    def in_flight(self) -> dict[str, Any]:
        arrays = self._arrays
        taken = len(arrays["slot_payloads"]) - self._event[FREE_SLOTS]
        edges, slots = np.empty((2, taken), np.int64)
        _list_slots(self._heads, arrays["slot_pool"], edges, slots)
        table = arrays["slot_pool"][slots]
        table[:, NEXT] = arrays["edge_id"][edges]
        return {SLOTS: table, PAYLOADS: arrays["slot_payloads"][slots - self._heads]}


def joined(pieces: Sequence[dict[str, Any]], edges: Ints | None = None) -> dict[str, Any]:
    """The messages in flight in some blocks' states, or only those on `edges`."""
    whole = {name: np.concatenate([it[name] for it in pieces]) for name in (SLOTS, PAYLOADS)}
    on = whole[SLOTS][:, NEXT]
    order = np.argsort(on, kind="stable") if edges is None else np.isin(on, edges)
    return {name: it[order] for name, it in whole.items()}
