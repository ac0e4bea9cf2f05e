"""Each agent's next event, in a tournament tree. Times are whole microseconds."""

from typing import NamedTuple

from agentnet.engine.arrays import IntMatrix, Ints
from agentnet.engine.compiler import either
from agentnet.engine.kernels import group, helper, kernel

NEVER = 1 << 60

# The entries of `event`: the present, its period, and the newest arrivals that have happened.
NOW, PERIOD, ARRIVED_BY = range(3)
# How many agents are at the barrier, and when the last one gets there.
AT_BARRIER, BARRIER = 3, 4
# The first free slot for a message, and how many there are.
FREE_SLOT, FREE_SLOTS = 5, 6
# The last instant to simulate, and the first at which another block may yet publish.
UNTIL, HORIZON = 7, 8
# Rows that are filled in the outbox and in the inbox, and those of the inbox that have been read.
POSTED, FETCHED, READ = 9, 10, 11
# How many Python stages were called and have not finished, and why the event loop returned.
IN_PYTHON, REASON = 12, 13
# How many agents are `ready`, and the step of the latest event.
READY, AT_STEP = 14, 15
# Rows of the inbox that have come after those `FETCHED`.
UNSORTED = 16
EVENT_SIZE = 17

# An agent's row of `progress`: its step; what it is doing, since when and until when; and how many
# more neighbours' times of arrival it must know before it can tell when its wait ends.
STEP, DOING, SINCE, DUE, LACKING = range(5)
COMPUTING, WAITING, WAITING_FOR_ALL, RELEASED = range(4)
KEY, ROW = range(2)


@group(tree="agenda", progress="step_progress")
class Agenda(NamedTuple):
    event: Ints
    progress: IntMatrix
    # Node n holds the lesser (key, row) of nodes 2n and 2n + 1, and row r's leaf is rows + r. A key
    # is twice the time, plus 1 for an update, since at one instant all publishing comes first.
    tree: IntMatrix
    # Where nobody waits, a stack of the rows that have published at this instant and are yet to
    # update. The tree has their next steps already, so a step takes one place in it and not two.
    ready: Ints


@helper
def place(agenda: Agenda, row: int, key: int) -> None:
    tree, node = agenda.tree, max(len(agenda.progress) + row, 0)
    tree[node, KEY], tree[node, ROW] = key, row
    while node > 1:
        other_key, other_row = tree[node ^ 1, KEY], tree[node ^ 1, ROW]
        row = either(other_key < key, other_row, row)
        key, node = min(key, other_key), node >> 1
        tree[node, KEY], tree[node, ROW] = key, row


@helper
def schedule(agenda: Agenda, row: int, due: int) -> None:
    doing = agenda.progress[row, DOING]
    agenda.progress[row, DUE] = due
    if doing == WAITING_FOR_ALL and due < NEVER:
        agenda.event[AT_BARRIER] += 1
        agenda.event[BARRIER] = max(agenda.event[BARRIER], due)
        due = NEVER
    place(agenda, row, 2 * due + (doing != COMPUTING))


@kernel
def schedule_all(k: int, agenda: Agenda) -> None:
    """Build the tree from a checkpoint's `progress`."""
    for row in range(len(agenda.progress)):
        schedule(agenda, row, agenda.progress[row, DUE])


@kernel
def release_barrier(k: int, agenda: Agenda) -> None:
    for row in range(len(agenda.progress)):
        agenda.progress[row, DOING] = RELEASED
        schedule(agenda, row, agenda.event[BARRIER])
    agenda.event[AT_BARRIER] = agenda.event[BARRIER] = 0
