"""Signs that what was read as an edge list means something else."""

import re

import numpy as np
from numpy.typing import NDArray

from agentnet.errors import InputError
from agentnet.inputs.delimited import SPACES, Rows
from agentnet.inputs.files import quoted
from agentnet.inputs.numbers import is_missing, is_number

_GAPS = ("-", "?", "nan", "n/a", "#n/a")


def refuse_column_numbers(rows: Rows) -> None:
    """pandas heads unnamed columns 0,1,2. Only 0,1 above integers is likelier to be an edge."""
    top, below = rows[0], rows[1]
    numbered = len(top) == len(below) and top == list(map(str, range(len(top))))
    likely_edge = len(top) <= 2 and all(map(str.isdecimal, below))
    if numbered and rows.delimiter != SPACES and not likely_edge:
        raise rows.error(
            0,
            "0, 1, ... may be an edge, or the column numbers that pandas writes. "
            "Say `header: false` or `header: true`",
        )


def refuse_unlikely_first_edge(rows: Rows, names: list[str], ends: NDArray[np.intp]) -> None:
    """`0,1` starts many lists, but is pandas' header if the rest does not go on from it.

    Where the rest has that edge too, both readings give one graph.
    """
    if rows.delimiter == SPACES or rows[0] != ["0", "1"] or len(ends) < 3:
        return
    if (ends[1:] == ends[0]).all(axis=1).any():
        return
    goes_on = {"0", "1", "2"} & {names[end] for end in ends[1]}
    # Ids from 1 leave node 0 a leaf, as it may well be in a path or a tree.
    is_stray = ends[0, 0] not in ends[1:] and len(ends) >= len(names)
    if is_stray or not goes_on:
        raise rows.error(
            0,
            "0,1 may be an edge, or the column numbers that pandas writes. "
            "Say `header: false` or `header: true`",
        )


def refuse_unknown_header(rows: Rows, ends: NDArray[np.intp]) -> None:
    """Above names, a header shows only as the one pair that is joined to nothing else."""
    apart = (np.bincount(ends.ravel())[ends] == 1).all(axis=1)
    if len(ends) > 2 and apart[0] and apart.sum() == 1 and not any(map(is_number, rows[0])):
        raise rows.error(
            0, "this may be a header, or an edge on its own. Say `header: true` or `header: false`"
        )


def refuse_node_section(rows: Rows, first: int, ends: NDArray[np.intp]) -> None:
    """Refuse lines that list each node once, with values of its own, above edges among them."""
    _, firsts = np.unique(ends[:, 0], return_index=True)
    count = len(firsts)
    if firsts.max() >= count or not 3 <= count <= len(ends) - count + 1:
        return
    listed = np.isin(ends[:, 1], ends[:count, 0])
    if listed[count:].all() and listed[:count].mean() < 0.5:
        raise rows.error(
            first + count,
            f"the edges seem to start here, below a list of {count} nodes. Remove that list; "
            "if every line is an edge, name the nodes' columns, as in `columns: [0, 1]`",
        )


def refuse_split_brackets(rows: Rows, names: list[str]) -> None:
    """networkx writes the nodes of a grid as `(0, 1)`, without quotes."""
    for name in names:
        if name[0] in "([" and not re.search(r"[)\]]", name):
            raise InputError(
                f"{rows.path}: {quoted(name)} is only part of a name. "
                "Put quotes around each name, or tabs between them"
            )


def refuse_spaces_in_names(rows: Rows, first: int, column: int) -> None:
    """`New York Boston` would otherwise join New to York."""
    longer = first + np.flatnonzero(rows.filled[first:] > column)
    if 0 < len(longer) < len(rows) - first:
        for row in map(int, longer):
            if not is_number(rows[row][column]):
                raise rows.error(
                    row,
                    f"{quoted(' '.join(rows[row]))} has more than two names. "
                    "Put quotes around a name with spaces, or a comma between the two nodes",
                )


def refuse_odd_ids(
    rows: Rows, first: int, names: list[str], ends: NDArray[np.intp], stated: bool
) -> None:
    """Any text can name a node, so a gap or a slip among numbers would become one."""
    odd = [i for i, name in enumerate(names) if not name.lstrip("-").isdecimal()]
    mostly_integers = 2 * len(odd) < len(names)
    uses = np.bincount(ends.ravel())
    coordinates = not stated and all(is_number(names[i]) for i in odd)
    for i in odd:
        name = names[i]
        if name.lower() in _GAPS or (mostly_integers and (is_missing(name) or name[0] == "#")):
            cause = "stands where a node should"
        elif coordinates:
            cause = (
                "is no node id, and the file is no square matrix. For positions, give a "
                "`radius`; if these are ids, say `format: edges`"
            )
        elif mostly_integers and uses[i] == 1 and not stated:
            cause = "stands once among numbered nodes. If it is a node, say `format: edges`"
        else:
            continue
        raise rows.error(first + int(np.argmax(ends == i)) // 2, f"{quoted(name)} {cause}")
