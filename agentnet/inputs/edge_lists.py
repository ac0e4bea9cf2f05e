"""Edge lists: two nodes a line, perhaps below a title, a header or a count."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agentnet.errors import InputError
from agentnet.inputs import edge_doubts
from agentnet.inputs.delimited import SPACES, Cells, Rows, find_delimiter, sample_lines, split_rows
from agentnet.inputs.files import counted, quoted
from agentnet.inputs.graph_data import GraphFile, simple_graph
from agentnet.inputs.grid import PREAMBLE_ROWS, refuse_totals
from agentnet.inputs.node_columns import ROW_NAMES, Columns, chosen_columns, require_leading_nodes
from agentnet.inputs.numbers import is_number

_NODE = r"(?:node|vertex|agent|id)"
_SENDER = re.compile(rf"(?:source|src|from|sender|start|origin|u|i){_NODE}*|{_NODE}+[1a]")
_RECEIVER = re.compile(rf"(?:target|dst|dest|destination|to|receiver|end|v|j){_NODE}*|{_NODE}+[2b]")
_ARROWS = ("--", "->", "<->", "-")
_WHOLE = re.compile(r"[-+]?[0-9]{1,15}(?:[.,]0{1,2}|\.0{4,})?|[0-9](?:\.[0-9]+)?[eE]\+?[01]?[0-9]")
_CHUNK = 2**16


@dataclass(frozen=True)
class Layout:
    """What the user says of an edge list. None leaves it to the contents."""

    columns: Columns | None
    header: bool | None
    delimiter: str | None
    stated: bool  # that the file is an edge list at all
    format_1: bool  # take the first two columns on trust, as runs in folders of that format did


def split_edge_list(text: str, path: Path, layout: Layout) -> Rows:
    """The rows. In `Lyon,FR Turin,IT` the commas are part of the names."""
    text = without_attributes(text)
    delimiter = layout.delimiter or find_delimiter(text)
    if layout.delimiter or layout.format_1 or delimiter.isspace() or "sep=" in text[:5].lower():
        return split_rows(text, path, delimiter)
    lines = sample_lines(text)
    marked = [line.split() for line in lines if delimiter in line]
    widths = set(map(len, marked))
    inside = all(w == w.strip(delimiter) and '"' not in w for words in marked for w in words)
    if inside and len(widths) == 1 and widths != {1}:
        at_spaces, at_marks = (_share_nodes(lines, separator) for separator in (None, delimiter))
        if at_spaces == at_marks:
            raise InputError(
                f"{path}: its lines split both at {delimiter!r} and at spaces. "
                f'Say `delimiter: "{delimiter}"` or `delimiter: " "`'
            )
        delimiter = SPACES if at_spaces else delimiter
    return split_rows(text, path, delimiter)


def _share_nodes(lines: list[str], separator: str | None) -> bool:
    """Whether, split so, some name stands in two neighbouring columns."""
    rows = [line.split(separator) for line in lines]
    places = {(column, cell) for row in rows for column, cell in enumerate(row)}
    return any((column + 1, cell) in places for column, cell in places)


def without_attributes(text: str) -> str:
    """Drop the `{'weight': 3}` that networkx writes after an edge: its commas delimit nothing."""
    if "{" not in text:
        return text
    lines = text.split("\n")
    return "\n".join(line.partition(" {")[0] if line.endswith("}") else line for line in lines)


def _named_columns(row: list[str]) -> tuple[list[int], list[int]]:
    """The columns whose names are those of a sender, and of a receiver."""
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
    senders = [i for i, word in enumerate(words) if _SENDER.fullmatch(word)]
    return senders, [i for i, word in enumerate(words) if _RECEIVER.fullmatch(word)]


def find_header(rows: Rows) -> tuple[int, tuple[int, int]] | None:
    """The row that names sender and receiver, unless its words are nodes: they recur."""
    for row in range(min(len(rows), PREAMBLE_ROWS)):
        cells = rows[row]
        senders, receivers = _named_columns(cells)
        columns = (senders[0], receivers[0]) if senders and receivers else None
        if columns and all((rows.cells == cells[column]).sum() == 1 for column in columns):
            return row, columns
    return None


def read_edge_list(rows: Rows, directed: bool | None, layout: Layout) -> GraphFile:
    first, named = _preamble(rows, layout)
    if first == len(rows):
        raise InputError(f"{rows.path} holds a header but no edges")
    header = rows[first - 1] if first else []
    notes = [f"skipped {counted(first, 'line')} of title or header"] if first else []
    columns = named or (0, 1)
    last = rows[len(rows) - 1]
    if arrows := not named and len(last) > 2 and last[1] in _ARROWS:
        columns = (0, 2)
        directed = last[1] == "->" if directed is None else directed
    count_row = None
    if layout.header is None and first + 1 < len(rows):
        if not layout.format_1:
            edge_doubts.refuse_column_numbers(rows)
        doubt = not (layout.format_1 or named)
        if _is_count_line(rows, first, layout.format_1, doubt):
            count_row, first = first, first + 1
    refuse_totals(rows, first)

    width = int(rows.filled[first:].max())
    if not layout.stated and width <= 3 and len(rows) - first > 2:
        _refuse_zeros_and_ones(rows, first)
    if layout.columns:
        if len(header) == width - 1 and any(isinstance(c, str) for c in layout.columns):
            raise rows.error(first, "one cell more than the header has. Give `columns` by number")
        columns = chosen_columns(layout.columns, header, width, rows.path)
    elif not (layout.format_1 or arrows):
        columns = _evident_columns(rows, first, header, named is not None, layout.stated)
    names, ends = numbered_nodes(_end_cells(rows, first, columns))
    edge_doubts.refuse_odd_ids(rows, first, names, ends, layout.stated)
    if not (layout.columns or layout.format_1):
        edge_doubts.refuse_split_brackets(rows, names)
        edge_doubts.refuse_node_section(rows, first, ends)
    if not (first or layout.format_1) and layout.header is None:
        edge_doubts.refuse_unknown_header(rows, ends)
        edge_doubts.refuse_unlikely_first_edge(rows, names, ends)
    if rows.delimiter == SPACES and not (named or layout.columns):
        edge_doubts.refuse_spaces_in_names(rows, first, columns[1] + 1)
    if count_row is not None:
        _check_count(rows, count_row, len(names), len(ends))
        notes.append(f"line {rows.lines[count_row]} is a count")
    elif rows.delimiter == "," and layout.header is None and rows[0] == ["0", "1"]:
        notes.append("line 1 is an edge; if it is pandas' column numbers, say `header: true`")
    if (extra := width - 2 - arrows) > 0:
        notes.append(f"ignored {counted(extra, 'column')} beside the edges")
    notes.insert(0, f"read an edge list of {counted(len(ends), 'line')}")
    return simple_graph(str(rows.path), names, ends, bool(directed), notes)


def _preamble(rows: Rows, layout: Layout) -> tuple[int, tuple[int, int] | None]:
    """How many rows are titles and header, and the two columns that the header names."""
    if layout.header is False:
        return 0, None
    if found := find_header(rows):
        return found[0] + 1, found[1]
    first = _text_rows(rows)
    if layout.format_1:
        return first, None
    for row in range(min(len(rows), first + 1)):
        cells = rows[row]
        if len(cells) == 1 and _counts(cells):  # with spaces, above lines with another delimiter
            return row, None
        by_name = {c.casefold() for c in layout.columns or () if isinstance(c, str)}
        if (len(cells) > 2 and not cells[0]) or by_name & set(map(str.casefold, cells)):
            return row + 1, None
    return max(first, 1 if layout.header else 0), None


def _evident_columns(
    rows: Rows, first: int, header: list[str], named: bool, stated: bool
) -> tuple[int, int]:
    """The columns of the nodes, where the header or the values leave no doubt."""
    width = int(rows.filled[first:].max())
    # With fewer names than columns, as R writes them, the names may stand over the wrong ones.
    if named and len(header) >= width:
        senders, receivers = _named_columns(header)
        if width > 3:  # where `start` and `end` may be times
            senders = [i for i in senders if header[i].lower() != "start"]
            receivers = [i for i in receivers if header[i].lower() != "end"]
        if len(senders) == len(receivers) == 1:
            return senders[0], receivers[0]
    if named and len(header) > 2 and [found[0] for found in _named_columns(header)] != [0, 1]:
        raise rows.error(first - 1, "the header leaves the nodes in doubt. Give their `columns`")

    skipped = len(list(takewhile(ROW_NAMES.fullmatch, header)))
    columns = skipped, skipped + 1
    if named and _named_columns(header)[0][0] == 1:
        columns = skipped + 1, skipped
    _end_cells(rows, first, columns)
    if width - skipped > 3 and not (stated or named):
        raise rows.error(
            first + int(rows.filled[first:].argmax()),
            f"{width} cells are too many for an edge, and the file is no square matrix. "
            "If two columns are the nodes, name them, as in `columns: [0, 1]` or "
            "`columns: [1, 2]`; for positions, give a `radius`",
        )
    lengths = np.minimum(np.diff(rows.starts[first:]), width)
    if (odd := lengths != lengths[0]).any():
        if rows.delimiter == SPACES:
            edge_doubts.refuse_spaces_in_names(rows, first, 2)
        raise rows.error(
            first + int(odd.argmax()),
            f"{counted(lengths[odd][0], 'cell')}, where line {rows.lines[first]} has "
            f"{lengths[0]}. Remove any count or list of nodes; if every line is one edge, name "
            "the nodes' columns, as in `columns: [0, 1]`",
        )
    cells = [rows.cells[rows.starts[first:-1] + column] for column in range(skipped, width)]
    require_leading_nodes(
        cells, header[skipped:] if len(header) == width else [], rows.path, skipped
    )
    return columns


def _refuse_zeros_and_ones(rows: Rows, first: int) -> None:
    if all(_integer(cell) in ("0", "1") for cell in rows.cells[rows.starts[first] :]):
        raise InputError(
            f"{rows.path} looks like an adjacency matrix, but is not square: "
            f"it has {len(rows) - first} rows of {rows.filled.max()}"
        )


def _text_rows(rows: Rows) -> int:
    """How many leading rows are titles, or a header in words of the user's own."""
    leading = range(min(len(rows) - 1, PREAMBLE_ROWS))
    last = rows[len(rows) - 1]
    numbered = is_number(last[0]) and is_number(last[min(1, len(last) - 1)])

    def is_text(row: int) -> bool:
        cells = rows[row]
        if is_number(cells[0]):
            return False
        if len(cells) == 1:
            return True
        if any((rows.cells == cell).sum() > 1 for cell in cells[:2] if not is_number(cell)):
            return False
        if len(cells) == len(last) and is_number(cells[1]):
            return False
        weighted = len(last) > 2 and is_number(last[-1]) and not is_number(cells[-1])
        return numbered or weighted or (len(cells) > len(last) and not is_number(cells[-1]))

    return len(list(takewhile(is_text, leading)))


