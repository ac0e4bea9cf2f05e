"""Which columns of an edge list are nodes: `0 1 5` may end in a weight or start with a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from agentnet.errors import InputError
from agentnet.inputs.files import listed, quoted

Columns = Sequence[int | str]
Column = NDArray[Any]  # of numbers, or of text
Kind = Literal["integers", "whole decimals", "names", "no nodes"]

ROW_NAMES = re.compile(r"|Unnamed: \d+(\.\d+)?")
_NO_NODES = re.compile(r"t|time|timestamp|date|index|line|row|w|weight|cost|length|distance")
# In a shorter list, times before the nodes can look like a graph by chance.
_LINES_BEYOND_CHANCE = 30


def chosen_columns(
    columns: Columns, header: Sequence[str], width: int, source: object
) -> tuple[int, int]:
    """The user's `columns`, as numbers from 0."""
    folded = [name.casefold() for name in header]

    def number(column: int | str) -> int:
        if isinstance(column, int):
            if not -width <= column < width:
                raise InputError(f"columns: {source} has columns 0 to {width - 1}, and no {column}")
            return column % width
        if folded.count(column.casefold()) != 1:
            known = f"its columns are {listed(list(header))}" if header else "give numbers from 0"
            raise InputError(f"columns: {source} has no one column named {quoted(column)}; {known}")
        return folded.index(column.casefold())

    sender, receiver = map(number, columns)
    if sender == receiver:
        raise InputError(f"columns: both are column {sender} of {source}")
    if header and not header[0] and 0 in (sender, receiver):
        raise InputError(f"columns: column 0 of {source} holds row names, not nodes")
    return sender, receiver


def require_leading_nodes(
    columns: Sequence[Column], header: Sequence[str], source: object, skipped: int = 0
) -> None:
    """Refuse unless the first two columns are plainly the nodes, and no later neighbours are.

    `skipped` columns of row names stand before these.
    """
    if len(columns) <= 2:
        return
    kinds, values = map(list, zip(*map(_typed, columns), strict=True))
    if (
        set(kinds) == {"integers"}
        and len(values[0]) == 3
        and np.array_equal(values, np.transpose(values))
    ):
        return  # the other reading is a matrix, and `format` has ruled that out
    for at, name in enumerate(header[: len(kinds)]):
        if _NO_NODES.fullmatch(name.lower()):
            kinds[at] = "no nodes"
    for at in range(1, len(kinds) - 1):
        if "no nodes" in kinds[at : at + 2]:
            continue
        if kinds[0] == kinds[1] != "no nodes":
            if kinds[at] != kinds[at + 1]:
                continue
            leading, rival = _Reading.of(*values[:2]), _Reading.of(*values[at : at + 2])
            # Two leading columns may be an index and a line number, or a start and an end.
            counters = at > 1 and (leading.like_an_index or not leading.gapless)
            if not counters and _outweighs(leading, rival, len(values[0])):
                continue
        raise InputError(
            f"{source}: it is not clear which columns are the nodes. Say "
            f"`columns: [{skipped}, {skipped + 1}]` if they come first, or "
            f"`columns: [{skipped + at}, {skipped + at + 1}]` if a time, index or line number does"
        )


def _typed(column: Column) -> tuple[Kind, Column]:
    try:
        numbers = column.astype(np.float64)
    except ValueError:
        return ("no nodes" if (column == "").any() else "names"), column
    if not (np.isfinite(numbers) & (numbers == np.round(numbers))).all():
        return "no nodes", numbers
    decimals = column.dtype.kind == "T" and (np.strings.find(column, ".") >= 0).all()
    return ("whole decimals" if decimals else "integers"), numbers


@dataclass(frozen=True)
class _Reading:
    """What two columns would be as a graph."""

    shared: float  # the fraction of the nodes that stand in both columns
    loops: bool
    repeats: bool
    connected: bool
    all_to_one: bool  # the second column is all 1, as unit weights are
    constant: bool  # or all any one number
    few: bool  # or is of numbers from 1 that are small beside the count of nodes, as weights are
    gapless: bool  # the nodes are 0, 1, 2, ... or 1, 2, 3, ...
    scattered: bool  # most numbers between the least node and the greatest are unused
    like_an_index: bool  # the first column is of numbers, with none twice
    chain: bool  # no node stands twice in one column

    @classmethod
    def of(cls, senders: Column, receivers: Column) -> "_Reading":
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        nodes, ends = np.unique(np.concatenate([senders, receivers]), return_inverse=True)
        tail, head = ends.reshape(2, -1)
        count, numbered = len(nodes), nodes.dtype.kind == "f"
        sends, receives = (np.bincount(end, minlength=count) for end in (tail, head))
        links = coo_array((np.ones(len(tail)), (tail, head)), shape=(count, count)).tocsr()
        return cls(
            shared=float(np.mean((sends > 0) & (receives > 0))),
            loops=bool((tail == head).any()),
            repeats=links.nnz < len(tail),
            connected=connected_components(links, directed=False)[0] == 1,
            all_to_one=numbered and bool((receivers == 1).all()),
            constant=np.count_nonzero(receives) == 1,
            few=numbered
            and receivers.min() >= 1
            and receivers.max() <= count / 2 <= (len(tail) + 1) / 2,
            gapless=numbered and nodes[0] in (0, 1) and nodes[-1] == nodes[0] + count - 1,
            scattered=numbered and nodes[-1] >= nodes[0] + 2 * count,
            like_an_index=numbered and sends.max() == 1,
            chain=sends.max() == receives.max() == 1,
        )


def _outweighs(leading: _Reading, rival: _Reading, lines: int) -> bool:
    """Whether `leading` has the marks of a graph, and `rival` lacks them."""
    odd = rival.loops or rival.all_to_one
    flawed = odd or not rival.connected
    by_chance = lines < _LINES_BEYOND_CHANCE and not rival.constant
    sound = leading.connected and not (leading.loops or leading.repeats)
    whole = sound and leading.gapless and (leading.chain or not leading.like_an_index)
    if whole and rival.few and not rival.constant and leading.shared > rival.shared:
        return True
    if not flawed and (rival.gapless or by_chance):
        return False
    doubtful = flawed or not rival.gapless
    closer = leading.shared > rival.shared
    if leading.like_an_index:  # but so is the first column of a ring or a path
        return sound and leading.chain and flawed and closer
    if sound and leading.gapless and (odd or rival.scattered or (doubtful and closer)):
        return True
    # Edges start and end at the same nodes, where weights and times have values of their own.
    if sound and leading.shared >= rival.shared + 0.5:
        return True
    margin = 0.6 if leading.loops else 0.2
    return leading.shared >= 2 * rival.shared + margin and doubtful