def _counts(cells: list[str]) -> list[int]:
    """A row's numbers, if it could be `nodes`, `nodes edges` or `nodes nodes edges`."""
    words = " ".join(cells).split()
    fits = len(words) <= 3 and all(word.isdecimal() and len(word) < 16 for word in words)
    return list(map(int, words)) if fits and all(cells) else []


def _is_count_line(rows: Rows, row: int, format_1: bool, doubt: bool) -> bool:
    """Whether a row is a count. With `doubt`, one that may be a wrong count is refused."""
    numbers, below = _counts(rows[row]), len(rows) - row - 1
    if not numbers or (format_1 and len(numbers) != len(rows[row])):
        return False
    if len(numbers) == 1:
        return True
    if len(numbers) == 3 and len(rows[row]) == 3:
        return numbers[0] == numbers[1] > 1 and numbers[2] == below
    nodes, edges = numbers[0], numbers[-1]
    if rows.filled[row + 1 :].min() > len(rows[row]):
        if edges == below or not doubt:
            return edges == below
        raise rows.error(
            row,
            f"this counts {counted(edges, 'edge')}, but {counted(below, 'line')} follow. "
            "Remove it, with any list of nodes, so that only edges are left",
        )
    if edges != below and not (doubt and nodes > 1):
        return False
    names, _ = numbered_nodes(_end_cells(rows, row + 1, (0, 1)))
    known = set(names)
    if (nodes, edges) == (len(names), below):
        # As an edge it would be a loop, or join nothing known, or leave a gap in the numbering.
        if nodes == edges or not known & {str(nodes), str(edges)} or edges > nodes + 1:
            return True
    else:
        # Nodes may lack edges, edges may be listed both ways, and the file may be cut short.
        numbered = all(name.isdecimal() and len(name) < 16 and int(name) <= nodes for name in names)
        fits = below in (edges, 2 * edges) or (edges > nodes and str(edges) not in known)
        if not (doubt and fits and (numbered or nodes == len(names))):
            return False
    raise rows.error(
        row,
        f"{nodes} {edges} may be an edge, or count the nodes and edges below it. "
        "Say `header: false` if it is an edge, or `header: true` to skip it",
    )


def _check_count(rows: Rows, row: int, nodes: int, edges: int) -> None:
    stated, *others = _counts(rows[row])
    if stated != nodes and (others or stated != edges):
        raise rows.error(
            row,
            f"the count is {stated}, but {counted(edges, 'edge')} between "
            f"{counted(nodes, 'node')} follow. If none is missing, remove this line",
        )


def _end_cells(rows: Rows, first: int, columns: tuple[int, int]) -> Cells:
    short = rows.filled[first:] <= max(columns)
    if not short.any():
        cells: Cells = rows.cells[rows.starts[first:-1, None] + np.array(columns)]
        short = (cells == "").any(axis=1)
        if not short.any():
            return cells
    row = first + int(short.argmax())
    found = quoted(rows.delimiter.join(rows[row]))
    raise rows.error(row, f"an edge needs two nodes, but the line is {found}")


def numbered_nodes(cells: Cells) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct ids, and each edge's ends as indices into them."""
    spellings: dict[str, int] = {}
    flat = cells.ravel()
    ends = np.empty(len(flat), np.intp)
    for start in range(0, len(flat), _CHUNK):
        chunk = flat[start : start + _CHUNK].tolist()
        ends[start : start + _CHUNK] = [spellings.setdefault(c, len(spellings)) for c in chunk]
    ids = list(map(_integer, spellings))
    if None in ids:
        # Names that look alike are alike, however their spaces and accents are encoded.
        ids = [" ".join(unicodedata.normalize("NFC", name).split()) for name in spellings]
    index: dict[str | None, int] = {}
    merged = np.array([index.setdefault(name, len(index)) for name in ids])
    return list(map(str, index)), merged[ends].reshape(-1, 2)


def _integer(name: str) -> str | None:
    """One spelling for "7", "07", "7.0" and NumPy's "7.000e+00"."""
    if name.isdecimal() and len(name) < 100:
        return str(int(name))
    if _WHOLE.fullmatch(name) and (value := float(name.replace(",", "."))).is_integer():
        return str(int(value))
    return None
